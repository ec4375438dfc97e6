"""LangChain, the OpenAI Agents SDK, Pydantic AI and Anthropic's SDK, each in its own loop."""

import asyncio
import json
import subprocess
import sys
from dataclasses import dataclass

import agents
import anthropic
import httpx2
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from anthropic.lib.tools import ToolError
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import vfs
from tests.agent_tools.conftest import transcript
from tests.agent_tools.scripted import Scripted, call, results, said, thread
from vfs.agent_tools.anthropic import AsyncMemoryTool, MemoryTool
from vfs.agent_tools.langchain import VfsMiddleware, memory_tools
from vfs.agent_tools.openai_agents import with_memory
from vfs.agent_tools.pydantic_ai import Memory
from vfs.errors import ConfigurationError

agents.set_tracing_disabled(True)

CALLS = [
    ("write", {"path": "/tools.json", "content": "{"}),
    ("append", {"path": "/user/AGENTS.md", "content": "Use bullets.\n"}),
    ("read", {"path": "/user/AGENTS.md"}),
]


@dataclass
class Caller:
    user_id: str | None


def in_langchain(ws, calls, context, **options):
    model = Scripted(*(call(name, **arguments) for name, arguments in calls), "ok")
    agent = create_agent(model, system_prompt="Be kind.", middleware=[VfsMiddleware(ws, **options)])
    state = agent.invoke(said("hello"), context=context)
    return model.prompts[0], results(state)


def in_openai(ws, calls, context, **options):
    prompts = []

    class Own(agents.AgentHooks):
        async def on_llm_start(self, context, agent, system_prompt, input_items):
            prompts.append(system_prompt)

    steps = [[function_call(name, given, call_id=f"c{n}")] for n, (name, given) in enumerate(calls)]
    model = ScriptedModel([*steps, [assistant_message("ok")]])
    agent = with_memory(
        agents.Agent("a", instructions="Be kind.", model=model, hooks=Own()), ws, **options
    )
    result = asyncio.run(agents.Runner.run(agent, "hello", context=context))
    return prompts[0], [
        item.output for item in result.new_items if item.type == "tool_call_output_item"
    ]


def in_pydantic_ai(ws, calls, context, **options):
    prompts, steps = [], [*(ToolCallPart(*one) for one in calls), TextPart("ok")]

    def model(messages, info):
        prompts.append(info.instructions)
        return ModelResponse([steps.pop(0)])

    agent = pydantic_ai.Agent(
        FunctionModel(model), instructions="Be kind.", capabilities=[Memory(ws, **options)]
    )
    parts = [
        p for m in asyncio.run(agent.run("hello", deps=context)).all_messages() for p in m.parts
    ]
    return prompts[0], [part.content for part in parts if part.part_kind == "tool-return"]


@pytest.fixture(params=[in_langchain, in_openai, in_pydantic_ai])
def run(request):
    return request.param


def test_corrected_once_it_knows_next_time_and_only_for_that_user(dana, run):
    server = vfs.connect(dana.store, org="acme", agent="notes")
    options = {"from_context": {"user": "user_id"}}
    prompt, (refused, proposed, read) = run(server, CALLS, Caller("dana"), **options)
    assert (
        prompt.startswith("Be kind.")
        and "How to use your memory" in prompt
        and "Use miles." in prompt
    )
    assert (
        "/tools.json, line 1" in refused
        and "Pending approval" in proposed
        and "Use bullets." in read
    )
    (proposal,) = dana.review.pending()
    assert transcript(dana, proposal.conversation) == [
        ("user", None, "hello"),
        ("tool_call", "write", '{"path": "/tools.json"}'),
        ("tool", "write", "Failed."),
        ("tool_call", "append", '{"path": "/user/AGENTS.md"}'),
        ("tool", "append", f"Proposal {proposal.id}."),
        ("tool_call", "read", '{"path": "/user/AGENTS.md"}'),
        ("tool", "read", "Done."),
        ("assistant", None, "ok"),
    ]
    prompt, (read,) = run(server, CALLS[2:], Caller("dana"), **options)
    assert "Use bullets." not in prompt and "does not exist" in read
    proposal.approve()
    assert "Use bullets." in run(server, [], Caller("dana"), **options)[0]
    assert "Use bullets." not in run(server, [], Caller("lee"), **options)[0]
    with pytest.raises(ConfigurationError, match="no 'user_id'"):
        run(server, [], Caller(None), **options)


