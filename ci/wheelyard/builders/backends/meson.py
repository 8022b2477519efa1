"""Meson, by itself or under meson-python."""

from collections.abc import Collection

from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.layout import Toolchain

_FILE = "cross.ini"
_PROGRAMS = {"c": "cc", "cpp": "c++", "exe_wrapper": "emulate"}
_PROGRAMS |= {name: name for name in ("ar", "strip", "pkg-config", "cmake")}


def contribution(toolchain: Toolchain, requirements: Collection[str]) -> Contribution:
    if toolchain.compiler == toolchain.build_compiler:
        return Contribution()
    cpu, path = toolchain.platform.cpu, toolchain.work / _FILE
    binaries = "".join(f"{role} = '{toolchain.bin / name}'\n" for role, name in _PROGRAMS.items())
    text = (
        f"[binaries]\n{binaries}\n[properties]\nneeds_exe_wrapper = true\n\n[host_machine]\n"
        f"system = 'linux'\ncpu_family = '{cpu.family}'\ncpu = '{cpu.name}'\n"
        f"endian = '{cpu.byte_order}'\n"
    )
    option = ("setup-args", f"--cross-file={path}")
    return Contribution(
        files={_FILE: text},
        variables={"WY_MESON_CROSS_FILE": str(path)},
        config_settings=(option,) if "meson-python" in requirements else (),
    )
