"""What one wheel is built for."""

import re
from dataclasses import dataclass

from wheelyard.targets.cpus import CPUS, HOST_ARCH
from wheelyard.targets.interpreters import HOST_PYTHON, Interpreter

ARCHES = tuple(name for name, cpu in CPUS.items() if cpu.family)


@dataclass(frozen=True)
class Offer:
    """The CPUs that a platform has wheels for."""

    arches: tuple[str, ...]
    pypy_arches: tuple[str, ...] = ()
    is_linux: bool = True


DEFAULT_PLATFORM = "manylinux"
PLATFORMS = {
    DEFAULT_PLATFORM: Offer(ARCHES, pypy_arches=("x86_64", "aarch64", "i686")),
    "musllinux": Offer(ARCHES),
}


@dataclass(frozen=True)
class Target:
    python: str
    arch: str
    variant: str = ""
    platform: str = DEFAULT_PLATFORM

    @property
    def interpreter(self) -> Interpreter:
        return Interpreter.parse(self.python)

    @property
    def id(self) -> str:
        platform = "" if self.platform == DEFAULT_PLATFORM else self.platform
        return "-".join(filter(None, (self.interpreter.id, platform, self.arch, self.variant)))

    @property
    def without_python(self) -> tuple[str, str, str]:
        """Targets that agree in this can share objects, and an abi3 wheel."""
        return self.platform, self.arch, self.variant

    @property
    def why_absent(self) -> str:
        """Empty unless there is no such wheel anywhere."""
        offer = PLATFORMS[self.platform]
        if self.arch not in offer.arches:
            return f"there is no {self.platform} for {self.arch}"
        if not self.interpreter.is_cpython and self.arch not in offer.pypy_arches:
            return f"there is no PyPy for {self.platform} on {self.arch}"
        return ""

    @property
    def env_names(self) -> tuple[str, ...]:
        """The project's envs that apply to this target without being asked for."""
        python = ("py" if self.interpreter.is_cpython else "") + self.python.replace(".", "")
        machine = [f"linux_{self.arch}"] if PLATFORMS[self.platform].is_linux else []
        return ("default", python, self.platform, *machine)


HOST_TARGET = Target(HOST_PYTHON, HOST_ARCH)


def is_automatic_env(name: str) -> bool:
    named = ("default", *PLATFORMS, *(f"linux_{arch}" for arch in ARCHES))
    return name in named or bool(re.fullmatch(r"py3\d+t?|pypy3\d+", name))
