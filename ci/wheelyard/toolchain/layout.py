"""One description of a target's tools, as its commands see them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.targets.target import Target


@dataclass(frozen=True)
class Toolchain:
    target: Target
    work: Path
    """The target's own folder. It has the same path on the host and in a container."""
    root: Path
    """Where the components are installed."""
    keys: Mapping[str, str]
    """The name of each role's prefix."""
    native: Path | None
    """The prefix of WY_NATIVE_PACKAGES."""
    foreign_image: str = ""
    """The id of a manylinux image, whose compilers and Python then replace ours."""

    def prefix(self, role: str) -> Path:
        if self.foreign_image and role in ("python", "build_python"):
            return Path(f"/opt/python/{self.target.interpreter}-{self.target.abi}")
        return self.root / self.keys[role]

    def linked(self, role: str) -> Path:
        """The prefix by way of the work folder, so that compiler commands match across machines."""
        return self.work / "toolchains" / self.keys[role]

    @property
    def identity(self) -> str:
        return self.foreign_image or self.keys["compiler"]

    @property
    def triplet(self) -> str:
        return f"{self.target.arch}-conda-linux-gnu"

    @property
    def bin(self) -> Path:
        return self.work / "bin"

    @property
    def sysroot(self) -> Path:
        return self.linked("compiler") / self.triplet / "sysroot"

    @property
    def user_prefix(self) -> Path:
        return self.work / "prefix"

    @property
    def library_prefixes(self) -> list[Path]:
        return [self.user_prefix, *([self.work / "native"] if self.native else [])]

    @property
    def library_folders(self) -> list[Path]:
        return [prefix / lib for prefix in self.library_prefixes for lib in ("lib", "lib64")]

    @property
    def python_include(self) -> Path:
        return self.prefix("python") / f"include/python{self.target.python}"

    @property
    def extension_suffix(self) -> str:
        return f".cpython-{self.target.abi[2:]}-{self.target.arch}-linux-gnu.so"

    @property
    def sysconfig_name(self) -> str:
        flags = "t" if self.target.python.endswith("t") else ""
        return f"_sysconfigdata_{flags}_linux_{self.target.arch}-linux-gnu"
