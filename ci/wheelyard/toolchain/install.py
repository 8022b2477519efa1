"""Installs locked components into this machine's cache, and keeps them whole while in use."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from wheelyard.config.settings import ToolchainSettings
from wheelyard.errors import InfraError, UsageError
from wheelyard.system import process, terminal
from wheelyard.system.units import format_size
from wheelyard.toolchain.component import Locked
from wheelyard.toolchain.installer.sources import Unsolvable, Withdrawn
from wheelyard.toolchain.locks import MIRROR_HINT, installer

_TIMEOUT_SECONDS = 3600
_POLL_SECONDS = 0.2


class Gone(InfraError):
    """The mirror has dropped a package that the lock names."""


def prefix_of(component: Locked, settings: ToolchainSettings) -> Path:
    """Resolved, since a prefix holds its own path."""
    return (settings.cache_dir / "toolchains").resolve() / component.key


def guard_of(prefix: Path) -> Path:
    """Users of a prefix share a lock on this file, which holds the prefix's fingerprint."""
    return prefix.with_name(f"{prefix.name}.lock")


def is_installed(component: Locked, settings: ToolchainSettings) -> bool:
    prefix = prefix_of(component, settings)
    return guard_of(prefix).exists() and _is_whole(prefix)


@contextmanager
def installed(component: Locked, settings: ToolchainSettings) -> Iterator[Path]:
    """No other run removes or installs the prefix again until the block ends."""
    prefix = prefix_of(component, settings)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with guard_of(prefix).open("a") as guard:
        while not (try_lock(guard, fcntl.LOCK_SH) and _is_whole(prefix)):
            fcntl.flock(guard, fcntl.LOCK_UN)
            if not try_lock(guard, fcntl.LOCK_EX):
                process.pause(_POLL_SECONDS)
            elif not _is_whole(prefix):
                if guard_of(prefix).stat().st_size and prefix.exists():
                    terminal.say(f"{component.name} has changed since it was installed")
                guard.truncate(0)
                _install(component, prefix, settings)
                guard_of(prefix).write_text(_fingerprint(prefix))
        os.utime(guard.fileno())
        yield prefix


def try_lock(guard: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(guard, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_whole(prefix: Path) -> bool:
    return prefix.is_dir() and guard_of(prefix).read_bytes() == _fingerprint(prefix).encode()


def _fingerprint(prefix: Path) -> str:
    """No edit, copy or restored CI cache keeps a file's time of last change."""
    files = ("-name", "__pycache__", "-prune", "-o", "!", "-type", "d")
    listing = process.run(["find", f"{prefix}/", *files, "-printf", r"%p %s %C@\n"], capture=True)
    if not listing.ok:
        raise InfraError(f"cannot read {prefix}:\n{listing.last_lines(5)}", "Remove that folder.")
    return hashlib.sha256(b"".join(sorted(listing.stdout.splitlines()))).hexdigest()


def _install(component: Locked, prefix: Path, settings: ToolchainSettings) -> None:
    from wheelyard.toolchain.installer.download import PROGRESS

    label = f"installing {component.name}"
    label += f" ({format_size(component.size)})" if component.size else ""
    terminal.say(label)
    complaints = []
    with (
        terminal.activity(label, component.size) as advance,
        tempfile.TemporaryDirectory() as folder,
    ):

        def follow(text: str) -> None:
            for line in text.splitlines():
                if line.startswith(PROGRESS):
                    advance(int(line.removeprefix(PROGRESS)))
                else:
                    complaints.append(line)

        (recipe := Path(folder, f"{component.key}.json")).write_bytes(component.recipe)
        argv = [*installer(settings), "install", prefix.parent, recipe]
        done = process.run(argv, sink=follow, timeout=_TIMEOUT_SECONDS)
    if not done.ok:
        said = "\n".join(complaints[-15:]).strip()
        kinds = {Withdrawn.status: Gone, Unsolvable.status: UsageError}
        kind = kinds.get(done.status, InfraError)
        raise kind(f"cannot install {component.name}:\n{said or done.ending}", MIRROR_HINT)
