"""What a harness loads from a project. Each subclass supplies its places and its settings."""

import tomllib
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

from vfs._portability.bundle import Blob, Bundle
from vfs._portability.sources import Source
from vfs._text.decoding import text_of
from vfs.formats import Reading, Server, StdioServer, _jsonc, read_tools
from vfs.formats._problems import Findings, Problem


class Part(NamedTuple):
    """A rule, subagent or command in our format, with its name and the file that it came from."""

    name: str
    blob: Blob
    origin: str


class Harness:
    home: ClassVar[str] = ""  # its folder in a project
    marks: ClassVar[tuple[str, ...]] = ()  # other files that show a project to be its
    #: Whether its model may run a command unasked, as it does a skill.
    model_runs_commands: ClassVar[bool] = False

    instructions: tuple[str, ...] = ("AGENTS.md",)
    skills: tuple[str, ...] = ()
    subagents: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()

    def __init__(self, source: Source, out: Bundle, manifest: dict[str, Any]) -> None:
        self.source = source
        self.out = out
        self.manifest = manifest

    @classmethod
    def is_in(cls, source: Source) -> bool:
        return bool(source.under(cls.home) or source.find(*cls.marks))

    def always_loaded(self) -> list[str]:
        """Return the files that it puts in every prompt, besides its instructions and rules."""
        return []

    def read_rules(self) -> Iterator[Part]:
        return iter(())

    def read_commands(self) -> Iterator[Part]:
        return self.markdown_in(*self.commands)

    def read_subagents(self) -> Iterator[Part]:
        return self.markdown_in(*self.subagents)

    def subagent_fields(self, name: str, fields: dict[str, Any]) -> dict[str, Any]:
        """Translate a subagent's frontmatter from the harness's terms into ours."""
        return fields

    def read_servers(self) -> dict[str, Server]:
        return {}

    def restrict(self, servers: dict[str, Server]) -> dict[str, Server]:
        """Return the servers under this harness's permissions, whoever declared them."""
        return servers

    def forbids(self, kind: str, name: str) -> bool:
        """Return whether its settings keep one of the "skills" or "subagents" from the model."""
        return False

    def namespace(self, origin: str) -> str:
        """Return what keeps a part's name apart from others in this harness, if anything does."""
        return ""

    def markdown_in(self, *places: str) -> Iterator[Part]:
        for place in places:
            is_file = place in self.source.members
            found = {place.rpartition("/")[2]: place} if is_file else self.source.under(place)
            for path, name in found.items():
                if path.lower().endswith(".md"):
                    yield Part(path[: -len(".md")], self.source.take(name), name)

    def read_json(self, *names: str) -> dict[str, Any]:
        if (name := self.source.find(*names)) is None:
            return {}
        data = parse_json(self.source, name)
        self.out.problems += data.problems
        return data.value if isinstance(data.value, dict) else {}

    def read_toml(self, name: str) -> dict[str, Any]:
        if (found := self.source.find(name)) is None:
            return {}
        try:
            return tomllib.loads(text_of(self.source.take(found).content) or "")
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            self.out.problems.append(Problem(f"This is not valid TOML: {error}.", path=found))
            return {}

    def servers_in(self, name: str, content: bytes) -> dict[str, Server]:
        reading = read_tools(name, content)
        # Warnings will be found again in the tools.json that this becomes.
        self.out.problems += reading.problems if reading.value is None else []
        found = reading.value.servers if reading.value else {}
        return {name: server for name, server in found.items() if not _is_the_memory(server)}

    def read_server_files(self, *names: str) -> dict[str, Server]:
        servers: dict[str, Server] = {}
        for name in filter(None, map(self.source.find, names)):
            servers |= self.servers_in(name, self.source.take(name).content)
        return servers

    def note_settings(self, name: str, settings: dict[str, Any], understood: set[str]) -> None:
        if rest := sorted(settings.keys() - understood - {"$schema"}):
            self.out.lost.append(f"{name}: {', '.join(rest)} could not be carried over.")

    def note_limits(self, name: str, limits: list[str]) -> None:
        if limits:
            self.out.lost.append(
                f"{name}: these limits are not on MCP tools, so whatever runs the agent must "
                f"enforce them: {', '.join(limits)}."
            )


def _is_the_memory(server: Server) -> bool:
    """Return whether `vfs setup` wrote it. It names one person's program, user and store."""
    return isinstance(server, StdioServer) and {"vfs.console", "--no-binding"} <= {*server.args}


def parse_json(source: Source, name: str) -> Reading[Any]:
    findings, content = Findings(name), source.take(name).content
    return findings.reading(lambda: _jsonc.parse(findings.text_of(content), findings, "{}")[0])


def texts(given: object) -> list[str]:
    """Return a setting that is one text or a list of them as a list."""
    return [
        item for item in (given if isinstance(given, list) else [given]) if isinstance(item, str)
    ]
