"""Loads the recruiter agent into SQLite and works on it as a model would. Run by `make run`."""

import json
import tempfile
from pathlib import Path

import vfs
from vfs.agent_tools import Toolkit, ToolResult


def heading(text: str) -> None:
    print(f"\n== {text}")


def call(tools: Toolkit, name: str, **arguments: object) -> ToolResult:
    result = tools.call(name, **arguments)
    print(f"\n> {name} {json.dumps(arguments, ensure_ascii=False)}\n{result.text}")
    return result


def tour(database: Path) -> None:
    ws = vfs.connect(database, org="acme", agent="recruiter", user="dana", review=False)
    ws.fs.put(f"{Path(__file__).parent}/recruiter/", "/", recursive=True, reason="First version")
    tools = Toolkit(ws, conversation="monday")

    heading("The agent looks around")
    call(tools, "ls", path="/")
    call(tools, "grep", pattern="postgres", path="/jobs", ignore_case=True)
    call(tools, "read", path="/skills/screen-candidates/SKILL.md")

    heading("It learns something")
    call(tools, "edit", path="/AGENTS.md", old="five", new="three", reason="Dana wants fewer")

    heading("Every change can be traced and undone")
    for version in ws.history("/AGENTS.md"):
        print(f"v{version.version} by {version.actor}: {version.reason}")
    print("Reverted:", *ws.revert("monday"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        tour(Path(folder, "memory.db"))
