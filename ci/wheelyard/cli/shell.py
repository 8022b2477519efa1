import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.reproduce.shell import enter


@click.command("shell")
@options.source_argument
@click.option("--test", is_flag=True, help="Open the test environment, with the wheel installed.")
@click.option("--package", default="", metavar="FOLDER", help="Which package of a set.")
@options.with_request(pythons=True, arches=True)
def command(request: Request, test: bool, package: str) -> int:
    """Open bash in a snapshot of the project, with a target's toolchain and build requirements."""
    return enter(request, (), test=test, package=package)
