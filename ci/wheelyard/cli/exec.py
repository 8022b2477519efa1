import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.reproduce.shell import enter


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("argv", nargs=-1, required=True, metavar="-- COMMAND...")
@options.project_option
@click.option("--test", is_flag=True, help="Run it in the test environment, with the wheel.")
@click.option("--package", default="", metavar="FOLDER", help="Which package of a set.")
@options.with_request(pythons=True, arches=True)
def command(request: Request, argv: tuple[str, ...], test: bool, package: str) -> int:
    """Run one command where `wheelyard shell` would open, and exit as it does."""
    return enter(request, ["env", "--", *argv], test=test, package=package)
