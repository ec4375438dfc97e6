"""Reads tools.json in each shape that people have."""

import difflib
import re
from dataclasses import replace
from typing import Any, Literal
from urllib.parse import urlsplit

from vfs._base.limits import MAX_TOOLS_BYTES
from vfs.formats import _jsonc
from vfs.formats._jsonc import Location
from vfs.formats._problems import Findings, Reading, Severity
from vfs.formats._secrets import holds_secret
from vfs.formats._servers import HttpServer, Server, StdioServer, ToolsConfig

_REMOTE = '{"type": "http", "url": "https://example.com/mcp"}'
_LOCAL = '{"command": "npx", "args": ["-y", "some-server"]}'
_WHOLE = f'{{"mcpServers": {{"docs": {_REMOTE}}}}}'
_LISTED = '{"name": "search", "mcp_server_url": "https://example.com/mcp"}'

_PATTERN = re.compile(r"[*?\[]")
_TWICE = "It is given twice under different spellings, and harnesses would disagree. Keep one."

# Keys are compared without case, spaces, hyphens or underscores.
_CONTAINERS = ("mcpservers", "servers", "mcp")
_TRANSPORTS = {"stdio": "stdio", "local": "stdio", "sse": "sse", "ws": "ws", "websocket": "ws"}
_TRANSPORTS |= dict.fromkeys(("http", "remote", "streamablehttp"), "http")
_SPELLINGS = {
    "type": "type transport",
    "command": "command",
    "args": "args",
    "env": "env environment",
    "cwd": "cwd",
    "url": "url serverurl httpurl",
    "headers": "headers",
    "tools": "tools allowedtools enabledtools includetools",
    "disabledTools": "disabledtools excludetools",
    "needsApproval": "needsapproval requireapproval requiresapproval",
    "disabled": "disabled",
    "enabled": "enabled",
}
_STANDARD = {other: key for key, others in _SPELLINGS.items() for other in others.split()}


def read_tools(path: str, content: bytes) -> Reading[ToolsConfig]:
    findings = Findings(path)
    return findings.reading(lambda: _ToolsReader(findings, content).config())


def _normal_key(key: str) -> str:
    return re.sub(r"[\s_-]", "", key.lower())


def _is_server(value: object) -> bool:
    return isinstance(value, dict) and any(
        isinstance(value.get(k), str) for k in ("command", "url")
    )


def _is_near(key: str, meant: str) -> bool:
    return bool(difflib.get_close_matches(_normal_key(key)[:60], [meant], 1, 0.8))


