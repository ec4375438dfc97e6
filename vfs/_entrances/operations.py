"""What people do to memory: review, history, audit, policy and the upkeep of a store."""

from vfs._audit import latest, leaks
from vfs._audit.report import KINDS, DailySize
from vfs._feed import pages
from vfs._feed.events import EventType, concerns
from vfs._files import lockout
from vfs._history import approved, comparison, renames, revert, tagging, timeline, versions
from vfs._history.restore import prepare
from vfs._merge import copies
from vfs._merge.folder import Folder, MassDeleteError, why_ignored
from vfs._operations import allowances, policies
from vfs._operations.migration import Comparison
from vfs._operations.policies import PolicyEditor
from vfs._operations.spaces import label
from vfs._operations.tokens import Role, check_role, id_of
from vfs._past.pins import as_tag_name, as_when, describe_when
from vfs._policy import document, storage
from vfs._policy.presets import PRESETS
from vfs._policy.schema import EXAMPLES, STRICTEST_FIRST, Policy
from vfs._policy.storage import space_of
from vfs._portability.bundle import Layout, SourceLayout
from vfs._review import bulk, outdating, resolution, reviewer_edits, triage
from vfs._review.decisions import no_such_proposal
from vfs._review.inbox import Inbox
from vfs._review.outline import outline
from vfs._review.replacement import how_to_overwrite
from vfs._review.review import without_replaced
from vfs._review.reviewer_edits import approve_edited, approve_overwriting, starting_points
from vfs._review.storage import DECIDED, Status
from vfs._tenants import App, Tenants, altered
from vfs.store._proposal_keys import position

__all__ = [
    "DECIDED",
    "EXAMPLES",
    "KINDS",
    "PRESETS",
    "STRICTEST_FIRST",
    "App",
    "Comparison",
    "DailySize",
    "EventType",
    "Folder",
    "Inbox",
    "Layout",
    "MassDeleteError",
    "Policy",
    "PolicyEditor",
    "Role",
    "SourceLayout",
    "Status",
    "Tenants",
    "allowances",
    "altered",
    "approve_edited",
    "approve_overwriting",
    "approved",
    "as_tag_name",
    "as_when",
    "bulk",
    "check_role",
    "comparison",
    "concerns",
    "copies",
    "describe_when",
    "document",
    "how_to_overwrite",
    "id_of",
    "label",
    "latest",
    "leaks",
    "lockout",
    "no_such_proposal",
    "outdating",
    "outline",
    "pages",
    "policies",
    "position",
    "prepare",
    "renames",
    "resolution",
    "revert",
    "reviewer_edits",
    "space_of",
    "starting_points",
    "storage",
    "tagging",
    "timeline",
    "triage",
    "versions",
    "why_ignored",
    "without_replaced",
]
