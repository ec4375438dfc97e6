"""Which lines of a shared space one person wrote, with nobody else's among them."""

from collections.abc import Collection, Iterator, Sequence

from vfs._files.mounts import Mounted
from vfs._review.decisions import EDITED
from vfs._text import diffs, lines
from vfs._text.decoding import text_of
from vfs.store import Revision


def added(old: bytes, new: bytes) -> list[str]:
    before, after = lines.lines_of(old), lines.lines_of(new)
    return [line for h in diffs.hunks(before, after) for line in after[h.new_start : h.new_end]]


def written(
    mount: Mounted, log: Sequence[Revision], theirs: Collection[Revision]
) -> Iterator[tuple[Revision, list[str] | None]]:
    """Yield each of their versions with the lines that it added, or `None` if that is unknown.

    `log` is the space's, oldest first. A line that someone else wrote first in the file stays
    that person's when it is moved or restored.
    """
    wanted = {revision.path for revision in theirs}
    for revision in reversed(log):
        if revision.action == "move" and revision.path in wanted and revision.other_path:
            wanted.add(revision.other_path)
    latest: dict[str, bytes] = {}
    is_theirs: dict[str, dict[str, bool]] = {}  # by path, and then by line
    for revision in (r for r in log if r.path in wanted and r.leaves_file):
        path = revision.path
        source = (revision.action == "move" and revision.other_path) or path
        old = b"" if revision.action == "create" else latest.get(source)
        new = mount.store.read_version(mount.space, path, revision.version) or b""
        is_clear = old is not None and text_of(new) is not None and not _is_mixed(revision)
        owners = is_theirs.setdefault(path, {})
        if source != path:
            owners.update(is_theirs.get(source, {}))
        fresh = added(old or b"", new)
        for line in fresh:
            owners.setdefault(line, is_clear and revision in theirs)
        latest[path] = new
        if revision in theirs:
            yield revision, [line for line in fresh if owners[line]] if is_clear else None


def _is_mixed(revision: Revision) -> bool:
    """Return whether the version holds changes that its author did not write."""
    author = revision.author
    is_edited = (author.reason or "").endswith(EDITED) and author.approved_by != author.user
    return is_edited or revision.action == "redact"
