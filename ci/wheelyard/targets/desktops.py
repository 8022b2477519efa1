"""What the platform tags of macOS and Windows promise."""

import re
from dataclasses import dataclass

MACHO_CPUS = {0x01000007: "x86_64", 0x0100000C: "arm64", 7: "i386", 18: "ppc", 0x01000012: "ppc64"}
PE_CPUS = {0x8664: "win_amd64", 0x14C: "win32", 0xAA64: "win_arm64"}
"""By the header's machine, the tag of the wheels that may hold it."""
ALSO_RUNS = {"win_amd64": ("win32",), "win_arm64": ("win32", "win_amd64")}
# Of the older groups of CPUs, only what a Python of today can load.
_SLICES = {
    "universal2": ("x86_64", "arm64"),
    "arm64": ("arm64",),
    **dict.fromkeys(("x86_64", "intel", "fat64", "fat3", "universal"), ("x86_64",)),
}
_FIRST_MACOS = {"arm64": (11, 0)}
# By minor version, the oldest macOS that CPython itself runs on.
_PYTHON_NEEDS = {13: (10, 13), 14: (10, 15)}


@dataclass(frozen=True, order=True)
class MacMachine:
    cpu: str
    oldest: tuple[int, int]

    @property
    def needs_signature(self) -> bool:
        return self.cpu == "arm64"


def mac_machines(platforms: list[str], python_tag: str) -> list[MacMachine]:
    """For each CPU that the tags name, the oldest macOS on which the wheel can be installed."""
    minor = min(map(int, re.findall(r"cp3(\d{1,3})", python_tag)), default=0)
    pythons = max((each for since, each in _PYTHON_NEEDS.items() if minor >= since), default=(0, 0))
    machines = []
    for each in platforms:
        if found := re.fullmatch(r"macosx_(\d{1,4})_(\d{1,4})_(\w+)", each):
            version = max((int(found[1]), int(found[2])), pythons)
            for cpu in _SLICES.get(found[3], ()):
                machines.append(MacMachine(cpu, max(version, _FIRST_MACOS.get(cpu, version))))
    return sorted({each.cpu: each for each in sorted(machines, reverse=True)}.values())


def windows_machines(platforms: list[str]) -> list[str]:
    return [each for each in platforms if each in PE_CPUS.values()]
