"""Several files or edits in one call, the end of a file, and a file's past."""

import re
from zoneinfo import ZoneInfo

import pytest

import vfs
from vfs.agent_tools import Toolkit


def test_several_files_are_read_and_count_as_seen(ws, tools):
    ws.fs.pipe({"/a.md": b"one\n", "/user/b.md": b"two\n", "/c.png": b"\0"})
    result = tools.call("read", path="/a.md", also=["/gone.md", "/c.png", "/user/b.md"])
    rows = result.text.split("\n")
    assert rows[:3] == ["[/a.md]", "1\tone", "[Error: /gone.md does not exist.]"]
    assert "binary" in rows[3] and rows[4:] == ["[/user/b.md]", "1\ttwo"]
    assert result.paths == tools.call("read", paths=["/a.md", "/user/b.md"]).paths
    assert tools.call("write", path="/user/b.md", content="2").text == "Replaced /user/b.md."
    assert not tools.call("read", path="/gone.md", also=["/c.png"]).ok


def test_several_long_files_share_one_page(ws, tools):
    ws.fs.pipe({f"/{name}": (b"x" * 99 + b"\n") * 400 for name in "abc"})
    result = tools.call("read", path="/a", also=["/b", "/c"])
    assert len(result.text) < 80_000 and result.paths == ["/a", "/b"]
    assert "Continue with offset=" in result.text and result.text.endswith("next: /c]")
    assert "had not read" in tools.call("write", path="/c", content="").text


def test_several_edits_are_one_commit_or_none(ws, tools):
    ws.fs.pipe({"/a.md": b"red green\n", "/b.md": b"blue\n", "/user/c.md": b"pink\n"})
    first = {"path": "/a.md", "old": "red", "new": "ruby"}
    for last, said in (
        ({"path": "/b.md", "old": "grey", "new": "x"}, "Edit 2 of 2 failed"),
        ({"path": "/gone.md", "old": "grey", "new": "x"}, "does not exist"),
        ({"path": "/user/c.md", "old": "pink", "new": "x"}, "different owners"),
        ({"old": "green"}, "needs new"),
    ):
        assert said in tools.call("edit", **first, more=[last]).text
        assert ws.fs.cat("/a.md") == b"red green\n"
    more = [
        {"old": "ruby green", "new": "ruby jade"},
        {"path": "/b.md", "old": "blue", "new": "sky"},
    ]
    assert tools.call("edit", **first, more=more).text == "Made 3 edits to /a.md, /b.md."
    assert (ws.fs.cat("/a.md"), ws.fs.cat("/b.md")) == (b"ruby jade\n", b"sky\n")
    assert ws.history("/a.md")[0].version == ws.history("/b.md")[0].version


def test_several_edits_are_one_proposal(dana):
    dana.fs.pipe("/skills/notes.txt", b"miles\n")
    edits = [{"file_path": "/skills/notes.txt", "oldText": "miles", "newText": "km"}]
    edits += [{"old_string": "miles", "new_string": "km"}]
    result = Toolkit(dana).call("edit", file_path="/AGENTS.md", edits=edits)
    assert result.proposal_id and sorted(result.paths) == ["/AGENTS.md", "/skills/notes.txt"]
    (proposal,) = dana.review.pending()
    assert dana.fs.cat("/AGENTS.md") == b"Use miles.\n"
    proposal.approve()
    assert dana.fs.cat("/AGENTS.md") + dana.fs.cat("/skills/notes.txt") == b"Use km.\nkm\n"


def test_the_end_of_a_log(ws, tools):
    ws.fs.pipe({"/log": "".join(f"day {n}\n" for n in range(1, 3001)).encode(), "/a": b"x\n"})
    assert tools.call("read", path="/log", offset=-2).text == "2999\tday 2999\n3000\tday 3000"
    assert tools.call("read", path="/a", offset="-10").text == "1\tx"
    offset = re.search(r"the end, use offset=(\d+)", tools.call("read", path="/log").text)[1]
    assert tools.call("read", path="/log", offset=offset).text.endswith("\tday 3000")


def test_an_old_version_is_no_read_of_the_present(ws, tools):
    tools.call("write", path="/a.md", content="first\n", reason="A start")
    tools.call("move", source="/a.md", destination="/b.md")
    ws.fs.pipe("/b.md", b"second\n")
    listed = tools.call("read", path="/b.md", history=True).text
    assert re.sub(r" \d{4}-\d\d-\d\d,", "", listed).split("\n") == [
        "version 3: update by a person, 7 bytes",
        "version 2: move by you, 6 bytes",
        "version 1: create by you, 6 bytes (A start)",
    ]
    assert tools.call("read", path="/b.md", version=1).text.startswith("1\tfirst\n[This is version")
    assert "no version 9" in tools.call("read", path="/b.md", version=9).text
    assert "after you read it" in tools.call("write", path="/b.md", content="third").text


@pytest.mark.parametrize("zone", ["Etc/GMT+12", "Etc/GMT-14"])  # At any hour, one is off UTC's day.
def test_history_gives_days_in_the_workspaces_time_zone(sqlite_url, zone):
    ws = vfs.connect(sqlite_url, timezone=zone)
    ws.fs.pipe("/a.md", b"one\n")
    day = ws.fs.modified("/a.md").astimezone(ZoneInfo(zone)).date()
    assert str(day) in Toolkit(ws).call("read", path="/a.md", history=True).text


def test_the_past_of_hidden_files_stays_hidden(url):
    ws = vfs.connect(url, review=False, rules={"/hr/**": "hidden"})
    ws.fs.pipe({"/hr/pay.md": b"salary\n", "/hr/out.md": b"salary\n", "/in.md": b"salary\n"})
    ws.fs.pipe("/hr/out.md", b"public\n")
    ws.fs.mv("/hr/out.md", "/out.md")
    ws.fs.mv("/in.md", "/hr/in.md")
    ws.fs.pipe("/in.md", b"new\n")
    tools = Toolkit(ws)
    for path in ("/hr/pay.md", "/out.md", "/in.md"):
        assert not tools.call("read", path=path, version=1).ok
        assert "version 1:" not in tools.call("read", path=path, history=True).text
    assert "salary" not in tools.call("read", path="/out.md", also=["/hr/pay.md"]).text


@pytest.mark.parametrize("reader", ["lee", None])
def test_history_tells_nothing_of_other_users(url, reader):
    dana = Toolkit(vfs.connect(url, user="dana", review=False), "danas-talk")
    dana.call("write", path="/menu.md", content="No nuts\n", reason="Dana is allergic")
    dana.call("write", path="/user/a.md", content="private\n")
    other = Toolkit(vfs.connect(url, user=reader, review=False))
    listed = other.call("read", path="/menu.md", history=True).text
    assert "by an agent" in listed and "dana" not in listed.lower()
    assert not other.call("read", path="/user/a.md", version=1).ok
