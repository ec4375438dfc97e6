"""Holds a store to what its writers were told."""

import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import accumulate

import vfs
from benchmarks.torture.writer import FILES, LISTS, MOVING, TWIN, Call, digest, ids_in
from vfs.agent_tools import Toolkit

_LOOKED_UP = 2  # in each file, besides its newest id


def violations(url: str, calls: Collection[Call]) -> list[str]:
    with vfs.connect(url) as ws:
        lists = {path: ids_in(ws.fs.cat_file(path)) for path in LISTS}
        moves = (v.path for v in ws.history(MOVING, limit=10**9) if v.action == "move")
        moved = [path.removeprefix(f"{MOVING}/").removesuffix(".md") for path in moves]
        found = [
            *(f"crashed: {call}" for call in calls if call.outcome == "crashed"),
            *_exactly_once(calls, Counter([*moved, *(id for ids in lists.values() for id in ids)])),
            *(problem for path, ids in lists.items() for problem in _in_order(calls, path, ids)),
            *_indexed(ws, lists),
            *(f"damaged: {damage}" for damage in vfs.admin(ws.store).verify()),
        ]
        if lists[FILES["transact"][0]] != ids_in(ws.fs.cat_file(TWIN)):
            found.append("half applied: the two files of the transactions differ")
        if len(now := ws.fs.ls(MOVING, detail=False)) != 1:
            found.append(f"half applied: the one file that moves is at {now}")
        pending = {proposal.conversation for proposal in ws.review.pending()}
        applied = pending & {id for path in FILES["approve"] for id in lists[path]}
        return [*found, *(f"half applied: {id} is in its file and pending" for id in applied)]


def _exactly_once(calls: Collection[Call], stored: Counter[str]) -> Iterator[str]:
    for call in calls:
        count = stored.pop(call.id, 0)
        if count > 1:
            yield f"doubled: {call}"
        elif count and call.outcome == "refused":
            yield f"stored though refused: {call}"
        elif not count and call.outcome == "done" and call.kind in (*FILES, "move"):
            yield f"lost: {call}"
    yield from (f"invented: {id}" for id in stored)


def _in_order(calls: Collection[Call], path: str, ids: list[str]) -> Iterator[str]:
    """A read gives a beginning of the final list, with all that anyone had been told of."""
    place = {id: number for number, id in enumerate(ids, start=1)}
    done = [call for call in calls if call.path == path and call.outcome == "done"]
    known = sorted(
        (call.ended, call.saw[0] if call.kind == "read" else place.get(call.id, 0)) for call in done
    )
    least = [0, *accumulate((length for _, length in known), max)]
    for read in (call for call in done if call.kind == "read"):
        if read.saw[0] < least[bisect_left(known, (read.began,))]:
            yield f"went back in time: {read}"
        if read.saw != digest(ids[: read.saw[0]]):
            yield f"read what was then undone: {read}"


def _indexed(ws: vfs.Workspace, lists: dict[str, list[str]]) -> Iterator[str]:
    tools, rng = Toolkit(ws), random.Random(0)
    for path, ids in lists.items():
        for id in {*ids[-1:], *rng.sample(ids, min(len(ids), _LOOKED_UP))}:
            if f"{path}:" not in tools.call("grep", pattern=id).text:
                yield f"not indexed: grep misses {id} in {path}"
            if not any(id in hit.text for hit in ws.search(id.partition("-")[2], limit=20)):
                yield f"not indexed: search misses {id} in {path}"
