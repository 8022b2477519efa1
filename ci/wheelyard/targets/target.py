"""What one wheel is built for."""

import re
from dataclasses import dataclass, field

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
PURE = "any"
PLATFORMS = {
    DEFAULT_PLATFORM: Offer(ARCHES, pypy_arches=("x86_64", "aarch64", "i686")),
    "musllinux": Offer(ARCHES),
    "macos": Offer(("x86_64", "aarch64", "universal2"), ("x86_64", "aarch64"), is_linux=False),
    "windows": Offer(("x86_64", "i686", "aarch64"), ("x86_64",), is_linux=False),
    PURE: Offer(ARCHES, ARCHES, is_linux=False),
}
EVERY_ARCH = tuple(dict.fromkeys(arch for offer in PLATFORMS.values() for arch in offer.arches))


@dataclass(frozen=True)
class Target:
    python: str
    arch: str
    variant: str = ""
    platform: str = DEFAULT_PLATFORM
    raw: str = field(default="", kw_only=True)
    """cibuildwheel's identifier, for a target with no name here. The rest is then approximate."""
    package: str = field(default="", kw_only=True)
    """In a set: the package's folder."""

    @property
    def interpreter(self) -> Interpreter:
        return Interpreter.parse(self.python)

    @property
    def is_linux(self) -> bool:
        return self.platform in PLATFORMS and PLATFORMS[self.platform].is_linux

    @property
    def is_pure(self) -> bool:
        """Then `python` and `arch` say only where the wheel is built and tested."""
        return self.platform == PURE

    @property
    def id(self) -> str:
        return f"{label_of(self.package)}.{self._name}" if self.package else self._name

    @property
    def _name(self) -> str:
        if self.raw:
            return self.raw
        if self.is_pure:
            return "-".join(filter(None, ("py3", PURE, self.variant)))
        platform = "" if self.platform == DEFAULT_PLATFORM else self.platform
        return "-".join(filter(None, (self.interpreter.id, platform, self.arch, self.variant)))

    @property
    def without_python(self) -> tuple[str, ...]:
        """Targets that agree in this can share objects, and an abi3 wheel."""
        if self.raw:
            return re.sub(r"3\w*-", "-", self.raw, count=1), self.arch, self.variant, self.package
        return self.platform, self.arch, self.variant, self.package

    @property
    def why_absent(self) -> str:
        """Empty unless there is no such wheel anywhere."""
        if self.raw:
            return ""
        offer = PLATFORMS[self.platform]
        if self.arch not in offer.arches:
            return f"there is no {self.platform} for {self.arch}"
        if not self.interpreter.is_cpython and self.arch not in offer.pypy_arches:
            return f"there is no PyPy for {self.platform} on {self.arch}"
        return ""

    @property
    def env_names(self) -> tuple[str, ...]:
        """The project's envs that apply to this target without being asked for."""
        if self.is_pure:
            return ("default", PURE)
        python = ("py" if self.interpreter.is_cpython else "") + self.python.replace(".", "")
        pythons = () if self.raw.startswith("gp") else (python,)
        system = "linux" if self.is_linux else self.platform
        return ("default", *pythons, self.platform, f"{system}_{self.arch}")


HOST_TARGET = Target(HOST_PYTHON, HOST_ARCH)


def label_of(folder: str) -> str:
    """What starts the ids of a package's tasks. They name files and CI jobs."""
    return re.sub(r"\W+", "-", folder, flags=re.ASCII).strip("-") or "root"


def is_automatic_env(name: str) -> bool:
    machines = (f"{s}_{arch}" for s in ("linux", "macos", "windows") for arch in EVERY_ARCH)
    named = ("default", *PLATFORMS, "android", "ios", "pyodide", *machines)
    return name in named or bool(re.fullmatch(r"py3\d+t?|pypy3\d+", name))
