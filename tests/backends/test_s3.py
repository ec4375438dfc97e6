import multiprocessing
import secrets
import shutil
import socket
import subprocess
import sys

import pytest

import vfs
from tests.backends.s3_faults import fail, machine, status
from vfs import errors
from vfs.agent_tools import Toolkit
from vfs.backends import S3Store
from vfs.backends._s3 import log


@pytest.mark.parametrize("review", [False, True])
@pytest.mark.parametrize("trust", [0, 60])
def test_requests_per_operation(minio, s3_url, monkeypatch, review, trust):
    monkeypatch.setattr(log, "TRUST_SECONDS", trust)
    monkeypatch.setattr("vfs.backends._s3.replicated._RECHECK_FORMAT_SECONDS", 60)
    monkeypatch.setattr("vfs.store._polling._TRUST_SECONDS", 60)
    ws, client = machine(minio, s3_url, user="dana", review=review)
    ws.fs.pipe({f"/d/{n}": b"kiwi\n" for n in range(150)})
    tools = Toolkit(ws)
    for most, call in [
        (1, lambda: ws.fs.cat("/d/1")),
        (1, lambda: ws.fs.ls("/d")),
        (1, lambda: tools.call("read", path="/d/1")),
        (1, lambda: tools.call("grep", pattern="kiwi", path="/d")),
        (5, lambda: tools.call("grep", pattern="kiwi")),
        (2, lambda: ws.fs.write_text("/new/deep/a", "x")),
        (2, lambda: tools.call("edit", path="/d/1", old="kiwi", new="fig")),
        (2, lambda: tools.call("append", path="/e/a", content="x")),
        (1, lambda: tools.call("ls", path="/d")),
    ]:
        client.requests.clear()
        call()
        assert 0 < len(client.requests) <= most, client.requests


def test_requests_per_poll_of_the_feed(minio, s3_url, monkeypatch):
    monkeypatch.setattr("vfs.backends._s3.replicated._RECHECK_FORMAT_SECONDS", 60)
    monkeypatch.setattr("vfs.store._polling._TRUST_SECONDS", 60)
    monkeypatch.setattr(log, "TRUST_SECONDS", 60)
    ws, client = machine(minio, s3_url, org="acme", user="dana")
    ws.fs.pipe({"/a": b"x", "/user/a": b"x"})
    for org in "bcd":
        vfs.connect(ws.store, org=org).fs.pipe("/a", b"x")
    admin = vfs.admin(ws.store)

    def cost(changes, write=False):
        cursor = changes(None).cursor
        if write:
            vfs.connect(s3_url, org="acme").fs.pipe("/a", b"x", mode="append")
        client.requests.clear()
        assert len(changes(cursor).events) == write
        return len(client.requests)

    feeds = [lambda after: admin.changes("acme", after), ws.changes]
    assert [cost(feed, write) for feed in feeds for write in (False, True)] == [3, 5, 7, 9]


def test_a_cold_start_reads_packs_and_not_the_log(minio, s3_url):
    ws = machine(minio, s3_url)[0]
    for n in range(230):
        ws.fs.pipe_file(f"/{n % 50}", b"x", "append")
    cold, client = machine(minio, s3_url)
    assert cold.history() == ws.history()
    assert len(client.requests) <= 18  # six slots, three packs and the fixed few


@pytest.mark.parametrize("harm", ["delete", "delete the folder", "overwrite", "truncate"])
@pytest.mark.parametrize("is_running", [False, True])
def test_the_replica_is_only_a_cache(s3_url, tmp_path, harm, is_running):
    ws = vfs.connect(S3Store(s3_url))
    ws.fs.pipe({f"/{n}": b"x" * 999 for n in range(50)})
    (folder,) = (tmp_path / "xdg-cache/vfs").iterdir()
    assert folder.stat().st_mode & 0o077 == 0
    ws.store.close()
    if harm == "delete the folder":
        shutil.rmtree(folder)
    elif harm == "delete":
        (folder / "replica.db").unlink()
    else:
        kept = (folder / "replica.db").read_bytes()[:8192] if harm == "truncate" else b"junk" * 999
        (folder / "replica.db").write_bytes(kept)
    ws = ws if is_running else vfs.connect(S3Store(s3_url))
    ws.fs.pipe_file("/0", b"y", "append")
    assert ws.fs.du("/") == 50 * 999 + 1


