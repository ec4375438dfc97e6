"""No route lets a broken file in."""

import fsspec
import pytest

import vfs
from vfs.agent_tools import Toolkit
from vfs.errors import FormatError, FormatWarning
from vfs.formats import Problem

GOOD, BAD = b'{"docs": {"command": "docs"}}\n', b'{"docs": {}}\n'
BARE = "# Tidy\n\nSorts the post.\n"


def written(fs, path, mode, content):
    with fs.open(path, mode) as file:
        file.write(content)


def in_a_transaction(fs):
    with fs.transaction:
        fs.pipe("/fine", b"")
        fs.pipe("/tools.json", BAD)


FS_ROUTES = {
    "pipe": lambda fs, local: fs.pipe("/tools.json", BAD),
    "other case": lambda fs, local: fs.pipe("/Tools.JSON", BAD),
    "other spelling": lambda fs, local: fs.pipe("x\\..\\.\\tools.json", BAD),
    "user's mount": lambda fs, local: fs.pipe("/user/tools.json", BAD),
    "open": lambda fs, local: written(fs, "/tools.json", "wb", BAD),
    "append": lambda fs, local: written(fs, "/tools.json", "ab", b"}"),
    "update": lambda fs, local: written(fs, "/tools.json", "rb+", b"["),
    "touch": lambda fs, local: fs.touch("/subagents/a/tools.json"),
    "copy": lambda fs, local: fs.copy("/d/a/tools.json", "/tools.json"),
    "move": lambda fs, local: fs.mv("/d/a/tools.json", "/tools.json"),
    "copy a parent": lambda fs, local: fs.copy("/d", "/subagents", recursive=True),
    "move a parent": lambda fs, local: fs.mv("/d", "/subagents"),
    "put": lambda fs, local: fs.put(local / "tools.json", "/"),
    "transaction": lambda fs, local: in_a_transaction(fs),
}


@pytest.fixture
def start(ws, tmp_path):
    ws.fs.pipe({"/tools.json": GOOD, "/d/a/tools.json": BAD})
    (tmp_path / "in").mkdir()
    (tmp_path / "in/tools.json").write_bytes(BAD)
    yield tmp_path / "in"
    assert {version.version for version in ws.history()} == {1}
    assert ws.review.pending() == []


@pytest.mark.parametrize("who", ["person", "yolo", "reviewed"])
def test_no_filesystem_route(url, start, who):
    ws = vfs.connect(url, org="acme", agent="notes", user="dana", review=who != "yolo")
    for route in FS_ROUTES.values():
        with pytest.raises(FormatError, match=r"(?i)tools\.json, line \d"):
            route(ws.fs if who == "person" else Toolkit(ws).fs, start)


@pytest.mark.parametrize("review", [False, True])
def test_no_tool(url, start, review):
    tools = Toolkit(vfs.connect(url, org="acme", agent="notes", user="dana", review=review))
    tools.call("write", path="/scratch/tools.json", content=BAD.decode())
    for name, arguments in [
        ("write", {"path": "/tools.json", "content": BAD.decode()}),
        ("edit", {"path": "/tools.json", "old": "command", "new": "cmd"}),
        ("append", {"path": "/tools.json", "content": "more"}),
        ("move", {"source": "/d", "destination": "/subagents"}),
        ("move", {"source": "/scratch/tools.json", "destination": "/user/tools.json"}),
    ]:
        result = tools.call(name, **arguments)
        assert not result.ok and "For example" in result.text


def test_not_by_import_or_url(ws, url, start):
    with pytest.raises(FormatError):
        ws.import_from(start, overwrite=True)
    with pytest.raises(FormatError), fsspec.open("vfs://tools.json", "wb", store=url) as file:
        file.write(BAD)


def test_not_by_restore_or_revert(ws, tools):
    ws.fs.pipe("/old", BAD)
    ws.fs.pipe("/old", GOOD)
    ws.fs.mv("/old", "/tools.json")
    with pytest.raises(FormatError):
        ws.restore("/tools.json", 1)
    ws.fs.pipe("/tools.json", b'{"docs": {\n"type": "http",\n\n"command": "x",\n"url": ""}}')
    tools.call("edit", path="/tools.json", old='"http"', new='"stdio"')
    ws.fs.pipe("/tools.json", b'{"docs": {\n"type": "stdio",\n\n"command": "x",\n"cwd": ""}}')
    with pytest.raises(FormatError):
        ws.revert("c-1")


def test_not_by_approval(url):
    ws = vfs.connect(url)
    ws.fs.pipe("/tools.json", b'{"docs": {\n"command": "x",\n\n"url": "https://x",\n"env": {}}}')
    proposal = (
        Toolkit(ws).call("edit", path="/tools.json", old='"command": "x",\n', new="").proposal_id
    )
    with pytest.raises(FormatError):
        ws.review.approve(proposal, edits={"/tools.json": BAD})
    ws.fs.pipe("/tools.json", b'{"docs": {\n"command": "x",\n\n"env": {}}}')
    with pytest.raises(FormatError, match="a url or a command"):
        ws.review.approve(proposal)
    assert ws.review.get(proposal).status == "pending"


def test_a_missing_description_is_an_error_only_when_an_agent_causes_it(ws, tools):
    assert not tools.call("write", path="/skills/new/SKILL.md", content=BARE).ok
    with pytest.warns(FormatWarning, match="first paragraph"):
        ws.fs.write_text("/skills/tidy/SKILL.md", BARE)
    result = tools.call("append", path="/skills/tidy/SKILL.md", content="More.\n")
    assert result.ok and "[Warning: /skills/tidy/SKILL.md" in result.text
    assert tools.call("move", source="/skills/tidy", destination="/skills/neat").ok
    tools.call("write", path="/note.md", content=BARE)
    assert not tools.call("move", source="/note.md", destination="/subagents/a.md").ok


def test_other_json_only_draws_a_warning(ws):
    with pytest.warns(FormatWarning, match=r"/data\.json, line 2") as caught:
        ws.fs.pipe("/data.json", b"{\noops")
    assert caught[0].filename == __file__
    assert [(problem.path, problem.severity) for problem in ws.check()] == [
        ("/data.json", "warning")
    ]


def test_a_check_of_ones_own(url):
    def short(path, content):
        if len(content) > 9:
            raise ValueError("Keep it short.")
        return [Problem("Nearly too long.", "warning")] if len(content) > 5 else None

    vfs.connect(url).fs.pipe({"/cards/a": bytes(10), "/cards/b": bytes(10)})
    ws = vfs.connect(url, checks={"cards/*": short}, review=False)
    assert [problem.path for problem in ws.check()] == ["/cards/a", "/cards/b"]
    tools = Toolkit(ws)
    assert "Keep it short" in tools.call("write", path="/Cards/c", content="x" * 10).text
    assert (
        "[Warning: /cards/c: Nearly" in tools.call("write", path="/cards/c", content="x" * 6).text
    )
