"""Finds a command's module when it is asked for."""

from importlib import import_module

import click

from wheelyard import __version__
from wheelyard.cli.overview import COMMANDS, overview
from wheelyard.errors import suggest


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"there is no command named {cmd_name!r}. {suggest(cmd_name, COMMANDS)}")
        command: click.Command = import_module(f"wheelyard.cli.{cmd_name}").command
        return command

    def get_help(self, ctx: click.Context) -> str:
        return overview()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="wheelyard")
def group() -> None:
    pass
