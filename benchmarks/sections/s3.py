"""The S3 store against the bare requests that it cannot do without."""

import itertools
from collections.abc import Iterator

from benchmarks import targets
from benchmarks.databases import Bucket
from benchmarks.driver import Driver, expect
from benchmarks.ours import Ours
from benchmarks.results import Comparison, Table
from benchmarks.timing import interleave, settle, timed
from benchmarks.workload import Workload
from vfs.backends import S3Store

_ROUNDS = 500


def run(bucket: Bucket, workload: Workload) -> Iterator[Table]:
    (memory := Ours(bucket.store_url("requests"))).load(workload)
    ours, body = Driver(memory, workload), workload.text(0).encode()
    client, numbers = bucket.server.new_client(), itertools.count()

    def put() -> float:
        key = f"bare/{next(numbers)}"
        return timed(client.put_object, Bucket=bucket.server.bucket, Key=key, Body=body)[0]

    def get() -> float:
        where = {"Bucket": bucket.server.bucket, "Key": "bare/0"}
        seconds, found = timed(lambda: client.get_object(**where)["Body"].read())
        expect("the bare object", found, body)
        return seconds

    put()
    settle()
    reads, gets = interleave(_ROUNDS, ours.read, get)
    rows = [Comparison("read", reads, "a GET", gets, targets.S3_READ)]
    for name, trial in (("write a new file", ours.create), ("edit", ours.edit)):
        writes, pairs = interleave(_ROUNDS, trial, lambda: get() + put())
        rows.append(Comparison(name, writes, "a GET and a PUT", pairs, targets.S3_WRITE))
    ours.verify()
    yield Table("Requests", rows, [_cold_start(bucket, workload)])


def _cold_start(bucket: Bucket, workload: Workload) -> str:
    client, requests = bucket.server.new_client(), []
    client.meta.events.register("before-send", lambda request, **_: requests.append(request))
    memory = Ours(S3Store(f"{bucket.server.url('requests')}&cache=none", client=client))
    seconds, _ = memory.read(workload.path(0))
    count, commits = len(requests), memory.workspace.history(limit=1)[0].version
    return (
        f"A machine with no replica made its first read, of a space with {commits:,} commits, "
        f"in {seconds:.1f} s and {count} requests."
    )
