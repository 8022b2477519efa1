import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.errors import UsageError
from wheelyard.jobs.definitions import find_job
from wheelyard.reproduce import bisect
from wheelyard.system import terminal


@click.command("bisect")
@click.argument("argv", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--good", required=True, metavar="REVISION")
@click.option("--bad", default="HEAD", show_default=True, metavar="REVISION")
@click.option("--job", help="The job to run at each commit. [default: continuous]")
@options.project_option
@options.with_request(pythons=True, arches=True, output=options.DEFAULT_OUTPUT / "bisect")
def command(request: Request, argv: tuple[str, ...], good: str, bad: str, job: str | None) -> None:
    """Find the first commit at which a job or a command fails, without touching the checkout.

    A commit is skipped if the infrastructure fails there, or the command exits with 3 or 125.
    """
    if argv and job:
        raise UsageError("give either --job or a command")
    if argv:
        trial = bisect.command_trial(argv)
    else:
        trial = bisect.job_trial(request, find_job(request.source, job or "continuous").name)
    terminal.result(f"first bad commit: {bisect.bisect(request.source, good, bad, trial)}")
