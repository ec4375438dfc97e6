"""Making a model's changes: all are rehearsed first, and each space then gets one commit."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from vfs._entrances.basics import MAX_REASON_CHARS, as_reason, paths
from vfs._entrances.files import Draft, Plan, Session, Transaction, kind_in
from vfs._entrances.text import lines
from vfs.agent_tools._reflection.answers import ModelCall
from vfs.agent_tools._results import listed
from vfs.agent_tools._toolkit import Toolkit
from vfs.errors import ConflictError, InvalidInputError

_MOST_NAMED = 10


@dataclass
class Reflection:
    """What was proposed, or written where no approval is needed. A dry run has only a `diff`."""

    proposal_ids: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    diff: str = ""
    conversations: list[str] = field(default_factory=list)  # those that it has dealt with
    tokens: int = 0
    problems: list[str] = field(default_factory=list)  # why some are left for the next run

    def _add(self, other: "Reflection") -> None:
        for name, value in vars(other).items():
            total = getattr(self, name) + value
            setattr(self, name, list(dict.fromkeys(total)) if isinstance(total, list) else total)


def apply(
    toolkit: Toolkit,
    changes: Iterable[ModelCall],
    may_change: Callable[[str], bool],
    *,
    dry_run: bool,
    along: Sequence[Plan[None]],
) -> Reflection:
    """Try out all the changes, then commit them by space. Plans in `along` join each commit."""
    by_mount: dict[str, list[ModelCall]] = defaultdict(list)
    for change in changes:
        by_mount[_mount_of(toolkit, change)].append(change)
    rehearsed = [_rehearse(toolkit, own, may_change, along) for own in by_mount.values()]
    done = Reflection(diff="".join(diff for _, diff in rehearsed))
    for transaction, diff in () if dry_run else rehearsed:
        if diff:
            outcome = transaction.commit()
            done._add(Reflection(outcome.proposal_ids, outcome.paths))
    return done


def _mount_of(toolkit: Toolkit, change: ModelCall) -> str:
    mounts, given = toolkit._view.session.mounts, change.arguments
    if change.tool == "save_card":
        return (
            paths.ROOT
            if str(given.get("shared")).lower() == "true" or not mounts.find("/user")
            else "/user"
        )
    return mounts.require(paths.normalize(given.get("path") or given.get("source") or "/")).path


def _rehearse(
    toolkit: Toolkit,
    changes: list[ModelCall],
    may_change: Callable[[str], bool],
    along: Sequence[Plan[None]],
) -> tuple[Transaction, str]:
    view, session = toolkit._view, toolkit._view.session

    def within_bounds(draft: Draft) -> None:
        for path, entry in draft.staged.items():
            if not (entry and entry.is_folder) and (
                not may_change(path) or kind_in(draft.mounts, path) == "tools"
            ):
                raise InvalidInputError(f"{path} may not be changed here.")

    transaction = Transaction(session, _reason(changes))
    try:
        for change in changes:
            if change.tool not in toolkit._tools:
                raise InvalidInputError(f"There is no tool {change.tool} here.")
            if change.tool in ("write", "delete") and isinstance(
                path := change.arguments.get("path"), str
            ):
                transaction.add(partial(_expect_seen, session, path=paths.normalize(path)), None)
            view.sources, view.said = change.sources, change.said
            toolkit._tools[change.tool].run(view, change.arguments)
        for plan in (within_bounds, *along):
            transaction.add(plan, None)
        return transaction, transaction.preview()
    finally:
        transaction.close()


def _expect_seen(session: Session, draft: Draft, path: str) -> None:
    """Raise unless the model has read the file or, for a folder, every file in it."""
    if not (entry := draft.entry(path, content=False)) or not entry.is_folder:
        session.expect_seen(draft, path)
        return
    unseen = []
    for file in [one for one in draft.view.scan(path, recursive=True) if not one.is_folder]:
        try:
            session.expect_seen(draft, file.path)
        except ConflictError:
            unseen.append(file.path)
    if unseen:
        raise ConflictError(
            f"{path} is a folder. Read its files before you delete it: "
            f"{listed(unseen, _MOST_NAMED)}.",
            unseen[0],
        )


def _reason(changes: list[ModelCall]) -> str:
    sources = ", ".join(dict.fromkeys(source for change in changes for source in change.sources))
    cited = lines.clip(f" (from {sources})", MAX_REASON_CHARS // 2) if sources else ""
    reasons = "; ".join(dict.fromkeys(" ".join(change.reason.split()) for change in changes))
    return as_reason(lines.clip(reasons, MAX_REASON_CHARS - len(cited) - 2) + cited) or ""
