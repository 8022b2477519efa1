"""A target's build environment, for a person to work in."""

import os
from collections.abc import Sequence
from dataclasses import replace

from wheelyard.builders.backend import Build
from wheelyard.config.request import Request
from wheelyard.errors import UsageError
from wheelyard.jobs.session import open_session
from wheelyard.system import terminal
from wheelyard.workspace.workspace import open_workspace


def enter(request: Request, argv: Sequence[str]) -> int:
    """With no `argv`, an interactive bash. Returns its exit status."""
    with open_session(replace(request, debugging=True)) as session:
        if len(session.configs) > 1:
            raise UsageError("this opens one target", "Give one --python and one --arch.")
        config = session.configs[0]
        with open_workspace(session.machine, config, len) as workspace:
            build = Build(workspace, session.snapshot)
            with terminal.activity("preparing the build environment"):
                build.prepare(with_pip=True)
            if not argv:
                terminal.say(
                    f"{config.target.id}: this is a snapshot, and it is deleted when you leave"
                )
            command = build.command(argv or ["bash", "--norc"])
            prompt = {
                "PS1": rf"({config.target.id}) \W \$ ",
                "TERM": os.environ.get("TERM", "dumb"),
            }
            return workspace.runner.attach(replace(command, env={**command.env, **prompt}))
