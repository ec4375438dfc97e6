"""Telling the application of a new proposal."""

import logging

from vfs._base.threads import finished
from vfs._files.mounts import Mounted
from vfs._files.session import Session
from vfs._files.settings import Settings
from vfs._review.review import Proposal
from vfs._review.storage import StoredProposal
from vfs.store._operation import end_operation

_log = logging.getLogger("vfs.review")


def announce(settings: Settings, mount: Mounted, stored: StoredProposal) -> None:
    if settings.on_proposal is None:
        return
    proposal = Proposal(Session(settings), mount, stored)
    end_operation()
    try:
        finished(settings.on_proposal(proposal))
    except Exception:
        _log.exception("on_proposal failed, so proposal %s still waits", proposal.id)
