import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.jobs.locking import lock
from wheelyard.system import terminal
from wheelyard.workspace import lock_file


@click.command("lock")
@options.source_argument
@click.option("--upgrade", is_flag=True, help="Solve again what is already locked.")
@options.with_request(pythons=True, arches=True)
def command(request: Request, upgrade: bool) -> None:
    """Write the exact native packages of every job's targets to wheelyard.lock.

    Builds then use those, and solve nothing.
    """
    changes = "\n".join(lock(request, upgrade=upgrade).changes())
    terminal.result(changes or f"{lock_file.NAME} is up to date")