def test_recording_can_be_turned_off(dana, run):
    run(dana, CALLS, None, record=False, conversation="c")
    assert dana.conversations.list() == [] and dana.review.pending()[0].conversation == "c"
    run(vfs.connect(dana.store, mounts={"/conversations": None}), [], None)
    run(vfs.connect(dana.store, limits=vfs.Limits(space_bytes=1)), [], None)
    assert vfs.connect(dana.store).conversations.list() == []


def test_plain_langchain_tools(dana, invoke):
    model = Scripted(*(call(name, **arguments) for name, arguments in CALLS), "ok")
    state = invoke(create_agent(model, memory_tools(dana)), said("hello"), thread("t"))
    assert [m.status for m in state["messages"] if m.type == "tool"] == [
        "error",
        "success",
        "success",
    ]
    assert dana.review.pending()[0].conversation == "t"
    read = next(tool for tool in memory_tools(dana) if tool.name == "read")
    assert read.invoke({"path": "/AGENTS.md"}) == "1\tUse miles."


@pytest.mark.parametrize(
    "wrong", [{"from_context": {"usr": "id"}}, {"from_context": "user"}, {"prompts": "/none"}]
)
def test_wrong_options_fail_at_once(dana, wrong):
    with pytest.raises(ConfigurationError):
        memory_tools(dana, **wrong)