@pytest.mark.parametrize("moment", ["after following", "before the answer"])
def test_a_replica_that_is_deleted_and_refilled_during_a_read(s3_url, monkeypatch, moment):
    ws, other = vfs.connect(S3Store(s3_url)), vfs.connect(S3Store(s3_url))
    ws.fs.pipe("/a", b"kept")
    replica = ws.store._open()
    read, get = replica.read, ws.store._bucket.get

    def get_then_delete(key):
        monkeypatch.setattr(ws.store._bucket, "get", get)
        found = get(key)
        shutil.rmtree(replica._folder)
        return found

    def read_while_empty(*arguments):
        monkeypatch.setattr(replica, "read", read)
        shutil.rmtree(replica._folder)
        found = read(*arguments)
        other.fs.cat_file("/a")
        return found

    monkeypatch.setattr("vfs.backends._s3.log.TRUST_SECONDS", 999)
    if moment == "after following":
        monkeypatch.setattr(ws.store._bucket, "get", get_then_delete)
    else:
        monkeypatch.setattr(replica, "read", read_while_empty)
    assert ws.fs.cat_file("/a") == b"kept"


def test_processes_share_a_replica_and_prefixes_do_not(minio, s3_url):
    ws = vfs.connect(s3_url)
    ws.fs.pipe("/a", b"")
    work = lambda: [ws.fs.pipe_file("/a", b"x", "append") for _ in range(10)]  # noqa: E731
    children = [multiprocessing.get_context("fork").Process(target=work) for _ in range(4)]
    for child in children:
        child.start()
    assert [child.join() or child.exitcode for child in children] == [0] * 4
    assert ws.fs.size("/a") == 40
    assert vfs.connect(s3_url.replace("?", "/sub?")).fs.find("/") == []


def test_a_purge_reaches_a_replica_that_never_reads_that_space_again(minio, s3_url, tmp_path):
    vfs.connect(S3Store(s3_url), user="leaver").fs.pipe("/user/a", b"private-1")
    vfs.admin(machine(minio, s3_url)[0].store).purge("default", user="leaver")
    vfs.connect(S3Store(s3_url)).fs.ls("/")
    cached = subprocess.check_output(["cat", *(tmp_path / "xdg-cache/vfs").glob("*/*")])
    assert b"vfs_positions" in cached and b"private-1" not in cached and b"leaver" not in cached


def test_erasure_reaches_old_versions_or_says_that_it_could_not(minio, s3_url):
    bucket = f"b{secrets.token_hex(6)}"
    minio.client.create_bucket(Bucket=bucket)
    minio.client.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    ws, client = machine(minio, url := minio.url("p", bucket))
    ws.fs.pipe("/a", b"sk-123")
    client.on("list_object_versions", fail(status(403, "AccessDenied")))
    with pytest.raises(errors.StoreError, match="incomplete"):
        ws.redact("/a", "sk-123")
    ws.redact("/a", "sk-123")
    assert not any(b"sk-123" in body for body in minio.objects(url).values())


def test_the_endpoint_can_come_from_the_environment(minio, s3_url, monkeypatch):
    vfs.connect(s3_url).fs.pipe("/a", b"x")
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.endpoint)
    assert vfs.connect(s3_url.partition("?")[0]).fs.cat("/a") == b"x"


def test_clear_errors(minio, s3_url, monkeypatch):
    def refused(url, error, said):
        with pytest.raises(error, match=said):
            vfs.connect(S3Store(url)).fs.exists("/a")

    prefix = s3_url.partition("?")[0].split("/")[-1]
    minio.client.put_object(
        Bucket=minio.bucket, Key=f"{prefix}/format.json", Body=b'{"format": 99, "id": ""}'
    )
    refused(s3_url, errors.NewerFormatError, "Upgrade")
    assert len(minio.objects(s3_url)) == 1
    refused(minio.url("p", "no-such-bucket"), errors.StoreError, "Create the bucket")
    refused(s3_url + "&acl=x", errors.ConfigurationError, "endpoint_url")
    for seconds in ("soon", "0", "-1", "nan", "inf"):
        refused(f"{s3_url}&timeout={seconds}", errors.ConfigurationError, "above 0")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        refused(
            f"s3://b1b/p?endpoint_url=http://127.0.0.1:{closed.getsockname()[1]}",
            ConnectionError,
            "running",
        )
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-wrong")
    refused(s3_url, errors.StoreError, "credentials")
    monkeypatch.setitem(sys.modules, "boto3", None)
    refused(s3_url, ImportError, r"\[s3\]")
