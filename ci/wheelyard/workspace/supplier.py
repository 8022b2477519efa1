"""Locks and installs one target's components."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.config.settings import Settings
from wheelyard.system import terminal
from wheelyard.toolchain import locks
from wheelyard.toolchain.component import Component, Locked, Role
from wheelyard.toolchain.install import Gone, installed
from wheelyard.workspace.machine import Machine
from wheelyard.workspace.pins import Pins

Supplied = dict[Role, tuple[Locked, Path]]


def locks_of(
    components: Mapping[Role, Component], settings: Settings, pins: Pins, solutions: Path
) -> dict[Role, Locked]:
    """Leaves out what is optional and cannot be had."""

    def lock(component: Component) -> Locked | None:
        if pinned := pins.locks.get(component.name):
            return Locked(component, pinned)
        can_yield = component.stand_in or component.is_optional
        try:
            # The run that is replayed did without it.
            if not (can_yield and pins.locks and not locks.shipped_lock(component)):
                return locks.lock_for(component, settings, solutions)
        except locks.Lacking:
            if not can_yield:
                raise
        return lock(component.stand_in) if component.stand_in else None

    return {role: found for role, each in components.items() if (found := lock(each))}


@dataclass(frozen=True)
class Supplier:
    machine: Machine
    settings: Settings
    pins: Pins

    @property
    def _solutions(self) -> Path:
        # A release trusts no solution that another job could have written.
        kept_in = self.machine.folder if self.settings.release else self.settings.cache_dir
        return kept_in / "solutions"

    def locks(self, components: Mapping[Role, Component]) -> dict[Role, Locked]:
        return locks_of(components, self.settings, self.pins, self._solutions)

    def install(self, components: Mapping[Role, Locked]) -> Supplied:
        def hold_once(component: Locked) -> tuple[Locked, Path]:
            key = (self.settings.cache_dir, component.key)
            held, prefix = self.machine.once(key, lambda: self._hold(component))
            return replace(component, lock=held.lock), prefix

        with ThreadPoolExecutor() as pool:
            return dict(zip(components, pool.map(hold_once, components.values()), strict=True))

    def _hold(self, locked: Locked) -> tuple[Locked, Path]:
        try:
            return locked, self.machine.stack.enter_context(installed(locked, self.settings))
        except Gone:
            if locked.name in self.pins.locks:
                raise
        terminal.say(f"the mirror has replaced a package of {locked.name} with a newer one")
        locked = locks.solved_again(locked.component, self.settings, self._solutions)
        return locked, self.machine.stack.enter_context(installed(locked, self.settings))
