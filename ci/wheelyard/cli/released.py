from pathlib import Path

import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.jobs.released import released_for
from wheelyard.record.plan import Plan
from wheelyard.system import documents, terminal


@click.command("released")
@click.option(
    "--plan", "plan_file", type=options.PATH, required=True, help="Names the destinations."
)
@options.with_request()
def command(request: Request, plan_file: Path) -> None:
    """Print the releases that a plan's destinations hold, as a value for WY_RELEASED.

    It runs none of the project's code, so it can have the credentials for a private bucket.
    """
    terminal.result(" ".join(released_for(request, documents.load(plan_file, Plan))))
