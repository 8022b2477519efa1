"""The packages of a set by name, in the order of their needs."""

import re
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from packaging.utils import canonicalize_name

from wheelyard.errors import UsageError
from wheelyard.jobs.packages.names import name_of
from wheelyard.jobs.session import Session
from wheelyard.record.package import Package
from wheelyard.source import project as projects
from wheelyard.targets.target import Target
from wheelyard.wheel.moves import name_in


def declared_packages(session: Session) -> list[Package]:
    """What can be read without running any of them. Versions come later."""
    sessions = {each.folder: session.of_package(each.folder) for each in session.job.packages}
    names = {folder: name_of(own.snapshot.project, folder) for folder, own in sessions.items()}
    require_distinct(names, "Give each package its own name.")
    folders = {canonicalize_name(name): folder for folder, name in names.items()}

    def among_siblings(folder: str, requirements: Iterable[str]) -> tuple[str, ...]:
        found = (folders.get(canonicalize_name(name_in(text)), folder) for text in requirements)
        return tuple(dict.fromkeys(each for each in found if each != folder))

    builds = {f: among_siblings(f, _build_requirements(own)) for f, own in sessions.items()}
    runs = {f: among_siblings(f, _dependencies(own)) for f, own in sessions.items()}
    stages = _stages(builds)
    return [
        Package(each, names[each], names[each], build_needs=builds[each], stage=stages[each])
        for each in sorted(_needed_first(runs), key=stages.__getitem__)
    ]


def require_distinct(names: Mapping[str, str], hint: str) -> None:
    owners: dict[str, str] = {}
    for folder, name in names.items():
        if (first := owners.setdefault(canonicalize_name(name), folder)) != folder:
            raise UsageError(f"the packages in {first} and {folder} are both named {name}", hint)


def named_sibling(session: Session, target: Target, packages: Iterable[Package]) -> str:
    """One that the target's build, install or tests may ask for, or ""."""
    own = session.of_package(target.package)
    settings = next(each.settings for each in own.configs if each.target == target)
    project = own.snapshot.project
    pyproject = projects.read_pyproject(project)
    extras = projects.table(pyproject, "project", "optional-dependencies")
    groups = projects.table(pyproject, "dependency-groups")
    texts = [*_build_requirements(own), *_dependencies(own), *settings.test_requires]
    texts += [str(extras.get(name, "")) for name in settings.test_extras]
    texts += [str(groups)] if settings.test_groups else []
    files = [word.removeprefix("-r").strip() for word in settings.test_requires]
    declared = projects.table(pyproject, "project")
    if not declared or "dependencies" in declared.get("dynamic", ()):
        files += ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"]
    texts += [projects.read_if_there(project / name).decode(errors="replace") for name in files]
    words = {canonicalize_name(word) for word in re.findall(r"[\w.-]+", " ".join(texts))}
    others = (each.name for each in packages if each.folder != target.package)
    return next((name for name in others if canonicalize_name(name) in words), "")


def _build_requirements(own: Session) -> list[str]:
    further = (text for config in own.configs for text in config.settings.build_requires)
    return [*projects.build_system(own.snapshot.project).requires, *further]


def _dependencies(own: Session) -> list[str]:
    declared = projects.table(projects.read_pyproject(own.snapshot.project), "project")
    listed = declared.get("dependencies")
    return list(map(str, listed)) if isinstance(listed, list) else []


def _stages(needs: Mapping[str, tuple[str, ...]]) -> dict[str, int]:
    stages: dict[str, int] = {}
    try:
        for folder in TopologicalSorter(needs).static_order():
            stages[folder] = 1 + max((stages[each] for each in needs[folder]), default=-1)
    except CycleError as error:
        raise UsageError(
            f"these packages need each other to build: {' needs '.join(reversed(error.args[1]))}",
            "Take one out of `requires` in [build-system]. At run time they may need each other.",
        ) from None
    return stages


def _needed_first(needs: Mapping[str, tuple[str, ...]]) -> list[str]:
    """A cycle is broken where it is entered."""
    seen: set[str] = set()
    order: list[str] = []

    def visit(folder: str) -> None:
        if folder not in seen:
            seen.add(folder)
            for each in needs[folder]:
                visit(each)
            order.append(folder)

    for folder in needs:
        visit(folder)
    return order
