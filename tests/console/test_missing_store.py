"""A mistyped store is named, and not created."""

import pytest

import vfs

READING = [
    "ls", "tree", "glob *", "log", "context", "conversations", "audit", "check",
    "review list", "token list", "spaces", "gc",
]  # fmt: skip
FAILING = ["status", "verify", "cat /a", "grep kiwi", "search kiwi", "blame /a", "rm /a"]
FAILING += ["export-user dana out"]


def test_reading_creates_nothing(cli, any_url):
    for command in ("ls", "status", "verify"):
        done = cli("--store", any_url, command, code=int(command != "ls"))
        assert "There is no store at" in done.err and "no store" not in done.out
    assert not vfs.admin(any_url).store.is_set_up()

    assert cli("--store", any_url, "write", "/a", stdin=b"x").err == ""
    assert cli("--store", any_url, "cat", "/a")[1:] == ("x", "")


@pytest.mark.parametrize("command", READING + FAILING)
def test_no_file_is_left(cli, tmp_path, command):
    done = cli("--store", "memroy.db", *command.split(), code=int(command in FAILING))
    assert done.err.count("There is no store at") == 1 and "memroy.db" in done.err
    assert list(tmp_path.iterdir()) == []


def test_the_first_token_creates_the_store(cli):
    cli("token", "create", "kim", "--role", "viewer")
    assert "kim" in cli("token", "list").out


def test_a_mistyped_source_is_not_backed_up_as_empty(cli, tmp_path):
    assert "There is no store" in cli("migrate", "memroy.db", "backup.db", code=1).err
    assert not list(tmp_path.glob("*.db"))
