"""Lists all that programs may rely on. Run it to rewrite `public_api.txt` after an addition."""

import dis
import importlib
import inspect
import pkgutil
from importlib import metadata
from pathlib import Path
from typing import get_args

import click

import vfs
from vfs._feed.events import EventType
from vfs._policy.schema import EXAMPLES
from vfs.agent_tools import Toolkit
from vfs.agent_tools._binding import Options
from vfs.agent_tools.sandbox import Sandbox
from vfs.console import api, web
from vfs.console._cli.main import cli

PINNED = Path(__file__).with_suffix(".txt")
VIEWS = ("vfs_files", "vfs_history", "vfs_proposals", "vfs_reads")

#: Of the classes in `vfs` and `vfs.formats`, users construct only these. The rest are handed out.
_CONSTRUCTED = {"FileSystem", "Limits", "Message", "Mount", "Problem", "Space"}


def lines():
    found = [line for module in _modules(vfs) for line in _names(module)]
    found += [*_commands("vfs", cli), *_tools(), *_pages(), *_api(), *view_columns("sqlite://")]
    found += (f"extra {x}" for x in metadata.metadata("agent-memory-vfs").get_all("Provides-Extra"))
    found += (f"store {entry.name}://" for entry in metadata.entry_points(group="vfs.stores"))
    found += (f"adapters take {name}" for name in Options.__annotations__)
    found += (f"policy holds {key}" for key in EXAMPLES)
    found += (f"event {name}" for name in get_args(EventType))
    return sorted(set(found))


def _modules(package):
    yield package
    folders = [*getattr(package, "__path__", ())]
    names = {module.name for module in pkgutil.iter_modules(folders)}
    names |= {"agent_tools", "backends", "console"} if package is vfs else set()
    for name in sorted(name for name in names if not name.startswith("_")):
        yield from _modules(importlib.import_module(f"{package.__name__}.{name}"))


def _names(module):
    for name in module.__all__:
        value, whole = getattr(module, name), f"{module.__name__}.{name}"
        yield whole
        if inspect.isclass(value):
            is_handed_out = module in (vfs, vfs.formats) and name not in _CONSTRUCTED
            yield from _members(whole, value, is_handed_out or module is vfs.errors)
        elif inspect.isfunction(value):
            yield from _parameters(whole, value)


def _members(whole, cls, is_handed_out):
    if issubclass(cls, Exception):
        yield from (f"{whole} is a {base.__name__}" for base in cls.__mro__[1:-3])
    if not is_handed_out and not getattr(cls, "_is_protocol", False):
        yield from _parameters(whole, cls.__init__ if inspect.isfunction(cls.__init__) else cls)
    ours = [base for base in cls.__mro__ if base.__module__.startswith("vfs")]
    names = {name for base in ours for name in (*vars(base), *_assigned(base))}
    names |= {name for base in ours for name in inspect.get_annotations(base)}
    for name in (name for name in names if not name.startswith(("_", "test_"))):
        member = getattr(cls, name, None)
        is_required = name in getattr(cls, "__abstractmethods__", ())
        yield f"{whole}.{name}" + " is abstract" * is_required
        if inspect.isfunction(member) or inspect.ismethod(member):
            yield from _parameters(f"{whole}.{name}", member)


def _assigned(cls):
    """The attributes that its constructor sets."""
    if not inspect.isfunction(init := vars(cls).get("__init__")):
        return []
    return [op.argval for op in dis.get_instructions(init) if op.opname == "STORE_ATTR"]


def _parameters(whole, function):
    """A line for each, so that a new one only adds a line."""
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, p in enumerate(given, start=1):
        star = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "")
        position = "" if star or p.kind == p.KEYWORD_ONLY else f"{place}: "
        default = "" if p.default is p.empty else f"={_shown(p.default)}"
        if not p.name.startswith("_"):
            yield f"{whole}({position}{star}{p.name}{default})"


def _shown(value):
    return "…" if " at 0x" in (text := repr(value)) else text


def _commands(whole, command):
    yield f"$ {whole}"
    for parameter in command.params:
        for spelling in (*parameter.opts, *parameter.secondary_opts):
            shown = spelling if isinstance(parameter, click.Option) else spelling.upper()
            for choice in getattr(parameter.type, "choices", [""]):
                yield f"$ {whole} {shown} {choice}".rstrip()
        if parameter.envvar:
            yield f"environment {parameter.envvar}"
    for name, each in getattr(command, "commands", {}).items():
        yield from _commands(f"{whole} {name}", each)


class _UnusedSandbox(Sandbox):
    """A toolkit offers the shell tool only if it has a sandbox."""

    open_folder = None


def _tools():
    for tool in Toolkit(vfs.connect("sqlite://"), sandbox=_UnusedSandbox()).schemas():
        schema = tool["input_schema"]
        for name, about in schema["properties"].items():
            optional = "?" * (name not in schema["required"])
            yield f"tool {tool['name']}({name}{optional}: {about['type']})"
        yield f"tool {tool['name']}"


def _pages():
    """Programs use the API, so the console's pages after the first release's are not promised."""
    pinned = PINNED.read_text().splitlines()
    for route in web.create_app("sqlite://").routes:
        for method in getattr(route, "methods", None) or ["GET"]:
            if (line := f"route {method} {route.path}") in pinned:
                yield line


def _api():
    """Generated clients take their names from the operations' ids and the schemas."""
    document = api.create_app("sqlite://").openapi()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            whole = f"api {method.upper()} {path}"
            yield f"{whole} is {operation['operationId']}"
            yield from (f"{whole} admits {role}" for role in operation.get("x-roles", ()))
            for p in operation.get("parameters", ()):
                yield f"{whole}({p['in']}: {p['name']}{'?' * (not p.get('required'))})"
    for name, schema in document["components"]["schemas"].items():
        for field in schema["properties"]:
            yield f"api {name}.{field}{'?' * (field not in schema.get('required', ()))}"


def view_columns(url):
    for view in VIEWS:
        columns = vfs.admin(url).sql(f"SELECT * FROM {view}").columns
        yield from (f"view {view} {n:02} {name}" for n, name in enumerate(columns, start=1))


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in lines()))
