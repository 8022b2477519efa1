"""Runs the project's tests against the installed wheel."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups

from wheelyard.builders import backends
from wheelyard.errors import UsageError, WorkError
from wheelyard.gate import install, rules
from wheelyard.gate.static import Inspection
from wheelyard.runners.base import Command
from wheelyard.system.files import link_on_the_way, remove_tree
from wheelyard.system.masking import copy_masked
from wheelyard.system.process import Argv, Completed, shell
from wheelyard.wheel.name import escaped
from wheelyard.workspace import venvs
from wheelyard.workspace.workspace import Workspace

_INSIDE = Path(__file__).parent / "inside"


def run_tests(
    workspace: Workspace,
    wheel: Inspection,
    project: Path,
    pyproject: Mapping[str, Any],
    reports: Path,
) -> Completed:
    """`project` is a fresh copy inside the workspace. JUnit files are copied to `reports`."""
    argv = shell(workspace.settings.test_command)
    done = workspace.run(in_test_environment(workspace, wheel, project, pyproject, argv))
    collect_reports(workspace, workspace.folder / "junit", reports)
    return done


def in_test_environment(
    workspace: Workspace, wheel: Inspection, project: Path, pyproject: Mapping[str, Any], argv: Argv
) -> Command:
    """Installs the wheel and the tests' requirements."""
    settings = workspace.settings
    if unknown := install.unknown_extras(wheel, settings.test_extras):
        raise WorkError(rules.describe(rules.judge(wheel.path.name, unknown, ())))
    wanted = [
        *_requirement_lines(settings.test_requires, project),
        *_groups(pyproject, settings.test_groups),
    ]
    venv = install.install_in_new_venv(workspace, wheel, "test", settings.test_extras, wanted)
    _keep_source_from_shadowing(workspace, venv.site, wheel, project)
    if venv.emulator:
        venvs.byte_compile(workspace, venv)
    junit = workspace.folder / "junit"
    remove_tree(junit)
    junit.mkdir()
    env = {
        **workspace.add(backends.contribution(workspace.toolchain)),
        "WY_PROJECT_DIR": str(project),
        "WY_JUNIT_DIR": str(junit),
        "WY_WHEEL": str(workspace.bring(wheel.path)),
        "PYTEST_PLUGINS": "wheelyard_junit",
        # Tests inside the package are collected from the source and imported from the wheel.
        "PY_IGNORE_IMPORTMISMATCH": "1",
        "PYTHONFAULTHANDLER": "1",
    }
    timeout = settings.test_timeout
    return workspace.command(argv, cwd=project, env=env, venv=venv.folder, timeout=timeout)


def collect_reports(workspace: Workspace, junit: Path, reports: Path) -> None:
    for path in junit.rglob("*"):
        if path.is_file() and path.resolve().is_relative_to(workspace.folder):
            copy = reports / path.relative_to(junit)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy_masked(path, copy)


def _requirement_lines(words: Sequence[str], project: Path) -> Iterator[str]:
    rest = iter(words)
    for word in rest:
        if word.startswith("-r"):
            name = word.removeprefix("-r").strip() or next(rest, "")
            if not (project / name).is_file():
                raise UsageError(
                    f"WY_TEST_REQUIRES: there is no {name}", "Paths start from the project."
                )
            word = f"-r {(project / name).as_uri()}"
        elif word.startswith("./"):
            word = (project / word).as_uri()
        yield word


def _groups(pyproject: Mapping[str, Any], names: Sequence[str]) -> Sequence[str]:
    try:
        return (
            resolve_dependency_groups(pyproject.get("dependency-groups", {}), *names)
            if names
            else ()
        )
    except (ExceptionGroup, LookupError, ValueError, TypeError) as error:
        cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
        raise UsageError(
            f"WY_TEST_GROUPS: {cause}", "See [dependency-groups] in pyproject.toml."
        ) from None


def _keep_source_from_shadowing(
    workspace: Workspace, site: Path, wheel: Inspection, project: Path
) -> None:
    for name in ("wheelyard_guard.py", "wheelyard_junit.py"):
        workspace.write(site / name, (_INSIDE / name).read_bytes())
    installed = sorted({name.partition(".")[0] for name in (*wheel.top_level, *wheel.extensions)})
    own = _own_names(project, [wheel.metadata["name"], *installed])
    line = f"import wheelyard_guard; wheelyard_guard.install{(installed, own, str(project))!a}"
    workspace.write(site / "wheelyard.pth", f"{line}\n".encode())
    # importlib.metadata would report the source's version.
    for stale in (*project.glob("*.egg-info"), *project.glob("*/*.egg-info")):
        if not link_on_the_way(project, stale.parent):
            remove_tree(stale)


def _own_names(project: Path, shipped: Sequence[str]) -> list[str]:
    """What plainly belongs in the wheel. Other names in the source may be the tests' helpers."""
    stems = {escaped(name).strip("_") for name in shipped}
    names = {*stems, *(path.stem for path in project.glob("src/*"))}
    names |= {
        path.stem
        for path in project.glob("*")
        if any(f"{stem}_".startswith(f"{escaped(path.stem)}_") for stem in stems)
    }
    return sorted(name for name in names if not re.search(r"(^|_)(conf)?test(s|ing)?(_|$)", name))
