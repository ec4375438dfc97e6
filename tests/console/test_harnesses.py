import asyncio
import json
import os
import shlex
import socket
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import Implementation

import vfs
from vfs.agent_tools import Toolkit

LOCAL = Path(".claude/settings.local.json")
OPENCODE = Path(".opencode/opencode.jsonc")


@pytest.fixture(autouse=True)
def home(cli, tmp_path, monkeypatch):
    """Leaves the test in a repository named `my shop`."""
    for name in list(os.environ):
        if name.startswith(("CLAUDE", "XDG_", "GIT_")):
            monkeypatch.delenv(name)
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("LOGNAME", "dana")
    git("init", "my shop")
    monkeypatch.chdir("my shop")
    return home


@pytest.fixture
def memory(sqlite_url):
    with vfs.connect(sqlite_url, agent="my shop", user="dana") as ws:
        yield ws


def git(*arguments):
    command = ["git", "-c", "user.name=Dana", "-c", "user.email=dana@example.com", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def put(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def bare_environment():
    return {"HOME": os.environ["HOME"], "PATH": os.defpath, "VFS_AGENT": "not this one"}


def claude_server(home):
    entry = json.loads((home / ".claude.json").read_text())["projects"][str(Path.cwd())]
    return [entry["mcpServers"]["vfs"]["command"], *entry["mcpServers"]["vfs"]["args"]]


def connect(command, **more):
    environment = bare_environment() | more
    return Client(StdioServerParameters(command=command[0], args=command[1:], env=environment))


def event(name, session="s-1", **more):
    return json.dumps({"hook_event_name": name, "session_id": session, **more}).encode()


def fire(name, session="s-1", **more):
    """Runs the written hooks as Claude Code does, and gives their replies."""
    (group,) = json.loads(LOCAL.read_text())["hooks"][name]
    environment = bare_environment() | {"CLAUDE_PID": str(os.getpid())}
    options = {"input": event(name, session, **more), "env": environment, "stdout": subprocess.PIPE}
    done = [subprocess.run(h["command"], shell=True, check=True, **options) for h in group["hooks"]]
    return [json.loads(one.stdout or "{}") for one in done]


def hook(cli, name, **more):
    done = cli("--agent", "my shop", "--user", "dana", "hook", stdin=event(name, **more))
    return json.loads(done.out or "{}")


def told(reply):
    return reply["hookSpecificOutput"]["additionalContext"]


def log(path, *rows):
    with path.open("a") as file:
        for role, content, more in rows:
            at = datetime.now(UTC).isoformat()
            row = {"type": role, "uuid": f"u-{file.tell()}", "timestamp": at}
            print(json.dumps(row | {"message": {"content": content}} | more), file=file, flush=True)
    return str(path)


def test_a_claude_code_session(cli, home, memory):
    put(Path("vfs/__init__.py"), "raise SystemExit('a folder of the project')")
    memory.fs.pipe("/AGENTS.md", b"Prices are in euros.\n")
    cli("setup", "claude-code")

    async def session():
        async with connect(claude_server(home), CLAUDE_CODE_SESSION_ID="s-0") as client:
            assert "euros" not in client.instructions and len(client.instructions) < 2000
            await client.call_tool("write", {"path": "/early.md", "content": "x"})
            guidance, context = map(told, fire("SessionStart"))  # as after /clear
            assert "How to use your memory" in guidance and "euros" not in guidance
            assert "Prices are in euros." in context
            await client.call_tool("append", {"path": "/user/AGENTS.md", "content": "- Tabs.\n"})

    transcript = log(home / "log", ("user", "I like tabs.", {}), ("assistant", "Proposed.", {}))
    asyncio.run(session())
    assert [proposal.conversation for proposal in memory.review.pending()] == ["s-0", "s-1"]
    (reply,) = fire("Stop", transcript_path=transcript)
    assert [m.text for m in memory.conversations.messages("s-1")] == ["I like tabs.", "Proposed."]
    assert "/AGENTS.md" in [seen.path for seen in memory.conversations.seen("s-1")]

    assert "2 changes" in reply["systemMessage"]
    review = shlex.split(reply["systemMessage"].partition("run: ")[2])
    assert "/user/AGENTS.md" in cli(*review[review.index("--store") :], "list").out

    log(home / "log", ("user", "Bye.", {}))
    assert list(home.rglob("sessions/*"))
    assert fire("SessionEnd", transcript_path=transcript) == [{}]
    assert len(memory.conversations.messages("s-1")) == 3
    assert not list(home.rglob("sessions/*"))


def test_setup_writes_every_global_option_that_was_given(cli, home):
    options = "--embedder model --timezone Asia/Taipei --stale-after 36h --no-cards --yolo"
    cli(*options.split(), "setup", "claude-code")
    written = shlex.join(claude_server(home))
    assert options.replace("model", shlex.quote(str(Path("model").absolute()))) in written


def test_an_opencode_session_with_a_named_identity(cli, tmp_path):
    identity = ["--store", "../named.db", "--org", "acme", "--agent", "default", "--user", "lee"]
    cli(*identity, "write", "/user/AGENTS.md", "Call me Lee.\n")
    cli(*identity, "--yolo", "setup", "opencode")

    async def session():
        async with connect(json.loads(OPENCODE.read_text())["mcp"]["vfs"]["command"]) as client:
            assert "Call me Lee." in client.instructions
            await client.call_tool("write", {"path": "/note.md", "content": "Saved."})

    asyncio.run(session())
    assert vfs.connect(tmp_path / "named.db", org="acme").fs.cat("/note.md") == b"Saved."


def test_an_import_leaves_out_the_server_that_setup_wrote(cli):
    Path("opencode.json").write_text('{"mcp": {"docs": {"type": "local", "command": ["docs"]}}}')
    cli("setup", "opencode")
    cli("import", ".")
    stored = cli("cat", "/tools.json").out
    assert '"docs"' in stored and "vfs.console" not in stored


def test_only_what_was_said_is_recorded_and_only_once(cli, home, memory):
    def call(id, name, **arguments):
        return ("assistant", [{"type": "tool_use", "id": id, "name": name, "input": arguments}], {})

    def result(id, text):
        return ("user", [{"type": "tool_result", "tool_use_id": id, "content": text}], {})

    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "And hurry."}
    transcript = log(
        home / "log",
        ("user", "<system-reminder>\nNO\n</system-reminder>\nWhat is a <system-reminder>?", {}),
        *[("user", "NO", {flag: True}) for flag in ("isMeta", "isSidechain", "isCompactSummary")],
        ("user", "NO", {"origin": {"kind": "task-notification"}}),
        ("user", "<local-command-stdout>NO</local-command-stdout>", {}),
        ("user", "<bash-stdout>NO</bash-stdout><bash-stderr>NO</bash-stderr>", {}),
        ("user", "[Request interrupted by user]", {}),
        ("user", "<command-name>/fix</command-name>\n<command-args>it</command-args>", {}),
        ("attachment", None, {"attachment": {"type": "hook_success", "content": "NO"}}),
        ("attachment", None, {"attachment": queued}),
        ("user", 7, {}),
        ("assistant", [{"type": "thinking", "thinking": "NO"}], {}),
        call("a", "mcp__vfs__write", path="/a.md", content="NO"),
        result("a", "Pending approval as proposal 0123456789ab.\nNO"),
        call("b", "ReadMcpResourceTool", server="vfs", uri="vfs:///a.md"),
        result("b", "NO"),
        call("c", "Bash", command="ls"),
        result("c", "shop.py\n<system-reminder>NO</system-reminder>"),
    )
    hook(cli, "Stop", transcript_path=transcript)
    log(home / "log", ("assistant", "Fixed.", {}))
    with Path(transcript).open("a") as file:
        file.write('{"type": "user", "mess')
    hook(cli, "Stop", transcript_path=transcript)
    assert [(m.role, m.text) for m in memory.conversations.messages("s-1")] == [
        ("user", "What is a <system-reminder>?"),
        ("user", "/fix it"),
        ("user", "And hurry."),
        ("tool_call", '{"path": "/a.md"}'),
        ("tool", "Proposal 0123456789ab."),
        ("tool_call", "{}"),
        ("tool", "Done."),
        ("tool_call", '{"command": "ls"}'),
        ("tool", "shop.py"),
        ("assistant", "Fixed."),
    ]


def test_an_old_proposal_is_mentioned_at_the_start_and_not_after_every_turn(cli, home, memory):
    Toolkit(memory, "s-1").call("write", path="/AGENTS.md", content="Unapproved.")
    reply = hook(cli, "SessionStart")
    assert "1 change" in reply["systemMessage"] and "Unapproved" not in json.dumps(reply)
    assert hook(cli, "Stop", transcript_path=log(home / "log", ("user", "Next.", {}))) == {}


def test_a_large_memory_fits_a_hooks_output(cli, memory):
    memory.fs.pipe("/AGENTS.md", b"- A rule that goes on for a while.\n" * 2000)
    context = told(hook(cli, "SessionStart"))
    assert 9000 < len(context) <= 10_000 and "Cut short" in context


@pytest.mark.parametrize("name", ["SessionStart", "Stop"])
def test_a_broken_store_is_reported_and_blocks_nothing(cli, home, name):
    put(home / "broken.db", "not a database" * 100)
    sent = event(name, transcript_path=log(home / "log", ("user", "Hello.", {})))
    reply = json.loads(cli("--store", home / "broken.db", "hook", stdin=sent).out)
    assert "broken.db" in reply["systemMessage"] and "decision" not in reply


def test_a_hook_gives_up_on_a_silent_store(home):
    code = "from vfs.console._harness import hooks; hooks._DEADLINE_SECONDS = 0.3; from vfs.console._cli.main import main; main()"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://dana@127.0.0.1:{silent.getsockname()[1]}/memory"
        command = [sys.executable, "-c", code, "--store", url, "hook"]
        out = subprocess.check_output(command, input=event("SessionStart"), timeout=8)
    assert "did not answer" in json.loads(out)["systemMessage"]


def test_no_failure_exits_with_the_code_that_blocks_claude(cli):
    assert "not a Claude Code event" in cli("hook", stdin=b"[]", code=1).err
    cli("setup", "claude-code")
    line = json.loads(LOCAL.read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
    done = subprocess.run(line, shell=True, env={"VFS_YOLO": "perhaps"}, capture_output=True)
    assert done.returncode == 1 and b"perhaps" in done.stderr


@pytest.mark.parametrize(
    ("harness", "before"),
    [
        ("claude-code", '{"model": "opus"}'),
        (
            "claude-code",
            '\ufeff{\r\n    "hooks": {\r\n        "Stop": [{"hooks": [{"command": "make"}]}]\r\n    }\r\n}\r\n',
        ),
        ("claude-code", '{\n  "hooks": {}, "hooks": {"Stop": [1]}\n}'),
        (
            "opencode",
            '{\r\n\t// café\r\n\t"url": "http://x/*y*/", /* why */\r\n\t"mcp": {"a": {}},\r\n}\r\n',
        ),
        ("opencode", '{\n  "mcp": {\n    // none yet\n  }\n}'),
        ("opencode", '{\n  "model": "a" // last\n}'),
        ("opencode", '{\n  "model": "a",\n}'),
    ],
)
def test_other_settings_survive_setup_rerun_and_removal(cli, harness, before):
    file = OPENCODE if harness == "opencode" else LOCAL
    put(file, before)
    put(Path(".opencode/opencode.json"), "{}")
    file.chmod(0o640)
    cli("setup", harness)
    first = file.read_bytes()
    assert b"vfs.console" in first and first.count(b"\r\n") in (0, first.count(b"\n"))
    assert "Nothing to change" in cli("setup", harness).out
    cli("--agent", "another", "setup", harness)
    assert file.read_bytes().count(b"another") == first.count(b"--agent")
    cli("setup", harness, "--remove")
    assert file.read_bytes() == before.encode() and file.stat().st_mode & 0o777 == 0o640


def test_claude_codes_state_keeps_its_link_and_the_users_additions(cli, home, monkeypatch):
    put(home / "dotfiles/state", '{"theme": "dark"}')
    (home / "config").mkdir()
    (link := home / "config/.claude.json").symlink_to(home / "dotfiles/state")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(link.parent))
    cli("setup", "claude-code")
    link.write_text(link.read_text().replace('"type"', '"env": {"TZ": "UTC"}, "type"'))
    cli("--org", "acme", "setup", "claude-code")
    assert "acme" in claude_server(link.parent) and '"TZ"' in link.read_text()
    cli("setup", "claude-code", "--remove")
    assert link.is_symlink() and link.read_text() == '{"theme": "dark"}'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n"a": 1\n"b": 2}', "line 3"),
        ('{"hooks": {"Stop": {}}}', "hooks.Stop is not a list"),
        ("{\n// why\n}", "line 2: a comment"),
        ("[]", "not an object"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_broken_settings_stop_everything(cli, home, content, cause):
    put(LOCAL, content)
    before = LOCAL.read_bytes()
    assert cause in cli("setup", "claude-code", code=1).err
    assert LOCAL.read_bytes() == before and not (home / ".claude.json").exists()


def test_someone_elses_server_is_left_alone(cli):
    put(OPENCODE, theirs := '{"mcp": {"vfs": {"command": ["other"]}}}')
    assert "another server" in cli("setup", "opencode", code=1).err
    cli("setup", "opencode", "--remove")
    assert OPENCODE.read_text() == theirs


def test_nothing_personal_can_be_committed(cli, monkeypatch):
    put(OPENCODE, "{}")
    put(Path("src/shop.py"), "")
    git("add", ".")
    git("commit", "-m", "Start")
    ignores = Path(".git/info/exclude").read_bytes()
    for more in ([], ["--remove"]):
        with monkeypatch.context() as patch:
            patch.chdir("src")
            cli("setup", "claude-code", *more)
            cli("setup", "opencode", *more)
        assert LOCAL.exists() == OPENCODE.with_suffix(".json").exists() == (not more)
        assert git("status", "--porcelain") == ""
    assert Path(".git/info/exclude").read_bytes() == ignores

    put(LOCAL, "{}")
    git("add", "--force", LOCAL)
    assert "git rm --cached" in cli("setup", "claude-code", code=1).err


def test_a_worktree_shares_its_repositorys_agent(cli, home, monkeypatch):
    git("commit", "--allow-empty", "-m", "Start")
    git("worktree", "add", "../branch")
    with monkeypatch.context() as patch:
        patch.chdir("../branch")
        cli("setup", "claude-code")
    assert "my shop" in claude_server(home) and LOCAL.exists()


def test_a_password_is_never_written(cli, home, monkeypatch):
    monkeypatch.setattr("vfs.backends.SqlStore.stored_format", lambda store: 1)
    done = cli("--store", "postgresql://dana:hunter2@db.invalid/memory", "setup", "claude-code")
    written = LOCAL.read_text() + (home / ".claude.json").read_text() + done.out
    assert "hunter2" not in written and "PGPASSWORD" in done.out
    assert "postgresql://dana@db.invalid/memory" in claude_server(home)


@pytest.mark.parametrize("store", [":memory:", "no/such/folder.db"])
def test_a_store_that_cannot_serve_is_refused(cli, store):
    cli("--store", store, "setup", "opencode", code=1)
    assert not OPENCODE.exists()


def test_the_projects_own_instructions_are_neither_repeated_nor_contradicted(cli, memory):
    lasting = "# Shop\nPrices are always in euros.\nSee @docs/db.md\n## Tools\n"
    put(Path("CLAUDE.md"), lasting + "Use npm.\n")
    put(Path("docs/db.md"), "We run MySQL.\n")
    memory.import_from(".")
    memory.fs.pipe("/AGENTS.md", memory.fs.cat("/AGENTS.md") + b"Never deploy on Fridays.\n")
    memory.fs.pipe("/user/AGENTS.md", b"Call me Dana.\n")
    put(Path("CLAUDE.md"), lasting + "Use pnpm.\n")
    put(Path("docs/db.md"), "We run Postgres.\n")
    context = told(hook(cli, "SessionStart", cwd=str(Path.cwd())))
    assert "## Tools\nNever deploy on Fridays." in context and "Call me Dana." in context
    assert not any(word in context for word in ("euros", "npm", "MySQL"))

    put(Path("CLAUDE.md"), "Something else altogether.\n")
    assert "euros" in told(hook(cli, "SessionStart", cwd=str(Path.cwd())))


def test_a_server_added_by_hand_puts_what_matters_in_the_first_2_kb(memory, sqlite_url):
    put(Path("AGENTS.md"), "Prices are in euros.\n")
    memory.fs.pipe("/AGENTS.md", b"Prices are in euros.\nNever deploy on Fridays.\n")
    memory.fs.pipe("/rules/money.md", b"Prices are in euros.\n")
    arguments = ["-m", "vfs.console", "--store", sqlite_url, "--agent", "my shop", "mcp"]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=bare_environment())

    async def session():
        async with Client(
            server, client_info=Implementation(name="opencode", version="1")
        ) as client:
            start = client.instructions[:2000]
            assert "Fridays" in start and "vfs:instructions" in start
            (whole,) = (await client.read_resource("vfs:instructions")).contents
            assert whole.text == client.instructions and "euros" not in whole.text

    asyncio.run(session())
