"""Runs commands in one container, which lives as long as the target's work."""

import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from wheelyard.errors import InfraError
from wheelyard.runners.base import Command
from wheelyard.runners.engine import Engine
from wheelyard.system import process

_READY = "wheelyard-ready"
_CLEANUP_SECONDS = 60
# By session, and not "everything here": with --pid=host, that would be the user's whole machine.
_END_SESSION = """\
read -r session <"$0"
for stat in /proc/[0-9]*/stat; do
  read -r line <"$stat" && fields=(${line##*) }) || continue
  [[ ${fields[3]} != "$session" ]] || kill -KILL "${line%% *}"
done
"""


class ContainerRunner:
    def __init__(self, engine: Engine, name: str, work: Path) -> None:
        self._engine, self._name, self._work = engine, name, work
        self._numbers = count()

    def run(self, command: Command, sink: process.Sink) -> process.Completed:
        script = self._script(command)
        done = process.run(
            [self._engine.program, "exec", self._name, "bash", script],
            timeout=command.timeout,
            capture=command.capture,
            sink=sink,
        )
        if done.timed_out:
            # Ending the client leaves the command running.
            self._engine.call("exec", self._name, "bash", "-c", _END_SESSION, f"{script}.pid")
        elif not done.ok and not self._engine.call("exec", self._name, "true").ok:
            raise InfraError(f"the container {self._name} has gone:\n{done.last_lines(5)}")
        return done

    def attach(self, command: Command) -> int:
        flags = "-it" if sys.stdin.isatty() and sys.stdout.isatty() else "-i"
        argv = [self._engine.program, "exec", flags, self._name, "bash", str(self._script(command))]
        return process.run_attached(argv, cwd=None, env=None)

    def _script(self, command: Command) -> Path:
        """A file keeps values off the command line, where other users could read them."""
        variables = {"HOME": str(self._work / "home"), **command.env}
        lines = [f"export {shlex.quote(f'{name}={value}')}" for name, value in variables.items()]
        lines.append(f'export PATH={shlex.quote(":".join(map(str, command.path)))}:"$PATH"')
        lines.append(f"umask 022 && cd {shlex.quote(str(command.cwd))} || exit")
        # An engine starts each command as the leader of a new session.
        lines.append('echo $$ >"$0.pid"')
        lines.append(f"exec {shlex.join(map(str, command.argv))}")
        script = self._work / f"command-{next(self._numbers)}.sh"
        # Exclusive, so that a link left by the build cannot make us write elsewhere.
        with script.open("xb") as stream:
            stream.write(os.fsencode("\n".join(lines) + "\n"))
        return script


@contextmanager
def start_container(
    engine: Engine, image: str, work: Path, mounts: Mapping[Path, str], extra: Sequence[str]
) -> Iterator[ContainerRunner]:
    """Each of `mounts` appears at its own path, as `rw` or `ro`."""
    name = f"wheelyard-{work.name}-{os.urandom(6).hex()}"
    argv = [engine.program, "run", "--rm", "--interactive", "--name", name, "--label", "wheelyard"]
    argv += [*engine.user_arguments(), "--security-opt", "label=disable"]
    for path, access in mounts.items():
        # The option's value is a row of CSV.
        quoted = str(path).replace('"', '""')
        mount = f'type=bind,"source={quoted}","target={quoted}"'
        argv += ["--mount", f"{mount},readonly" if access == "ro" else mount]
    # It ends when its input closes, so it goes even if wheelyard is killed outright.
    argv += [*extra, "--entrypoint", "bash", image, "-c", f"echo {_READY}; read -r _; exit 0"]
    with process.held_open(argv, ready=_READY, abandon=lambda: _remove(engine, name)) as problem:
        if problem:
            raise InfraError(
                f"{engine.program} could not start a container:\n{problem}",
                "Check WY_CONTAINER_ARGS, or use the host runner: --set WY_RUNNER=host",
            )
        yield ContainerRunner(engine, name, work)


def _remove(engine: Engine, name: str) -> None:
    now = ["--time", "0"] if engine.program == "podman" else []
    argv = [engine.program, "rm", "--force", *now, name]
    process.run(argv, timeout=_CLEANUP_SECONDS, cancellable=False)
