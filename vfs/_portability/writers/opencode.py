"""OpenCode: AGENTS.md, .opencode/ and opencode.json. We write version 1, which 2 also reads."""

import re
from typing import Any

from vfs._portability.bundle import Bundle, as_json
from vfs._portability.exported_agent import ExportedAgent, SubagentFiles
from vfs._portability.manifest import section
from vfs._portability.tool_names import opencode_prefix
from vfs._portability.writers.writer import Writer
from vfs.formats import Server, StdioServer
from vfs.formats._servers import connection_json

_CONFIG = "opencode.json"
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(:-[^}]*)?\}")


def _permissions(name: str, server: Server) -> dict[str, str]:
    """Return a server's tool rules for OpenCode, where the last rule that matches wins."""
    prefix, approval = opencode_prefix(name), server.needs_approval
    usual = "ask" if approval is True else "allow"
    rules = {f"{prefix}*": usual if server.tools is None else "deny"}
    rules |= {prefix + tool: usual for tool in server.tools or ()}
    guarded = () if approval is True else approval
    rules |= {prefix + t: "ask" for t in guarded if server.tools is None or t in server.tools}
    return rules | {prefix + tool: "deny" for tool in server.disabled_tools}


class OpenCode(Writer):
    title = "OpenCode"
    home = ".opencode"
    marks = (_CONFIG, "opencode.jsonc")
    has_commands = True

    def __init__(self, out: Bundle) -> None:
        super().__init__(out)
        self._subagent_rules: dict[str, dict[str, str]] = {}

    def write_servers(self, agent: ExportedAgent) -> None:
        """Write all servers in OpenCode's one list, denying a subagent's own to the main agent."""
        entries: dict[str, dict[str, Any]] = {}
        rules: dict[str, str] = {}
        for name, server in agent.tools.servers.items():
            entries[name] = self._entry(name, server)
            rules |= _permissions(name, server)
            unsaid = {**server.extra, "type": connection_json(server).get("type", "http")}
            self.remember("servers", name, {k: v for k, v in unsaid.items() if v != "http"})
        for owner, subagent in agent.subagents.items():
            if subagent.tools is None:
                continue
            own = {f"{opencode_prefix(name)}*": "deny" for name in agent.tools.servers}
            for name, server in subagent.tools.servers.items():
                entry = self._entry(name, server)
                name = name if entries.get(name, entry) == entry else f"{owner}-{name}"
                if name not in entries:
                    entries[name], rules[f"{opencode_prefix(name)}*"] = entry, "deny"
                    self.remember("subagent_servers", name, {"of": owner})
                own |= _permissions(name, server)
            self._subagent_rules[owner] = own
        if entries:
            # Shorter wildcards first, since "a_*" also matches the tools of a server named "a_b".
            wildcards = sorted((rule for rule in rules if rule.endswith("*")), key=len)
            ordered = {rule: rules[rule] for rule in [*wildcards, *rules]}
            config = {"$schema": "https://opencode.ai/config.json", "mcp": entries}
            self.out.add(_CONFIG, as_json({**config, "permission": ordered}))

    def _entry(self, name: str, server: Server) -> dict[str, Any]:
        def text(value: str) -> str:
            if any(default.strip(":-") for _, default in _VARIABLE.findall(value)):
                self.out.notes.append(f"OpenCode has no default for a variable of {name!r}.")
            return _VARIABLE.sub(r"{env:\1}", value)

        entry: dict[str, Any]
        if isinstance(server, StdioServer):
            entry = {"type": "local", "command": [*map(text, (server.command, *server.args))]}
            entry |= {"environment": {k: text(v) for k, v in server.env.items()}, "cwd": server.cwd}
        else:
            entry = {"type": "remote", "url": text(server.url)}
            entry["headers"] = {key: text(value) for key, value in server.headers.items()}
        if server.extra:
            self.out.notes.append(f"OpenCode does not get {', '.join(server.extra)} of {name!r}.")
        return {k: v for k, v in entry.items() if v or k == "url"} | {
            "enabled": not server.disabled
        }

    def subagent_fields(self, name: str, subagent: SubagentFiles) -> dict[str, Any]:
        # One field that it does not expect, such as a list of tools, stops all of OpenCode.
        given = subagent.parsed.fields
        fields: dict[str, Any] = {
            "mode": given["mode"] if given.get("mode") in ("primary", "all") else "subagent"
        }
        if re.fullmatch(r"[\w.-]+/\S+", str(given.get("model"))):
            fields["model"] = given["model"]
        rules = dict(section(given, "permission"))
        if subagent.parsed.tools is not None:
            rules |= {"*": "deny"} | {_tool_name(tool): "allow" for tool in subagent.parsed.tools}
        if rules := rules | self._subagent_rules.get(name, {}):
            fields["permission"] = rules
        if dropped := sorted(given.keys() - {*fields, "tools"}):
            self.out.notes.append(f"OpenCode does not get {', '.join(dropped)} of {name!r}.")
        return fields


def _tool_name(claude_name: str) -> str:
    name = claude_name.removeprefix("mcp__").replace("__", "_")
    return {"write": "edit"}.get(name.lower(), name.lower()) if name == claude_name else name
