"""Store URLs as they may be shown."""

import re

# Up to the last "@", so that a password with unescaped punctuation is hidden whole.
_USERINFO_PASSWORD = re.compile(r"(?<=://)([^:/]*):.*@", re.DOTALL)
_SECRET_OPTION = re.compile(r"(?<=[?&])\w*(?:password|secret|token)\w*=[^&]*&?", re.IGNORECASE)


def without_password(url: str) -> str:
    """The URL less its secrets. It still works where the environment supplies them."""
    return _USERINFO_PASSWORD.sub(r"\1@", _SECRET_OPTION.sub("", url)).rstrip("?&")
