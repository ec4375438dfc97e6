"""Claude Code: CLAUDE.md, .claude/ and .mcp.json."""

from typing import Any

from vfs._portability.bundle import Blob, as_json
from vfs._portability.exported_agent import ExportedAgent, SubagentFiles
from vfs._portability.tool_names import claude_prefix
from vfs._portability.writers.writer import Writer
from vfs.formats._servers import entry_json

_SETTINGS = ".claude/settings.json"


class ClaudeCode(Writer):
    title = "Claude Code"
    home = ".claude"
    marks = ("CLAUDE.md", ".mcp.json")
    has_commands = True
    has_rules = True
    follows_imports = True

    def write_instructions(self, blob: Blob) -> None:
        super().write_instructions(blob)
        self.out.add("CLAUDE.md", Blob(b"@AGENTS.md\n"))

    def write_servers(self, agent: ExportedAgent) -> None:
        servers = agent.tools.servers
        rules: dict[str, list[str]] = {"allow": [], "ask": [], "deny": []}
        for name, server in servers.items():
            prefix, approval = claude_prefix(name), server.needs_approval
            rules["ask"] += [prefix] if approval is True else [f"{prefix}__{t}" for t in approval]
            rules["deny"] += [f"{prefix}__{tool}" for tool in server.disabled_tools]
            if server.tools is None:
                continue
            free = () if approval is True else (t for t in server.tools if t not in approval)
            rules["allow"] += [f"{prefix}__{tool}" for tool in free]
            self.remember("servers", name, {"tools": list(server.tools)})
            self.out.notes.append(
                f"Claude Code cannot limit the server {name!r} to a list of tools. The chosen "
                "ones are allowed, and it will ask before using any other."
            )
        if servers:
            entries = {name: entry_json(s) for name, s in servers.items()}
            self.out.add(".mcp.json", as_json({"mcpServers": entries}))
        settings = {
            "permissions": {verb: names for verb, names in rules.items() if names},
            "disabledMcpjsonServers": [name for name, s in servers.items() if s.disabled],
        }
        if settings := {key: value for key, value in settings.items() if value}:
            self.out.add(_SETTINGS, as_json(settings))

    def subagent_fields(self, name: str, subagent: SubagentFiles) -> dict[str, Any] | None:
        if subagent.tools is None:
            return None
        servers = {n: s for n, s in subagent.tools.servers.items() if not s.disabled}
        fields = dict(subagent.parsed.fields)
        fields["mcpServers"] = [{n: entry_json(server)} for n, server in servers.items()]
        if subagent.parsed.tools is not None or any(s.tools is not None for s in servers.values()):
            chosen = [
                f"{claude_prefix(n)}__{tool}"
                for n, server in servers.items()
                for tool in (["*"] if server.tools is None else server.tools)
            ]
            if (own := subagent.parsed.tools) is None:
                self.out.notes.append(
                    f"Besides its servers' tools, {name!r} gets only Read, Glob and Grep."
                )
            fields["tools"] = ", ".join(
                [*(("Read", "Glob", "Grep") if own is None else own), *chosen]
            )
        if denied := [
            f"{claude_prefix(n)}__{t}" for n, s in servers.items() for t in s.disabled_tools
        ]:
            given = fields.get("disallowedTools", [])
            fields["disallowedTools"] = ", ".join(
                [*([given] if isinstance(given, str) else map(str, given)), *denied]
            )
        if any(server.needs_approval for server in servers.values()):
            self.out.notes.append(f"Claude Code has no approval rules for the subagent {name!r}.")
        return fields
