"""`prune`: finds the project and its stores, and what is old there."""

from dataclasses import dataclass

from packaging.utils import canonicalize_name

from wheelyard.config.request import Request
from wheelyard.errors import UsageError
from wheelyard.release import prune
from wheelyard.release.destinations import Destinations
from wheelyard.source.project import static_identity
from wheelyard.system import terminal


@dataclass(frozen=True)
class Pruned:
    project: str
    uris: list[str]


def prune_project(
    request: Request, name: str | None, *, keep: int, staging_age: float | None, delete: bool
) -> Pruned:
    settings = request.layers(request.source.resolve()).resolve().settings
    destinations = Destinations(settings, request.output)
    name = name or settings.nightly_name or static_identity(request.source, is_sdist=False).name
    project = canonicalize_name(name or _only_project(destinations))
    if not destinations.final.folders(project):
        terminal.warn(f"{destinations.final.uri} holds no version of {project}")
    doomed = prune.old_nightlies(destinations, project, keep)
    staged = prune.old_staging(destinations.staging, project, staging_age) if staging_age else []
    if delete:
        destinations.require_allowed(
            [settings.final_uri, *([settings.staging_uri] if staged else [])]
        )
        prune.delete_nightlies(destinations.final, doomed)
        if staging_age:
            prune.delete_staged(destinations.staging, staged)
    uris = [f"{destinations.final.uri}/{path}" for path in prune.paths_of(doomed)]
    return Pruned(project, uris + [f"{settings.staging_uri}/{path}" for path in staged])


def _only_project(destinations: Destinations) -> str:
    if len(projects := destinations.final.folders("")) != 1:
        raise UsageError(
            f"{destinations.final.uri} holds {', '.join(projects) or 'no project'}",
            "Choose the project with --name, or the store with WY_FINAL_URI.",
        )
    return projects[0]
