"""A target's build or test environment, for a person to work in."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.builders.backend import Build
from wheelyard.config.request import Request
from wheelyard.errors import UsageError, WorkError
from wheelyard.gate import static
from wheelyard.gate.tests import in_test_environment
from wheelyard.jobs.session import Session, open_session
from wheelyard.reproduce.built_wheel import wheel_to_test
from wheelyard.runners.base import Command
from wheelyard.source.project import read_pyproject
from wheelyard.system import terminal
from wheelyard.workspace.workspace import Workspace, open_workspace


def enter(request: Request, argv: Sequence[str], *, test: bool = False) -> int:
    """With no `argv`, an interactive bash. Returns its exit status."""
    with open_session(replace(request, debugging=True)) as session:
        if len(session.configs) > 1:
            raise UsageError("this opens one target", "Give one --python and one --arch.")
        config, program = session.configs[0], argv or ["bash", "--norc"]
        name, wheel = config.target.id, wheel_to_test(session) if test else None
        with open_workspace(session.machine, config, len) as workspace:
            with terminal.activity(f"preparing the {'test' if test else 'build'} environment"):
                if wheel:
                    command = _for_tests(session, workspace, wheel, program)
                else:
                    build = Build(workspace, session.snapshot)
                    build.prepare(with_pip=True)
                    command = build.command(program)
            if not argv:
                terminal.say(f"{name}: this is a snapshot, and it is deleted when you leave")
            if wheel and not argv:
                terminal.say(f"{name}: {wheel.name} is installed")
                if tests := config.settings.test_command:
                    terminal.say(f"{name}: the tests are: {tests}")
            prompt = {"PS1": rf"({name}) \W \$ ", "TERM": os.environ.get("TERM", "dumb")}
            return workspace.runner.attach(replace(command, env={**command.env, **prompt}))


def _for_tests(session: Session, workspace: Workspace, wheel: Path, argv: Sequence[str]) -> Command:
    if not (found := static.inspect(wheel, workspace.settings)).is_installable:
        raise WorkError(f"{wheel.name} cannot be installed", "`wheelyard check` says why.")
    project = session.snapshot.copy_to(workspace.folder / "tested")
    return in_test_environment(workspace, found, project, read_pyproject(project), argv)