def scripted_api(commands, requests):
    def answer(request):
        requests.append(json.loads(request.content))
        number = len(requests)
        block = {"type": "text", "text": "ok"}
        if number <= len(commands):
            block = {
                "type": "tool_use",
                "id": f"t{number}",
                "name": "memory",
                "input": commands[number - 1],
            }
        reply = {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": "scripted",
            "content": [block],
        }
        reply |= {
            "stop_reason": "end_turn" if "text" in block else "tool_use",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
        return httpx2.Response(200, json=reply)

    return {"transport": httpx2.MockTransport(answer)}


@pytest.mark.parametrize("is_async", [False, True])
def test_anthropics_tool_runner(dana, is_async):
    commands = [
        {"command": "create", "path": "/memories/tools.json", "file_text": "{"},
        {
            "command": "str_replace",
            "path": "/memories/AGENTS.md",
            "old_str": "miles",
            "new_str": "km",
        },
        {"command": "view", "path": "/memories/AGENTS.md"},
    ]
    requests, hello = [], [{"role": "user", "content": "hello"}]
    api, given = (
        scripted_api(commands, requests),
        {"model": "scripted", "max_tokens": 9, "messages": hello},
    )

    async def awaited():
        memory = AsyncMemoryTool(dana, conversation="c")
        client = anthropic.AsyncAnthropic(api_key="dummy", http_client=httpx2.AsyncClient(**api))
        await memory.record(hello)
        runner = client.beta.messages.tool_runner(
            tools=[memory], system=await memory.system_prompt(), **given
        )
        await memory.record([*hello, await runner.until_done()])

    if is_async:
        asyncio.run(awaited())
    else:
        memory = MemoryTool(dana, conversation="c")
        client = anthropic.Anthropic(api_key="dummy", http_client=httpx2.Client(**api))
        memory.record(hello)
        last = client.beta.messages.tool_runner(
            tools=[memory], system=memory.system_prompt(), **given
        ).until_done()
        memory.record([*requests[-1]["messages"], last])

    assert (
        "Use miles." in requests[0]["system"]
        and requests[0]["tools"][0]["type"] == "memory_20250818"
    )
    refused, proposed, viewed = (request["messages"][-1]["content"][0] for request in requests[1:])
    assert refused["is_error"] and "/memories/tools.json, line 1" in refused["content"]
    assert "Pending approval" in proposed["content"] and "     1\tUse km." in viewed["content"]
    said = transcript(dana, "c")
    assert [role for role, *_ in said] == ["user", *["tool_call", "tool"] * 3, "assistant"]
    assert "km" not in repr(said) and dana.fs.cat("/AGENTS.md") == b"Use miles.\n"


def test_the_memory_tools_commands(ws):
    def do(command, path=None, **more):
        return MemoryTool(ws).call({"command": command, "path": path, **more})

    ws.fs.pipe({"/n/a.md": b"\xef\xbb\xbfone\r\ntwo", "/n/deep/b.md": b"", "/.hidden": b""})
    listing = do("view", "/memories")
    assert "11B\t/memories/n/a.md\n0B\t/memories/n/deep/\n" in listing
    assert "b.md" not in listing and ".hidden" not in listing
    do("insert", "/memories/n/a.md", insert_line=2, insert_text="three")
    do("insert", "/memories/n/a.md", insert_line=0, insert_text="zero\n")
    assert ws.fs.cat("/n/a.md") == b"\xef\xbb\xbfzero\r\none\r\ntwo\r\nthree\r\n"
    assert do("view", "/memories/n/a.md", view_range=[2, 3]) == (
        "Here's the content of /memories/n/a.md with line numbers:\n     2\tone\n     3\ttwo\n"
        "[Lines 2-3 of 4. Continue with view_range=[4, -1].]"
    )
    assert (
        do("rename", old_path="/memories/n/a.md", new_path="/memories/a.md")
        == "Moved /memories/n/a.md to /memories/a.md."
    )
    do("delete", "/memories/n")
    assert not ws.fs.exists("/n")
    for wrong, cause in [
        (("view", "/memoriesX/a.md"), "start with /memories/"),
        (("view", "/memories/../a.md"), "start with /memories/"),
        (("view", "/memories/a.mdx"), "Did you mean /memories/a.md"),
        (("delete", "/memories/"), "itself"),
        (("create", "/memories/c.md"), "needs file_text"),
        (("sing",), "must be one of"),
    ]:
        with pytest.raises(ToolError, match=cause):
            do(*wrong)
    with pytest.raises(ToolError, match="from 0 to 4"):
        do("insert", "/memories/a.md", insert_line=5, insert_text="x")


@pytest.mark.parametrize("name", ["cold calls.md", "memories.md", "memories/a.md"])
def test_the_memory_tool_names_the_file_that_it_wrote(ws, name):
    command = {"command": "create", "path": f"/memories/{name}", "file_text": "x"}
    assert MemoryTool(ws).call(command) == f"Created /memories/{name}."


def test_a_missing_framework_names_its_extra():
    code = """
import importlib, sys
for module, needs in [("anthropic",) * 2, ("deepagents",) * 2, ("langchain",) * 2, ("mcp",) * 2, ("openai_agents", "agents"), ("pydantic_ai",) * 2]:
    sys.modules[needs] = None
    try:
        importlib.import_module(f"vfs.agent_tools.{module}")
    except ImportError as error:
        print(str(error).partition("[")[2][:-2])
"""
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert shown.split() == [
        "anthropic",
        "deepagents",
        "langchain",
        "mcp",
        "openai-agents",
        "pydantic-ai",
    ]


def test_a_summary_is_not_recorded_as_the_users_words(dana):
    summarising = SummarizationMiddleware(
        Scripted("SUMMARY"), trigger=("messages", 4), keep=("messages", 2)
    )
    model = Scripted(*(call(name, **arguments) for name, arguments in CALLS), "ok")
    state = create_agent(model, middleware=[summarising, VfsMiddleware(dana)]).invoke(said("hello"))
    assert "SUMMARY" in state["messages"][0].text
    assert len(transcript(dana)) == 8 and "SUMMARY" not in repr(transcript(dana))


def test_a_handoff_stays_in_its_conversation(dana):
    calls = [CALLS[1], ("transfer_to_b", {}), CALLS[2]]
    model = ScriptedModel([[function_call(*one, call_id=one[0])] for one in calls])
    second = with_memory(
        agents.Agent("b", model=model, tool_use_behavior="stop_on_first_tool"), dana
    )
    first = with_memory(agents.Agent("a", model=model, handoffs=[second]), dana)
    assert "Use bullets." in asyncio.run(agents.Runner.run(first, "hello")).final_output
    assert len(dana.conversations.list()) == 1 and transcript(dana)[-1] == ("tool", "read", "Done.")


def test_a_named_pydantic_conversation_wins_and_survives_a_failure(dana):
    def fail(messages, info):
        raise RuntimeError("overloaded")

    agent = pydantic_ai.Agent(
        FunctionModel(fail), capabilities=[Memory(dana, conversation="other")]
    )
    with pytest.raises(RuntimeError, match="overloaded"):
        asyncio.run(agent.run("hello", conversation_id="named"))
    assert transcript(dana, "named") == [("user", None, "hello")]
