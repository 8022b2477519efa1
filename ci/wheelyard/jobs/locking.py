"""`lock`: solves the packages of every target once, and keeps them in the project."""

from collections.abc import Iterator
from dataclasses import dataclass

from wheelyard.config.request import Request
from wheelyard.config.settings import Config
from wheelyard.errors import UsageError
from wheelyard.jobs.definitions import load_jobs
from wheelyard.jobs.session import job_configs
from wheelyard.record.lock import Lock
from wheelyard.system import terminal
from wheelyard.toolchain.locks import solve
from wheelyard.workspace import lock_file, native, needs
from wheelyard.workspace.lock_file import Key


@dataclass(frozen=True)
class Locking:
    before: dict[Key, Lock]
    after: dict[Key, Lock]

    def changes(self) -> Iterator[str]:
        for key in sorted(self.before.keys() - self.after.keys()):
            yield f"removed the solution for {key[1]}"
        for key, lock in sorted(self.after.items()):
            if not (old := self.before.get(key)):
                yield f"added a solution for {key[1]}"
            elif old != lock:
                yield f"upgraded the solution for {key[1]}"
                versions = {each.name: each.version for each in old.packages}
                for each in (each for each in lock.packages if each not in old.packages):
                    yield f"  {each.name} {versions.get(each.name, '(new)')} -> {each.version}"


def lock(request: Request, *, upgrade: bool = False) -> Locking:
    """Covers `build` and every job. With options, it adds their targets and removes nothing."""
    if not request.source.is_dir():
        raise UsageError(f"{request.source} is not a folder", "Name the project's folder.")
    before = lock_file.read(request.source) or {}
    is_whole = not (request.pythons or request.platforms or request.arches or request.envs)
    after = {} if is_whole and not request.overrides else dict(before)
    done = set()
    for config in _configs(request):
        for component in native.solved_daily(config.settings, config.root).values():
            if (key := lock_file.key_of(component)) in done:
                continue
            done.add(key)
            if upgrade or key not in before:
                terminal.say(f"solving {key[1]}")
                with native.explaining_floor(needs.platform_of(config.settings)):
                    after[key] = solve(component, config.settings)
            else:
                after[key] = before[key]
    lock_file.write(request.source, after)
    return Locking(before, after)


def _configs(request: Request) -> Iterator[Config]:
    for job in (None, *load_jobs(request.source)):
        yield from map(native.with_external, job_configs(request, job))
