import json
import re
import sys
from pathlib import Path

import click
import pytest

from vfs.console._cli.main import cli as group


def test_files(cli, tmp_path):
    cli("write", "d/a.md", stdin=b"one\r\n\xff\n")
    assert cli("cat", "d/a.md").out.encode(errors="surrogateescape") == b"one\r\n\xff\n"
    cli("write", "b.md", "x\nkiwi\n")
    cli("edit", "b.md", "x", "y", "-m", "Why not")
    cli("edit", "b.md", "i", "I", "--replace-all"), cli("edit", "b.md", "kIwI", "kiwi")
    cli("mv", "b.md", "d")
    assert cli("ls", "d").out == "/d/a.md\n/d/b.md\n"
    assert cli("tree", "d").out == "/d\n├── a.md\n└── b.md\n"
    assert cli("glob", "b.*").out == "/d/b.md\n"
    assert cli("grep", "-iC1", "KIWI").out == "/d/b.md-1-y\n/d/b.md:2:kiwi\n"
    cli("grep", "nothing", code=1)
    cli("get", "-r", "d", "out")
    cli("rm", "-r", "d")
    cli("put", "-r", "out/", "/")
    assert cli("glob", "*").out == "/a.md\n/b.md\n"


def test_history(cli):
    cli("write", "a", "one\n")
    cli("--yolo", "tool", "append", '{"path": "/a", "content": "two\\n", "reason": "A\\nB"}')
    newest = cli("log", "a").out.splitlines()[0].split("\t")
    assert newest[:1] + newest[2:] == ["2", "agent:default", "append /a", "cli", "A B"]
    assert cli("diff", "a").out.endswith(" one\n+two\n")
    assert re.fullmatch(
        r"v1 \S+ dana +1\) one\nv2 \S+ agent:default +2\) two\n", cli("blame", "a").out
    )
    assert cli("revert", "cli").out == "Changed /a\n"
    cli("restore", "a", 2)
    assert cli("cat", "a").out == "one\ntwo\n"
    assert cli("restore", "/", "1h").out == "Deleted /a\n"
    assert cli("glob", "*").out == ""


@pytest.mark.parametrize(
    "command",
    [
        "ls",
        "tree",
        "glob *",
        "grep x",
        "log",
        "diff a",
        "blame a",
        "status",
        "spaces",
        "gc",
        "tool",
    ],
)
def test_json(cli, command):
    cli("write", "a", "x")
    assert json.loads(cli(*command.split(), "--json").out)
    assert json.loads(cli("--json", *command.split()).out)


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("cat nothing", 1),
        ("log nothing", 1),
        ("write /user/a x", 1),
        ("--store nope://x ls", 1),
        ("purge user nobody --yes", 1),
        ("get a no/such/../../a.txt/b", 1),
        ("restore a so/on", 2),
        ("tool read {", 2),
        ("frobnicate", 2),
        ("conversations --seen", 2),
        ("mcp --port 0", 2),
    ],
)
def test_errors_are_one_line(cli, command, code):
    cli("write", "a", "x")
    Path("a.txt").touch()
    done = cli(*command.split(), code=code)
    assert done.out == "" and re.fullmatch(r"vfs: .*\n", done.err)


@pytest.mark.parametrize("command", ["redact / key", "purge org default", "gc --history 0s"])
def test_what_cannot_be_undone_asks_first(cli, terminal, command):
    cli("write", "a", "key"), cli("write", "a", "new")
    assert "--yes" in cli(*command.split(), code=1).err
    assert "cannot be undone" in terminal(*command.split(), typed="n\n")
    assert cli("cat", "a", "--version", 1).out == "key"
    terminal(*command.split(), typed="y\n")
    assert "key" not in cli("diff", "a", code=0 if "redact" in command else 1).out


def test_a_terminal_gets_colour_and_no_stored_escapes(cli, terminal):
    cli("write", "a", "\x1b]0;title\x07\n", "-m", "\x1b[2J")
    assert "\x1b[32m+<U+001B>]0;title" in terminal("diff", "a")
    assert "\x1b[2J" not in terminal("log") and "\x07" not in terminal("cat", "a")


def test_progress_shows_on_a_terminal(cli, terminal):
    cli("write", "d/a", "x"), cli("write", "d/b", "x")
    assert "100%" in terminal("get", "-r", "d", "out")


def test_the_editor_merges_and_never_loses_text(cli, monkeypatch, tmp_path):
    editor = tmp_path / "editor"
    editor.write_text(
        f'#!/bin/sh\nsed -i s/1/one/ "$1"\n{sys.executable} -m vfs.console edit a $EDIT\n'
    )
    editor.chmod(0o755)
    monkeypatch.setenv("VISUAL", str(editor))
    monkeypatch.setenv("EDIT", "3 three")
    cli("write", "a", "1\n2\n3\n")
    cli("edit", "a")
    assert cli("cat", "a").out == "one\n2\nthree\n"
    monkeypatch.setenv("EDIT", "1 uno")
    cli("write", "a", "1\n")
    kept = cli("edit", "a", code=1).err.split()[-1]
    assert Path(kept).read_text() == "one\n"


def test_operating(cli):
    assert "CREATE TABLE vfs_entries" in cli("init", "--sql").out
    assert not Path("memory.db").exists()
    cli("--user", "lee", "write", "a", "Lee's line")
    cli("clone", "default", "copy")
    assert [line.split("\t")[2] for line in cli("spaces").out.splitlines()] == ["copy", "default"]
    assert cli("--org", "other", "spaces").out == ""


def test_completion(cli, monkeypatch):
    assert "_VFS_COMPLETE" in cli("completion", "zsh").out
    cli("write", "notes/a", "")
    monkeypatch.setenv("_VFS_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", "vfs cat no")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert cli().out == "plain,notes/\n"


def test_every_command_and_option_has_help_and_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    commands = [group]
    for command in group.commands.values():
        commands += [command, *getattr(command, "commands", {}).values()]
    for command in commands:
        assert command.help
        for option in (one for one in command.params if isinstance(one, click.Option)):
            assert option.help and set(option.opts) <= set(re.findall(r"-[\w-]+", manual))


def test_a_conversation_remembers_what_it_read_between_processes(cli, terminal):
    call = ["--yolo", "tool", "--conversation", "c-1"]
    cli("write", "a", "one\n")
    terminal(*call, "read", '{"path": "/a"}')
    cli("write", "a", "one\ntwo\n")
    assert "changed after you read it" in terminal(*call, "write", '{"path": "/a", "content": ""}')


def test_help_leads_with_a_dozen_commands_and_names_the_rest(cli):
    short, whole = cli("--help").out, cli("--help-all").out
    assert len(re.findall(r"(?m)^  [a-z]+ +[A-Z]", short)) == 12 and short.count("\n") < 50
    for name in group.commands:
        assert re.search(rf" {name}\b", short) and re.search(rf"(?m)^  {name} +[A-Z]", whole)
    assert "--yolo" in whole and "--yolo" not in short


def test_columns_line_up_with_chinese_text(cli, terminal):
    cli("--actor", "王小明", "write", "a", "one\n")
    cli("--actor", "Daniel", "write", "a", "one\ntwo\n")
    for command in ("log", "blame"):
        rows = terminal(command, "a").splitlines()
        after = {
            name: row.partition(name)[2]
            for row in rows
            for name in ("王小明", "Daniel")
            if name in row
        }
        assert len({len(rest) - len(rest.lstrip()) for rest in after.values()}) == 1 < len(after)
