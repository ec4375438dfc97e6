"""The text of /remember and /compact, which exports and the other ways to reflect share."""

from importlib import resources


def texts_in(package: str, *folders: str) -> dict[str, str]:
    files = resources.files(package).joinpath(*folders).iterdir()
    return {file.name: file.read_text("utf-8") for file in files if file.name.endswith(".md")}


#: By name, what each is for.
PURPOSES = {
    "remember": "Update memory with what this conversation taught",
    "compact": "Rewrite a bloated memory file as general rules",
}


def texts() -> dict[str, str]:
    return texts_in(__name__, ".")
