"""A whole inbox at a glance: each proposal in brief, to be searched, ordered and grouped.

The summaries are kept for as long as their records are, so a decision costs only a listing of
the keys in its own space.
"""

from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

from vfs._base import paths
from vfs._base.caches import Cache
from vfs._review import inbox, storage
from vfs._review.inbox import Found, Listed, Source
from vfs._review.outline import RISKS, outline
from vfs._review.storage import DECIDED, PENDING, StoredProposal
from vfs.store import Entry, Space, SpaceInfo, Store
from vfs.store._proposal_keys import LABELS, has_labels

Order = Literal["risk", "age", "conversation", "agent", "file"]

MOST_DECIDED = 2000

_MOST_RELISTED = 20  # spaces; past that, one request for all is quicker
_SEARCHED_CHARS = 4000  # of the changed lines
_SUMMARY_BYTES = 2000
_ENTRY_BYTES = 500


class Summary(NamedTuple):
    """`header` is the proposal's record without its content."""

    id: str
    source: Source
    space: Space
    header: StoredProposal
    paths: tuple[str, ...]
    sentence: str
    risks: tuple[str, ...]
    words: str  # all that a search looks in
    entry: Entry  # its record, as listed. A decided proposal's is dated by the decision

    def found(self) -> Found:
        return Found(self.source, self.space, self.header, is_whole=False)

    def group(self, order: Order) -> str | None:
        """Return the name of its group, or `None` if that order has no groups."""
        author = self.header.author
        if order == "conversation":
            return author.conversation or ""
        return author.agent if order == "agent" else self.paths[0] if order == "file" else None


class Filter(NamedTuple):
    """An empty field matches all. Each word of `text` must be found, in any case."""

    text: str = ""
    agent: str = ""
    user: str = ""
    conversation: str = ""
    status: str = ""

    def apply(self, summaries: Sequence[Summary]) -> Sequence[Summary]:
        for name in ("agent", "user", "conversation"):
            if wanted := getattr(self, name):
                summaries = [s for s in summaries if getattr(s.header.author, name) == wanted]
        if self.status:
            summaries = [s for s in summaries if s.header.status == self.status]
        for word in self.text.casefold().split():
            summaries = [s for s in summaries if word in s.words]
        return summaries


_summaries: Cache[Summary] = Cache(64 * 2**20)
_listings: Cache[Sequence[Entry]] = Cache(16 * 2**20)


def waiting(sources: Iterable[Source]) -> list[Summary]:
    """Return the pending proposals, oldest first."""
    return _summarised(inbox.listing(sources))


def still_waiting(
    source: Source, earlier: Sequence[Summary], changed: Collection[Space]
) -> list[Summary]:
    """Return what `waiting` would, given what it once did and the spaces that changed since."""
    if len(changed) > _MOST_RELISTED:
        return waiting([source])
    found = [one for one in earlier if one.space not in changed]
    for space in filter(_may_hold_proposals, changed):
        known = {one.entry: one for one in earlier if one.space == space}
        entries = source.store.list(space, PENDING, recursive=True)
        found += filter(None, map(known.get, entries))
        found += _summarised(_wanted(source, space, (e for e in entries if e not in known)))
    # Of the copies that several conversations made of one proposal, the oldest stands for all.
    oldest: dict[str, Summary] = {}
    for one in sorted(found, key=attrgetter("header.at", "id")):
        oldest.setdefault(one.id, one)
    return list(oldest.values())


def decided(sources: Iterable[Source], spaces: Sequence[SpaceInfo]) -> list[Summary]:
    """Return the latest decisions in those spaces, newest first."""
    listed = [
        each
        for source in sources
        for info in spaces
        if (entries := _decided_in(source.store, info))
        for each in _wanted(source, info.space, entries)
    ]
    listed.sort(key=lambda each: -each.entry.at)
    chosen: dict[str, Summary] = {}
    for one in _summarised(listed[:MOST_DECIDED]):
        # A person's verdict counts for more than one conversation's having moved on.
        if one.id not in chosen or (one.header.decided_by and not chosen[one.id].header.decided_by):
            chosen[one.id] = one
    return list(chosen.values())


def arrange(summaries: Sequence[Summary], order: Order) -> list[Summary]:
    """Groups go by name, so that none moves as it is cleared. In each, the risky come first."""
    if order == "age":
        return list(summaries)
    rank = {risk: number for number, risk in enumerate(RISKS)}
    return sorted(
        summaries, key=lambda s: (s.group(order) or "", rank[s.risks[0]] if s.risks else len(rank))
    )


def _may_hold_proposals(space: Space) -> bool:
    return space.scope not in ("scratch", "policy")


def _wanted(source: Source, space: Space, entries: Iterable[Entry]) -> list[Listed]:
    """Leave out the records whose labels show that they are someone else's."""
    labels = source.query.labels().items()
    return [
        Listed("", source, space, entry)
        for entry in entries
        if not has_labels(entry.path) or all(entry.path[LABELS[n]] == own for n, own in labels)
    ]


def _decided_in(store: Store, info: SpaceInfo) -> Sequence[Entry]:
    if not _may_hold_proposals(info.space):
        return ()
    if (entries := _listings.get((store, info))) is None:
        entries = store.list(info.space, DECIDED, recursive=True)
        _listings.put((store, info), entries, _ENTRY_BYTES * (len(entries) + 1))
    return entries


def _summarised(listed: Sequence[Listed]) -> list[Summary]:
    by_key = {_key(each): each for each in listed}
    known = {key: _summaries.get(key) for key in by_key}
    for each in inbox.read_whole([by_key[key] for key, found in known.items() if found is None]):
        if not inbox.is_wanted((summary := _summary(each)).header, each.source.query):
            continue
        known[_key(each)] = summary
        size = _SUMMARY_BYTES + 2 * len(summary.words) + _ENTRY_BYTES * len(summary.header.edits)
        _summaries.put(_key(each), summary, size)
    return [summary for summary in known.values() if summary]


def _key(each: Listed) -> object:
    return each.source, each.space, each.entry.path, each.entry.version, each.entry.at


def _summary(each: Listed) -> Summary:
    record = storage.decode(each.entry)
    sentence, risks, changed_text = outline(record)
    shown = [paths.rebase(path, paths.ROOT, record.mount) for path in storage.shown_paths(record)]
    author = record.author
    words = [record.id, sentence, *shown, *risks, changed_text[:_SEARCHED_CHARS]]
    about = (author.reason, author.agent, author.user, author.conversation)
    words += filter(None, (*about, record.decided_by, record.verdict))
    return Summary(
        record.id,
        each.source,
        each.space,
        record.without_content(),
        tuple(shown),
        sentence,
        risks,
        "\n".join(words).casefold(),
        each.entry._replace(content=b""),
    )
