"""One run on one kind of store."""

import os
import random
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from benchmarks.databases import temporary_folder
from benchmarks.torture import checker, writer
from benchmarks.torture.crew import Crew
from benchmarks.torture.faults import Faults
from benchmarks.torture.followers import ROLES, Followers, Times
from tests import raw
from tests.proxy import CuttingProxy
from tests.services import Minio, MySql, Postgres

STORES = ("sqlite", "postgres", "mysql", "s3")
WRITERS = 4

_STUCK_SECONDS = 90.0


@dataclass
class Report:
    acknowledged: int
    outcomes: Counter[str]
    chores: Counter[str]  # by kind and outcome
    faults: list[tuple[float, str]]  # when each began, and its kind
    #: Each call that ended, chores aside, less the time for which its own process was stopped.
    seconds: dict[writer.Call, float]
    violations: list[str]

    def faults_around(self, call: writer.Call) -> list[str]:
        """The last one before the call, and those during it."""
        before = [kind for at, kind in self.faults if at <= call.began]
        return before[-1:] + [kind for at, kind in self.faults if call.began < at < call.ended]

    def longer_than(self, seconds: float) -> list[writer.Call]:
        return [call for call, took in self.seconds.items() if took > seconds]


def torture(
    store: str,
    changes: int,
    faults: int,
    *,
    seed: int = 0,
    timeout: float = 2.0,
    history: float = 1.0,
    bug: writer.Bug | None = None,
) -> Report:
    """The seed fixes each writer's calls and the order of the faults, but not their timing."""
    with ExitStack() as stack:
        folder = stack.enter_context(temporary_folder())
        server, proxy, replicas, environment = None, None, None, {}
        url = f"sqlite:///{folder}/memory.db?"
        if store == "postgres":
            server = stack.enter_context(Postgres(durable=True))
            url = f"{server.url}?"
        elif store == "mysql":
            server = stack.enter_context(MySql())
            url = f"{server.url}?ssl-mode=DISABLED&"  # so that the proxy can see a commit
        elif store == "s3":
            server, replicas = stack.enter_context(Minio()), folder / "replicas"
            url, environment = f"{server.url('torture')}&", server.environment
            stack.enter_context(patch.dict(os.environ, environment))
        urls = [f"{url}timeout={timeout}"] * WRITERS
        if server:
            proxy = stack.enter_context(closing(CuttingProxy(server.port)))
            urls = [each.replace(f":{server.port}", f":{proxy.port}") for each in urls]
        if replicas:  # as on two machines, and a third for the checker
            urls = [f"{each}&cache={replicas / str(n % 2)}" for n, each in enumerate(urls)]
            url += "cache=none"
        writer.prepare(url := url.rstrip("?&"))

        (backups := folder / "backups").mkdir()
        options = writer.Options(backups, history, bug, times := Times.shared(WRITERS))
        followers = Followers(url, environment, times, skips=bug == "the feed skips")
        stack.callback(followers.stop)
        rng, crew = random.Random(seed), Crew(urls, environment, seed, options)
        if bug == "no version check":
            crew.chores_left.clear()  # It can damage the store, and then no backup ever succeeds.
        try:
            for role in ROLES:
                followers.restart(role)
            caused, stuck = _harass(
                Faults(crew, followers, rng, timeout, server, proxy, replicas), changes, faults
            )
        finally:
            crew.stop()
        stuck += followers.catch_up(_STUCK_SECONDS + crew.acknowledged / 10)
        followers.stop()
        calls = crew.calls.values()
        timed = (call for call in calls if call.ended and call.kind not in writer.CHORES)
        seconds = {c: c.ended - c.began - crew.paused.get(c.id, 0) for c in timed}
        # Before the checker opens the store, which may tidy it.
        found = [*checker.not_erased(_stored_bytes(server, url, folder), calls)]
        found += [*stuck, *followers.crashes]
        operator = writer.Writer(url, "operator", options)
        cut_short = (c for c in calls if c.kind in writer.ERASURES and c.outcome != "done")
        repeated = [*map(operator.repeat, cut_short)]
        found += checker.not_erased(_stored_bytes(server, url, folder), repeated)
        found += [*checker.violations(url, calls), *checker.bad_backups(url, backups, calls)]
        for role, heard in followers.heard.items():
            found += (f"the {role} {one}" for one in checker.unaccounted(url, calls, heard))
        if replicas:
            on_replica = checker.violations(urls[0], calls)
            files = (file for file in (replicas / "0").rglob("*") if file.is_file())
            on_replica += checker.not_erased(raw.contents(files), calls)
            found += [f"on a writer's replica, {one}" for one in on_replica]
        outcomes = Counter(call.outcome for call in calls)
        chores = Counter(f"{c.kind} {c.outcome}" for c in calls if c.kind in writer.CHORES)
        return Report(crew.acknowledged, outcomes, chores, caused, seconds, found)


def _stored_bytes(server: Postgres | MySql | Minio | None, url: str, folder: Path) -> bytes:
    if isinstance(server, Postgres):
        return raw.dump(server, "public")
    if isinstance(server, MySql):
        return raw.mysql_dump(server, "memory")
    if isinstance(server, Minio):
        return b"".join(server.objects(url).values())
    return raw.files_like(folder / "memory.db")


def _harass(faults: Faults, changes: int, count: int) -> tuple[list[tuple[float, str]], list[str]]:
    """Every kind of fault comes once before any comes again."""
    crew, caused, waiting, last = faults.crew, [], [], "the start"
    for number in range(1, count + 2):
        target = max(changes * number // (count + 1), crew.acknowledged + 1)
        if not crew.wait_for(target, _STUCK_SECONDS):
            return caused, [f"stuck after {last}: {[*crew.latest.values()]}"]
        if number <= count:
            waiting = waiting or faults.rng.sample(kinds := faults.kinds(), len(kinds))
            fault = waiting.pop()
            caused.append((time.monotonic(), last := fault.__name__.replace("_", " ")))
            fault()
    if not crew.wait_for_chores(_STUCK_SECONDS):
        return caused, [f"never succeeded: {sorted(crew.chores_left)}"]
    return caused, []
