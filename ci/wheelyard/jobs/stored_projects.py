"""Which of a store's projects `prune` and `yank` are about."""

from collections.abc import Sequence

from packaging.utils import InvalidName, canonicalize_name

from wheelyard.config.request import Request
from wheelyard.config.settings import Settings
from wheelyard.errors import UsageError
from wheelyard.jobs.packages.names import packages_in
from wheelyard.release.destinations import Destinations
from wheelyard.source.project import static_identity
from wheelyard.source.versions import nightly_name


def normalised(name: str) -> str:
    try:
        return canonicalize_name(name, validate=True)
    except InvalidName:
        raise UsageError(
            f"{name!r} is not a project's name", "Use letters, digits, dots and dashes."
        ) from None


def projects_meant(
    request: Request,
    given: Sequence[str],
    settings: Settings,
    destinations: Destinations,
    *,
    nightly: bool,
) -> list[str]:
    """Those given, or else the source's own or its set's, or else the store's only one."""
    if not given:
        packages = packages_in(request.layers(request.source.resolve()))
        given = [each.nightly_name if nightly else each.name for each in packages]
    if not given:
        packages = packages_in(request.layers(request.source.resolve()))
        given = [each.nightly_name if nightly else each.name for each in packages]
    if not given:
        own = static_identity(request.source, is_sdist=False).name
        name = nightly_name(settings.nightly_name, own) if nightly else own
        given = [name or _only_project(destinations)]
    return list(dict.fromkeys(map(normalised, given)))


def _only_project(destinations: Destinations) -> str:
    if len(projects := destinations.final.folders("")) != 1:
        raise UsageError(
            f"{destinations.final.uri} holds {', '.join(projects) or 'no project'}",
            "Choose the project with --name, or the store with WY_FINAL_URI.",
        )
    return projects[0]
