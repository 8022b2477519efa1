"""`prune`: finds the projects and their stores, and what is old there."""

from collections.abc import Sequence
from dataclasses import dataclass

from wheelyard.config.request import Request
from wheelyard.jobs.stored_projects import projects_meant
from wheelyard.release import prune
from wheelyard.release.destinations import Destinations
from wheelyard.release.manifest import Manifest
from wheelyard.system import terminal


@dataclass(frozen=True)
class Pruned:
    projects: list[str]
    uris: list[str]


def prune_projects(
    request: Request, names: Sequence[str], *, keep: int, staging_age: float | None, delete: bool
) -> Pruned:
    settings = request.layers(request.source.resolve()).resolve().settings
    destinations = Destinations(settings, request.output)
    projects = projects_meant(request, names, settings, destinations, nightly=True)
    doomed: dict[Manifest, list[str]] = {}
    staged: list[str] = []
    for project in projects:
        if not destinations.final.folders(project):
            terminal.warn(f"{destinations.final.uri} holds no version of {project}")
        doomed |= prune.old_nightlies(destinations, project, keep)
        if staging_age:
            staged += prune.old_staging(destinations.staging, project, staging_age)
    if delete:
        destinations.require_allowed(
            [settings.final_uri, *([settings.staging_uri] if staged else [])]
        )
        prune.delete_nightlies(destinations.final, doomed)
        if staging_age:
            prune.delete_staged(destinations.staging, staged)
    uris = [f"{destinations.final.uri}/{path}" for path in prune.paths_of(doomed)]
    return Pruned(projects, uris + [f"{settings.staging_uri}/{path}" for path in staged])
