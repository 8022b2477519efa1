"""The machines that a platform tag stands for, spelled as targets are."""

import re
from dataclasses import dataclass

_FAMILIES = {"macosx": "macos", "win": "windows"}
_LEGACY = {
    "manylinux1": "manylinux_2_5",
    "manylinux2010": "manylinux_2_12",
    "manylinux2014": "manylinux_2_17",
    "win32": "win_i686",
}
_CPUS = {
    "amd64": ("x86_64",),
    "arm64": ("aarch64",),
    "intel": ("x86_64",),
    "universal2": ("x86_64", "aarch64"),
}
_FIRST_SYSTEM = {"macos-aarch64": (11, 0)}
"""No older one runs on that CPU, whatever a tag says."""


@dataclass(frozen=True, order=True)
class Floor:
    version: tuple[int, ...]
    family: str

    def __str__(self) -> str:
        return "_".join((self.family, *map(str, self.version)))


def places_of(platform: str, arch: str) -> list[str]:
    """Such as `manylinux-x86_64`, or `any`."""
    if platform == "any" or not arch:
        return [platform]
    return [f"{platform}-{cpu}" for cpu in _CPUS.get(arch, (arch,))]


def floors_of(tag: str) -> dict[str, Floor]:
    """For each place where one platform tag installs, the oldest system that it takes there."""
    first, bar, rest = tag.partition("_")
    found = re.fullmatch(r"([^_]*)((?:_\d+)*)_?(.*)", _LEGACY.get(first, first) + bar + rest)
    assert found
    family = _FAMILIES.get(found[1], found[1])
    version = tuple(int(part) for part in found[2].split("_") if part)
    return {
        place: Floor(max(version, _FIRST_SYSTEM.get(place, ())), family)
        for place in places_of(family, found[3])
    }
