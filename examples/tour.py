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
    ws = vfs.connect(database, org="acme", agent="recruiter", user="dana")
    ws.import_from(Path(__file__).parent / "recruiter", reason="First version")
    tools = Toolkit(ws, conversation="monday")

    heading("The agent looks around")
    call(tools, "ls", path="/")
    call(tools, "grep", pattern="postgres", path="/jobs", ignore_case=True)
    call(tools, "read", path="/skills/screen-candidates/SKILL.md")

    heading("It breaks tools.json, is refused, and repairs the change")
    start = '"mcpServers": {'
    for address in ("calendar.example.com", "https://calendar.example.com/mcp"):
        server = f'{start}\n    "calendar": {{"type": "http", "url": "{address}"}},'
        call(tools, "edit", path="/tools.json", old=start, new=server, reason="To book interviews")

    heading("It learns something, and a person approves")
    call(tools, "edit", path="/AGENTS.md", old="five", new="three", reason="Dana wants fewer")
    for proposal in ws.review.pending():
        print(f"\nProposal {proposal.id}: {proposal.reason}\n{proposal.diff}", end="")
        proposal.approve()
    call(tools, "proposals")

    heading("Every change can be traced and undone")
    for version in ws.history("/AGENTS.md"):
        approval = f", approved by {version.approved_by}" if version.approved_by else ""
        print(f"v{version.version} by {version.actor}{approval}: {version.reason}")
    print("Reverted:", *ws.revert("monday"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        tour(Path(folder, "memory.db"))
