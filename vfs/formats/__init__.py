"""The files that a harness loads: how they are read, and what is wrong with them."""

from vfs.formats._documents import Skill, Subagent, read_skill, read_subagent
from vfs.formats._problems import Problem, Reading
from vfs.formats._schemas import json_schema
from vfs.formats._servers import HttpServer, Server, StdioServer, ToolsConfig
from vfs.formats._tools import read_tools

__all__ = [
    "HttpServer",
    "Problem",
    "Reading",
    "Server",
    "Skill",
    "StdioServer",
    "Subagent",
    "ToolsConfig",
    "json_schema",
    "read_skill",
    "read_subagent",
    "read_tools",
]
