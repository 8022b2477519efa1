"""The gate and the tests, for wheels that this run did not build."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from wheelyard.config.layers import Layers
from wheelyard.config.request import Request
from wheelyard.config.settings import Config
from wheelyard.errors import UsageError, WorkError
from wheelyard.gate import install, static
from wheelyard.gate.rules import Fault
from wheelyard.gate.static import Baseline, Inspection
from wheelyard.jobs.definitions import Job
from wheelyard.jobs.output import Recorder
from wheelyard.jobs.session import Session, checked, session_for
from wheelyard.record.run import Finding
from wheelyard.source.project import Identity
from wheelyard.source.snapshot import locate
from wheelyard.system import terminal
from wheelyard.targets.target import ARCHES, HOST_ARCH, HOST_PYTHON, PYTHONS, Target
from wheelyard.wheel.archive import BadArchive
from wheelyard.wheel.metadata import wheel_metadata
from wheelyard.wheel.name import WheelName

_EMULATED_GLIBC = (2, 28)


@dataclass
class Verdict:
    config: Config
    inspection: Inspection
    runs_on: list[Target]
    findings: list[Finding] = field(default_factory=list)


def require_files(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.is_file():
            raise UsageError(
                f"{path} {'is a folder' if path.is_dir() else 'does not exist'}",
                "Name the files, as in dist/*.whl.",
            )


def targets_for(path: Path, pythons: Sequence[str]) -> tuple[Target | None, list[Target], str]:
    """The target whose settings apply, those that can install the wheel, or why none can."""
    try:
        name = WheelName.parse(path.name)
    except ValueError:
        return None, [], "it is not a wheel"
    identity = Identity()
    with suppress(BadArchive):
        identity = Identity(requires_python=wheel_metadata(path).get("requires_python", ""))
    glibc = [each for each in name.linux if each.family != "musllinux" and each.arch in ARCHES]
    if not glibc and not name.is_pure:
        return None, [], f"{name.platform} does not run here"
    arch = glibc[0].arch if glibc else HOST_ARCH
    candidates = (
        Target(python, arch) for python in pythons or dict.fromkeys((HOST_PYTHON, *PYTHONS))
    )
    fitting = [
        t for t in candidates if t.python in PYTHONS and name.runs_on(t) and identity.admits(t)
    ]
    if not fitting:
        return (
            None,
            [],
            f"none of Python {', '.join(pythons or PYTHONS)} fits {name.python}-{name.abi}",
        )
    here = tuple(
        map(int, (os.confstr("CS_GNU_LIBC_VERSION") or "glibc 0").split()[1].split(".")[:2])
    )
    available = here if arch == HOST_ARCH else _EMULATED_GLIBC
    if arch != HOST_ARCH != "x86_64" or (
        glibc and min(each.libc_version for each in glibc) > available
    ):
        return (
            fitting[0],
            [],
            f"{name.platform} needs another machine, or a newer glibc than there is here",
        )
    return fitting[0], fitting if pythons else fitting[:1], ""


class Examiner:
    """Opens a toolchain and a snapshot only if some wheel needs them."""

    def __init__(self, request: Request, layers: Layers, stack: ExitStack) -> None:
        self._request, self._layers, self._stack = request, layers, stack
        self._configs: dict[Target | None, Config] = {}

    def config(self, target: Target | None = None) -> Config:
        if target not in self._configs:
            self._configs[target] = checked(self._layers.resolve(target))
        return self._configs[target]

    @cached_property
    def session(self) -> Session:
        location = self._stack.enter_context(locate(self._request.source))
        return self._stack.enter_context(
            session_for(self._request, location, Job("test"), [self.config()])
        )

    def examine(
        self, path: Path, *, with_install: bool, baseline: Baseline | None = None
    ) -> Verdict:
        target, runs_on, why_not = targets_for(path, self._request.pythons)
        config = self.config(target)
        found = static.inspect(path, config.settings, baseline)
        if not with_install or not found.is_installable:
            runs_on, why_not = (
                [],
                why_not or ("--no-install" if not with_install else "the wheel is broken"),
            )
        if why_not and found.name:
            found.not_checked.append(f"install and import: {why_not}")
        for each in runs_on:
            found.faults += [
                f for f in self._install_faults(found, self.config(each)) if f not in found.faults
            ]
        return Verdict(config, found, runs_on)

    def _install_faults(self, found: Inspection, config: Config) -> list[Fault]:
        from wheelyard.workspace.machine import open_machine
        from wheelyard.workspace.workspace import open_workspace

        with (
            open_machine(config.settings) as machine,
            open_workspace(machine, config, len) as workspace,
        ):
            project = (
                self.session.snapshot.copy_to(workspace.folder / "checked")
                if config.settings.check_bats
                else None
            )
            with terminal.activity(f"installing {found.path.name} for {config.target.id}"):
                return list(install.install_faults(workspace, found, project))

    def test(self, wheels: Sequence[tuple[Inspection, Target]], output: Path) -> Recorder:
        """The results join the record in `output`, so `stage` sees a failure too."""
        from wheelyard.jobs.run import recording
        from wheelyard.jobs.scheduler import new_entry
        from wheelyard.jobs.testing import test_step
        from wheelyard.workspace.workspace import open_workspace

        session = replace(self.session, request=replace(self._request, output=output))
        with recording(session, amend=True) as recorder:
            entries = recorder.record.targets
            taken: set[str] = set()
            for wheel, target in wheels:
                ours = (
                    e
                    for e in entries
                    if e.id.startswith(target.id)
                    and any(a.sha256 == wheel.sha256 for a in e.artifacts)
                )
                if not (entry := next(ours, None)):
                    built = {e.id for e in entries if any(step.name != "test" for step in e.steps)}
                    names = (
                        target.id + suffix
                        for suffix in ("", *(f"-given{n}" for n in range(1, len(wheels) + 2)))
                    )
                    entry = new_entry(
                        next(n for n in names if n not in built | taken), self.config(target)
                    )
                    entries[:] = [*(e for e in entries if e.id != entry.id), entry]
                taken.add(entry.id)
                entry.steps = [step for step in entry.steps if step.name != "test"]
                with (
                    recorder.target(entry) as log,
                    open_workspace(session.machine, self.config(target), log.write) as workspace,
                ):
                    test_step(workspace, session.snapshot, wheel, recorder.output, log)
                    entry.requirements.update(workspace.used)
        return recorder


@contextmanager
def open_examiner(request: Request, layers: Layers | None = None) -> Iterator[Examiner]:
    with ExitStack() as stack:
        layers = layers or request.layers(stack.enter_context(locate(request.source)).root)
        yield Examiner(request, layers, stack)


def test_wheels(request: Request, paths: Sequence[Path]) -> Recorder:
    require_files(paths)
    with open_examiner(replace(request, own_files=tuple(p.resolve() for p in paths))) as examiner:
        wheels = []
        for path in paths:
            _, runs_on, why_not = targets_for(path, request.pythons)
            if not runs_on:
                raise UsageError(f"{path.name} cannot be tested: {why_not}")
            if not examiner.config(runs_on[0]).settings.test_command:
                raise UsageError(
                    "there is no test command",
                    "Set WY_TEST_COMMAND in envs/default, or with --set.",
                )
            found = static.inspect(path.resolve(), examiner.config(runs_on[0]).settings)
            if not found.is_installable:
                raise WorkError(f"{path.name} cannot be installed", "`wheelyard check` says why.")
            wheels += [(found, target) for target in runs_on]
        return examiner.test(wheels, request.output)
