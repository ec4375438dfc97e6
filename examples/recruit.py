"""The recruiter hands a search to its subagent, which uses a local MCP server.

    python examples/recruit.py [MODEL]

MODEL is any that LangChain knows, as provider:name. Without one, a script stands in for it.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage

import vfs
from vfs.agent_tools.deepagents import create_agent
from vfs.agent_tools.mcp import ToolLoader

HERE = Path(__file__).parent
COMMAND = [sys.executable, str(HERE / "ats_server.py")]


class ScriptedModel(GenericFakeChatModel):
    """Not a language model: it plays back fixed replies."""

    def bind_tools(self, *_: object, **__: object) -> "ScriptedModel":
        return self


def script() -> ScriptedModel:
    def call(name: str, **arguments: str) -> AIMessage:
        return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": name}])

    replies = [
        call("task", subagent_type="candidate-search", description="Find Postgres engineers"),
        call("search_candidates", skill="Postgres"),
        "c1 matches on Postgres.",
        "The shortlist is c1.",
    ]
    return ScriptedModel(messages=iter(replies))


class ToolPrinter(BaseCallbackHandler):
    def on_tool_end(self, output: Any, **_: object) -> None:
        if isinstance(output, ToolMessage):
            print(f"{output.name} gave: {output.text}")


def use_local_server(ws: vfs.Workspace) -> None:
    """The example's files name a hosted server. Keep their choice of tools, on the toy one."""
    for path in ws.fs.glob("/**/tools.json"):
        chosen = json.loads(ws.fs.cat_file(path))["mcpServers"]["ats"]
        policy = {key: chosen[key] for key in ("tools", "needsApproval") if key in chosen}
        local = {"command": COMMAND[0], "args": COMMAND[1:], **policy}
        ws.fs.pipe(path, json.dumps({"mcpServers": {"ats": local}}).encode())


def recruit(database: Path, model: str | BaseChatModel) -> None:
    with vfs.connect(database, org="acme", agent="recruiter", user="dana") as ws:
        ws.import_from(HERE / "recruiter")
        use_local_server(ws)
        loader = ToolLoader(allow_commands=[COMMAND])  # tools.json alone cannot start a program
        for who in (None, "candidate-search"):
            tools = [t.name + " (needs approval)" * t.needs_approval for t in loader.load(ws, who)]
            print(f"{who or 'recruiter'} gets: {', '.join(tools)}")

        agent = create_agent(ws, model, loader=loader)
        question = {"messages": [("user", "Find me candidates for the backend engineer role.")]}
        state = agent.invoke(question, {"callbacks": [ToolPrinter()]})
        print(f"recruiter: {state['messages'][-1].text}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        print("The model here is SCRIPTED. To use a real one, pass its name as provider:name.")
    with tempfile.TemporaryDirectory() as folder:
        recruit(Path(folder, "memory.db"), sys.argv[1] if len(sys.argv) > 1 else script())
