"""The one reader of frontmatter. It takes strict YAML, and the looser kind that harnesses load."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from vfs._base.limits import MAX_FRONTMATTER_BYTES, MAX_NESTING
from vfs._text import lines
from vfs.formats._problems import GIVEN_TWICE, TOO_DEEP, Findings, UnreadableError

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE)
_LONG_CLOSING = re.compile(r"^-{4,}[ \t]*(?:\n|\Z)", re.MULTILINE)
_KEY = re.compile(r"""["']?([^\W\d][\w.-]*)["']?[ \t]*[:：](?!//)""")
_MOST_ALIASES = 16
_PAIRS = {'"': '"', "'": "'", "[": "]", "{": "}"}
# Descriptions that run on, unindented, usually hold a dialogue. These do not start a new field.
_DIALOGUE = {"user", "assistant", "context", "example", "examples"}
_KNOWN = set(
    """name description license compatibility metadata allowed-tools tools disallowedtools model
    permissionmode maxturns skills mcpservers hooks memory background effort isolation color
    initialprompt mode version""".split()
)


@dataclass
class Frontmatter:
    """A file's header fields and its body.

    All scalars are text, so that `name: 2024` and `description: no` mean what they say.
    """

    body: str
    fields: dict[str, Any] | None = None
    lines: dict[str, int] = field(default_factory=dict)
    raw: dict[str, str] = field(default_factory=dict)  # each field's value as it was typed
    body_line: int = 1
    is_strict: bool = True  # any YAML parser would read the same fields

    def get(self, key: str) -> Any:
        """Return a field, ignoring its key's case and treating hyphens as underscores."""
        fields = self.fields or {}
        spellings = (k for k in fields if re.sub(r"[- ]", "_", k.lower()) == key)
        return fields[key] if key in fields else fields.get(next(spellings, key))

    def texts(self, key: str) -> list[str]:
        value = self.get(key)
        items = value if isinstance(value, list) else [value]
        return [item.strip() for item in items if isinstance(item, str) and item.strip()]

    def text(self, key: str) -> str:
        return "; ".join(self.texts(key))


def read_leniently(text: str | None) -> Frontmatter:
    """Parse a file whose frontmatter is optional. One that cannot be read joins the body."""
    text = lines.unify(text or "")
    try:
        return read(text, Findings(""), "")
    except UnreadableError:
        return Frontmatter(text)


def read(text: str, findings: Findings, example: str) -> Frontmatter:
    if not (opening := _OPENING.match(text)):
        return Frontmatter(text)
    first_line = opening[0].count("\n") + 1
    if not (closing := _closing(text, opening.end())):
        if not _KEY.match(text[opening.end() :].lstrip()):
            return Frontmatter(text)  # the dashes are a rule across the page
        message = "The frontmatter never ends. Put a line of --- after its last field."
        raise findings.fatal(message, first_line - 1, "frontmatter", example)
    header = text[opening.end() : closing.start()]
    if len(header.encode()) > MAX_FRONTMATTER_BYTES:
        message = f"It is past the limit of {MAX_FRONTMATTER_BYTES:,} bytes. Move text to the body."
        raise findings.fatal(message, first_line - 1, "frontmatter")

    result = Frontmatter(text[closing.end() :], body_line=text.count("\n", 0, closing.end()) + 1)
    if not text.startswith("---"):
        findings.warn("Some harnesses need the --- at the very start.", 1, "frontmatter")
        result.is_strict = False
    if closing.re is _LONG_CLOSING:
        message = "Some harnesses need it to end with exactly three dashes: ---."
        findings.warn(message, text.count("\n", 0, closing.start()) + 1, "frontmatter")
        result.is_strict = False
    chunks = list(_chunks(header, first_line))
    for key, line, chunk in chunks:
        if key in result.lines:
            findings.warn(GIVEN_TWICE, line, key)
            result.is_strict = False
        result.lines[key] = line
        result.raw[key] = _raw_value(chunk)
    parsed = _parse(header, findings, first_line)
    if isinstance(parsed, dict) and parsed.keys() >= result.lines.keys() - {""}:
        result.fields = parsed
    else:
        result.is_strict = False
        result.fields = dict(_loosely(chunk, findings, example) for chunk in chunks)
    return result


def _closing(text: str, start: int) -> re.Match[str] | None:
    """Find the line that ends the header. A longer row of dashes does, after the last field."""
    exact = _CLOSING.search(text, start)
    long = _LONG_CLOSING.search(text, start, exact.start() if exact else len(text))
    if not long or not _KEY.match(text[start : long.start()].lstrip()):
        return exact
    between = text[long.end() : exact.start()].split("\n") if exact else []
    goes_on = any((key := _KEY.match(row)) and key[1].lower() in _KNOWN for row in between)
    return exact if goes_on else long


def _parse(source: str, findings: Findings, line: int) -> Any:
    """Return the parsed YAML, or `None` if the source is not YAML."""
    import yaml

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    depth = aliases = 0
    try:
        for event in yaml.parse(source, loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            aliases += isinstance(event, yaml.AliasEvent)
            if aliases > _MOST_ALIASES:  # each can double the size of the value
                message = f"It has more than the limit of {_MOST_ALIASES} YAML aliases."
                raise findings.fatal(message, line, "frontmatter")
            if depth > MAX_NESTING:
                raise findings.fatal(TOO_DEEP, line, "frontmatter")
        return yaml.load(source, loader) or {}
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        if "nesting depth" in str(error):  # libyaml looks ahead, and can get there first
            raise findings.fatal(TOO_DEEP, line, "frontmatter") from None
        return None


def _chunks(header: str, first_line: int) -> Iterator[tuple[str, int, str]]:
    """Yield each field's key, line and source. Text before the first key has the key ""."""
    rows = header.split("\n")
    margin = next((len(r) - len(r.lstrip()) for r in rows if r.strip()[:1] not in ("", "#")), 0)
    key, start, gathered, runs_on = "", first_line, list[str](), False
    for number, row in enumerate(rows, start=first_line):
        row = row[margin:] if row[:margin].isspace() else row
        match = _KEY.match(row)
        if match and key.lower() == "description" and match[1].lower() not in _KNOWN:
            match = None if runs_on or match[1].lower() in _DIALOGUE else match
        if match:
            if gathered:
                yield key, start, "\n".join(gathered)
            key, start, gathered, runs_on = match[1], number, [row], False
        elif key or row.strip()[:1] not in ("", "#"):
            runs_on |= row[:1] not in ("", " ", "\t", "#")
            gathered.append(row)
    if gathered:
        yield key, start, "\n".join(gathered)


def _raw_value(chunk: str) -> str:
    match = _KEY.match(chunk)
    value = re.sub(r"^\s*[>|][+-]?[ \t]*\n", "", chunk[match.end() if match else 0 :])
    return "\n".join(row.strip() for row in value.strip().split("\n"))


def _loosely(chunk: tuple[str, int, str], findings: Findings, example: str) -> tuple[str, Any]:
    key, line, source = chunk
    if not key:
        raise findings.fatal("Each field is a line of key: value.", line, "frontmatter", example)
    parsed = _parse(re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), source), findings, line)
    if isinstance(parsed, dict) and list(parsed) == [key]:
        return key, parsed[key]
    value = _raw_value(source)
    opener = value[:1]
    if opener in _PAIRS and _PAIRS[opener] not in value[1:]:
        message = f"The opening {opener} is never closed with {_PAIRS[opener]}."
        raise findings.fatal(message, line, key, f'{key}: "The whole value, in quotes"')
    findings.warn("This is not valid YAML, so some harnesses skip the file. Quote it.", line, key)
    return key, value[1:-1] if opener in "\"'" and value.endswith(opener) else value


