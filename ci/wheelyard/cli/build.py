import click

from wheelyard.cli import options
from wheelyard.cli.results import show_run
from wheelyard.config.request import Request
from wheelyard.jobs.run import run_job


@click.command("build")
@options.source_argument
@options.with_request(pythons=True, arches=True)
def command(request: Request) -> int:
    """Build, repair and check every target's wheel, and test it if a test command is set.

    SOURCE is a project's folder or an sdist.
    """
    return show_run(run_job(request, None))
