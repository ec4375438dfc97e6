"""What the inbox has worked out, kept until a commit may have changed it."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from markupsafe import Markup

from vfs._entrances.basics import Cache
from vfs._entrances.operations import outdating, triage
from vfs.console._web.cards import ProposalView, card_of, conversations_of, place_of
from vfs.console._web.jinja import render
from vfs.console._web.visit import Visit

T = TypeVar("T")

#: An app's own rules and stores can change with no commit to show for it.
_SECONDS = 60
_BYTES_EACH = 200
_CARD_BYTES = 10_000


class _Kept(NamedTuple):
    basis: Any
    until: float
    value: Any


_kept: Cache[_Kept] = Cache(32 * 2**20)


def while_unchanged(
    visit: Visit, name: object, make: Callable[[], T], size: Callable[[T], int]
) -> T:
    """Return what `make` last gave, unless a space that holds proposals has had a commit since."""
    key, spaces, now = (
        (visit.tenants, visit.admin.store, name),
        visit.inbox_spaces,
        time.monotonic(),
    )
    if (kept := _kept.get(key)) and now < kept.until and kept.basis == spaces:
        return cast(T, kept.value)
    made = make()
    _kept.put(key, _Kept(spaces, now + _SECONDS, made), size(made) + _BYTES_EACH * len(spaces))
    return made


def waiting(visit: Visit) -> list[triage.Summary]:
    (source,), spaces = visit.inbox().sources, visit.inbox_spaces
    if (kept := _kept.get(source)) and kept.basis == spaces:
        return cast(list[triage.Summary], kept.value)
    if kept:
        changed = {info.space for info in set(kept.basis).symmetric_difference(spaces)}
        found = triage.still_waiting(source, kept.value, changed)
    else:
        found = triage.waiting([source])
    _kept.put(source, _Kept(spaces, math.inf, found), size_of(found) + _BYTES_EACH * len(spaces))
    return found


def size_of(summaries: Sequence[triage.Summary]) -> int:
    return sum(_BYTES_EACH + len(one.words) for one in summaries) + _BYTES_EACH


def cards(visit: Visit, wanted: Sequence[triage.Summary]) -> list[tuple[ProposalView, Markup]]:
    """Return each with its body drawn. Only those that a commit concerns are made again."""
    queue, store, now = visit.inbox(), visit.admin.store, time.monotonic()
    present = outdating.Present(store, visit.inbox_spaces, waiting(visit))
    viewer = (visit.tenants, store, visit.visitor, visit.zone, visit.url("/"))
    place, found = place_of(visit), []

    def is_good(kept: _Kept, one: triage.Summary) -> bool:
        shown = kept.value[0].proposal
        is_same = now < kept.until and kept.basis.summary.entry == one.entry
        return is_same and not present.outdates(kept.basis, shown, conversations_of(shown))

    for one in wanted:
        if not ((kept := _kept.get(key := (viewer, one.space, one.id))) and is_good(kept, one)):
            card = card_of(visit, queue.present(one.found()))
            body = Markup(render("card", visit=visit, card=card))
            kept = _Kept(None, now + _SECONDS, (card, body))
        card, body = kept.value
        size = sum(
            len(side or b"") for file in card.proposal.files for side in (file.old, file.new)
        )
        _kept.put(key, kept._replace(basis=present.basis(one)), _CARD_BYTES + 4 * size)
        found.append((card._replace(place=place), body))
    return found
