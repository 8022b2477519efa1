"""Runs the project's PEP 517 backend, or its own build command, in a workspace."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from wheelyard.errors import InfraError, UsageError, WheelyardError, WorkError
from wheelyard.runners.base import Command
from wheelyard.source import project as projects
from wheelyard.source.snapshot import Snapshot
from wheelyard.source.write_version import set_version
from wheelyard.system import terminal
from wheelyard.system.files import remove_tree, short_hash
from wheelyard.system.process import Argv, Completed, shell
from wheelyard.toolchain import cross
from wheelyard.wheel.archive import Archive
from wheelyard.wheel.metadata import dist_info_of
from wheelyard.workspace import venvs
from wheelyard.workspace.workspace import Workspace

Hook = Literal["wheel", "sdist", "metadata"]

_CALLER = Path(__file__).parent / "inside/call_backend.py"
_COMPILER_ERROR = re.compile(
    r"^\S.*:\d+(:\d+)?: (fatal )?error[: ]|undefined reference to|ld: (cannot|error)"
)
_TRACEBACK_FRAME = re.compile(r'\s+File "|\s{4}')


def failure(what: str, done: Completed, workspace: Workspace) -> WheelyardError:
    """Quotes the compiler's errors if there are any, and else the end of the output."""
    output = done.output.replace(f"{workspace.folder}/src/", "").replace(f"{workspace.folder}/", "")
    if "No space left on device" in output:
        return InfraError(f"{what} ran out of disk space", "Free some, or move WY_WORK_DIR.")
    if done.timed_out:
        return WorkError(f"{what} timed out:\n{done.last_lines(10)}", "Raise WY_BUILD_TIMEOUT.")
    lines = output.strip().splitlines()
    errors: dict[str, list[str]] = {}
    for n, line in enumerate(lines):
        if _COMPILER_ERROR.search(line):
            errors[line] = [line, *(s for s in lines[n + 1 : n + 3] if re.match(r" +\d* \|", s))]
    quoted = [line for block in list(errors.values())[:8] for line in block]
    quoted = quoted or [line for line in lines if not _TRACEBACK_FRAME.match(line)][-20:]
    return WorkError(f"{what} {done.ending}:\n" + "\n".join(line[:400] for line in quoted))


