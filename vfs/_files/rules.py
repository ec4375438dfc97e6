"""What an agent may do to each path."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Literal

from vfs._base import paths
from vfs._base.globs import Glob, compile_glob
from vfs._files.mounts import Mounted
from vfs.errors import AccessDeniedError, ConfigurationError

Access = Literal["allow", "review", "readonly", "hidden"]

_STRICTEST_FIRST: tuple[Access, ...] = ("hidden", "readonly", "review", "allow")
_PADDING = re.compile(r"[ .]+(?=/|$)|(?<=/) +")


class Rules:
    """An agent's rules. A person's are `None`."""

    def __init__(self, rules: Mapping[str, Access], *, review: bool) -> None:
        self.source = (review, repr(sorted(rules.items(), key=str)))
        self._globs: dict[Access, list[Glob]] = {access: [] for access in _STRICTEST_FIRST}
        for pattern, access in rules.items():
            if not isinstance(pattern, str) or access not in _STRICTEST_FIRST:
                raise ConfigurationError(
                    "rules maps a glob to 'allow', 'review', 'readonly' or 'hidden', "
                    f"not {pattern!r} to {access!r}."
                )
            # A rule for all that is in a folder also holds for the folder.
            folder = re.sub(r"/(\*\*)?$", "", pattern)
            patterns = {pattern, "/" + folder} if folder and folder != pattern else {pattern}
            if access != "allow":
                patterns |= {_loosely(p) for p in patterns if _loosely(p)}
            self._globs[access] += map(compile_glob, patterns)
        self.hides_anything = bool(self._globs["hidden"])
        self.may_review = review

    def hides(self, path: str) -> bool:
        return self._matches("hidden", path)

    def access(self, path: str, mount: Mounted) -> Access:
        matched = next((a for a in _STRICTEST_FIRST if self._matches(a, path)), mount.access)
        if matched != "hidden" and mount.access == "readonly":
            return "readonly"
        if matched == "review" and (not self.may_review or mount.space.scope == "scratch"):
            return "allow"
        return matched

    def check_change(self, path: str, mount: Mounted, asked: str) -> None:
        """`asked` is the path that the agent named, which may be a folder above `path`."""
        access = self.access(path, mount)
        if access in ("allow", "review"):
            return
        if path == asked:
            problem = f"{path} is {'read-only' if access == 'readonly' else 'closed'} to you"
        elif access == "readonly":
            problem = f"{asked} includes {path}, which is read-only to you"
        else:
            problem = f"{asked} includes files that you may not change"
        raise AccessDeniedError(
            f"{problem}. It takes no proposals, so tell the user what should change.", asked
        )

    def _matches(self, access: Access, path: str) -> bool:
        if not (globs := self._globs[access]):
            return False
        # Leave is given to one spelling only. A restriction holds for all that a disk may confuse.
        spellings = {path} if access == "allow" else {path, _loosely(path)}
        covered = [p for spelling in spellings for p in (spelling, *paths.ancestors(spelling))]
        return any(glob.matches(candidate) for glob in globs for candidate in covered)


def _loosely(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    return _PADDING.sub("", unicodedata.normalize("NFC", text.casefold()))
