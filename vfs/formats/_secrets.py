"""Recognising a secret that was written out in place of a `${VARIABLE}`."""

import re

_WELL_KNOWN = re.compile(
    r"\b(?:sk-[\w-]{16,}|[sr]k_live_\w{10,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}"
    r"|xox[a-z]-[\w-]{10,}|AKIA[0-9A-Z]{16}|AIza[\w-]{30,}|eyJ[\w-]{10,200}\.eyJ)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY"
)
_SECRET_NAME = re.compile(
    r"(?:token|secret|password|passwd|api[_-]?key|[_-]key|\bkey|credentials?|authorization)$", re.I
)
_EMBEDDED = re.compile(r"://[^/:@\s]{0,200}:([^/@\s]{1,500})@|(?:^|[?&\s])([\w-]{1,60})=([^&\s]+)")
_PLACEHOLDER = re.compile(r"\$|\{env:|\{file:|^<.*>$|your[_ -]|^/|^\./", re.IGNORECASE)
_SHORTEST = 6


def holds_secret(name: str, value: str) -> bool:
    """`name` is the variable, header or flag that `value` is given for."""
    if _WELL_KNOWN.search(value) or (_SECRET_NAME.search(name) and _is_literal(value)):
        return True
    return any(
        _is_literal(password) if password else _SECRET_NAME.search(key) and _is_literal(given)
        for password, key, given in _EMBEDDED.findall(value)
    )


def _is_literal(value: str) -> bool:
    return len(value) >= _SHORTEST and not _PLACEHOLDER.search(value)
