"""The limits, and how to make an input of any size for each."""

import json
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import vfs
from benchmarks.driver import expect
from vfs.agent_tools import Toolkit
from vfs.errors import InvalidInputError

MIB = 2**20

_RESULT_CHARS = 80_000
_SKILL = "/skills/a/SKILL.md"
_HEADER = "name: a\ndescription: b\n"

Call = Callable[[], object]


class Limit(NamedTuple):
    size: int
    far_past: int
    #: Makes an input of the given size, and returns the call that takes it.
    prepare: Callable[[str, int], Call]
    mebibytes: int = 768
    seconds: int = 15


def _stored(url: str, path: str, content: str | bytes, reason: str | None = None) -> Call:
    fs, data = vfs.connect(url).fs, content.encode() if isinstance(content, str) else content

    def call() -> None:
        fs.pipe_file(path, data, reason=reason)
        expect("the file", fs.cat_file(path) == data, True)

    return call


def _tool(ws: vfs.Workspace, name: str, **arguments: str) -> None:
    if not (result := Toolkit(ws).call(name, **arguments)).ok:
        raise InvalidInputError(result.text)
    expect("a result's length", len(result.text) <= _RESULT_CHARS, True)


def _searched(url: str, tool: str, **arguments: str) -> Call:
    (ws := vfs.connect(url)).fs.pipe_file("/a.md", b"a" * 5000)
    return partial(_tool, ws, tool, **arguments)


def _file(url: str, size: int) -> Call:
    return _stored(url, "/a", b"a" * size)


def _file_in_use(url: str, size: int) -> Call:
    line = "A line of the usual length, in a note that has grown and grown.\n"
    write = _stored(url, "/a.md", f"First\n{line * (size // len(line))}"[:size])
    ws = vfs.connect(url, review=False)

    def call() -> None:
        write()
        _tool(ws, "read", path="/a.md", limit="1000000")
        _tool(ws, "grep", pattern="usual", limit="1000000")
        _tool(ws, "edit", path="/a.md", old="First", new="Fresh")
        _tool(ws, "search", query="fresh")
        _tool(vfs.connect(url), "edit", path="/a.md", old="Fresh", new="Final")
        (proposal,) = ws.review.pending()
        expect("the change shown", "\n+Final\n" in proposal.diff, True)
        proposal.approve()
        expect("the last change", "\n+Final\n" in ws.diff("/a.md"), True)
        expect("the context", "a.md" in ws.context().text, True)

    return call


def _space(url: str, size: int) -> Call:
    fs = vfs.connect(url, limits=vfs.Limits(space_bytes=MIB)).fs
    fs.pipe_file("/a", b"a" * 100)
    return partial(fs.pipe_file, "/b", b"b" * (size - 100))


def _proposals(url: str, count: int) -> Call:
    for number in range(count - 1):
        _tool(vfs.connect(url), "write", path=f"/{number}", content="a")
    ws = vfs.connect(url, limits=vfs.Limits(pending_proposals=10))
    return partial(_tool, ws, "write", path="/last", content="a")


def _tools_bytes(url: str, size: int) -> Call:
    server = {"url": "https://example.com/mcp", "tools": [f"t{n}" for n in range(90_000)]}
    return _stored(url, "/tools.json", json.dumps({"mcpServers": {"a": server}}).ljust(size))


def _tools_depth(url: str, depth: int) -> Call:
    nested = "[" * (depth - 1) + "]" * (depth - 1)
    return _stored(url, "/tools.json", f'{{"mcpServers": {{}}, "more": {nested}}}')


def _skill(url: str, header: str) -> Call:
    return _stored(url, _SKILL, f"---\n{header}\n---\nDo it.\n")


def _frontmatter_bytes(url: str, size: int) -> Call:
    items = f"{_HEADER}more: [{'a,' * (size // 2 - 40)}"
    return _skill(url, items.ljust(size - 2) + "]")


def _frontmatter_depth(url: str, depth: int) -> Call:
    return _skill(url, f"{_HEADER}more: {'[' * (depth - 1)}{']' * (depth - 1)}")


