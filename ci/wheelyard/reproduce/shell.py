"""A target's build or test environment, for a person to work in."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.builders.backend import Build
from wheelyard.builders.handoff.choice import require_ours
from wheelyard.config.request import Request
from wheelyard.errors import UsageError, WorkError
from wheelyard.gate import static
from wheelyard.gate.tests import in_test_environment
from wheelyard.jobs.given.company import Company
from wheelyard.jobs.packages.names import packages_in
from wheelyard.jobs.session import Session, open_session
from wheelyard.reproduce.built_wheel import wheels_to_test
from wheelyard.runners.base import Command
from wheelyard.source.project import read_pyproject
from wheelyard.system import terminal
from wheelyard.wheel.name import WheelName
from wheelyard.workspace.workspace import Workspace, open_workspace


def enter(request: Request, argv: Sequence[str], *, test: bool = False, package: str = "") -> int:
    """With no `argv`, an interactive bash. Returns its exit status."""
    with open_session(replace(request, debugging=True)) as whole:
        session = _of_package(whole, package)
        company = Company((), packages_in(request.layers(whole.location.root)))
        if len(session.configs) > 1:
            raise UsageError("this opens one target", "Give one --python and one --arch.")
        config, program = session.configs[0], argv or ["bash", "--norc"]
        require_ours(config)
        name, wheels = config.target.id, wheels_to_test(session, company) if test else []
        near = wheels[0] if wheels else request.output / "wheels"
        siblings = replace(company, given=wheels).siblings(near, config.target)
        with open_workspace(session.machine, config, len, runs_wheels=test) as alone:
            workspace = replace(alone, siblings=siblings)
            with terminal.activity(f"preparing the {'test' if test else 'build'} environment"):
                if wheels:
                    command = _for_tests(session, workspace, wheels, program)
                else:
                    build = Build(workspace, session.snapshot)
                    build.prepare(with_pip=True)
                    command = build.command(program)
            if not argv:
                terminal.say(f"{name}: this is a snapshot, and it is deleted when you leave")
            if wheels and not argv:
                terminal.say(f"{name}: installed: {', '.join(each.name for each in wheels)}")
                if tests := config.settings.test_command:
                    terminal.say(f"{name}: the tests are: {tests}")
            prompt = {"PS1": rf"({name}) \W \$ ", "TERM": os.environ.get("TERM", "dumb")}
            return workspace.runner.attach(replace(command, env={**command.env, **prompt}))


def _of_package(session: Session, package: str) -> Session:
    folders = dict.fromkeys(config.package for config in session.configs)
    if (folder := package and os.path.normpath(package)) in folders:
        return session.of_package(folder)
    if "" in folders:
        raise UsageError("--package is for a set", "List `packages` in wheelyard.yaml.")
    raise UsageError("this opens one package", f"Give --package, with one of {', '.join(folders)}.")


def _for_tests(
    session: Session, workspace: Workspace, wheels: Sequence[Path], argv: Sequence[str]
) -> Command:
    wheel, *others = wheels
    if others:
        names = [WheelName.parse(each.name).project for each in others]
        wanted = (*workspace.settings.test_requires, *names)
        settings = replace(workspace.settings, test_requires=wanted)
        config = replace(workspace.config, settings=settings)
        workspace = replace(workspace, config=config)
    if not (found := static.inspect(wheel, workspace.settings)).is_installable:
        raise WorkError(f"{wheel.name} cannot be installed", "`wheelyard check` says why.")
    project = session.snapshot.copy_to(workspace.folder / "tested")
    return in_test_environment(workspace, found, project, read_pyproject(project), argv)
