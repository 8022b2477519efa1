import click
from packaging.utils import canonicalize_name

from wheelyard.cli import options
from wheelyard.config import values
from wheelyard.config.request import Request
from wheelyard.errors import UsageError
from wheelyard.release import prune
from wheelyard.release.destinations import Destinations
from wheelyard.release.store import in_parallel
from wheelyard.source.project import static_identity
from wheelyard.system import terminal
from wheelyard.system.units import counted, parse_duration


@click.command("prune")
@click.option(
    "--keep", type=click.IntRange(0), required=True, help="How many of the newest nightlies stay."
)
@click.option(
    "--name",
    callback=options.parsed_by(values.project_name),
    help="The project to prune. [default: this one]",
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
    request: Request, keep: int, name: str | None, staging_age: float | None, yes: bool
) -> None:
    """Remove a project's old nightlies from the final store.

    Releases stay, and so do the mirrors' versions and each platform's newest wheel.
    """
    settings = request.layers(request.source.resolve()).resolve().settings
    destinations = Destinations(settings, request.output)
    name = name or settings.nightly_name or static_identity(request.source, is_sdist=False).name
    project = canonicalize_name(name or _only_project(destinations))
    if not destinations.final.folders(project):
        terminal.warn(f"{destinations.final.uri} holds no version of {project}")
    doomed = prune.old_nightlies(destinations, project, keep)
    staged = prune.old_staging(destinations.staging, project, staging_age) if staging_age else []
    paths = [f"{destinations.final.uri}/{path}" for path in prune.paths_of(doomed)]
    paths += [f"{settings.staging_uri}/{path}" for path in staged]
    if yes:
        destinations.require_allowed(
            [settings.final_uri, *([settings.staging_uri] if staged else [])]
        )
        prune.delete_nightlies(destinations.final, doomed)
        if staged:
            in_parallel(destinations.staging.delete, staged)
    for path in paths:
        terminal.result(f"{'deleted' if yes else 'would delete'} {path}")
    terminal.say(
        f"{project}: {counted(len(paths), 'file')}"
        + (" deleted" if yes else " to delete, with --yes")
    )


def _only_project(destinations: Destinations) -> str:
    if len(projects := destinations.final.folders("")) != 1:
        raise UsageError(
            f"{destinations.final.uri} holds {', '.join(projects) or 'no project'}",
            "Choose the project with --name, or the store with WY_FINAL_URI.",
        )
    return projects[0]
