import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.jobs.pruning import prune_projects
from wheelyard.system import terminal
from wheelyard.system.units import counted, parse_duration


@click.command("prune")
@click.option(
    "--keep", type=click.IntRange(0), required=True, help="How many of the newest nights stay."
)
@click.option(
    "--name",
    "names",
    multiple=True,
    callback=options.comma_list(),
    metavar="NAME,...",
    help="The projects to prune. [default: this one's]",
)
@click.option(
    "--staging-older-than",
    "staging_age",
    callback=options.parsed_by(parse_duration),
    metavar="7d",
    help="Clear old staging too.",
)
@click.option("--yes", is_flag=True, help="Delete. Without it, only list.")
@options.project_option
@options.with_request()
def command(
    request: Request, keep: int, names: tuple[str, ...], staging_age: float | None, yes: bool
) -> None:
    """Remove a project's old nightlies from the final store.

    Releases stay, and so do the mirrors' versions and each platform's newest wheel.
    """
    pruned = prune_projects(request, names, keep=keep, staging_age=staging_age, delete=yes)
    for uri in pruned.uris:
        terminal.result(f"{'deleted' if yes else 'would delete'} {uri}")
    state = "deleted" if yes else "to delete, with --yes"
    terminal.say(f"{', '.join(pruned.projects)}: {counted(len(pruned.uris), 'file')} {state}")
