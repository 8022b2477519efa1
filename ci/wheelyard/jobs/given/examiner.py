"""The gate, for files that this run did not build."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from wheelyard.config.layers import Layers
from wheelyard.config.request import Request
from wheelyard.config.settings import Config
from wheelyard.errors import UsageError
from wheelyard.gate import install, static
from wheelyard.gate.rules import Fault
from wheelyard.gate.static import Baseline, Inspection
from wheelyard.jobs.definitions import Job
from wheelyard.jobs.given.company import Company
from wheelyard.jobs.packages.names import packages_in
from wheelyard.jobs.session import Session, ready_to_run, session_for
from wheelyard.source.location import locate
from wheelyard.system import terminal
from wheelyard.targets.target import Target
from wheelyard.toolchain.executors import NoInterpreter


@dataclass(frozen=True)
class Verdict:
    config: Config
    inspection: Inspection
    runs_on: Sequence[Target]


def require_files(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.is_file():
            raise UsageError(
                f"{path} {'is a folder' if path.is_dir() else 'does not exist'}",
                "Name the files, as in dist/*.whl.",
            )


class Examiner:
    """Opens a toolchain and a snapshot only if some wheel needs them."""

    def __init__(self, request: Request, layers: Layers, stack: ExitStack) -> None:
        self._request, self._layers, self._stack = request, layers, stack
        self._configs: dict[Target | None, Config] = {}

    def config(self, target: Target | None = None) -> Config:
        if target not in self._configs:
            self._configs[target] = ready_to_run(self._layers.resolve(target))
        return self._configs[target]

    @cached_property
    def session(self) -> Session:
        location = self._stack.enter_context(locate(self._request.source))
        return self._stack.enter_context(
            session_for(self._request, location, Job("test"), [self.config()])
        )

    @cached_property
    def company(self) -> Company:
        return Company(self._request.own_files, packages_in(self._layers))

    def examine(
        self, path: Path, *, with_install: bool, baseline: Baseline | None = None
    ) -> Verdict:
        fit = self.company.fit(path, self._request.pythons)
        config, runs_on, why_not = self.config(fit.target), fit.runs_on, fit.why_not
        found = static.inspect(path, config.settings, baseline)
        if not with_install or not found.is_installable:
            runs_on = ()
            why_not = why_not or ("the wheel is broken" if with_install else "--no-install")
        elif runs_on and not config.settings.runs_wheels:
            runs_on, why_not = (), "WY_TARGET_PYTHON is none"
        ran_on = []
        for each in runs_on:
            try:
                faults = self._install_faults(found, self.config(each))
            except NoInterpreter:
                why_not = f"no Python for {each.id} can be had (see WY_TARGET_PYTHON)"
                continue
            found.faults += [fault for fault in faults if fault not in found.faults]
            ran_on.append(each)
        if why_not and found.name:
            found.not_checked.append(f"install and import: {why_not}")
        return Verdict(config, found, ran_on)

    def _install_faults(self, found: Inspection, config: Config) -> list[Fault]:
        from wheelyard.workspace.machine import open_machine
        from wheelyard.workspace.workspace import open_workspace

        with (
            open_machine(config.settings) as machine,
            open_workspace(machine, config, len, builds=False) as workspace,
        ):
            project = (
                self.session.of_package(config.package).snapshot.copy_to(
                    workspace.folder / "checked"
                )
                if config.settings.check_bats
                else None
            )
            with terminal.activity(f"installing {found.path.name} for {config.target.id}"):
                siblings = self.company.siblings(found.path, config.target)
                among = replace(workspace, siblings=siblings)
                return list(install.install_faults(among, found, project))


@contextmanager
def open_examiner(request: Request, layers: Layers | None = None) -> Iterator[Examiner]:
    with ExitStack() as stack:
        layers = layers or request.layers(stack.enter_context(locate(request.source)).root)
        yield Examiner(request, layers, stack)
