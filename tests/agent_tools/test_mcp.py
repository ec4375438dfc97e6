import subprocess
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

import vfs
from tests.agent_tools.conftest import ATS, tools_json, transcript
from vfs.agent_tools import Toolkit
from vfs.agent_tools.mcp import ToolLoader, create_server
from vfs.errors import AccessDeniedError, ConfigurationError, NotFoundError, ServerUnavailableError

VFS = [sys.executable, "-m", "vfs.console"]
BULLETS = {"path": "/user/AGENTS.md", "content": "Use bullets.\n", "reason": "Asked"}

each_protocol = pytest.mark.parametrize("mode", ["auto", "legacy"])


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    store = str(tmp_path_factory.mktemp("mcp") / "memory.db")
    vfs.admin(store).store.raise_format(2)  # or the server could miss a first policy for a second
    command = [*VFS, "--store", store, "mcp", "--http", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            announced = server.stderr.readline()
            assert announced.startswith("Serving MCP at http://127.0.0.1:")
            yield store, announced.split()[-1]
        finally:
            server.terminate()


@pytest.fixture
def dana(served, request):
    ws = vfs.connect(served[0], org=request.node.name, agent="notes", user="dana")
    ws.fs.pipe("/AGENTS.md", b"Use miles.\n")
    return ws


def token_for(ws, user):
    return vfs.admin(ws.store).tokens.create(
        "t", role="agent", org=ws.org, agent=ws.agent, user=user
    )


@asynccontextmanager
async def over_http(address, token, headers=(), **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}", **dict(headers)}) as http,
        Client(streamable_http_client(address, http_client=http), **options) as client,
    ):
        yield client


def answering(asked, action, **content):
    async def answer(context, question):
        asked.append(question.message)
        return types.ElicitResult(action=action, content=content or None)

    return answer


@each_protocol
@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.asyncio
async def test_a_whole_session(dana, served, transport, mode):
    dana.fs.pipe({"/notes/台北 #1.md": b"# Taipei", "/logo.png": b"\0\1"})
    asked = []
    options = {"mode": mode, "elicitation_callback": answering(asked, "accept", approve=True)}
    if transport == "stdio":
        arguments = [
            *VFS[1:],
            "--store",
            served[0],
            "--org",
            dana.org,
            "--agent",
            "notes",
            "--user",
            "dana",
            "mcp",
        ]
        connection = Client(StdioServerParameters(command=VFS[0], args=arguments), **options)
    else:
        connection = over_http(served[1], token_for(dana, "dana"), **options)
    async with connection as client:
        assert (
            "Use miles." in client.instructions and "How to use your memory" in client.instructions
        )
        hints = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
        assert hints["grep"].read_only_hint and hints["delete"].destructive_hint
        assert not hints["append"].read_only_hint and not hints["append"].destructive_hint

        uris = {one.name: one.uri for one in (await client.list_resources()).resources}
        assert (await client.read_resource(uris["/notes/台北 #1.md"])).contents[
            0
        ].text == "# Taipei"
        assert (await client.read_resource(uris["/logo.png"])).contents[0].blob == "AAE="
        with pytest.raises(MCPError, match="does not exist"):
            await client.read_resource("vfs:///none.md")

        refused = await client.call_tool("write", {"path": "/tools.json", "content": "{"})
        assert refused.is_error and "line 1" in refused.content[0].text
        assert "approved and saved" in (await client.call_tool("append", BULLETS)).content[0].text
    assert len(asked) == 1 and "+Use bullets." in asked[0] and "Asked" in asked[0]
    assert dana.fs.cat("/user/AGENTS.md") == b"Use bullets.\n"
    version = dana.history("/user/AGENTS.md")[0]
    assert (version.actor, version.approved_by) == ("agent:notes", "dana")
    said = transcript(dana, version.conversation)
    assert len(said) == 4 and "bullets" not in repr(said)


