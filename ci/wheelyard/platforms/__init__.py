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

    def libc_version(self, platform: Platform) -> tuple[str, str]:
        """What `platform.libc_ver()` gives there."""

    def standalone_libc(self, cpu: Cpu) -> str:
        """Its name in uv's list of Pythons."""

    def uv_platform(self, platform: Platform) -> str:
        """For uv's --python-platform. Empty if that has no name for it."""

    def has_conda_packages(self, cpu: Cpu) -> bool:
        """Whether conda-forge's Pythons and libraries are for it."""

    def components(self, platform: Platform, host: Cpu) -> dict[Role, Component]:
        """The target's compiler, and what runs its programs. Raises UsageError if there is none."""

    def compiler(self, platform: Platform, installed: Installed, *, bundles_cxx: bool) -> Compiler:
        """`bundles_cxx` asks for a C++ runtime of the wheel's own, and not the system's."""

    def executor(
        self, platform: Platform, installed: Mapping[Role, Installed], host: Cpu
    ) -> Executor: ...

    def newest_runnable(self, cpu: Cpu, host: Cpu) -> tuple[int, ...]:
        """The version of the C library that given wheels run on here. Empty if none can."""

    def shipped(self) -> Iterable[tuple[Platform, Cpu]]:
        """The platforms, each with a build machine, whose components have locks in the package."""


def family_of(platform: Platform) -> Family:
    return family_named(platform.family)


def family_named(name: str) -> Family:
    return import_module(f"{__name__}.{name}")
