import click

from wheelyard.cli import options
from wheelyard.cli.results import show_run
from wheelyard.config.request import Request
from wheelyard.jobs.lint import ALL_FILES
from wheelyard.jobs.run import run_lint


@click.command("lint")
@options.source_argument
@click.option("--all", "everything", is_flag=True, help="Check every file.")
@click.option(
    "--since",
    default="",
    metavar="REVISION",
    help="Compare with this, and not with the main branch.",
)
@options.with_request(pythons=True)
def command(request: Request, everything: bool, since: str) -> int:
    """Run the checks under `lint` in wheelyard.yaml on the files changed since the merge base."""
    return show_run(run_lint(request, ALL_FILES if everything else since), with_release=False)