def compose(fields: dict[str, Any], body: str) -> bytes:
    """Return a file with these fields, in strict YAML, above the body."""
    import yaml

    class Dumper(yaml.SafeDumper):
        """Leaves `true` and `5` unquoted in other fields, since reading made them text."""

    def plain(dumper: yaml.SafeDumper, value: _Unquoted) -> yaml.Node:
        tag = dumper.resolve(yaml.ScalarNode, value, (True, False))  # type: ignore[no-untyped-call]
        return dumper.represent_scalar(tag, str(value))

    Dumper.add_representer(_Unquoted, plain)
    marked = {
        k: v if k in ("name", "description", "metadata") else _unquoted(v)
        for k, v in fields.items()
    }
    header = yaml.dump(marked, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=10**6)
    return lines.encode(f"---\n{header}---\n{body}")


class _Unquoted(str):
    pass


def _unquoted(value: object, key: object = None) -> object:
    if isinstance(value, dict) and key not in ("env", "headers"):
        return {name: _unquoted(item, name) for name, item in value.items()}
    if isinstance(value, list) and key != "args":
        return [_unquoted(item) for item in value]
    is_bare = isinstance(value, str) and re.fullmatch(
        r"true|false|\d{4}-\d\d-\d\d|(0|[1-9]\d*)(\.\d+)?", value
    )
    return _Unquoted(value) if is_bare else value
