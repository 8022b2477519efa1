import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.jobs.yanking import yank
from wheelyard.system import terminal


@click.command("yank")
@click.argument("what", nargs=-1, required=True)
@click.option(
    "--name",
    "names",
    multiple=True,
    callback=options.comma_list(),
    metavar="NAME,...",
    help="The projects that a bare version is for. [default: this one's]",
)
@click.option("--reason", default="", help="What installers tell someone who has pinned it.")
@click.option("--undo", is_flag=True, help="Take a yank back.")
@options.dry_run_option
@options.project_option
@options.with_request()
def command(
    request: Request,
    what: tuple[str, ...],
    names: tuple[str, ...],
    reason: str,
    undo: bool,
    dry_run: bool,
) -> None:
    """Have installers pass over files in the final store, unless they are pinned exactly.

    WHAT is a version, NAME==VERSION, or the name of a wheel or an sdist. Nothing is deleted.
    """
    if undo and reason:
        raise click.UsageError("--undo takes no --reason.")
    lines = yank(request, what, names, reason=None if undo else reason, dry_run=dry_run)
    terminal.result("\n".join(lines))
