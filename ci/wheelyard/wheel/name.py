"""Wheel file names and their tags."""

import re
from dataclasses import dataclass

from packaging.tags import Tag, parse_tag
from packaging.utils import canonicalize_name, canonicalize_version, parse_wheel_filename

from wheelyard.targets.interpreters import Interpreter
from wheelyard.targets.target import PLATFORMS, Target

_FAMILIES = "|".join(name for name, offer in PLATFORMS.items() if offer.is_linux)
_LEGACY_FLOORS = {"manylinux1": "2_5", "manylinux2010": "2_12", "manylinux2014": "2_17"}


def escaped(project: str) -> str:
    return canonicalize_name(project).replace("-", "_")


@dataclass(frozen=True)
class WheelName:
    """Each part is spelled as in the file name."""

    project: str
    version: str
    build: str
    python: str
    abi: str
    platform: str

    @staticmethod
    def parse(filename: str) -> "WheelName":
        """Raises ValueError for what is no wheel name."""
        parse_wheel_filename(filename)
        project, version, *build, python, abi, platform = filename.removesuffix(".whl").split("-")
        return WheelName(project, version, "".join(build), python, abi, platform)

    def __str__(self) -> str:
        return "-".join(filter(None, (self.project, self.version, self.build, self.tag))) + ".whl"

    @property
    def dist_info(self) -> str:
        return f"{self.project}-{self.version}.dist-info"

    @property
    def tag(self) -> str:
        return f"{self.python}-{self.abi}-{self.platform}"

    @property
    def tags(self) -> frozenset[Tag]:
        return parse_tag(self.tag)

    @property
    def platforms(self) -> list[str]:
        return self.platform.split(".")

    @property
    def is_abi3(self) -> bool:
        return not {"abi3", "abi3t"}.isdisjoint(self.abi.split("."))

    @property
    def serves_several_pythons(self) -> bool:
        return self.is_abi3 or self.abi == "none"

    @property
    def is_pure(self) -> bool:
        return self.platform == "any"

    @property
    def linux(self) -> list["LinuxPlatform"]:
        return [found for each in self.platforms if (found := LinuxPlatform.parse(each))]

    @property
    def floors(self) -> list["LinuxPlatform"]:
        """The oldest of its Linux platforms, for each family and CPU."""
        newest_first = sorted(self.linux, key=lambda each: each.libc_version, reverse=True)
        oldest = {(each.family, each.arch): each for each in newest_first}
        return [oldest[key] for key in sorted(oldest)]

    def runs_on(self, target: Target) -> bool:
        """Whether the Python and ABI tags admit the target's interpreter."""
        supported = Interpreter.parse(target.python).supported_tags(["any"])
        return not supported.isdisjoint(parse_tag(f"{self.python}-{self.abi}-any"))

    def differs_from(self, version: str) -> bool:
        """False for no version at all."""
        return bool(version) and canonicalize_version(version) != canonicalize_version(self.version)


@dataclass(frozen=True)
class LinuxPlatform:
    family: str
    libc: str
    """As `2_17`. Empty for a bare `linux_*` tag."""
    arch: str

    @staticmethod
    def parse(platform: str) -> "LinuxPlatform | None":
        if found := re.fullmatch(rf"({_FAMILIES})_(\d+_\d+)_(\w+)", platform):
            return LinuxPlatform(*found.groups())
        family, _, arch = platform.partition("_")
        if family in _LEGACY_FLOORS:
            return LinuxPlatform("manylinux", _LEGACY_FLOORS[family], arch)
        return LinuxPlatform("linux", "", arch) if family == "linux" else None

    @property
    def libc_version(self) -> tuple[int, ...]:
        return tuple(int(part) for part in self.libc.split("_") if part)

    def __str__(self) -> str:
        return "_".join(filter(None, (self.family, self.libc, self.arch)))

    @property
    def with_aliases(self) -> str:
        legacy = _LEGACY_FLOORS if self.family == "manylinux" else {}
        aliases = [f"{old}_{self.arch}" for old, libc in legacy.items() if libc == self.libc]
        return ".".join([*aliases, str(self)])
