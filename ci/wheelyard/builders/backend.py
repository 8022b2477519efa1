"""Runs the project's PEP 517 backend, or its own build command, in a workspace."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name

from wheelyard.builders import backends, cython_cache, disguise, target_headers, target_programs
from wheelyard.builders.failures import failure
from wheelyard.errors import UsageError, WorkError
from wheelyard.runners.base import Command
from wheelyard.source import project as projects
from wheelyard.source.snapshot import Snapshot
from wheelyard.source.write_version import set_version
from wheelyard.system import terminal
from wheelyard.system.files import remove_tree
from wheelyard.system.process import Argv, Completed, shell
from wheelyard.toolchain.contribution import Contribution
from wheelyard.wheel.archive import Archive
from wheelyard.wheel.metadata import dist_info_of
from wheelyard.workspace import requirements, venvs
from wheelyard.workspace.packed_venvs import venv_with
from wheelyard.workspace.venvs import Venv
from wheelyard.workspace.workspace import Workspace

Hook = Literal["wheel", "sdist", "metadata"]

_INSIDE = Path(__file__).parent / "inside"


class Build:
    """A fresh copy of the snapshot, with the venv that builds it."""

    def __init__(
        self, workspace: Workspace, snapshot: Snapshot, version: str = "", source_version: str = ""
    ) -> None:
        """`version` is the wheel's, where that is not the source's."""
        self.workspace, self._snapshot = workspace, snapshot
        self._version, self._source_version = version, source_version
        self._settings, self._toolchain = workspace.settings, workspace.toolchain
        self._on_target_python = self._settings.cross_python == "emulated"
        self.output = workspace.folder / "dist"
        self._start()

    def make(self, hook: Hook) -> Path:
        """Returns the wheel, the sdist, or for `metadata` either a .dist-info or a wheel."""
        own_command = self._settings.build_command if hook != "sdist" else ""
        done, made = self._attempt(hook, own_command)
        may_turn = self._settings.cross_python == "auto" and not done.ok and not done.timed_out
        need = disguise.noted_need(self._toolchain) if may_turn else None
        if need and not self._toolchain.real_python:
            raise WorkError(
                f"the build {need[0].value} {need[1]}, which takes the target's own Python",
                "Set WY_TARGET_PYTHON to auto, or to an archive.",
            )
        if need:
            terminal.say(
                f"{self.workspace.config.target.id}: the build {need[0].value} {need[1]}, which "
                "the native Python cannot; trying the emulated one "
                "(WY_CROSS_PYTHON=emulated goes straight there)"
            )
            self._on_target_python = True
            self._start()
            done, made = self._attempt(hook, own_command)
        if not made:
            raise failure("WY_BUILD_COMMAND" if own_command else "the build", done, self.workspace)
        return self.workspace.produced(self.output / made)

    def wheels(self) -> list[Path]:
        """A backend makes one. A build command may leave several."""
        first = self.make("wheel")
        every = sorted(self.output.glob("*.whl")) if self._settings.build_command else [first]
        return [self.workspace.produced(each) for each in every]

    def identity(self) -> projects.Identity:
        if (made := self.make("metadata")).is_dir():
            return projects.identity_from((made / "METADATA").read_bytes())
        with Archive(made) as archive:
            return projects.identity_from(archive.read(f"{dist_info_of(archive)}/METADATA"))

    def prepare(self, *, with_pip: bool = False) -> None:
        """Installs the build requirements, and runs WY_BEFORE_BUILD."""
        self._install(self._requirements(), with_pip)
        if self._settings.before_build:
            # Undisguised, so that pip installs programs that can run here.
            command = self.command(shell(self._settings.before_build), disguised=False)
            if not (done := self.workspace.run(command)).ok:
                raise failure("WY_BEFORE_BUILD", done, self.workspace)

    def command(self, argv: Argv, *, disguised: bool = True) -> Command:
        env = {
            "SOURCE_DATE_EPOCH": str(self._snapshot.origin.epoch),
            "WY_PROJECT_DIR": str(self.project),
            "WY_WHEEL_DIR": str(self.output),
            # A snapshot with no .git must not be taken for part of a repository above it.
            "GIT_CEILING_DIRECTORIES": str(self.workspace.folder),
            **self._version_variables,
            **self._preloading,
            **self.workspace.add(self._contribution(disguised)),
        }
        if exports := self._settings.build_environment:
            argv = [*shell(f'{exports}\nexec "$@"'), "WY_BUILD_ENVIRONMENT", *argv]
        venv = self._toolchain.build_venv
        return self.workspace.command(argv, cwd=self.project, env=env, venv=venv)

    def _start(self) -> None:
        self.project = self._snapshot.copy_to(copy := self.workspace.folder / "src")
        self._version_variables = set_version(
            self.project,
            self._version,
            source_version=self._source_version,
            files=self._settings.version_files,
            within=copy,
        )
        self._venv: Venv | None = None
        is_emulated = self._on_target_python
        self._preloading = target_programs.make_startable(self.workspace) if is_emulated else {}
        remove_tree(self.output)
        self.output.mkdir()

    def _contribution(self, disguised: bool = True) -> Contribution:
        infos = self._venv.site.glob("*.dist-info") if self._venv else ()
        names = {canonicalize_name(info.name.partition("-")[0]) for info in infos}
        views = backends.contribution(self._toolchain, names)
        if self._venv and "cython" in names:
            views |= cython_cache.contribution(self.workspace, self._venv)
        if disguised and not self._on_target_python:
            return views | disguise.contribution(self._toolchain)
        return views

    def _attempt(self, hook: Hook, own_command: str) -> tuple[Completed, str]:
        """Returns the name of what was made, or ""."""
        self.prepare()
        if own_command:
            done = self.workspace.run(self.command(shell(own_command)))
            return done, self._first_wheel() if done.ok else ""
        is_replay = "build" in self.workspace.pins.requirements
        done, answer = self._call(hook, ask_requirements=not is_replay)
        if needs := answer.get("needs"):
            self._install([*self._requirements(), *needs])
            done, answer = self._call(hook, ask_requirements=False)
        return done, str(answer.get("made", ""))

    def _first_wheel(self) -> str:
        if not (wheels := sorted(self.output.glob("*.whl"))):
            raise WorkError(
                "WY_BUILD_COMMAND left 0 wheels in $WY_WHEEL_DIR",
                "Put the variable in single quotes in the env.",
            )
        return wheels[0].name

    def _requirements(self) -> list[str]:
        declared = projects.table(projects.read_pyproject(self.project), "build-system")
        own = self._settings.build_command and not declared
        return [
            *(() if own else projects.build_system(self.project).requires),
            *self._settings.build_requires,
        ]

    def _install(self, wanted: Sequence[str], with_pip: bool = False) -> None:
        workspace, settings, chain = self.workspace, self._settings, self._toolchain
        # The project's own commands may install more.
        with_pip = with_pip or bool(settings.before_build or settings.build_command)
        if with_pip and "build" not in workspace.pins.requirements:
            wanted = [*wanted, "pip"]
        pins = requirements.resolve(workspace, "build", wanted, constraints=self._constraints())
        if self._venv and with_pip:
            venvs.install(workspace, self._venv, pins)
            venvs.wrap_programs(workspace, self._venv)
        else:
            for_target = self._on_target_python
            self._venv = venv_with(workspace, chain.build_venv, pins, for_target=for_target)
        fitting = target_headers.fitting_folder(workspace, self._venv, pins)
        remove_tree(chain.target_venv)
        chain.target_venv.symlink_to(fitting)

    def _constraints(self) -> Path | None:
        if not (name := self._settings.build_constraints):
            return None
        if not (self.project / name).is_file():
            raise UsageError(
                f"WY_BUILD_CONSTRAINTS: there is no {name}", "Paths start from the project."
            )
        return self.workspace.bring(self.project / name)

    def _call(
        self, hook: Hook, *, ask_requirements: bool
    ) -> tuple[Completed, dict[str, list[str]]]:
        system, workspace = projects.build_system(self.project), self.workspace
        answer = workspace.folder / "answer.json"
        answer.unlink(missing_ok=True)
        request = {
            "hook": hook,
            "backend": system.backend,
            "backend_path": system.backend_path,
            "settings": self._config_settings(),
            "folder": str(self.output),
            "answer": str(answer),
            "ask_requirements": ask_requirements,
            "jobs": workspace.machine.jobs,
            "claims": str(workspace.machine.shared / f"begun-{self._toolchain.compiler.triplet}"),
        }
        workspace.script(_INSIDE / "setuptools_patches.py")
        caller = workspace.script(_INSIDE / "call_backend.py")
        done = workspace.run(self.command(["python", caller, json.dumps(request)]))
        is_answered = done.ok and answer.exists()
        return done, json.loads(workspace.produced(answer).read_bytes()) if is_answered else {}

    def _config_settings(self) -> dict[str, str | list[str]] | None:
        pairs = list(self._contribution().config_settings)
        for setting in self._settings.config_settings:
            pairs.append(setting.replace("$WY_PROJECT_DIR", str(self.project)).partition("=")[::2])
        grouped = {key: [value for other, value in pairs if other == key] for key, _ in pairs}
        return {key: each if len(each) > 1 else each[0] for key, each in grouped.items()} or None
