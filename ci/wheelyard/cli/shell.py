import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.reproduce.shell import enter


@click.command("shell")
@options.source_argument
@options.with_request(pythons=True, arches=True)
def command(request: Request) -> int:
    """Open bash in a snapshot of the project, with a target's toolchain and build requirements."""
    return enter(request, ())
