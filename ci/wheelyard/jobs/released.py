"""Tells a plan what is released, where the job that makes it may not look."""

from collections.abc import Iterable

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.config.request import Request
from wheelyard.config.settings import RELEASE_NAMES
from wheelyard.jobs.stored_settings import recorded_config
from wheelyard.record.plan import Plan
from wheelyard.release.destinations import Destinations


def released_for(request: Request, plan: Plan) -> list[str]:
    settings = recorded_config(request, plan.settings, RELEASE_NAMES).settings
    destinations = Destinations(settings, request.output)
    names = {
        plan.project,
        plan.source_project,
        *(n for p in plan.packages for n in (p.name, p.project)),
    }
    return [
        f"{name}=={version}"
        for name in sorted({canonicalize_name(each) for each in names if each})
        for version in sorted(set(destinations.released(name)))
        if not version.is_devrelease
    ]


def versions_in(released: Iterable[str], names: Iterable[str]) -> set[Version]:
    wanted = set(map(canonicalize_name, names))
    pairs = (word.split("==") for word in released)
    return {Version(version) for name, version in pairs if canonicalize_name(name) in wanted}
