"""What history shows: growth, lists that keep growing, and lines that no person approved."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, tzinfo

from vfs._audit import bloat
from vfs._audit.report import DailySize, Finding
from vfs._base import clock
from vfs._cards.staleness import CONFIRMED
from vfs._files.mounts import Mounted
from vfs._history import blame
from vfs._history.versions import is_agents
from vfs.store import Entry, Revision

_LONG_LIST = 20  # items added one change at a time, however they start
_LONGEST_NAME = 3  # words
_LIST_FIX = "State the general rule with vfs compact, or keep the list with vfs confirm."


def growth(revisions: Sequence[tuple[str, Revision]], zone: tzinfo | None) -> list[DailySize]:
    """Return memory's size after each day with a change. The changes come oldest first."""
    sizes: dict[str, int] = {}
    days: dict[date, DailySize] = {}
    total = 0
    for path, revision in revisions:
        total -= sizes.pop(path, 0)
        if revision.leaves_file:
            sizes[path] = revision.size
            total += revision.size
        day = clock.in_zone(clock.to_datetime(revision.at), zone).date()
        days[day] = DailySize(day, len(sizes), total)
    return list(days.values())


def findings(
    mount: Mounted, file: Entry, log: Sequence[Revision], *, is_heavy: bool, may_grow: bool
) -> Iterator[Finding]:
    """`log` is the file's changes, oldest first. Its lines are traced only if those give cause."""
    vouched = max(
        (r.version for r in log if r.author.reason == CONFIRMED and not is_agents(r)), default=0
    )
    unseen = is_heavy and any(
        r.version > vouched and (_is_unapproved(r) or r.action == "move") for r in log
    )
    changed_often = len(log) >= bloat.LEAST_ALIKE - 1
    is_suspect = not may_grow and (changed_often or len(file.content.splitlines()) >= _LONG_LIST)
    items = bloat.items(file.path, file.content) if is_suspect else []
    grew = changed_often and len(items) >= bloat.LEAST_ALIKE
    if not (unseen or grew or any(_repetitive(file.path, items, is_heavy))):
        return
    traced = blame.trace(mount, file._replace(path=mount.inner(file.path)))
    since = [
        (n, text, r) for n, (text, r) in enumerate(traced, start=1) if r and r.version > vouched
    ]
    if unseen and (lines := [n for n, text, r in since if _is_unapproved(r) and text.strip()]):
        detail = f"It is much used, and no person approved {len(lines)} of its lines."
        yield Finding(
            "unapproved", file.path, detail, "Read it, then edit it or run vfs confirm.", lines[0]
        )
    versions = {n: r.version for n, _, r in since}
    unconfirmed = [item for item in items if item.line in versions]
    lists = [*_growing(file.path, items, versions), *_repetitive(file.path, unconfirmed, is_heavy)]
    yield from lists[:1]


def _growing(path: str, items: list[bloat.Item], versions: dict[int, int]) -> Iterator[Finding]:
    """Find a list to which a few changes added items that start alike, or many added any."""
    changes: dict[str | None, dict[int, int]] = defaultdict(dict)  # a line of each, by lead
    for item in items:
        for group in (item.lead, None) if item.line in versions else ():
            changes[group].setdefault(versions[item.line], item.line)
    long = [
        (lead, own)
        for lead, own in changes.items()
        if len(own) >= (bloat.LEAST_ALIKE - 1 if lead else _LONG_LIST)
    ]
    if long:
        lead, own = max(long, key=lambda found: (found[0] is not None, len(found[1])))
        alike = f' that start "{lead}"' if lead else ""
        detail = f"{len(own)} separate changes added items{alike}."
        yield Finding("growing-list", path, detail, _LIST_FIX, min(own.values()))


def _repetitive(path: str, items: list[bloat.Item], is_heavy: bool) -> Iterator[Finding]:
    """Find long lists of like items, even those that came in one change, such as an import."""
    items = sorted({item.text: item for item in reversed(items)}.values())  # each counts once
    groups: dict[str, list[int]] = defaultdict(list)
    for index, item in enumerate(items):
        words = item.text.split()
        groups[f'start "{item.lead}"'].append(index)
        if len(words) > 1:
            groups[f'end "{" ".join(words[1:][-2:]).lower()}"'].append(index)
        if is_heavy and len(words) <= _LONGEST_NAME and item.text.istitle():
            groups["are only names"].append(index)
    for likeness, own in groups.items():
        # Like items that lie far apart among others are a manner of writing, not a list.
        if len(own) >= _LONG_LIST and own[-1] - own[0] < 2 * len(own):
            detail = f"{len(own)} items {likeness}."
            yield Finding("growing-list", path, detail, _LIST_FIX, items[own[0]].line)


def _is_unapproved(revision: Revision) -> bool:
    return is_agents(revision) and revision.author.approved_by is None
