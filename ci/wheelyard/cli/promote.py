from pathlib import Path

import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.jobs import promoting
from wheelyard.system import terminal


@click.command("promote")
@click.option(
    "--plan", "plan_file", type=options.PATH, required=True, help="Says what a whole set is."
)
@options.dry_run_option
@options.with_request()
def command(request: Request, plan_file: Path, dry_run: bool) -> None:
    """Publish what the plan's jobs have staged. If it is interrupted, run it again."""
    terminal.result("\n".join(promoting.promote_file(request, plan_file, dry_run=dry_run)))
