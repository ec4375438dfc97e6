import json

import pytest

import vfs
from tests.console.test_review_and_porting import propose
from vfs.agent_tools import Toolkit


def waiting(cli):
    return [proposal["id"] for proposal in json.loads(cli("review", "list", "--json").out)]


def test_an_id_can_be_cut_short(cli, monkeypatch):
    ids = ["ab1000000000", "ab2000000000", "c00000000000"]
    for number, one in enumerate(ids):
        monkeypatch.setattr("secrets.token_hex", lambda size, one=one: one)
        assert propose(cli, f"/{number}") == one
    monkeypatch.setattr("secrets.token_hex", lambda size: "f" * 2 * size)
    for verb in ("approve", "reject"):
        said = cli("review", verb, "c", "ab", code=1).err
        assert ids[0] in said and ids[1] in said
    cli("review", "approve", "", code=1)
    assert waiting(cli) == ids
    assert ids[0] in cli("review", "approve", "AB1").out
    assert ids[2] in cli("review", "reject", "c").out
    assert f"{ids[0]}: approved" in cli("review", "show", "ab1").out
    assert waiting(cli) == [ids[1]]


def test_a_path_takes_only_what_lies_within_it(cli, sqlite_url):
    cli("write", "/AGENTS.md", "Be brief.\n")
    inside, outside = propose(cli, "/notes/a.md"), propose(cli, "/b.md")
    Toolkit(vfs.connect(sqlite_url), "moving").fs.mv("/AGENTS.md", "/notes/old.md")
    moved = waiting(cli)[-1]
    asked = cli("review", "approve", "--path", "/notes/**", code=1).err
    assert inside in asked and "--yes" in asked and len(waiting(cli)) == 3
    done = cli("review", "approve", "--path", "/notes/**", "--yes")
    assert f"Left {moved} waiting: it also changes /AGENTS.md" in done.err
    assert waiting(cli) == [outside, moved]
    assert "No pending" in cli("review", "reject", "--path", "/other/*", "-y", code=1).err


def test_a_conflict_does_not_stop_the_rest(cli):
    first, conflicting, last = (propose(cli, f"/{name}") for name in "abc")
    cli("tool", "write", '{"path": "/d", "content": "x"}', "--conversation", "another")
    cli("write", "/b", "theirs\n")
    done = cli("review", "approve", "--conversation", "cli", "-y", code=1)
    assert done.out == f"Approved {first}: /a\nApproved {last}: /c\n"
    assert f"Not approved {conflicting}: /b has changed" in done.err and "2 of 3" in done.err
    assert len(waiting(cli)) == 2


def test_a_terminal_is_asked(cli, terminal):
    one = propose(cli, "/a")
    assert "Reject 1 proposal?" in terminal("review", "reject", "--path", "a", typed="n\n")
    assert f"Rejected {one}" in terminal("review", "reject", "--path", "a", typed="y\n")


@pytest.mark.parametrize("words", [["-y"], ["abc", "--path", "*"]])
def test_what_to_approve_must_be_said_once(cli, monkeypatch, words):
    monkeypatch.setenv("VFS_CONVERSATION", "cli")
    one = propose(cli, "/a")
    cli("review", "approve", *words, code=2)
    assert waiting(cli) == [one]
