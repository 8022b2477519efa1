"""Lock files: the exact packages of each component."""

import json
import sys
import time
from pathlib import Path

import msgspec

from wheelyard import __version__
from wheelyard.config.settings import ToolchainSettings
from wheelyard.errors import InfraError, UsageError
from wheelyard.record.lock import Lock, LockedPackage
from wheelyard.system import documents, process, terminal
from wheelyard.system.files import locked, short_hash, write_whole
from wheelyard.system.units import some_of
from wheelyard.toolchain.component import Component, Locked
from wheelyard.toolchain.installer.sources import Unsolvable

SHIPPED = Path(__file__).with_name("locked")
MIRROR_HINT = (
    "Check the network and the free disk space, or name a mirror in WY_CONDA_CHANNEL or "
    "WY_DEBIAN_MIRRORS."
)
_SOLUTION_LIFE_SECONDS = 86400
_SOLVE_TIMEOUT_SECONDS = 900


class Lacking(UsageError):
    """The source has no such component."""


def mirrors(settings: ToolchainSettings, **more: str) -> str:
    return json.dumps({"conda": settings.conda_channel, "debian": settings.debian_mirrors, **more})


def installer(settings: ToolchainSettings) -> list[str | Path]:
    archive = settings.target_python.partition("#sha256=")[0]
    sources = mirrors(settings, archive=Path(archive).as_uri() if archive[:1] == "/" else archive)
    program = [sys.executable, "-P", "-m", "wheelyard.toolchain.installer"]
    return [*program, "--mirrors", sources, "--downloads", settings.cache_dir / "downloads"]


def solve(component: Component, settings: ToolchainSettings) -> Lock:
    wants = msgspec.json.encode(component.wants).decode()
    argv = [*installer(settings), "solve", wants]
    done = process.run(argv, capture=True, timeout=_SOLVE_TIMEOUT_SECONDS)
    if done.ok:
        packages = msgspec.json.decode(done.stdout, type=tuple[LockedPackage, ...])
        return Lock(documents.FORMAT, component.wants[0].platform, packages)
    problem = f"cannot solve {_described(component)}: {done.last_lines()}"
    if done.status == Unsolvable.status:
        raise Lacking(problem, "Check the names, and that they are there for this platform.")
    raise InfraError(problem, MIRROR_HINT)


def shipped_lock(component: Component) -> Locked | None:
    path = SHIPPED / f"{component.name}.json"
    return Locked(component, documents.load(path, Lock)) if path.exists() else None


def lock_for(component: Component, settings: ToolchainSettings, solutions: Path) -> Locked:
    """A solution that is kept in the folder `solutions`, else the shipped lock, else a new one."""
    path = _solution_path(component, settings, solutions)
    if not path.exists() and (shipped := shipped_lock(component)):
        return shipped
    with locked(path.with_suffix(".lock")):
        if lock := _kept_solution(path, component):
            return Locked(component, lock)
        absence = path.with_suffix(".absent")
        if absence.exists() and not _is_old(absence):
            raise Lacking(absence.read_text("utf-8"))
        try:
            return solved_again(component, settings, solutions)
        except Lacking as error:
            # Where something else will serve, each run would otherwise wait to learn this again.
            if component.stand_in or component.is_optional:
                write_whole(absence, error.message.encode())
            raise


def solved_again(component: Component, settings: ToolchainSettings, solutions: Path) -> Locked:
    terminal.say(f"solving {_described(component)}")
    lock = solve(component, settings)
    write_whole(_solution_path(component, settings, solutions), documents.encode(lock))
    return Locked(component, lock)


def _solution_path(component: Component, settings: ToolchainSettings, solutions: Path) -> Path:
    inputs = short_hash(__version__, mirrors(settings), repr(component.wants))
    return solutions / f"{component.name}-{inputs}.json"


def _kept_solution(path: Path, component: Component) -> Lock | None:
    try:
        lock = documents.load(path, Lock)
    except UsageError:
        return None
    return None if component.follows_fixes and _is_old(path) else lock


def _is_old(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > _SOLUTION_LIFE_SECONDS


def _described(component: Component) -> str:
    return "; ".join(f"{some_of(want.specs, 8)} for {want.platform}" for want in component.wants)
