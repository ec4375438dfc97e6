"""Finds the files of a synced folder that differ from the last sync."""

from vfs._base.limits import MAX_IMPORT_BYTES, MAX_IMPORT_FILES, check_file_size
from vfs._merge.folder import LocalFile
from vfs._merge.sync_pair import Pair
from vfs._merge.sync_state import KIND, SIGNATURE, summary_of
from vfs.errors import LimitError
from vfs.formats._ignored import is_private_key
from vfs.store import FILE, Entry

#: Each file that differs from the last sync, or `None` if it is gone.
Changed = dict[str, Entry | None]


def changes_in(pair: Pair) -> tuple[Changed, bool]:
    """Return the changed files, and whether the state has learnt anything worth saving."""
    folder, state, known = pair.folder, pair.state, pair.state.files
    most = len(known) + len(state.writing) + MAX_IMPORT_FILES
    folder.scan(known, tidy=not pair.options.dry_run, stop_past=most)
    suspects = [
        p for p, now in folder.files.items() if p not in known or known[p][SIGNATURE] != hash(now)
    ]
    _refuse_if_huge(pair, [p for p in suspects if p not in known and p not in state.writing])
    changed: Changed = {}
    has_learnt = bool(state.writing)
    for path in suspects:
        if (local := _read(pair, path)) is None:
            continue
        summary = summary_of(local.entry)
        if (written := state.writing.get(path)) and written[:2] == summary:
            known[path] = written
        if (synced := known.get(path)) and synced[:2] == summary:
            signature = local.signature and hash(local.signature)
            has_learnt |= synced[SIGNATURE] != signature
            synced[SIGNATURE] = signature
        else:
            changed[path] = local.entry
    for path in known.keys() - folder.files.keys():
        if path in state.writing and state.writing[path] is None:
            del known[path]
        elif not folder.is_skipped(path):
            changed[path] = None
    state.writing = {}
    return changed, has_learnt


def _read(pair: Pair, path: str) -> LocalFile | None:
    folder, synced = pair.folder, pair.state.writing.get(path) or pair.state.files.get(path)
    try:
        check_file_size(path, folder.files[path][0], pair.session.settings.limits)
        local = folder.read(path, synced[KIND] if synced else FILE)
    except LimitError as error:
        folder.skipped[path] = str(error)
    except OSError as error:
        folder.skipped[path] = f"It cannot be read: {error.strerror}."
    else:
        if not is_private_key(local.entry.content):
            return local
        folder.skipped[path] = "It is a private key."
    return None


def _refuse_if_huge(pair: Pair, new: list[str]) -> None:
    sizes = (pair.folder.files[path][0] for path in new)
    size = sum(size for size in sizes if size <= pair.session.settings.limits.file_bytes)
    if len(new) > MAX_IMPORT_FILES or size > MAX_IMPORT_BYTES:
        raise LimitError(
            f"One sync takes at most {MAX_IMPORT_FILES:,} new files and {MAX_IMPORT_BYTES:,} "
            f"bytes, and {pair.folder.root} has more. Check that it is the right folder, or add "
            "its files a part at a time."
        )
