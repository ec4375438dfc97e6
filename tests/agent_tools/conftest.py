import asyncio
import json
import sys
from pathlib import Path

import pytest

import vfs

ATS = [sys.executable, str(Path(__file__).parents[2] / "examples/ats_server.py")]


@pytest.fixture
def dana(sqlite_url):
    """A workspace under review, with one instruction."""
    ws = vfs.connect(sqlite_url, org="acme", agent="notes", user="dana")
    ws.fs.pipe("/AGENTS.md", b"Use miles.\n")
    return ws


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    if request.param == "sync":
        return lambda agent, *given, **named: agent.invoke(*given, **named)
    return lambda agent, *given, **named: asyncio.run(agent.ainvoke(*given, **named))


def transcript(ws, conversation=None):
    conversation = conversation or ws.conversations.list()[0].id
    return [(m.role, m.name, m.text) for m in ws.conversations.messages(conversation)]


def tools_json(**servers):
    return json.dumps({"mcpServers": servers}).encode()
