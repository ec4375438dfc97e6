"""Calling an agent's tools by hand, or from a harness that only has a shell."""

import json
import sys
from pathlib import Path

import click

from vfs.agent_tools import Toolkit
from vfs.console._cli.options import Globals, conversation_option, json_option
from vfs.console._cli.output import show, show_json
from vfs.console._cli.sandbox_options import open_sandbox, sandbox_options


@click.command()
@click.argument("name", required=False)
@click.argument("arguments", metavar="[JSON]", default="{}")
@conversation_option("The one that the call belongs to, which remembers what it read [cli].")
@sandbox_options
@json_option
@click.pass_obj
def tool(
    given: Globals,
    name: str | None,
    arguments: str,
    conversation: str | None,
    sandbox: bool,
    sandbox_python: Path | None,
    as_json: bool,
) -> None:
    """Call an agent's tool, under the agent's rules. With no NAME, describe the tools.

    `vfs context --prompt` prints the prompt that goes with them.

    JSON is an object of arguments, or - to read it from standard input:

    \b
      vfs tool read '{"path": "/AGENTS.md"}'
    """
    toolkit = Toolkit(
        given.ws, conversation or "cli", sandbox=open_sandbox(sandbox, sandbox_python)
    )
    if name is None:
        _describe(toolkit, as_json)
        return
    parsed = _parse(sys.stdin.read() if arguments == "-" else arguments)
    with given.ws:
        result = toolkit.call(name, **parsed)
    if as_json:
        show_json({name: value for name, value in vars(result).items() if name != "images"})
    else:
        show(result.text)
    if not result.ok:
        raise SystemExit(1)


def _parse(text: str) -> dict[str, object]:
    example = 'Pass an object such as \'{"path": "/AGENTS.md"}\'.'
    try:
        arguments = json.loads(text.removeprefix("\ufeff"), strict=False)
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"The arguments are not JSON ({error}). {example}") from None
    if not isinstance(arguments, dict):
        raise click.UsageError(f"The arguments are not a JSON object. {example}")
    return arguments


def _describe(toolkit: Toolkit, as_json: bool) -> None:
    if as_json:
        show_json(toolkit.schemas())
        return
    for schema in toolkit.schemas():
        show(f"{schema['name']}: {schema['description']}")
        for name, parameter in schema["input_schema"]["properties"].items():
            kind = " | ".join(parameter.get("enum", [parameter["type"]]))
            optional = "" if name in schema["input_schema"]["required"] else ", optional"
            show(f"  {name} ({kind}{optional}): {parameter['description']}")


COMMANDS = [tool]
