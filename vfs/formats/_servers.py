"""What tools.json describes: MCP servers, and which of their tools the agent gets."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class _Server:
    #: The tools that the agent gets. `None` means all but `disabled_tools`.
    tools: tuple[str, ...] | None = None
    disabled_tools: tuple[str, ...] = ()
    #: The tools whose calls a person must approve, or `True` for all.
    needs_approval: tuple[str, ...] | Literal[True] = ()
    disabled: bool = False
    #: Keys that only some harness understands, such as `oauth`.
    extra: dict[str, Any] = field(default_factory=dict, repr=False)

    def policy_json(self) -> dict[str, Any]:
        approval = self.needs_approval
        policy = {
            "disabledTools": list(self.disabled_tools),
            "needsApproval": approval if approval is True else list(approval),
            "disabled": self.disabled,
        }
        chosen = {} if self.tools is None else {"tools": list(self.tools)}
        return chosen | _filled(policy)


@dataclass(frozen=True, kw_only=True)
class StdioServer(_Server):
    """Values hold `${VAR}` unexpanded."""

    command: str
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str | None = None

    def connection_json(self) -> dict[str, Any]:
        rest = {"args": list(self.args), "env": self.env, "cwd": self.cwd}
        return {"command": self.command, **_filled(rest)}


@dataclass(frozen=True, kw_only=True)
class HttpServer(_Server):
    """Values hold `${VAR}` unexpanded."""

    url: str
    transport: str = "http"  # or "sse" or "ws"
    headers: dict[str, str] = field(default_factory=dict, repr=False)

    def connection_json(self) -> dict[str, Any]:
        return {"type": self.transport, "url": self.url, **_filled({"headers": self.headers})}


Server = StdioServer | HttpServer


@dataclass(frozen=True)
class ToolsConfig:
    servers: dict[str, Server] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """The standard shape, whichever one was read."""
        return {
            "mcpServers": {
                name: {**server.connection_json(), **server.extra, **server.policy_json()}
                for name, server in self.servers.items()
            }
        }


def _filled(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}
