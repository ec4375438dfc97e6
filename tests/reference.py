"""The manual's tables that come from the code. Run it to rewrite them after a change.

A page asks for a table with the lines `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import inspect
import re
from collections import defaultdict
from pathlib import Path

import click

import vfs
from vfs.agent_tools import Toolkit
from vfs.agent_tools._shell_tool import shell_tool
from vfs.console._api.routes import EVERYONE, PREFIX
from vfs.console._cli.main import _SECTIONS, cli
from vfs.console.api import create_app

PAGES = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))
BLOCK = re.compile(r"^<!-- generated: (.*?) -->\n.*?^<!-- end -->$", re.DOTALL | re.MULTILINE)

#: So many commands take these that the page explains them once.
COMMON_OPTIONS = {"--json", "--reason", "--yes"}


def tables():
    return {
        "global options": _global_options(),
        **{f"commands, {title}": _commands(commands) for title, commands in _SECTIONS.items()},
        "variables": _variables(),
        "tools": _tools(),
        "routes": _routes(),
        "errors": _errors(),
    }


def refreshed(text, tables):
    return BLOCK.sub(
        lambda found: f"<!-- generated: {found[1]} -->\n\n{tables[found[1]]}\n\n<!-- end -->", text
    )


def _global_options():
    rows = [
        [_spelling(option, cli), option.help + _default(option)]
        for option in _options(cli)
        if option.envvar
    ]
    return _table(["Option", "Meaning"], rows)


def _default(option):
    return f" By default, `{option.default}`." if isinstance(option.default, str) else ""


def _commands(commands):
    rows = [row for command in commands for row in _command_rows("vfs", command)]
    return _table(["Command", "What it does", "Options"], rows)


def _command_rows(parent, command):
    name, subcommands = f"{parent} {command.name}", getattr(command, "commands", {})
    if not subcommands or command.invoke_without_command:
        context = click.Context(command)
        arguments = [piece for one in command.params for piece in one.get_usage_pieces(context)]
        own = [one for one in _options(command) if not COMMON_OPTIONS & set(one.opts)]
        yield [
            f"`{' '.join([name, *arguments])}`",
            _first_sentence(command.help),
            " ".join(_spelling(option, command) for option in own),
        ]
    for subcommand in subcommands.values():
        yield from _command_rows(name, subcommand)


def _variables():
    """Return those that stand for an option of some commands, and not a global one."""
    options = (option for command in cli.commands.values() for option in _options(command))
    found = {option.envvar: option.opts[-1] for option in options if option.envvar}
    rows = [[f"`{name}`", f"`{found[name]}`"] for name in sorted(found)]
    return _table(["Variable", "Stands for"], rows)


def _options(command):
    return [one for one in command.params if isinstance(one, click.Option) and not one.hidden]


def _spelling(option, command):
    """Return it as in `-n/--limit N`. A long list of choices is left to `--help`."""
    names = "/".join(option.opts)
    if option.is_flag:
        return f"`{names}`"
    value = option.make_metavar(click.Context(command)).strip("[]")
    value = "N" if value.startswith("INTEGER") else "NAME" if value.count("|") > 1 else value
    return f"`{names} {value}`"


def _tools():
    rows = []
    for tool in [*Toolkit(vfs.connect("sqlite://")).schemas(), shell_tool(None).schema()]:
        schema = tool["input_schema"]
        required = schema["required"]
        optional = [name for name in schema["properties"] if name not in required]
        about = _first_sentence(tool["description"])
        rows.append([f"`{tool['name']}`", about, _names(required), _names(optional)])
    return _table(["Tool", "What it does", "Required", "Optional"], rows)


def _routes():
    """Return a table for each set of roles, the widest first."""
    by_roles = defaultdict(list)
    for path, methods in create_app("sqlite://").openapi()["paths"].items():
        for method, about in methods.items():
            route = f"`{method.upper()} {path.removeprefix(PREFIX)}`"
            summary = " ".join(about["description"].partition("\n\n")[0].split())
            by_roles[tuple(about.get("x-roles", ()))].append([route, summary])
    return "\n\n".join(
        _table([_audience(roles), "What it does"], by_roles[roles])
        for roles in sorted(by_roles, key=len, reverse=True)
    )


def _audience(roles):
    if roles == EVERYONE:
        return "For every role"
    if not roles:
        return "For anyone"
    *others, last = (f"{role}s" for role in roles)
    return f"For {', '.join(others)} and {last}" if others else f"For {last}"


def _errors():
    rows = []
    for name, error in vars(vfs.errors).items():
        if name in vfs.errors.__all__ and error is not vfs.VfsError:
            meaning = " ".join(inspect.getdoc(error).split())
            rows.append([f"`{name}`", _names(_public_parents(error)), meaning])
    return _table(["Class", "Is also", "Meaning"], rows)


def _public_parents(error):
    """Yield its nearest parents that a caller can name, besides the root."""
    named = [
        parent
        for parent in error.__mro__[1:]
        if not parent.__name__.startswith("_") and parent not in vfs.VfsError.__mro__
    ]
    for parent in named:
        if not any(other is not parent and issubclass(other, parent) for other in named):
            yield parent.__name__


def _first_sentence(text):
    return re.split(r"(?<=\.) ", " ".join(text.split()))[0]


def _names(names):
    return ", ".join(f"`{name}`" for name in names)


def _table(header, rows):
    lines = [header, ["---"] * len(header), *([_cell(text) for text in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(text):
    """Quote the options and globs that help texts leave bare, which Markdown could misread."""
    parts = text.split("`")
    parts[::2] = (re.sub(r"--[a-z-]+|'\S*\*\S*'", r"`\g<0>`", part) for part in parts[::2])
    return "`".join(parts).replace("|", r"\|")


if __name__ == "__main__":
    current = tables()
    for page in PAGES:
        if (text := refreshed(page.read_text(), current)) != page.read_text():
            page.write_text(text)
            print(f"Rewrote {page.name}")
