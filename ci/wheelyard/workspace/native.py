"""The libraries and build tools of a target: those that its envs and its pyproject.toml ask for."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from wheelyard.config.settings import Config, Settings
from wheelyard.errors import UsageError
from wheelyard.platforms import family_of
from wheelyard.record.remedy import described
from wheelyard.source.project import read_if_there
from wheelyard.targets.cpus import CPUS, HOST_ARCH
from wheelyard.targets.platform import Platform
from wheelyard.toolchain import catalog, package_map
from wheelyard.toolchain.component import Component, Locked, Role
from wheelyard.workspace import lock_file, needs
from wheelyard.workspace.external import declared_by
from wheelyard.workspace.supplier import Supplier

_NEEDS_LIBC = re.compile(r"__\w*libc >=\s*(\d+)\.(\d+)")


def has_packages(platform: Platform) -> bool:
    """Whether conda-forge builds libraries that fit it."""
    return family_of(platform).has_conda_packages(platform.cpu)


def name_of(spec: str) -> str:
    return re.split(r"[^\w.+-]", spec.rpartition("::")[2].strip(), maxsplit=1)[0].lower()


def with_external(config: Config) -> Config:
    """Adds what `[external]` declares. A package that the envs name keeps their version."""
    settings = config.settings
    if not settings.external:
        return config
    declared = declared_by(config.root, config.target)
    if declared.libraries and has_packages(needs.platform_of(settings)):
        packages = _joined(settings.native_packages, declared.libraries)
        settings = replace(settings, native_packages=packages)
    tools = _joined(settings.build_tools, declared.tools)
    return replace(config, settings=replace(settings, build_tools=tools))


def _joined(named: Sequence[str], declared: Sequence[str]) -> tuple[str, ...]:
    return *named, *(spec for spec in declared if name_of(spec) not in map(name_of, named))


@contextmanager
def explaining_floor(platform: Platform) -> Iterator[None]:
    """Around a solve, which fails if a package was built for a newer C library."""
    try:
        yield
    except UsageError as error:
        needed = [(int(a), int(b)) for a, b in _NEEDS_LIBC.findall(error.message)]
        for floor in package_map.floors_above(platform):
            if any(platform.floor < version <= floor.version for version in needed):
                remedy = package_map.floor_remedy(platform, floor, "a package")
                raise UsageError(error.message, described([remedy])) from None
        raise


def _tool_specs(settings: Settings, project: Path) -> list[str]:
    """A plain `bazel` is of the major version in .bazelversion. The channel lacks many minors."""
    asked = re.match(rb"\D*(\d+)\.", read_if_there(project / ".bazelversion"))
    bazel = f"bazel={asked[1].decode()}" if asked else "bazel"
    return [bazel if spec == "bazel" else spec for spec in settings.build_tools]


def solved_daily(settings: Settings, project: Path) -> dict[Role, Component]:
    """The components that a project's lock file holds still."""
    found: dict[Role, Component] = {}
    if settings.build_tools:
        found["build_tools"] = catalog.build_tools(_tool_specs(settings, project), CPUS[HOST_ARCH])
    if not (specs := settings.native_packages):
        return found
    if not has_packages(platform := needs.platform_of(settings)):
        raise UsageError(
            f"WY_NATIVE_PACKAGES: conda-forge has no libraries for {platform.tag}",
            "For this target, leave it empty, and install them under $WY_PREFIX in "
            "WY_BEFORE_BUILD.",
        )
    return {"native": catalog.native_packages(specs, platform), **found}


def locks_for(supplier: Supplier, project: Path) -> dict[Role, Locked]:
    wanted = solved_daily(supplier.settings, project)
    pins = lock_file.pinned(project, wanted.values(), supplier.pins)
    with explaining_floor(needs.platform_of(supplier.settings)):
        return replace(supplier, pins=pins).locks(wanted)
