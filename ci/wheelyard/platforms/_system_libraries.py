"""The libraries, beyond the C and C++ runtimes, that a policy lets wheels take from the system."""

from collections.abc import Mapping

from wheelyard.targets.platform import Platform
from wheelyard.toolchain import catalog
from wheelyard.toolchain.component import Component, FromDebian

# The older the headers, the less they offer that the oldest systems lack.
_SUITE = "bullseye"
_LATER_SUITES = {"ppc64le": "bookworm", "s390x": "bookworm", "riscv64": catalog.DEBIAN}
_ZLIB = {"libz.so.1": ("zlib1g", "zlib1g-dev")}
_GLIB = ("libglib2.0-0", "libglib2.0-dev")
_RENAMED_SINCE = {"libglib2.0-0": "libglib2.0-0t64", "libglib2.0-dev": "libgio-2.0-dev"}
_PACKAGES: Mapping[str, Mapping[str, tuple[str, ...]]] = {
    "musllinux": _ZLIB,
    "manylinux": {
        **_ZLIB,
        "libexpat.so.1": ("libexpat1", "libexpat1-dev"),
        **{f"lib{name}-2.0.so.0": _GLIB for name in ("glib", "gobject", "gthread")},
        "libX11.so.6": ("libx11-6", "libx11-dev", "x11proto-dev"),
        "libXext.so.6": ("libxext6", "libxext-dev"),
        "libXrender.so.1": ("libxrender1", "libxrender-dev"),
        "libICE.so.6": ("libice6", "libice-dev"),
        "libSM.so.6": ("libsm6", "libsm-dev"),
        "libGL.so.1": ("libgl1", "libgl-dev", "libglx-dev"),
    },
}


def component(platform: Platform) -> Component:
    cpu, libraries = platform.cpu, _PACKAGES[platform.family]
    suite = _LATER_SUITES.get(cpu.name, _SUITE)
    names = list(dict.fromkeys(name for each in libraries.values() for name in each))
    if suite == catalog.DEBIAN:
        names = [_RENAMED_SINCE.get(name, name) for name in names]
    return Component(
        f"system-{platform.family}-{cpu.name}",
        (FromDebian(cpu.debian, tuple(names), suite),),
        "system_libraries",
        {"libraries": list(libraries)},
        layer="lent",
    )
