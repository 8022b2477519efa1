"""Lock files: the exact packages of each component."""

import sys
import time
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from wheelyard.config.settings import Settings
from wheelyard.errors import InfraError, UsageError
from wheelyard.record.lock import Lock
from wheelyard.system import documents, process, resources, terminal
from wheelyard.system.files import locked, short_hash, write_whole
from wheelyard.toolchain.catalog import SUBDIRS, Component

INSTALLER_FILES = ("install_toolchain.py", "terminate.cc", "emulated_exec.c")
SHIPPED = resources.DOCKER / "locks"
_SOLUTION_LIFE_SECONDS = 86400
_SOLVE_TIMEOUT_SECONDS = 900


@dataclass(frozen=True)
class Locked:
    name: str
    lock: Lock

    @cached_property
    def key(self) -> str:
        """Names the prefix, and changes with anything that changes what is in it."""
        packages = (package.sha256 for package in self.lock.packages)
        return f"{self.name}-{short_hash(_installer_text(), *packages)[:10]}"


@cache
def _installer_text() -> str:
    return "".join((resources.DOCKER / name).read_text("utf-8") for name in INSTALLER_FILES)


def installer(channel: str, cache_dir: Path) -> list[str | Path]:
    script = resources.DOCKER / INSTALLER_FILES[0]
    return [sys.executable, script, "--channel", channel, "--cache", cache_dir / "downloads"]


def solve(component: Component, channel: str, cache_dir: Path) -> Lock:
    platform = SUBDIRS[component.arch]
    argv = [
        *installer(channel, cache_dir),
        "solve",
        platform,
        component.glibc,
        "--",
        *component.specs,
    ]
    done = process.run(argv, capture=True, timeout=_SOLVE_TIMEOUT_SECONDS)
    if done.ok:
        return documents.decode(done.stdout, Lock, "the solver's answer")
    problem = f"cannot solve {' '.join(component.specs)} for {platform}: {done.last_lines()}"
    if any(sign in done.output for sign in ("Cannot solve", "MatchSpec")):
        raise UsageError(problem, f"Check that {channel} has them for glibc {component.glibc}.")
    raise InfraError(problem, "Check the network, or set WY_CONDA_CHANNEL to a mirror.")


def lock_for(component: Component, settings: Settings) -> Locked:
    """The shipped lock, or else a solution that the cache keeps."""
    if (shipped := SHIPPED / f"{component.name}.json").exists():
        return Locked(component.name, documents.load(shipped, Lock))
    inputs = short_hash(settings.conda_channel, component.arch, component.glibc, *component.specs)
    path = settings.cache_dir / f"solutions/{component.name}-{inputs}.json"
    with locked(path.with_suffix(".lock")):
        # A project's libraries follow their fixes. A compiler stays as it was first solved.
        life = _SOLUTION_LIFE_SECONDS if component.name == "native" else float("inf")
        if not path.exists() or time.time() - path.stat().st_mtime > life:
            terminal.say(f"solving {' '.join(component.specs)} for {component.arch}")
            lock = solve(component, settings.conda_channel, settings.cache_dir)
            write_whole(path, documents.encode(lock))
    return Locked(component.name, documents.load(path, Lock))