class Build:
    """A fresh copy of the snapshot, with the venv that builds it."""

    def __init__(
        self, workspace: Workspace, snapshot: Snapshot, version: str = "", source_version: str = ""
    ) -> None:
        self._source_version = source_version
        self.workspace, self._snapshot, self._version = workspace, snapshot, version
        self._settings = workspace.settings
        self._emulated = (
            workspace.toolchain.target.cross and self._settings.cross_python == "emulated"
        )
        self.output = workspace.folder / "dist"
        self._venv: Path | None = None
        self._pins: list[str] = []
        self._copy_source()

    def make(self, hook: Hook) -> Path:
        """Returns the wheel, the sdist, or for `metadata` either a .dist-info or a wheel."""
        if self._settings.build_command and hook != "sdist":
            return self._run_build_command()
        done, made = self._call_backend(hook)
        may_emulate = (
            self.workspace.toolchain.target.cross and self._settings.cross_python == "auto"
        )
        compiled = not any(map(_COMPILER_ERROR.search, done.output.splitlines()))
        if not made and may_emulate and compiled and not done.timed_out:
            terminal.say(
                f"{self.workspace.toolchain.target.id}: the native Python could not finish the "
                "build; trying the emulated one (WY_CROSS_PYTHON=emulated goes straight there)"
            )
            self._emulated = True
            self._copy_source()
            done, made = self._call_backend(hook)
        if not made:
            raise failure("the build", done, self.workspace)
        return self.workspace.produced(self.output / made)

    def prepare(self, *, private: bool = False) -> None:
        """Installs the build requirements, and runs WY_BEFORE_BUILD."""
        self._install(self._requirements(), private)
        if self._settings.before_build:
            # Without the cross variables, so that pip installs programs that can run here.
            command = self.command(shell(self._settings.before_build), describe_target=False)
            if not (done := self.workspace.run(command)).ok:
                raise failure("WY_BEFORE_BUILD", done, self.workspace)

    def command(self, argv: Argv, *, describe_target: bool = True) -> Command:
        chain = self.workspace.toolchain
        env = {
            "SOURCE_DATE_EPOCH": str(self._snapshot.origin.epoch),
            "WY_PROJECT_DIR": str(self.project),
            "WY_WHEEL_DIR": str(self.output),
            # Programs that the build runs must find the libraries that repair bundles later.
            "LD_LIBRARY_PATH": ":".join(map(str, chain.library_folders)),
            # A snapshot with no .git must not be taken for part of a repository above it.
            "GIT_CEILING_DIRECTORIES": str(self.workspace.folder),
            **self._version_variables,
        }
        if chain.foreign_image:
            del env["LD_LIBRARY_PATH"]
        if describe_target and chain.target.cross and not self._emulated:
            env |= cross.python_variables(chain)
        return self.workspace.command(argv, cwd=self.project, env=env, venv=self._venv)

    def _copy_source(self) -> None:
        self.project = self._snapshot.copy_to(copy := self.workspace.folder / "src")
        self._version_variables = set_version(
            self.project,
            self._version,
            source_version=self._source_version,
            files=self._settings.version_files,
            within=copy,
        )
        self._venv = None
        remove_tree(self.output)
        self.output.mkdir()

    def _requirements(self) -> list[str]:
        declared = projects.table(projects.read_pyproject(self.project), "build-system")
        own = self._settings.build_command and not declared
        return [
            *(() if own else projects.build_system(self.project).requires),
            *self._settings.build_requires,
        ]

    def _install(self, requirements: Sequence[str], private: bool = False) -> None:
        workspace, settings = self.workspace, self._settings
        # The project's own commands may install more, so they get pip and a venv of their own.
        private = private or bool(settings.before_build or settings.build_command)
        wanted = [*requirements, *(["pip"] if private and "build" not in workspace.pinned else [])]
        pins = venvs.resolve(workspace, "build", wanted, constraints=self._constraints())
        if private:
            folder = workspace.folder / "build-venv"
            self._venv = self._venv or venvs.create(workspace, folder, for_target=self._emulated)
            venvs.install(workspace, self._venv, pins)
        else:
            self._venv = venvs.reusable(workspace, pins, for_target=self._emulated)
        self._pins, matching = pins, self._venv
        if (
            workspace.toolchain.target.cross
            and not self._emulated
            and venvs.has_binaries(workspace, matching)
        ):
            matching = self._target_twin(matching, pins)
        workspace.point_compilers({self._venv: matching}, short_hash(self._snapshot.listing, *pins))

    def _target_twin(self, native: Path, pins: Sequence[str]) -> Path:
        """The target's own builds, if a requirement brings headers or libraries as NumPy does."""
        site = venvs.site_packages(self.workspace, native)
        names = set()
        for info in site.glob("*.dist-info"):
            compiled = b"-none-any" not in (info / "WHEEL").read_bytes()
            if compiled and re.search(rb"\.(h|hpp|a),", (info / "RECORD").read_bytes()):
                names.add(re.sub(r"[-_.]+", "-", info.name.partition("-")[0]).lower())
        if not any(pin.partition("==")[0] in names for pin in pins):
            return native
        return venvs.reusable(self.workspace, pins, for_target=True)

    def _constraints(self) -> Path | None:
        if not (name := self._settings.build_constraints):
            return None
        if not (self.project / name).is_file():
            raise UsageError(
                f"WY_BUILD_CONSTRAINTS: there is no {name}", "Paths start from the project."
            )
        return self.workspace.bring(self.project / name)

    def _call_backend(self, hook: Hook) -> tuple[Completed, str]:
        self.prepare()
        done, answer = self._call(hook, ask_requirements="build" not in self.workspace.pinned)
        if needs := answer.get("needs"):
            self._install([*self._requirements(), *needs])
            done, answer = self._call(hook, ask_requirements=False)
        return done, str(answer.get("made", ""))

    def _call(
        self, hook: Hook, *, ask_requirements: bool
    ) -> tuple[Completed, dict[str, list[str]]]:
        system, target = projects.build_system(self.project), self.workspace.toolchain.target
        answer = self.workspace.folder / "answer.json"
        answer.unlink(missing_ok=True)
        request = {
            "hook": hook,
            "backend": system.backend,
            "backend_path": system.backend_path,
            "settings": self._config_settings(),
            "folder": str(self.output),
            "answer": str(answer),
            "ask_requirements": ask_requirements,
            "machine": target.arch if target.cross and not self._emulated else "",
            "jobs": self.workspace.machine.jobs,
        }
        done = self.workspace.run(
            self.command(["python", self.workspace.script(_CALLER), json.dumps(request)])
        )
        return done, json.loads(answer.read_bytes()) if done.ok and answer.exists() else {}

    def _config_settings(self) -> dict[str, str | list[str]] | None:
        pairs = [tuple(setting.split("=", 1)) for setting in self._settings.config_settings]
        uses_meson = any(pin.startswith("meson-python") for pin in self._pins)
        if self.workspace.toolchain.target.cross and uses_meson:
            pairs.insert(0, ("setup-args", f"--cross-file={self.workspace.folder}/cross.ini"))
        grouped = {key: [value for other, value in pairs if other == key] for key, _ in pairs}
        return {
            key: values if len(values) > 1 else values[0] for key, values in grouped.items()
        } or None

    def _run_build_command(self) -> Path:
        self.prepare()
        if not (done := self.workspace.run(self.command(shell(self._settings.build_command)))).ok:
            raise failure("WY_BUILD_COMMAND", done, self.workspace)
        if len(wheels := list(self.output.glob("*.whl"))) != 1:
            raise WorkError(
                f"WY_BUILD_COMMAND left {len(wheels)} wheels in $WY_WHEEL_DIR",
                "Each target yields exactly one. Put the variable in single quotes in the env.",
            )
        return self.workspace.produced(wheels[0])

    def identity(self) -> projects.Identity:
        if (made := self.make("metadata")).is_dir():
            return projects.identity_from((made / "METADATA").read_bytes())
        with Archive(made) as archive:
            return projects.identity_from(archive.read(f"{dist_info_of(archive)}/METADATA"))
