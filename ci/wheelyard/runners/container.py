"""Runs commands in one container, which lives as long as the target's work."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from wheelyard.errors import InfraError
from wheelyard.runners import pipes, remote_files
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
_UNSEEN = re.compile(r"(?i)path does not exist|statfs .*no such file|is not shared from the host")
# The pipe loses what is in it once nothing holds it open.
_OWN_SLOTS = """\
mkfifo -m 666 "$0" && exec 9<>"$0" && printf %s "$1" >&9 || exit
setsid sleep infinity </dev/null &>/dev/null &
"""


class ContainerRunner:
    def __init__(self, engine: Engine, name: str, work: Path, piped: Path | None) -> None:
        """`piped` is the folder of its pipes, or None if it does not share our files."""
        self._engine, self._name, self._work, self._piped = engine, name, work, piped
        self._copy = None if piped else remote_files.RemoteFolder(engine, name, work)
        self._numbers = count()

    def run(self, command: Command, sink: process.Sink) -> process.Completed:
        script = self._script(command, is_merged=not command.capture)
        execute = [self._engine.program, "exec", self._name]
        done = process.run(
            pipes.caller(self._piped, script, [*execute, "true"])
            if self._piped
            else [*execute, "bash", script],
            timeout=command.timeout,
            capture=command.capture,
            sink=sink,
        )
        if done.timed_out:
            # Ending the client leaves the command running.
            self._engine.call("exec", self._name, "bash", "-c", _END_SESSION, f"{script}.pid")
        elif not done.ok and not self._engine.call("exec", self._name, "true").ok:
            raise InfraError(f"the container {self._name} has gone:\n{done.last_lines(5)}")
        if self._copy:
            self._copy.pull()
        return done

    def attach(self, command: Command) -> int:
        flags = "-it" if sys.stdin.isatty() and sys.stdout.isatty() else "-i"
        argv = [self._engine.program, "exec", flags, self._name, "bash", str(self._script(command))]
        status = process.run_attached(argv, cwd=None, env=None)
        if self._copy:
            self._copy.pull()
        return status

    def _script(self, command: Command, *, is_merged: bool = False) -> Path:
        """A file keeps values off the command line, where other users could read them."""
        variables = {"HOME": str(self._work / "home"), **command.env}
        lines = [f"export {shlex.quote(f'{name}={value}')}" for name, value in variables.items()]
        if search := variables.get("PKG_CONFIG_PATH"):
            # A manylinux image names /usr/local there, which is where its users install.
            lines.insert(0, "images_own=${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}")
            lines.append(f'PKG_CONFIG_PATH={shlex.quote(search)}"$images_own"')
        lines.append(f'export PATH={shlex.quote(":".join(map(str, command.path)))}:"$PATH"')
        lines.append(f"umask 022 && cd {shlex.quote(str(command.cwd))} || exit")
        # Each command starts as the leader of a new session.
        lines.append('echo $$ >"$0.pid"')
        # Two streams that were merged later would cut into each other's lines.
        lines += ["exec 2>&1"] if is_merged else []
        lines.append(f"exec {shlex.join(map(str, command.argv))}")
        script = self._work / f"command-{next(self._numbers)}.sh"
        # Exclusive, so that a link left by the build cannot make us write elsewhere.
        with script.open("xb") as stream:
            stream.write(os.fsencode("\n".join(lines) + "\n"))
        if self._copy:
            self._copy.push()
        return script


@contextmanager
def start_container(
    engine: Engine,
    image: str,
    work: Path,
    mounts: Mapping[Path, str],
    extra: Sequence[str],
    slots: Mapping[Path, int] | None = None,
) -> Iterator[ContainerRunner]:
    """Each of `mounts` appears at its own path, as `rw` or `ro`.

    An engine that cannot see them gets copies of `work` and of the `ro` ones. The others start
    empty there, apart from `slots`: named pipes, each with how many bytes it starts with.
    """
    with pipes.folder_beside(work) as piped, ExitStack() as stack:
        bound = [f"--mount={_mount(*each)}" for each in (*mounts.items(), (piped, "ro"))]
        name, problem = stack.enter_context(_started(engine, image, work, piped, [*bound, *extra]))
        if is_remote := bool(_UNSEEN.search(problem)):
            stack.close()
            name, problem = stack.enter_context(_started(engine, image, work, piped, extra))
        if problem:
            raise InfraError(
                f"{engine.program} could not start a container:\n{problem}",
                "Check WY_CONTAINER_ARGS, or use the host runner: --set WY_RUNNER=host",
            )
        if is_remote:
            _furnish(engine, name, mounts, slots or {})
        yield ContainerRunner(engine, name, work, None if is_remote else piped)


def _mount(path: Path, access: str) -> str:
    # The option's value is a row of CSV.
    quoted = str(path).replace('"', '""')
    return f'type=bind,"source={quoted}","target={quoted}"' + (
        ",readonly" if access == "ro" else ""
    )


@contextmanager
def _started(
    engine: Engine, image: str, work: Path, piped: Path, options: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Yields the container's name, and why it did not start or else ""."""
    name = f"wheelyard-{work.name}-{os.urandom(6).hex()}"
    argv = [engine.program, "run", "--rm", "--interactive", "--name", name, "--label", "wheelyard"]
    argv += ["--user", engine.user, "--security-opt", "label=disable", *options]
    # It ends when its input closes, so it goes even if wheelyard is killed outright.
    script = f"{pipes.LISTENER}echo {_READY}; read -r _; exit 0"
    argv += ["--entrypoint", "bash", image, "-c", script, str(piped)]
    with process.held_open(argv, ready=_READY, abandon=lambda: _remove(engine, name)) as problem:
        yield name, problem


def _furnish(
    engine: Engine, name: str, mounts: Mapping[Path, str], slots: Mapping[Path, int]
) -> None:
    written = [path for path, access in mounts.items() if access == "rw"]
    make = 'umask 022 && mkdir -p -- "$@" && chown "$0" -- "$@"'
    remote_files.execute(engine, name, make, engine.user, *written, user="0")
    for path in mounts.keys() - written:
        remote_files.lend(engine, name, path)
    for pipe, number in slots.items():
        remote_files.execute(engine, name, _OWN_SLOTS, pipe, "+" * number)


def _remove(engine: Engine, name: str) -> None:
    now = ["--time", "0"] if engine.is_podman else []
    argv = [engine.program, "rm", "--force", *now, name]
    process.run(argv, timeout=_CLEANUP_SECONDS, cancellable=False)