class _ToolsReader:
    def __init__(self, findings: Findings, content: bytes) -> None:
        self._findings = findings
        if len(content) > MAX_TOOLS_BYTES:
            raise findings.fatal(f"It is past the limit of {MAX_TOOLS_BYTES:,} bytes.")
        self._data, self._lines = _jsonc.parse(findings.text_of(content), findings, _WHOLE)

    def report(
        self, severity: Severity, at: Location, message: str, example: str | None = None
    ) -> None:
        line = _jsonc.line_near(self._lines, at)
        self._findings.add(severity, message, line, _jsonc.dotted(at) or None, example)

    def config(self) -> ToolsConfig:
        data = self._data
        if not isinstance(data, dict):
            raise self._findings.fatal("It must be one JSON object.", example=_WHOLE)
        containers = [
            key for key in data if _normal_key(key) in _CONTAINERS and not _is_server(data[key])
        ]
        servers: dict[str, Server] = {}
        if is_listed := isinstance(data.get("tools"), list):
            servers |= self._listed_tools(data["tools"], data.get("interrupt_config"))
        for key in containers:
            found = self._named_servers((key,), data[key])
            for name in sorted(found.keys() & servers.keys()):
                self.report("error", (key, name), _TWICE, _WHOLE)
            servers |= found
        bare = {k: v for k, v in data.items() if not k.startswith("$") and k != "inputs"}
        if containers or is_listed:
            for key in (key for key in bare if _is_server(bare[key])):
                self.report("warning", (key,), "It is not used. Put it inside mcpServers.")
        elif typo := next(
            (k for k in bare if _is_near(k, "mcpservers") and not _is_server(bare[k])), None
        ):
            self.report("error", (typo,), "Did you mean mcpServers?", _WHOLE)
        else:
            servers |= self._named_servers((), bare)
        return ToolsConfig(servers)

    def _named_servers(self, at: Location, given: object) -> dict[str, Server]:
        if not isinstance(given, dict):
            self.report("error", at, "It must map each server's name to its settings.", _WHOLE)
            return {}
        if at == ("mcp",) and isinstance(given.get("servers"), dict):
            return self._named_servers((*at, "servers"), given["servers"])
        servers = {}
        for name, settings in given.items():
            if not isinstance(settings, dict):
                self.report("error", (*at, name), "A server's settings must be an object.", _WHOLE)
            elif server := _ServerReader(self, (*at, name), settings).server():
                servers[name] = server
        return servers

    def _listed_tools(self, entries: list[Any], interrupts: object) -> dict[str, Server]:
        """Return the servers of Agent Builder's shape, which lists tools, each with its server."""
        interrupts = interrupts if isinstance(interrupts, dict) else {}
        by_url: dict[str, tuple[str, list[str], list[str]]] = {}
        for index, entry in enumerate(entries):
            entry = entry if isinstance(entry, dict) else {}
            tool, url = entry.get("name"), entry.get("mcp_server_url")
            if not (tool and url and isinstance(tool, str) and isinstance(url, str)):
                message = "Each listed tool needs a name and an mcp_server_url."
                self.report("error", ("tools", index), message, _LISTED)
                continue
            self.check_url(("tools", index, "mcp_server_url"), url)
            name = str(entry.get("mcp_server_name") or _host(url) or "server")
            _, tools, guarded = by_url.setdefault(url, (name, [], []))
            tools.append(tool)
            keys = [k for k in interrupts if k == tool or k.split("::")[:2] == [url, tool]]
            if entry.get("interrupt_config") or any(interrupts[key] for key in keys):
                guarded.append(tool)
        servers: dict[str, Server] = {}
        for url, (name, tools, guarded) in by_url.items():
            unique = f"{name}-{len(servers) + 1}" if name in servers else name
            servers[unique] = HttpServer(url=url, tools=tuple(tools), needs_approval=tuple(guarded))
        return servers

    def check_url(self, at: Location, url: str) -> None:
        if not url.startswith(("$", "{env:")) and not re.match(r"(https?|wss?)://\S", url, re.I):
            example = f'"{at[-1]}": "https://example.com/mcp"'
            self.report("error", at, "It must start with https:// or http://.", example)
        self.check_secret(at, "", url)

    def check_secret(self, at: Location, name: str, value: str) -> None:
        if holds_secret(name, value):
            message = "This looks like a secret, which history would keep. Use ${A_VARIABLE}."
            self.report("warning", at, message)


