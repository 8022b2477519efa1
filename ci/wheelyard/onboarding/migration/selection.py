"""Asks cibuildwheel's own code which wheels each call builds, and with what options."""

import io
import os
import re
import shlex
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast
from unittest.mock import patch

import tomlkit
from cibuildwheel import __version__, architecture
from cibuildwheel.errors import FatalError
from cibuildwheel.options import (
    CONFIG_FILE_NAMES,
    BuildOptions,
    CommandLineArguments,
    ListFormat,
    Options,
)
from cibuildwheel.platforms import ALL_PLATFORM_MODULES, get_build_identifiers
from cibuildwheel.typing import PlatformName

from wheelyard.errors import UsageError
from wheelyard.onboarding.existing.calls import Call
from wheelyard.onboarding.existing.expressions import UNKNOWN_TEXT
from wheelyard.onboarding.migration import older_releases
from wheelyard.onboarding.notes import Note, Weight
from wheelyard.source import project as projects
from wheelyard.targets.ci_machines import USUAL_MACHINES, CiMachine
from wheelyard.targets.identifiers import cibuildwheel_platform, target_of
from wheelyard.targets.target import Target

_SYS_PLATFORM = {"linux": "linux", "macos": "darwin", "windows": "win32"}
_CHOOSES_TARGETS = re.compile(r"CIBW_(BUILD|SKIP|ENABLE|PLATFORM|ARCHS(_\w+)?)")


@dataclass(frozen=True)
class Wheel:
    """One identifier, as one call builds it."""

    identifier: str
    call: Call
    start: Path
    """What `{project}` names."""
    options: BuildOptions | None
    """For Linux, where they are translated."""
    test_requires: list[str]
    """Without those of the dependency groups."""
    passed: list[str]
    """The names in `environment-pass`."""
    config_file: str
    """From the project, if it is not the one that cibuildwheel would find."""
    cibuildwheel: str = ""
    """The release that it needs, if the pinned one cannot build it."""

    @property
    def target(self) -> Target:
        return target_of(self.identifier)


@dataclass
class Selection:
    wheels: list[Wheel] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


def has_settings(project: Path) -> bool:
    in_pyproject = "cibuildwheel" in projects.table(projects.read_pyproject(project), "tool")
    return in_pyproject or any((project / name).is_file() for name in CONFIG_FILE_NAMES[:-1])


def release_calls(calls: list[Call], top: Path, project: Path) -> list[Call]:
    """Of a repository's calls, those that tell what this project's releases hold."""
    ours = [call for call in calls if _is_for(call, top, project)]
    ours = [call for call in ours if call.keeps_wheels] or ours
    if on_release := [call for call in ours if call.on_release]:
        return on_release
    # The release is made elsewhere, and pull requests may try just a sample of it.
    return [wider for call in ours for wider in _widened(call)]


def _widened(call: Call) -> Iterator[Call]:
    yield call
    if call.on_pull_request and call.only and call.labels:
        yield replace(call, only="")


def _is_for(call: Call, top: Path, project: Path) -> bool:
    named = Path(os.path.normpath(top / call.folder / call.package))
    # Any other name is that of an sdist, or of the folder that it was unpacked in.
    return named == project if _is_project(named) else project == top or not _is_project(top)


def _is_project(folder: Path) -> bool:
    is_plain = len(str(folder)) < 1000
    return is_plain and (
        os.path.isfile(folder / "setup.py")
        or (
            os.path.isfile(folder / "pyproject.toml")
            and not projects.read_pyproject(folder).keys().isdisjoint(("project", "build-system"))
        )
    )


def select(calls: list[Call], top: Path, project: Path) -> Selection:
    found = Selection()
    with tempfile.TemporaryDirectory() as scratch:
        reader = _Reader(top, project, Path(scratch), found.notes)
        for call in calls or [Call()]:
            call = reader.known_part(call)
            machines = [CiMachine.labelled(call.labels)] if call.labels else USUAL_MACHINES
            for machine in machines:
                with _errors_of(call):
                    found.wheels += reader.wheels(call, machine)
    return found


@contextmanager
def _errors_of(call: Call) -> Iterator[None]:
    try:
        yield
    except (FatalError, ValueError, TypeError, LookupError, AttributeError, OSError) as error:
        where = f" (for {call.where})" if call.where else ""
        raise UsageError(
            f"cibuildwheel's settings cannot be read{where}: {error}",
            f"cibuildwheel {__version__} reads them. Check that quotes are closed, that lists hold "
            "strings, and that names are spelled as in its manual.",
        ) from None