def _aliases(url: str, count: int) -> Call:
    """Each pair of them doubles the value."""
    rows = [f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]" for n in range(count // 2)]
    return _skill(url, "\n".join([f"{_HEADER}k0: &k0 [a]", *rows, *["odd: *k0"] * (count % 2)]))


def _imported(url: str, sizes: list[int]) -> Call:
    with zipfile.ZipFile(archive := Path("agent.zip"), "w", zipfile.ZIP_DEFLATED, True, 1) as zip:
        for number, size in enumerate(sizes):
            zip.writestr(f"notes/{number // 100}/{number}.txt", b"a" * size)
    ws = vfs.connect(url)

    def call() -> None:
        ws.import_from(archive, layout="plain")
        expect("what was imported", ws.fs.du("/notes"), sum(sizes))

    return call


def _import_files(url: str, count: int) -> Call:
    return _imported(url, [1] * count)


def _import_bytes(url: str, size: int) -> Call:
    return _imported(url, [32 * MIB] * (size // (32 * MIB)) + [size % (32 * MIB)])


def _path_bytes(url: str, size: int) -> Call:
    return _stored(url, "/" + "台" * 300 + "a" * (size - 901), "a")


def _path_depth(url: str, depth: int) -> Call:
    return _stored(url, "/a" * depth, "a")


def _ids(url: str, size: int) -> Call:
    org, agent, user, conversation = (letter * size for letter in "abcd")

    def call() -> None:
        ws = vfs.connect(url, org=org, agent=agent, user=user)
        ws.conversations.append(conversation, "user", "Hello")
        expect("conversations", [each.id for each in ws.conversations.list()], [conversation])

    return call


def _reason(url: str, size: int) -> Call:
    return _stored(url, "/a", "a", reason="台" * size)


def _glob(url: str, size: int) -> Call:
    return _searched(url, "glob", pattern=("*a" * size)[:size])


def _braces(url: str, count: int) -> Call:
    pairs = count.bit_length() - 1
    pattern = "{a,b}" * pairs if count == 2**pairs else "{" + ",".join(map(str, range(count))) + "}"
    return _searched(url, "glob", pattern=pattern)


def _regex(url: str, size: int) -> Call:
    return _searched(url, "grep", pattern="." * size)


def _query(url: str, size: int) -> Call:
    words = " ".join(f"w{number}" for number in range(size))
    return _searched(url, "search", query=words[:size])


QUICK = {
    "A file's bytes": Limit(64 * MIB, 512 * MIB, _file),
    "A space's bytes, with a quota": Limit(MIB, 64 * MIB, _space),
    "Pending proposals, with a quota": Limit(10, 100, _proposals),
    "tools.json's bytes": Limit(MIB, 64 * MIB, _tools_bytes),
    "tools.json's levels": Limit(64, 500_000, _tools_depth),
    "Frontmatter's bytes": Limit(2**16, 60 * MIB, _frontmatter_bytes),
    "Frontmatter's levels": Limit(64, 30_000, _frontmatter_depth),
    "YAML aliases": Limit(16, 1000, _aliases),
    "A path's bytes": Limit(1024, 64 * MIB, _path_bytes),
    "A path's levels": Limit(64, 500, _path_depth),
    "An id's bytes": Limit(512, 64 * MIB, _ids),
    "A reason's characters": Limit(4096, 64 * MIB, _reason),
    "A glob's characters": Limit(4096, 64 * MIB, _glob),
    "A glob's alternatives": Limit(256, 2**800, _braces),
    "A regex's characters": Limit(4096, 64 * MIB, _regex),
    "A query's characters": Limit(4096, MIB, _query),
}
SLOW = {
    "A file's bytes, read, searched, edited and approved": Limit(
        64 * MIB, 256 * MIB, _file_in_use, 1536, seconds=120
    ),
    "An import's files": Limit(100_000, 300_000, _import_files, seconds=120),
    "An import's bytes": Limit(512 * MIB, 4096 * MIB, _import_bytes, 1536, seconds=120),
}
