from pathlib import Path

import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.jobs import promoting
from wheelyard.system import terminal


@click.command("publish")
@click.argument("files", nargs=-1, required=True, type=options.PATH)
@options.no_install_option
@options.dry_run_option
@options.project_option
@options.with_request()
def command(request: Request, files: tuple[Path, ...], no_install: bool, dry_run: bool) -> None:
    """Check and publish FILES, which are the whole set. If it is interrupted, run it again."""
    lines = promoting.publish_files(request, files, dry_run=dry_run, with_install=not no_install)
    terminal.result("\n".join(lines))
