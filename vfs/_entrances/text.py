"""Reading, editing and showing text, and the parsers of the file formats."""

from vfs._text import conflict_marks, diffs, edits, lines
from vfs._text.decoding import searchable_text, text_of
from vfs._text.hidden_characters import reveal
from vfs._text.patterns import Pattern
from vfs._text.scripts import HAN
from vfs.formats import _jsonc
from vfs.formats._frontmatter import read_leniently
from vfs.formats._ignored import ignored_part
from vfs.formats._instructions import with_imports
from vfs.formats._jsonc import Location
from vfs.formats._links import Link
from vfs.formats._problems import Findings, UnreadableError, errors_in
from vfs.formats._servers import connection_json
from vfs.formats._skeletons import renamed, skeleton

__all__ = [
    "HAN",
    "Findings",
    "Link",
    "Location",
    "Pattern",
    "UnreadableError",
    "_jsonc",
    "conflict_marks",
    "connection_json",
    "diffs",
    "edits",
    "errors_in",
    "ignored_part",
    "lines",
    "read_leniently",
    "renamed",
    "reveal",
    "searchable_text",
    "skeleton",
    "text_of",
    "with_imports",
]
