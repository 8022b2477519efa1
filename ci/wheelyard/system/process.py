"""The one module that starts processes, and that ends them with all their children."""

import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

from wheelyard.errors import Cancelled, InfraError
from wheelyard.system import interrupts, watchdog
from wheelyard.system.masking import LineMasker, mask, plain, printable

Argv = Sequence[str | Path]
Sink = Callable[[str], object]

_TAIL_BYTES = 200_000
_POLL_SECONDS = 0.1
_LONGEST_POLL_SECONDS = 1.0
_GRACE_SECONDS = 2.0
_HURRIED_GRACE_SECONDS = 0.7


class Outcome(Enum):
    EXITED = auto()
    KILLED = auto()
    TIMED_OUT = auto()


@dataclass(frozen=True)
class Completed:
    status: int
    output: str
    """The end of stderr, and of stdout unless that was captured. Not masked: see `shown`."""
    stdout: bytes = b""
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.timed_out

    @property
    def text(self) -> str:
        return os.fsdecode(self.stdout).strip()

    @property
    def killed_by(self) -> signal.Signals | None:
        # Shells and container engines report a signal as 128 plus its number.
        with suppress(ValueError):
            return signal.Signals(-self.status if self.status < 0 else self.status - 128)
        return None

    @property
    def outcome(self) -> Outcome:
        if self.timed_out:
            return Outcome.TIMED_OUT
        return Outcome.KILLED if self.killed_by else Outcome.EXITED

    @property
    def ending(self) -> str:
        """The outcome in words, for messages alone."""
        if self.timed_out:
            return "timed out"
        if self.killed_by:
            return f"was killed by {self.killed_by.name}"
        return f"exited with status {self.status}"

    @cached_property
    def shown(self) -> str:
        """The output with secrets masked, to quote from."""
        return mask(self.output)

    def last_lines(self, count: int = 25) -> str:
        return "\n".join(self.shown.strip().splitlines()[-count:])


def shell(command: str) -> list[str]:
    return ["bash", "-e", "-o", "pipefail", "-c", command]


def pause(seconds: float) -> None:
    """Sleeps, and raises Cancelled after Ctrl-C. It polls, as a signal handler takes no lock."""
    deadline = time.monotonic() + seconds
    while not interrupts.received:
        if (left := deadline - time.monotonic()) <= 0:
            return
        time.sleep(min(left, _POLL_SECONDS))
    raise Cancelled


def _grace() -> float:
    return _HURRIED_GRACE_SECONDS if interrupts.received else _GRACE_SECONDS


def run(
    argv: Argv,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    stdin: bytes = b"",
    capture: bool = False,
    sink: Sink | None = None,
    cancellable: bool = True,
) -> Completed:
    if cancellable:
        pause(0)
    with _fed(stdin) as feed:
        errors = subprocess.PIPE if capture else subprocess.STDOUT
        child = _start(argv, cwd, env, feed, subprocess.PIPE, errors)
    with child:
        try:
            watchdog.watch(child.pid)
            output, stdout, timed_out = _follow(child, timeout, sink, cancellable)
        finally:
            _end_session(child)
            watchdog.forget(child.pid)
    return Completed(child.returncode, output, stdout, timed_out)


@contextmanager
def _fed(data: bytes) -> Iterator[int]:
    """A pipe that yields the data. A file would fail where the temporary folder is full."""
    reading, writing = os.pipe()

    def feed() -> None:
        with suppress(BrokenPipeError), open(writing, "wb") as stream:
            stream.write(data)

    if data:
        threading.Thread(target=feed, daemon=True).start()
    else:
        os.close(writing)
    try:
        yield reading
    finally:
        os.close(reading)


@contextmanager
def held_open(argv: Argv, *, ready: str, abandon: Callable[[], None]) -> Iterator[str]:
    """Keeps a process alive on a pipe, which also closes if wheelyard is killed.

    Yields "" once the process has printed the line `ready`, or else all that it printed.
    `abandon` cleans up after a process that does not end well when the pipe closes.
    """
    child = _start(argv, None, None, subprocess.PIPE, subprocess.PIPE, subprocess.STDOUT)
    assert child.stdin and child.stdout
    with child.stdout, child.stdin:
        try:
            seen = b""
            while ready.encode() not in seen.splitlines():
                pause(0)
                if select.select([child.stdout], [], [], _POLL_SECONDS)[0]:
                    if not (chunk := os.read(child.stdout.fileno(), 65536)):
                        break
                    seen += chunk
            started = ready.encode() in seen.splitlines()
            yield "" if started else plain(seen.decode(errors="replace")).strip() or "no output"
        finally:
            child.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_grace() if interrupts.received else 5 * _grace())
            if child.returncode != 0:
                abandon()
            _end_session(child)


