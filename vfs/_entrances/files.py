"""A workspace's files: its sessions, drafts and trees, and the rules over them."""

from vfs._files import editor_saves, epochs, explanation, glob_grep, listings, records, texts
from vfs._files.batches import Outcome
from vfs._files.draft import Draft, already_exists, visible
from vfs._files.editor_saves import (
    CollisionError,
    GoneError,
    LeftoverMarkError,
    put_merged,
    refuse_if_redacted_since,
)
from vfs._files.effective import Effective
from vfs._files.epochs import ErasedError
from vfs._files.format_checks import kind_in
from vfs._files.glob_grep import Matches
from vfs._files.heads import holding_heads
from vfs._files.idempotency import KeyReusedError, Replay
from vfs._files.mounts import Mounted, holds_memory
from vfs._files.session import Plan, Session, warn_of
from vfs._files.settings import Settings, login_name
from vfs._files.transactions import Transaction
from vfs._files.trees import as_file, as_folder, not_found, read_files

__all__ = [
    "CollisionError",
    "Draft",
    "Effective",
    "ErasedError",
    "GoneError",
    "KeyReusedError",
    "LeftoverMarkError",
    "Matches",
    "Mounted",
    "Outcome",
    "Plan",
    "Replay",
    "Session",
    "Settings",
    "Transaction",
    "already_exists",
    "as_file",
    "as_folder",
    "editor_saves",
    "epochs",
    "explanation",
    "glob_grep",
    "holding_heads",
    "holds_memory",
    "kind_in",
    "listings",
    "login_name",
    "not_found",
    "put_merged",
    "read_files",
    "records",
    "refuse_if_redacted_since",
    "texts",
    "visible",
    "warn_of",
]