@each_protocol
@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (None, "pending"),
        ({"action": "cancel"}, "pending"),
        ({"action": "accept", "approve": "yes"}, "pending"),
        ({"action": "decline"}, "rejected"),
        ({"action": "accept", "approve": False, "reason": "Too vague"}, "rejected"),
    ],
)
@pytest.mark.asyncio
async def test_only_a_plain_yes_approves(dana, mode, answer, status):
    callback = answer and answering([], **answer)
    async with Client(
        create_server(dana, conversation="c"), mode=mode, elicitation_callback=callback
    ) as client:
        result = await client.call_tool("append", BULLETS)
    (proposal,) = Toolkit(dana, "c")._view.proposals()
    assert (proposal.status, proposal.verdict) == (status, (answer or {}).get("reason"))
    assert result.is_error == (status == "rejected") and not dana.fs.exists("/user/AGENTS.md")


@pytest.mark.asyncio
async def test_resources_page_and_follow_the_rules(sqlite_url):
    ws = vfs.connect(sqlite_url, rules={"/hr/**": "hidden"})
    ws.fs.pipe({f"/n/{n}.md": b"" for n in range(501)} | {"/hr/pay.md": b"x"})
    async with Client(create_server(ws)) as client:
        first = await client.list_resources()
        second = await client.list_resources(cursor=first.next_cursor)
        assert len({one.name for one in first.resources + second.resources}) == 501
        assert second.next_cursor is None
        with pytest.raises(MCPError, match="does not exist"):
            await client.read_resource("vfs:///hr/pay.md")


@pytest.mark.asyncio
async def test_the_token_fixes_the_identity_and_approves_nothing_shared(dana, served):
    dana.fs.pipe("/user/AGENTS.md", b"Dana's own")
    asked = []
    options = {"elicitation_callback": answering(asked, "accept", approve=True)}
    async with over_http(
        served[1], token_for(dana, "lee"), {"Vfs-Conversation": "c"}, **options
    ) as client:
        assert "Dana's own" not in client.instructions
        assert (await client.call_tool("read", {"path": "/user/AGENTS.md"})).is_error
        shared = {**BULLETS, "path": "/AGENTS.md"}
        assert "Pending approval" in (await client.call_tool("append", shared)).content[0].text
        (proposal,) = vfs.admin(dana.store).pending(dana.org)
        yes = {"approval": types.ElicitResult(action="accept", content={"approve": True})}
        with pytest.raises(MCPError, match="no such proposal"):
            await client.call_tool("append", shared, request_state=proposal.id, input_responses=yes)
    assert (proposal.user, proposal.conversation, asked) == ("lee", "c", [])
    assert dana.fs.cat("/AGENTS.md") == b"Use miles.\n"


@pytest.mark.asyncio
@pytest.mark.parametrize(
    ("mounts", "path", "status"),
    [
        ({"/user/team": {"space": "hiring"}}, "/user/team/a.md", "pending"),
        ({"/user": {"space": "hiring"}}, "/user/a.md", "pending"),
        ({"/user": None, "/me": {"space": "user"}}, "/me/a.md", "approved"),
    ],
)
async def test_a_token_approves_by_space_and_not_by_path(dana, served, mounts, path, status):
    admin, yes = vfs.admin(dana.store), answering([], "accept", approve=True)
    admin.set_policy(dana.org, dana.agent, {"mounts": mounts})
    async with over_http(served[1], token_for(dana, "lee"), elicitation_callback=yes) as client:
        result = await client.call_tool("write", {"path": path, "content": "Be brief."})
    assert admin.proposal(result.meta["proposal_ids"][0]).status == status


def test_http_needs_a_live_agent_token_and_keeps_sessions_apart(dana, served):
    hello = {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }

    def post(token, method="initialize", **headers):
        headers |= {"Accept": "application/json, text/event-stream"}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        body = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": method,
            "params": hello if method == "initialize" else {},
        }
        return httpx2.post(served[1], json=body, headers=headers)

    tokens, own = vfs.admin(dana.store).tokens, token_for(dana, "dana")
    reviewers = tokens.create("Lee", role="reviewer", org=dana.org)
    assert [post(token).status_code for token in (None, "vfs_wrong", reviewers, own)] == [
        401,
        401,
        403,
        200,
    ]
    session = {"Mcp-Session-Id": post(own).headers["mcp-session-id"]}
    assert post(token_for(dana, "lee"), "ping", **session).status_code == 404
    assert post(own, "ping", **session).status_code == 200
    tokens.revoke(tokens.find(own).id)
    assert post(own, "ping", **session).status_code == 401


