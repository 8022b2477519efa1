"""Platform families. Each file is one, and is named as its tags are."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Protocol

from wheelyard.config.settings import TargetSettings
from wheelyard.targets.cpus import Cpu
from wheelyard.targets.interpreters import Interpreter
from wheelyard.targets.platform import Platform
from wheelyard.toolchain.component import Component, Role
from wheelyard.toolchain.executors import Executor
from wheelyard.toolchain.layout import Compiler


@dataclass(frozen=True)
class Installed:
    """A component, where a target's commands find it."""

    key: str
    prefix: Path
    linked: Path


class Family(Protocol):
    def floor(self, settings: TargetSettings) -> tuple[int, int]: ...

    def multiarch(self, interpreter: Interpreter, cpu: Cpu) -> str:
        """What ends the suffix of an extension module."""

    def components(
        self, interpreter: Interpreter, platform: Platform, host: Cpu
    ) -> dict[Role, Component]:
        """The target's compiler, Python and emulator."""

    def compiler(self, platform: Platform, installed: Installed, *, bundles_cxx: bool) -> Compiler:
        """`bundles_cxx` asks for a C++ runtime of the wheel's own, and not the system's."""

    def executor(self, platform: Platform, installed: Mapping[Role, Installed]) -> Executor: ...

    def shipped(self) -> Iterable[tuple[Platform, Cpu]]:
        """The platforms, each with a build machine, whose components have locks in the package."""


def family_of(platform: Platform) -> Family:
    return family_named(platform.family)


def family_named(name: str) -> Family:
    return import_module(f"{__name__}.{name}")
