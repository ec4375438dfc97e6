"""An agent's access to a workspace."""

import hashlib
from urllib.parse import quote

from vfs._files.mounts import Mounted
from vfs._files.rules import Rules
from vfs._files.session import Session
from vfs._files.settings import Settings

_LONGEST_FOLDER = 120


class AgentSession(Session):
    rules: Rules
    conversation: str

    def __init__(self, settings: Settings, conversation: str) -> None:
        mounts = settings.mounts
        if settings.has_scratch:
            space = settings.private_space("scratch")
            folder = _scratch_folder(conversation)
            mounts = mounts.with_mount(Mounted("/scratch", settings.store, space, "allow", folder))
        super().__init__(settings, mounts)
        self.rules = settings.rules
        self.conversation = conversation
        self.actor = f"agent:{settings.agent}"


def _scratch_folder(conversation: str) -> str:
    """One segment for each id. Quoting never leaves a "=", so no id looks like a hashed one."""
    name = quote(conversation, safe="").replace(".", "%2E")
    if len(name) > _LONGEST_FOLDER:
        name = "=" + hashlib.sha256(conversation.encode()).hexdigest()
    return "/" + name