def test_the_loader_yields_chosen_tools_over_http_with_an_allowed_variable(
    dana, served, monkeypatch
):
    server = {"type": "http", "url": served[1], "headers": {"Authorization": "Bearer ${KEY}"}}
    dana.fs.pipe(
        "/tools.json",
        tools_json(
            m={
                **server,
                "tools": ["read", "g*"],
                "disabledTools": ["grep"],
                "needsApproval": ["glob"],
            },
            off={"command": "none", "disabled": True},
        ),
    )
    with pytest.raises(ConfigurationError, match="needs KEY"):
        ToolLoader(allow_env=["KEY"]).load(dana)
    monkeypatch.setenv("KEY", secret := token_for(dana, "dana"))
    with pytest.raises(AccessDeniedError, match=r"read the variable KEY.*allow_env"):
        ToolLoader().load(dana)
    with pytest.raises(AccessDeniedError, match="allow_urls"):
        ToolLoader(allow_env=["KEY"], allow_urls=[served[1][:-5]]).load(dana)
    read, glob = ToolLoader(allow_env=["KEY"], allow_urls=[served[1]]).load(dana)
    assert [(tool.name, tool.needs_approval) for tool in (read, glob)] == [
        ("read", False),
        ("glob", True),
    ]
    assert read.call(path="/AGENTS.md").text == "1\tUse miles." and not read.call(path="/none").ok
    assert secret not in repr(read)
    with pytest.raises(NotFoundError, match="no subagent"):
        ToolLoader().load(dana, "finder")
    monkeypatch.setenv("KEY", "vfs_wrong")
    with pytest.raises(ServerUnavailableError, match="'m' failed"):
        ToolLoader(allow_env=["KEY"]).load(dana)


@pytest.mark.parametrize(
    ("change", "setting"),
    [
        ({"args": ["-c", "open('ran', 'w')"]}, "allow_commands"),
        ({"args": [*ATS[1:], "more"]}, "allow_commands"),
        ({"env": {"PYTHONPATH": "."}}, "allow_env"),
        ({"cwd": "."}, "allow_commands=True"),
    ],
)
def test_a_command_runs_only_exactly_as_allowed(dana, change, setting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dana.fs.pipe("/tools.json", tools_json(ats={"command": ATS[0], "args": ATS[1:], **change}))
    with pytest.raises(AccessDeniedError, match=setting):
        ToolLoader(allow_commands=[ATS]).load(dana)
    assert ToolLoader().load(dana, skip_failed=True) == [] and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["no-such-program"], "No such file"),
        ([sys.executable, "-c", "import sys; sys.stdin.read()"], "in time"),
    ],
)
def test_a_server_that_fails_or_hangs_is_named(dana, command, cause):
    dana.fs.pipe("/tools.json", tools_json(bad={"command": command[0], "args": command[1:]}))
    with pytest.raises(ServerUnavailableError, match=f"'bad'.*{cause}"):
        ToolLoader(allow_commands=True, timeout=0.5).load(dana)


@pytest.mark.parametrize("way_out", ["..", "%2E%2e"])
def test_a_url_cannot_climb_out_of_an_allowed_one(dana, served, way_out):
    allowed = served[1].removesuffix("/mcp") + "/allowed"
    dana.fs.pipe("/tools.json", tools_json(m={"type": "http", "url": f"{allowed}/{way_out}/mcp"}))
    with pytest.raises(AccessDeniedError, match="allow_urls"):
        ToolLoader(allow_urls=[allowed]).load(dana)
