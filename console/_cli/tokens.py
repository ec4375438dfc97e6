"""Commands for the tokens that the servers ask for."""

from typing import get_args

import click

from vfs._entrances.operations import Role
from vfs.console._cli.options import Globals, json_option
from vfs.console._cli.output import one_line, show, show_json, show_table, when


@click.group()
def token() -> None:
    """Make, list and revoke the tokens that the servers ask for."""


@token.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(get_args(Role)),
    default="agent",
    show_default=True,
    help="An agent uses MCP or the API; the others, the console or the API.",
)
@click.pass_obj
def create(given: Globals, name: str, role: Role) -> None:
    """Print a new token for --org, confined to --user if given. It is shown only once."""
    agent = given.agent if role == "agent" else None
    show(given.admin.tokens.create(name, role=role, org=given.org, agent=agent, user=given.user))
    if given.user is not None:  # It may have come from VFS_USER or from the folder's binding.
        show(one_line(f"It acts only for the user {given.user}."), err=True)


@token.command("list")
@json_option
@click.pass_obj
def list_(given: Globals, as_json: bool) -> None:
    """List the store's tokens, or those of --org."""
    found = given.admin.tokens.list(given.named_org)
    if as_json:
        show_json(found)
        return
    show_table(
        ["ID", "NAME", "ROLE", "ORG", "AGENT", "USER", "CREATED"],
        ([t.id, t.name, t.role, t.org, t.agent, t.user, when(t.created_at)] for t in found),
    )


@token.command()
@click.argument("token_id", metavar="ID")
@click.pass_obj
def revoke(given: Globals, token_id: str) -> None:
    """Revoke a token, from its next request on."""
    given.admin.tokens.revoke(token_id)
    show(f"Revoked {token_id}.")


COMMANDS: list[click.Command] = [token]
