"""What exports have in common. Each subclass supplies its places and its MCP settings."""

import re
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from vfs._portability import commands
from vfs._portability.bundle import Blob, Bundle, as_json
from vfs._portability.exported_agent import ExportedAgent, SubagentFiles, with_fields
from vfs._portability.manifest import MANIFEST, digest
from vfs._portability.origins import SHARED, Section
from vfs._portability.writers.instructions import MoreInstructions
from vfs._text.decoding import as_utf8
from vfs.formats import read_subagent
from vfs.formats._frontmatter import compose

# An agent may be free to write notes. These names would turn a note into a harness's settings.
_SETTINGS = re.compile(
    r"(^|/)(\.[^/]+/|\.mcp\.json$|\.env|opencode\.jsonc?$|claude(\.local)?\.md$)", re.I
)


class Writer(ABC):
    title: ClassVar[str]
    home: ClassVar[str]  # its folder in a project, which holds skills/ and agents/
    marks: ClassVar[tuple[str, ...]] = ()  # other files that show a project to be its
    instructions: ClassVar[str] = "AGENTS.md"
    has_commands: ClassVar[bool] = False  # in the folder commands of its home
    has_rules: ClassVar[bool] = False  # in the folder rules of its home
    follows_imports: ClassVar[bool] = False

    def __init__(self, out: Bundle) -> None:
        self.out = out
        self.manifest: dict[str, Any] = {}

    def export(self, agent: ExportedAgent) -> None:
        moved = self._write_all_instructions(agent)
        for name, files in agent.skills.items():
            for path, blob in files.items():
                self.out.add(f"{self.home}/skills/{name}/{path}", blob)
        self.write_servers(agent)
        self._write_commands()
        others = {name: blob for name, blob in agent.others.items() if f"/{name}" not in moved}
        for name, subagent in agent.subagents.items():
            self.remember("subagents", name, self._write_subagent(name, subagent))
            others.update((f"subagents/{name}/{path}", b) for path, b in subagent.others.items())
        for path, blob in others.items():
            if _SETTINGS.search(path) or path == MANIFEST:
                self.out.notes.append(f"/{path} was left out, as a tool could load it as settings.")
            else:
                self.out.add(path, blob)
                self.manifest.setdefault("files", []).append(path)
        self.out.add(MANIFEST, as_json({**self.manifest, "origins": agent.origins.to_json()}))

    def _write_all_instructions(self, agent: ExportedAgent) -> list[str]:
        """Write the instructions, and return the rule files that went to the harness's folder."""
        files = {name: blob for name, blob in agent.others.items() if not _SETTINGS.search(name)}
        more = MoreInstructions(agent.instruction_files, files)
        moved = more.movable_rules() if self.has_rules else []
        for path in moved:
            self.out.add(self.home + path, files[path[1:]])
        content = agent.instructions
        if added := more.section(follows_imports=self.follows_imports, moved=moved):
            agent.origins.added = Section.of(SHARED, added)
            content = as_utf8(content) + b"\n" * (content[-1:] not in b"\n") + b"\n" * bool(content)
            content += added
        if content:
            self.write_instructions(Blob(content))
        return moved

    def write_instructions(self, blob: Blob) -> None:
        self.out.add(self.instructions, blob)

    @abstractmethod
    def write_servers(self, agent: ExportedAgent) -> None: ...

    @abstractmethod
    def subagent_fields(self, name: str, subagent: SubagentFiles) -> dict[str, Any] | None:
        """Return a subagent's fields beyond name and description, or `None` to keep its file."""

    def subagent_path(self, name: str) -> str:
        return f"{self.home}/agents/{name}.md"

    def remember(self, section: str, name: str, details: dict[str, Any]) -> None:
        if details:
            self.manifest.setdefault(section, {})[name] = details

    def _write_commands(self) -> None:
        """Export /remember and /compact-memory. Each harness has a /compact of its own."""
        for name, purpose in commands.PURPOSES.items() if self.has_commands else ():
            text = commands.texts()[f"{name}.md"].replace("$path", "$ARGUMENTS")
            skills = f"{self.home}/skills"
            text += f"\nMemory is AGENTS.md, the skills in {skills}, and the notes there.\n"
            path = f"{self.home}/commands/{name.replace('compact', 'compact-memory')}.md"
            self.out.add(path, Blob(compose({"description": purpose}, text)))

    def _write_subagent(self, name: str, subagent: SubagentFiles) -> dict[str, Any]:
        parsed, blob, path = subagent.parsed, subagent.blob, self.subagent_path(name)
        details: dict[str, Any] = {}
        if (fields := self.subagent_fields(name, subagent)) is not None:
            blob = with_fields(parsed, fields)
            details.update(fields=parsed.fields, of=digest(read_subagent(path, blob.content).value))
        if subagent.is_folder != path.endswith("/AGENTS.md"):
            details["folder"] = subagent.is_folder
        if subagent.tools is not None:
            details["tools"] = subagent.tools.to_json()
        self.out.add(path, blob)
        return details
