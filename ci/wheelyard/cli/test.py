from pathlib import Path

import click

from wheelyard.cli import options
from wheelyard.cli.results import show_run
from wheelyard.config.request import Request
from wheelyard.jobs.given.testing import test_wheels


@click.command("test")
@click.argument("wheels", nargs=-1, required=True, type=options.PATH)
@options.project_option
@options.with_request(pythons=True)
def command(request: Request, wheels: tuple[Path, ...]) -> int:
    """Run WY_TEST_COMMAND against each wheel, installed in a new venv."""
    tested = test_wheels(request, wheels)
    return show_run(tested.recorder, with_release=False, only=tested.ids)
