"""The `vfs` command: its global options, its help and how it fails."""

import atexit
import gc
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import click
from click.shell_completion import get_completion_class

import vfs
from vfs.console._cli import (
    admin,
    audit,
    context,
    history,
    import_export,
    merge,
    policy,
    read,
    reflection,
    review,
    search,
    serve,
    setup,
    sync,
    tags,
    tokens,
    tool,
    webhooks,
    whole_store,
    write,
)
from vfs.console._cli.options import STALE_AFTER, WHEN, Globals, age
from vfs.console._cli.output import show
from vfs.console._cli.surroundings import surround
from vfs.errors import FormatWarning


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands and paths.

    \b
      eval "$(vfs completion bash)"
    """
    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(cli, {}, "vfs", "_VFS_COMPLETE").source())


_SECTIONS: dict[str, list[click.Command]] = {
    "Files": [*read.COMMANDS, *search.COMMANDS, *write.COMMANDS],
    "History": history.COMMANDS,
    "Releases": [*tags.COMMANDS, *merge.COMMANDS],
    "Agents": [
        *review.COMMANDS,
        *policy.COMMANDS,
        *import_export.COMMANDS,
        *sync.COMMANDS,
        *tool.COMMANDS,
        *context.COMMANDS,
    ],
    "Upkeep": [*audit.COMMANDS, *reflection.COMMANDS],
    "Serving": [*serve.COMMANDS, *tokens.COMMANDS, *webhooks.COMMANDS, *setup.COMMANDS],
    "Operating": [*admin.COMMANDS, *whole_store.COMMANDS, completion],
}


_DAILY = "setup serve review ls cat edit search grep log restore import status".split()
_DAILY_OPTIONS = {"store", "org", "agent", "user"}


class _Folded(click.Group):
    """Its help shows what is used daily, and only names the rest."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        _write_commands(formatter, "Commands", (self.commands[name] for name in _DAILY))
        with formatter.section("More commands"):
            formatter.write_dl(
                [
                    (title, ", ".join(str(c.name) for c in commands if c.name not in _DAILY))
                    for title, commands in _SECTIONS.items()
                ]
            )
        _write_options(ctx, formatter, (p for p in self.params if p.name in _DAILY_OPTIONS))
        formatter.write_paragraph()
        formatter.write_text(
            "vfs COMMAND --help explains a command. vfs --help-all lists every command and option."
        )


def _write_commands(
    formatter: click.HelpFormatter, title: str, commands: Iterable[click.Command]
) -> None:
    with formatter.section(title):
        formatter.write_dl([(str(c.name), c.get_short_help_str(100)) for c in commands])


def _write_options(
    context: click.Context, formatter: click.HelpFormatter, options: Iterable[click.Parameter]
) -> None:
    with formatter.section("Options, which go before the command"):
        formatter.write_dl([row for one in options if (row := one.get_help_record(context))])


def _show_all_help(context: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked and not context.resilient_parsing:
        formatter = context.make_formatter()
        context.command.format_usage(context, formatter)
        _write_options(context, formatter, context.command.get_params(context))
        for title, commands in _SECTIONS.items():
            _write_commands(formatter, title, commands)
        click.echo(formatter.getvalue(), nl=False)
        context.exit()


def _setting(name: str, text: str, **more: Any) -> Callable[[Any], Any]:
    envvar = f"VFS_{name.upper().replace('-', '_')}"
    return click.option(f"--{name}", envvar=envvar, show_envvar=True, help=text, **more)


@click.group(
    cls=_Folded,
    commands=[command for commands in _SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@_setting("store", "A URL or a SQLite file. By default, one in your data folder.", metavar="URL")
@_setting("org", "The org: a team or customer.", default="default", metavar="ID")
@_setting("agent", "The agent, whose files are at /.", default="default", metavar="ID")
@_setting("user", "The user, whose files are at /user.", metavar="ID")
@_setting("at", "Show the files at a tag, a time or an age such as 7d.", type=WHEN)
@_setting("app", "Your function from identity to workspace.", metavar="MODULE:FUNCTION")
@_setting("no-binding", "Ignore what vfs setup bound this folder to.", is_flag=True)
@_setting("actor", "Whom history names. By default, the user or your login.", metavar="NAME")
@_setting("embedder", "Search by meaning too: a folder, or hf:OWNER/MODEL.", metavar="MODEL")
@_setting("timezone", "The user's, such as Asia/Taipei. By default, the machine's.", metavar="ZONE")
@_setting(
    "stale-after",
    "When an unconfirmed file is stale.",
    type=age,
    default=STALE_AFTER,
    show_default=True,
)
@_setting("no-cards", "Do not offer the tool save_card.", is_flag=True)
@_setting("yolo", "Apply an agent's changes without approval.", is_flag=True)
@_setting("telemetry", "Report spans and metrics through OpenTelemetry.", is_flag=True)
@click.option("--json", "as_json", is_flag=True, help="Print lists and reports as JSON.")
@click.option(
    "--help-all",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_all_help,
    help="List every command and option, and exit.",
)
@click.version_option(package_name="agent-memory-vfs")
@click.pass_context
def cli(context: click.Context, /, **options: Any) -> None:
    """An AI agent's memory as files, stored in a database."""
    context.obj = Globals(**options)
    context.with_resource(warnings.catch_warnings(action="always", category=FormatWarning))
    warnings.showwarning = lambda message, *_, **__: show(f"warning: {message}", err=True)


for _command in cli.commands.values():
    surround(_command)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    atexit.register(gc.freeze)  # a last collection of garbage would be a tenth of a short command
    try:
        sys.exit(cli.main(arguments, "vfs", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.NoSuchOption as error:
        is_global = any(error.option_name in option.opts for option in cli.params)
        advice = (
            "goes before the command"
            if is_global
            else "is not an option. If it is text, put -- first"
        )
        _fail(f"{error.option_name.strip() or '-'} {advice}.", error.exit_code)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "vfs"
        _fail(f"{' '.join(error.format_message().split())} See {command} --help.", error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("Stopped.", 1)
    except (vfs.VfsError, OSError) as error:
        _fail(str(error), 1)


def _fail(message: str, code: int) -> NoReturn:
    show(f"vfs: {message}", err=True)
    sys.exit(code)