def _host(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None


class _ServerReader:
    def __init__(self, reader: _ToolsReader, at: Location, settings: dict[str, Any]) -> None:
        self._reader = reader
        self._at = at
        self._settings = settings
        known = (
            (key, _STANDARD.get(_normal_key(key))) for key, v in settings.items() if v is not None
        )
        self._keys = {standard: key for key, standard in known if standard}
        self._extra = {k: v for k, v in settings.items() if _normal_key(k) not in _STANDARD}

    def server(self) -> Server | None:
        for key, value in self._settings.items():
            standard = _STANDARD.get(_normal_key(key))
            if standard and value is not None and value != self._value(standard):
                self._reader.report("error", (*self._at, key), _TWICE, _LOCAL)
        if (server := self._connection()) is None:
            return None
        tools = self._texts("tools", '["search", "fetch"]') if "tools" in self._keys else None
        server = replace(
            server,
            tools=None if tools is None or "*" in tools else tools,
            disabled_tools=self._texts("disabledTools", '["delete_page"]'),
            needs_approval=self._approval(),
            disabled=server.disabled or self._flag("disabled") or not self._flag("enabled", True),
            extra=self._extra,
        )
        if server.tools is not None and server.needs_approval is not True:
            for stray in _not_chosen(server.needs_approval, server.tools):
                self._report("warning", "needsApproval", f"{stray[:60]!r} is not among its tools.")
        for key in self._extra:
            if meant := difflib.get_close_matches(key[:60], _SPELLINGS, 1, 0.8):
                self._reader.report("warning", (*self._at, key), f"Did you mean {meant[0]}?")
        return server

    def _connection(self) -> Server | None:
        kind = self._value("type")
        transport = _TRANSPORTS.get(_normal_key(kind)) if isinstance(kind, str) else None
        if kind is not None and transport is None:
            self._report("error", "type", "It must be stdio, http or sse.", '"http"')
            return None
        if transport in ("stdio", None) and "command" in self._keys:
            if transport is None and "url" in self._keys:
                self._report("warning", "url", "It is not used, as there is a command and no type.")
            return self._stdio()
        if transport != "stdio" and "url" in self._keys:
            return self._http(transport or "http")
        needed = {None: "a url or a command", "stdio": "a command"}.get(transport, "a url")
        example = f'"{self._at[-1]}": {_LOCAL if transport == "stdio" else _REMOTE}'
        self._reader.report("error", self._at, f"This server needs {needed}.", example)
        return None

    def _stdio(self) -> Server | None:
        given = self._value("command")
        words = (given,) if isinstance(given, str) else given if isinstance(given, list) else ()
        if not words or not all(isinstance(word, str) for word in words) or not words[0].strip():
            self._report("error", "command", "It must be the name of a program.", '"npx"')
            return None
        args = (*words[1:], *self._texts("args", '["-y", "some-server"]'))
        for flag, value in zip(("", *args), args, strict=False):
            self._reader.check_secret((*self._at, "args"), flag, value)
        cwd = self._value("cwd")
        if cwd is not None and not isinstance(cwd, str):
            self._report("error", "cwd", "It must be a folder's path.", '"./server"')
        env = self._map("env", '{"API_KEY": "${API_KEY}"}')
        return StdioServer(command=words[0], args=args, env=env, cwd=cwd)

    def _http(self, transport: str) -> Server | None:
        url = self._value("url")
        if not isinstance(url, str):
            self._report("error", "url", "It must be text.", '"https://example.com/mcp"')
            return None
        if url := url.strip():
            self._reader.check_url((*self._at, self._keys["url"]), url)
        else:
            self._report("warning", "url", "It is empty, so this server is not used.")
        headers = self._map("headers", '{"Authorization": "Bearer ${TOKEN}"}')
        return HttpServer(url=url, transport=transport, headers=headers, disabled=not url)

    def _approval(self) -> tuple[str, ...] | Literal[True]:
        given = self._value("needsApproval")
        if isinstance(given, bool):
            return True if given else ()
        names = self._texts("needsApproval", '["send_email"]')
        return True if "*" in names else names

    def _value(self, key: str) -> Any:
        return self._settings[self._keys[key]] if key in self._keys else None

    def _flag(self, key: str, default: bool = False) -> bool:
        given = self._value(key)
        if given is not None and not isinstance(given, bool):
            self._report("error", key, "It must be true or false, without quotes.", "true")
        return default if given is None else given is True

    def _texts(self, key: str, example: str) -> tuple[str, ...]:
        given = self._value(key)
        if given is None or given == "*":
            return (given,) if given else ()
        if isinstance(given, list) and all(map(_is_scalar, given)):
            return tuple(map(_as_text, given))
        self._report("error", key, "It must be a list of texts.", example)
        return ()

    def _map(self, key: str, example: str) -> dict[str, str]:
        given = self._value(key)
        if given is None:
            return {}
        if not isinstance(given, dict) or not all(
            v is None or _is_scalar(v) for v in given.values()
        ):
            self._report("error", key, "It must map names to texts.", example)
            return {}
        values = {name: _as_text(value) for name, value in given.items() if value is not None}
        for name, value in values.items():
            self._reader.check_secret((*self._at, self._keys[key], name), name, value)
        return values

    def _report(self, severity: Severity, key: str, message: str, value: str = "") -> None:
        example = f'"{self._keys[key]}": {value}' if value else None
        self._reader.report(severity, (*self._at, self._keys[key]), message, example)


def _is_scalar(value: object) -> bool:
    return isinstance(value, str | int | float)


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _not_chosen(named: tuple[str, ...], chosen: tuple[str, ...]) -> list[str]:
    """Return the names that are surely not among the chosen tools.

    Patterns are passed over, since only the server knows which tools they cover.
    """
    if any(map(_PATTERN.search, chosen)):
        return []
    return sorted(name for name in set(named) - set(chosen) if not _PATTERN.search(name))