def run_attached(argv: Argv, *, cwd: Path | None, env: Mapping[str, str] | None) -> int:
    """Runs a command on the user's own terminal, which then owns Ctrl-C."""
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        status = subprocess.run(argv, cwd=cwd, env=env, check=False).returncode
    except FileNotFoundError:
        raise _not_installed(argv) from None
    finally:
        signal.signal(signal.SIGINT, previous)
    return status if status >= 0 else 128 - status


def _not_installed(argv: Argv) -> InfraError:
    return InfraError(f"{argv[0]} was not found", "Install it, or add it to PATH.")


def _start(
    argv: Argv,
    cwd: Path | None,
    env: Mapping[str, str] | None,
    stdin: int,
    stdout: int,
    stderr: int,
) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            umask=0o022,
        )
    except FileNotFoundError as error:
        if error.filename != os.fspath(argv[0]) and error.filename != argv[0]:
            raise
        raise _not_installed(argv) from None


def _follow(
    child: subprocess.Popen[bytes], timeout: float | None, sink: Sink | None, cancellable: bool
) -> tuple[str, bytes, bool]:
    """Returns the end of the output, what was captured, and whether the time ran out."""
    deadline = time.monotonic() + (timeout or float("inf"))
    masker, tail, captured = LineMasker(), bytearray(), bytearray()
    pipes = [pipe for pipe in (child.stdout, child.stderr) if pipe]
    logged, timed_out, began = pipes[-1], False, time.monotonic()
    alarms = [interrupts.alarm] if cancellable else []
    while pipes or child.returncode is None:
        if cancellable:
            pause(0)
        if time.monotonic() > deadline:
            timed_out = child.poll() is None
            break
        if not pipes:
            with suppress(subprocess.TimeoutExpired):
                child.wait(_POLL_SECONDS)
            continue
        had_ended = child.poll() is not None
        # Each waking takes a core from the compilers, so a long command is looked at less often.
        now = time.monotonic()
        longest = 0 if had_ended else min(now - began, deadline - now, _LONGEST_POLL_SECONDS)
        watched = [pipe.fileno() for pipe in pipes] + alarms
        woken = select.select(watched, [], [], max(longest, _POLL_SECONDS))[0]
        if not (ready := [pipe for pipe in pipes if pipe.fileno() in woken]) and had_ended:
            # Something that it left in the background still holds a pipe.
            break
        for pipe in ready:
            if not (chunk := os.read(pipe.fileno(), 65536)):
                pipes.remove(pipe)
            elif pipe is not logged:
                captured += chunk
            else:
                tail += chunk
                del tail[: -_TAIL_BYTES - 1]
                if sink and (lines := masker.feed(chunk)):
                    sink(lines)
    if sink and (rest := masker.finish()):
        sink(rest)
    if len(tail) > _TAIL_BYTES:
        # The cut may have gone through a secret, which masking would then not know.
        del tail[: tail.find(b"\n", 0, -1) + 1 or _TAIL_BYTES // 2]
    return printable(tail.decode(errors="replace")), bytes(captured), timed_out


def _end_session(leader: subprocess.Popen[bytes]) -> None:
    """Goes by session, because ninja and others put each child in a process group of its own."""
    for ending in (signal.SIGTERM, signal.SIGKILL):
        deadline = time.monotonic() + _grace()
        signalled: set[int] = set()
        while (members := _session_members(leader.pid)) and time.monotonic() < deadline:
            for pid in members - signalled:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, ending)
            signalled |= members
            time.sleep(0.01)
        if not members:
            break
    leader.wait()


def _session_members(session: int) -> set[int]:
    members = set()
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        with suppress(OSError):
            if os.getsid(pid) == session:
                state = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1]
                if state != b"Z":
                    members.add(pid)
    return members
