"""Lock files: the exact packages of each component."""

import json
import sys
import time
from pathlib import Path

import msgspec

from wheelyard.config.settings import ToolchainSettings
from wheelyard.errors import InfraError, UsageError
from wheelyard.record.lock import Lock, LockedPackage
from wheelyard.system import documents, process, terminal
from wheelyard.system.files import locked, short_hash, write_whole
from wheelyard.toolchain.component import Component, Locked
from wheelyard.toolchain.installer.sources import UNSOLVABLE

SHIPPED = Path(__file__).with_name("locked")
MIRROR_HINT = "Check the network and the free disk space, or set WY_CONDA_CHANNEL to a mirror."
_SOLUTION_LIFE_SECONDS = 86400
_SOLVE_TIMEOUT_SECONDS = 900


def mirrors(settings: ToolchainSettings) -> str:
    return json.dumps({"conda": settings.conda_channel})


def installer(settings: ToolchainSettings) -> list[str | Path]:
    program = [sys.executable, "-P", "-m", "wheelyard.toolchain.installer"]
    return [
        *program,
        "--mirrors",
        mirrors(settings),
        "--downloads",
        settings.cache_dir / "downloads",
    ]


def solve(component: Component, settings: ToolchainSettings) -> Lock:
    wants = msgspec.json.encode(component.wants).decode()
    argv = [*installer(settings), "solve", wants]
    done = process.run(argv, capture=True, timeout=_SOLVE_TIMEOUT_SECONDS)
    if done.ok:
        packages = msgspec.json.decode(done.stdout, type=tuple[LockedPackage, ...])
        return Lock(documents.FORMAT, component.wants[0].platform, packages)
    problem = f"cannot solve {_described(component)}: {done.last_lines()}"
    if done.status == UNSOLVABLE:
        raise UsageError(
            problem, f"Check that {settings.conda_channel} has them for this platform."
        )
    raise InfraError(problem, MIRROR_HINT)


def shipped_lock(component: Component) -> Locked | None:
    path = SHIPPED / f"{component.name}.json"
    return Locked(component, documents.load(path, Lock)) if path.exists() else None


def lock_for(component: Component, settings: ToolchainSettings, solutions: Path) -> Locked:
    """The shipped lock, or else a solution that is kept in the folder `solutions`."""
    if shipped := shipped_lock(component):
        return shipped
    inputs = short_hash(mirrors(settings), repr(component.wants))
    path = solutions / f"{component.name}-{inputs}.json"
    with locked(path.with_suffix(".lock")):
        if not (lock := _kept_solution(path, component)):
            terminal.say(f"solving {_described(component)}")
            write_whole(path, documents.encode(lock := solve(component, settings)))
    return Locked(component, lock)


def _kept_solution(path: Path, component: Component) -> Lock | None:
    try:
        lock = documents.load(path, Lock)
    except UsageError:
        return None
    is_old = time.time() - path.stat().st_mtime > _SOLUTION_LIFE_SECONDS
    return None if component.follows_fixes and is_old else lock


def _described(component: Component) -> str:
    return "; ".join(f"{' '.join(want.specs)} for {want.platform}" for want in component.wants)
