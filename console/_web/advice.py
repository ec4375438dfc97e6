"""The core's advice is for programmers. This is what a person on the page is told instead."""

import re

_OPERATOR = "Ask whoever runs the console to"
_INSTEAD = {
    r"Use overwrite \(--overwrite\) to": "Tick “Replace files that exist” to",
    r", which needs into_mounts \(--into-mounts\)": ". Open that folder and upload them there",
    r"import with into='/user' \(--into /user\)": "choose the user and move the file to /user",
    r"Name that with layout \(--from\)\.": f"{_OPERATOR} import it.",
    r"A person can free room with .* raise org_bytes\.": (
        f"{_OPERATOR} remove old versions, or to raise the limit."
    ),
    r"this process does not have it\. Whoever runs it must .* entry point\.": (
        f"the console does not have it. {_OPERATOR} add that check."
    ),
    r"replace it with vfs policy set\.": "an admin can replace it on the Admin page.",
    r"Storing (a \w+) raises the store to format .* runs one\.": (
        r"Once this store has \1, older versions of vfs cannot open it. "
        "If any are still in use, have them upgraded first."
    ),
}


def for_the_page(message: str) -> str:
    for advice, ours in _INSTEAD.items():
        message = re.sub(advice, ours, message)
    return message