@contextmanager
def _as_on(machine: CiMachine, start: Path) -> Iterator[None]:
    """What `auto` means depends on the machine that cibuildwheel takes itself to be on."""
    with (
        patch("platform.machine", lambda: machine.reported_cpu),
        patch.object(architecture, "sys", SimpleNamespace(platform=_SYS_PLATFORM[machine.system])),
        patch.object(architecture, "_check_aarch32_el0", lambda: True),
        chdir(start),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        yield


class _Reader:
    def __init__(self, top: Path, project: Path, scratch: Path, notes: list[Note]) -> None:
        self._top, self._project, self._scratch, self._notes = top, project, scratch, notes
        self._free_threading: dict[Path, bool] = {}
        # cibuildwheel reads copies, which have no byte order mark and no option that it dropped.
        for name in CONFIG_FILE_NAMES:
            if (project / name).is_file():
                with _errors_of(Call()):
                    self._copy(project / name, scratch / name)
        for name in ("setup.py", "setup.cfg"):
            if (project / name).is_file():
                text = (project / name).read_text("utf-8-sig", "replace")
                (scratch / name).write_text(text, "utf-8")

    def _copy(self, source: Path, copy: Path) -> None:
        try:
            document: dict[str, Any] = tomllib.loads(source.read_text("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{source.name}: {error}") from None
        dropped = older_releases.modernise(document.get("tool", {}).get("cibuildwheel", {}))
        self._free_threading[copy] = older_releases.asks_for_free_threading(dropped)
        advice = f"cibuildwheel {__version__} refuses this. Take it out of {source.name}."
        self._notes += (Note(Weight.STOPS_THE_RELEASE, each, advice) for each in dropped)
        kept: dict[str, Any] = {
            k: document[k] for k in ("project", "dependency-groups") if k in document
        }
        if "cibuildwheel" in document.get("tool", {}):
            kept["tool"] = {"cibuildwheel": document["tool"]["cibuildwheel"]}
        copy.write_text(tomlkit.dumps(kept), "utf-8")

    def known_part(self, call: Call) -> Call:
        unknown = [name for name, value in call.env.items() if UNKNOWN_TEXT in value]
        for name in [*unknown, *(["only"] * (UNKNOWN_TEXT in call.only))]:
            if name == "only" or _CHOOSES_TARGETS.fullmatch(name):
                advice = (
                    "its targets are computed as it runs, so check the matrix in wheelyard.yaml"
                )
                self._notes.append(Note(Weight.CHANGES_WHEELS, call.where, advice))
            elif name.startswith("CIBW_") and name != "CIBW_CACHE_PATH":
                advice = f"{call.where} computes it as it runs. Set it in an env."
                self._notes.append(Note(Weight.CHANGES_WHEELS, name, advice))
        return replace(
            call,
            env={name: value for name, value in call.env.items() if name not in unknown},
            only="" if UNKNOWN_TEXT in call.only else call.only,
        )

    def wheels(self, call: Call, machine: CiMachine) -> list[Wheel]:
        folder = Path(os.path.normpath(self._top / call.folder))
        is_named = Path(os.path.normpath(folder / call.package)) == self._project
        start = folder if is_named or not call.where else self._project
        if not (start.is_dir() and start.is_relative_to(self._top)):
            start = self._project
        platform = call.env.get("CIBW_PLATFORM", "") or "auto"
        if call.only:
            platform = cibuildwheel_platform(target_of(call.only))
        name = cast(PlatformName, machine.system if platform == "auto" else platform)
        if name not in ALL_PLATFORM_MODULES:
            raise ValueError(f"there is no platform named {name!r}")
        named = self._named_file(call, folder if folder.is_dir() else start)
        arguments = replace(
            CommandLineArguments.defaults(),
            package_dir=self._scratch,
            only=call.only or None,
            config_file=self._copied(named) if named else "",
        )
        env = older_releases.variables(call.env, call.major)
        with _as_on(machine, start):
            options = Options(name, arguments, env)
            older_releases.restore_defaults(options, call.major)
            chosen = options.globals
            module = ALL_PLATFORM_MODULES[name]
            needs = dict.fromkeys(
                get_build_identifiers(module, chosen.build_selector, chosen.architectures), ""
            )
            asked = self._free_threading.get(options.config_file_path or Path())
            if asked or older_releases.asks_for_free_threading(_as_lines(call.env)):
                needs |= dict.fromkeys(
                    older_releases.first_free_threaded(options), older_releases.WITH_313T
                )
            return [
                _wheel(options, each, call, start, named, release)
                for each, release in needs.items()
            ]

    def _named_file(self, call: Call, folder: Path) -> str:
        if not call.config_file:
            return ""
        source = folder / call.config_file.replace("{package}", str(self._project))
        if not source.is_file():
            source = self._project / Path(call.config_file).name
        usual = next((name for name in CONFIG_FILE_NAMES if (self._project / name).is_file()), "")
        return "" if (name := os.path.relpath(source, self._project)) == usual else name

    def _copied(self, name: str) -> str:
        source = self._project / name
        (copy := self._scratch / "named" / source.name).parent.mkdir(exist_ok=True)
        self._copy(source, copy)
        return str(copy)


def _wheel(
    options: Options, identifier: str, call: Call, start: Path, named: str, release: str
) -> Wheel:
    built = options.build_options(identifier) if options.platform == "linux" else None
    with options.reader.identifier(identifier):
        requires, passed = (
            shlex.split(options.reader.get(name, option_format=ListFormat(" ", shlex.quote)))
            for name in ("test-requires", "environment-pass")
        )
    return Wheel(identifier, call, start, built, requires, passed, named, release)


def _as_lines(env: Mapping[str, str]) -> list[str]:
    return [f"{name} = {value}" for name, value in env.items() if name.startswith("CIBW_")]
