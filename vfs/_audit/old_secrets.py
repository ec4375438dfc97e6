"""Secrets that only history holds: in a file's earlier versions, or in a deleted file."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from vfs._audit.report import Finding
from vfs._files.mounts import Mounted
from vfs._text.decoding import text_of
from vfs.formats._secrets import likely_secrets
from vfs.store import Revision

#: Whether a version holds a secret, by the file's path in its space and the version.
Checked = dict[tuple[str, int], bool]

FIX = "Revoke it, then remove it from history with vfs redact."
#: The audit reads no more of a file than this.
LARGEST_READ = 4 * 2**20
_BATCH_BYTES, _BATCH_FILES = 16 * 2**20, 500


def find(
    mount: Mounted, changes: Sequence[tuple[str, Revision]], checked: Checked
) -> dict[str, list[int]]:
    """Return the past versions that hold one, by path. Those not yet `checked` are read."""
    past = list(_past_versions(changes))
    for batch in _batches([r for _, r in past if (r.path, r.version) not in checked]):
        contents = mount.store.read_versions(mount.space, batch)
        for path, version in batch.items():
            checked[path, version] = bool(likely_secrets(text_of(contents.get(path, b"")) or ""))
    found = defaultdict(list)
    for path, revision in past:
        if checked[revision.path, revision.version]:
            found[path].append(revision.version)
    return found


def finding(path: str, versions: Sequence[int], *, is_deleted: bool) -> Finding:
    lead = "It was deleted" if is_deleted else "It has been edited"
    detail = f"{lead}, but history keeps what looks like a secret, last in version {max(versions)}."
    return Finding("secret", path, detail, FIX)


def _past_versions(changes: Sequence[tuple[str, Revision]]) -> Iterator[tuple[str, Revision]]:
    """Leave out a version that was only added to, since the next one holds all of it."""
    latest: dict[str, Revision] = {}
    for path, revision in changes:
        old, latest[path] = latest.get(path), revision
        if old and old.leaves_file and revision.action != "append" and old.size <= LARGEST_READ:
            yield path, old


def _batches(revisions: Sequence[Revision]) -> Iterator[Mapping[str, int]]:
    """A request can name one version of each path."""
    by_path = defaultdict(list)
    for revision in revisions:
        by_path[revision.path].append(revision)
    while by_path:
        batch, size = {}, 0
        for path, own in by_path.items():
            revision = own.pop()
            batch[path], size = revision.version, size + revision.size
            if size >= _BATCH_BYTES or len(batch) == _BATCH_FILES:
                break
        for path in (path for path in batch if not by_path[path]):
            del by_path[path]
        yield batch
