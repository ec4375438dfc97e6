"""A whole turn through a proxy: its round trips, and its time in deepagents against a peer."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import sqlalchemy
from deepagents import create_deep_agent
from deepagents.backends import StoreBackend

from benchmarks import peers, targets, turn
from benchmarks.databases import Database
from benchmarks.driver import WrongAnswerError
from benchmarks.proxy import CountingProxy, Traffic
from benchmarks.results import Comparison, Table, verdict
from benchmarks.timing import Trial, interleave, settle, timed
from benchmarks.workload import RARE_WORD, Workload
from tests.agent_tools.scripted import Scripted, call, results, said, thread
from vfs.agent_tools.deepagents import create_agent

_WARM_UP = 3
_ROUNDS = 10
_PROMPT_SOURCES: dict[str, Any] = {"memory": ["/AGENTS.md"], "skills": ["/skills/"]}
_DELAYS = (0, 5)  # milliseconds


def run(database: Database, _: Workload) -> Iterator[Table]:
    workload, url = Workload(turn.FILES), database.store_url("turn")
    with CountingProxy(sqlalchemy.make_url(url).port or 0) as proxy:
        workspace = turn.deployed(proxy.url(url), workload)
        notes = list(counts(proxy, turn.Turns(workspace, workload, "counted")))
        with peers.langgraph_store(proxy.url(database.plain_url("peer"))) as store:
            peers.store_backend(store, "tenant", workload)
            backend = StoreBackend(store=store, namespace=lambda _: ("tenant",))
            trials = {
                "vfs": _trial(partial(create_agent, workspace), workload, 7, workspace.review),
                "StoreBackend": _trial(partial(create_deep_agent, backend=backend), workload, 7),
                "StoreBackend, with memory and skills in its prompt": _trial(
                    partial(create_deep_agent, backend=backend, **_PROMPT_SOURCES), workload, 8
                ),
            }
            unrecorded = partial(create_agent, workspace, record=False)
            untranscribed = _trial(unrecorded, workload, 9, workspace.review)
            interleave(_WARM_UP, untranscribed, *trials.values())
            settle()
            rows = []
            for delay in _DELAYS:
                proxy.delay = delay / 1000
                bare, own, *others = interleave(_ROUNDS, untranscribed, *trials.values())
                name, target = f"a deepagents turn at {delay} ms", targets.TURN if delay else None
                rows += [
                    Comparison(name, own, peer, other, target)
                    for peer, other in zip([*trials][1:], others, strict=True)
                ]
                rows.append(Comparison(f"{name}, no transcript", bare, "StoreBackend", others[0]))
            for name, trial in trials.items():
                with proxy.counting() as traffic:
                    trial()
                notes.append(f"In deepagents, {name}: {_worded(traffic)}, untimed work included.")
    yield Table("A whole turn", rows, notes)


def counts(proxy: CountingProxy, turns: turn.Turns) -> Iterator[str]:
    """The least of several turns, which leaves out the check of the policy once a second."""
    counted = [turns.count(proxy) for _ in range(_WARM_UP + _ROUNDS)][_WARM_UP:]
    for step, target in turn.TARGETS.items():
        least = min((each[step] for each in counted), key=lambda traffic: traffic.round_trips)
        judged = verdict(least.round_trips, target)
        yield f"{step}: {_worded(least)}. The target is {target}: {judged}."


def _worded(traffic: Traffic) -> str:
    return f"{traffic.round_trips} round trips with {traffic.bytes / 1000:,.1f} kB"


def _trial(
    create: Callable[[Scripted], Any], workload: Workload, file: int, review: Any = None
) -> Trial:
    """The model reads, greps and edits. With `review`, a person then approves, which is untimed."""
    agent = create(model := Scripted())
    path, revisions = workload.path(file), count()

    def trial() -> float:
        old, new = (
            workload.stamp(file, (number := next(revisions))),
            workload.stamp(file, number + 1),
        )
        model.steps[:] = [
            call("read_file", file_path=path),
            call("grep", pattern=RARE_WORD),
            call("edit_file", file_path=path, old_string=old, new_string=new),
            "Done.",
        ]
        seconds, state = timed(agent.invoke, said("Check the note again."), thread("timed"))
        read, found, _ = results(state)
        if review:
            review.approve(state["messages"][-2].artifact["proposal_ids"][0])
        if old not in read or any(match.path not in found for match in workload.matches(RARE_WORD)):
            raise WrongAnswerError(f"The turn went wrong: {read[:200]} {found[:200]}")
        return seconds

    return trial
