"""The Deep Agents CLI: .deepagents/."""

from typing import Any

from vfs._portability.bundle import as_json
from vfs._portability.exported_agent import ExportedAgent, SubagentFiles
from vfs._portability.writers.writer import Writer
from vfs.formats._servers import entry_json, policy_json

_SERVERS = ".deepagents/.mcp.json"


class DeepAgents(Writer):
    title = "the Deep Agents CLI"
    home = ".deepagents"
    instructions = ".deepagents/AGENTS.md"

    def write_servers(self, agent: ExportedAgent) -> None:
        entries = {}
        for name, server in agent.tools.servers.items():
            entry = entry_json(server)
            allowed = [tool for tool in server.tools or () if tool not in server.disabled_tools]
            # It refuses an empty list, and both lists at once, and has no way to turn a server off.
            if server.disabled or (server.tools is not None and not allowed):
                self.remember("idle", name, {**entry, **policy_json(server)})
                self.out.notes.append(f"The server {name!r} is off, so it was left out.")
                continue
            if allowed:
                entry["allowedTools"] = allowed
            elif server.disabled_tools:
                entry["disabledTools"] = list(server.disabled_tools)
            entries[name] = entry
            if server.needs_approval:
                self.remember(
                    "servers", name, {"needsApproval": policy_json(server)["needsApproval"]}
                )
                self.out.notes.append(
                    f"The Deep Agents CLI has no approval rules for the tools of {name!r}."
                )
        if entries:
            self.out.add(_SERVERS, as_json({"mcpServers": entries}))

    def subagent_path(self, name: str) -> str:
        return f"{self.home}/agents/{name}/AGENTS.md"

    def subagent_fields(self, name: str, subagent: SubagentFiles) -> dict[str, Any] | None:
        if subagent.tools is not None or subagent.parsed.tools is not None:
            self.out.notes.append(
                f"The Deep Agents CLI gives the subagent {name!r} all of the main agent's tools."
            )
        fields = subagent.parsed.fields
        if "model" not in fields or ":" in str(fields["model"]):
            return None
        self.out.notes.append(
            f"The model of the subagent {name!r} is not provider:model. Left out."
        )
        return {key: value for key, value in fields.items() if key != "model"}
