"""One description of a target's tools, as its commands see them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelyard.targets.interpreters import Interpreter
from wheelyard.targets.platform import Platform
from wheelyard.toolchain.component import Role
from wheelyard.toolchain.executors import Direct, Executor


@dataclass(frozen=True)
class Compiler:
    identity: str
    """Changes with anything in it that could change what it makes."""
    triplet: str
    stem: Path | None = None
    """`<stem>-gcc` is its gcc. Without one, that is the runner's own, from PATH."""
    sysroot: Path | None = None
    """Without one, the runner's own headers and libraries are the target's."""
    libc_flags: tuple[str, ...] = ()
    """These turn a gcc from the C library that it was made for to the target's."""
    last_flags: tuple[str, ...] = ()
    """These win over the project's."""
    link_flags: tuple[str, ...] = ()
    runtime: tuple[Path, ...] = ()
    """Folders of the libraries that it links to, such as OpenMP's."""


@dataclass(frozen=True)
class Python:
    interpreter: Interpreter
    prefix: Path
    linked: Path
    """The prefix by way of the work folder, so that compiler commands match across machines."""
    multiarch: str
    is_described: bool = False
    """It is no more than the build Python's headers, with the target's sizes and byte order."""

    @property
    def executable(self) -> Path:
        return self.prefix / "bin/python"

    @property
    def include(self) -> Path:
        return self.linked / "include" / self.interpreter.folder

    @property
    def soabi(self) -> str:
        return f"{self.interpreter.module_tag}-{self.multiarch}"

    @property
    def extension_suffix(self) -> str:
        return f".{self.soabi}.so"


@dataclass(frozen=True)
class Toolchain:
    platform: Platform
    work: Path
    """The target's own folder. It has the same path on the host and in a container."""
    tools: Path
    compiler: Compiler
    build_compiler: Compiler
    """For programs that run on this machine during the build."""
    python: Python
    build_python: Python
    """The same version, for this machine."""
    real_python: Python | None
    """The one that runs checks and tests. Without one, a wheel is built and not run."""
    executor: Executor
    native: Path | None = None
    """The prefix of WY_NATIVE_PACKAGES, by way of the work folder."""
    system: Path | None = None
    """The prefix of the libraries that wheels take from the user's system. It is only linked to."""
    links: Mapping[Path, Path] = field(default_factory=dict)
    """Each installed prefix, with the link to it in the work folder."""
    parts: Mapping[Role, Path] = field(default_factory=dict)
    """Each role's link."""

    def prefix_of(self, role: Role) -> Path | None:
        """Where it is really installed. The folder's name is its key."""
        return next((p for p, link in self.links.items() if link == self.parts.get(role)), None)

    @property
    def bin(self) -> Path:
        return self.work / "bin"

    @property
    def emulator(self) -> Path | None:
        return None if isinstance(self.executor, Direct) else self.bin / "emulate"

    @property
    def user_prefix(self) -> Path:
        return self.work / "prefix"

    @property
    def build_venv(self) -> Path:
        return self.work / "build-venv"

    @property
    def target_venv(self) -> Path:
        """A link to the venv whose headers and libraries fit the target."""
        return self.work / "env"

    @property
    def library_prefixes(self) -> list[Path]:
        return [self.user_prefix, *filter(None, [self.native])]

    @property
    def searched_prefixes(self) -> list[Path]:
        """For headers and for linking."""
        return [*self.library_prefixes, *filter(None, [self.system])]

    @property
    def library_folders(self) -> list[Path]:
        folders = [prefix / lib for prefix in self.library_prefixes for lib in ("lib", "lib64")]
        if fortran := self.parts.get("fortran"):
            folders.append(fortran / "wheelyard/lib")
        return folders + [self.work / "cuda/lib64"] * ("cuda" in self.parts)

    def for_build_machine(self) -> "Toolchain":
        """For build requirements that must be compiled, and tools that the build makes."""
        if (self.build_compiler, self.build_python) == (self.compiler, self.python):
            return self
        return replace(
            self,
            work=self.work / "for-build",
            compiler=self.build_compiler,
            python=self.build_python,
            real_python=self.build_python,
            executor=Direct(),
            native=None,
            parts={r: link for r, link in self.parts.items() if r not in ("fortran", "cuda")},
            system=None,
        )
