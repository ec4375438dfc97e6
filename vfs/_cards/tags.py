"""Tags and their aliases, which `cards/tags.md` lists as `- jwt: json-web-token`."""

import re

from vfs._cards import keys
from vfs._files.draft import Draft
from vfs._text import edits
from vfs._text.decoding import text_of

_ENTRY = re.compile(r"(?m)^[-*+] +([^:\n]+?) *: *(.*?)\r?$")


def normalise(draft: Draft, folder: str, given: list[str]) -> dict[str, list[str]]:
    """Return each tag's main name with its aliases. "JWT = json web token" declares an alias."""
    path = f"{folder}/tags.md"
    content = entry.content if (entry := draft.entry(path)) else b""
    known: dict[str, list[str]] = {}
    for tag, aliases in _ENTRY.findall(text_of(content) or ""):
        known.setdefault(tag, []).extend(filter(None, map(keys.spelling, aliases.split(","))))
    found, added = {}, ""
    for spellings in (list(filter(None, map(keys.spelling, one.split("=")))) for one in given):
        if not spellings:
            continue
        wanted = _identities(spellings)
        matching = (tag for tag in known if wanted & _identities([tag, *known[tag]]))
        aliases = known.setdefault(tag := next(matching, spellings[0]), [])
        if new := [
            one for one in spellings if not keys.identities(one) & _identities([tag, *aliases])
        ]:
            aliases += new
            added += f"- {tag}: {', '.join(new)}\n"
        found[tag] = aliases
    if added:
        heading = "" if content else "# Tags and their aliases\n\n"
        draft.append(path, edits.addition_to(path, content, heading + added))
    return found


def _identities(spellings: list[str]) -> set[str]:
    return {identity for spelling in spellings for identity in keys.identities(spelling)}
