"""cibuildwheel's names for targets, and the machine that it needs for each."""

import re
from dataclasses import dataclass

from wheelyard.targets.interpreters import Interpreter, buildable_python
from wheelyard.targets.target import PLATFORMS, Target

_NAMED = {
    **{
        f"{platform}_{arch}": (platform, arch)
        for platform in ("manylinux", "musllinux")
        for arch in PLATFORMS[platform].arches
    },
    "macosx_x86_64": ("macos", "x86_64"),
    "macosx_arm64": ("macos", "aarch64"),
    "macosx_universal2": ("macos", "universal2"),
    "win_amd64": ("windows", "x86_64"),
    "win32": ("windows", "i686"),
    "win_arm64": ("windows", "aarch64"),
}
_PLACES = {
    **_NAMED,
    "android_arm64_v8a": ("android", "aarch64"),
    "android_x86_64": ("android", "x86_64"),
    "ios_arm64_iphoneos": ("ios", "aarch64"),
    "ios_arm64_iphonesimulator": ("ios", "aarch64"),
    "ios_x86_64_iphonesimulator": ("ios", "x86_64"),
    "pyodide_wasm32": ("pyodide", "wasm32"),
}
_SPELLED = {place: name for name, place in _NAMED.items()}
_IDENTIFIER = re.compile(r"(cp|pp|gp)3([1-9]\d?)(t|_\d+)?-(\w+)", re.ASCII)
# For each CPU, that of the machines which run its programs with no emulator.
_RUNS_ON = {
    "x86_64": "x86_64",
    "i686": "x86_64",
    "wasm32": "x86_64",
    "aarch64": "aarch64",
    "universal2": "aarch64",
}
_WHEEL_SYSTEMS = {"pyodide": "pyodide|pyemscripten"}


@dataclass(frozen=True)
class Host:
    system: str
    cpu: str
    emulates: bool = False
    """Whether its containers need QEMU."""


def target_of(identifier: str) -> Target:
    """The target is raw unless it has a name here. The ValueError says what was expected."""
    found = _IDENTIFIER.fullmatch(identifier)
    if not found or found[4] not in _PLACES:
        raise ValueError("one of cibuildwheel's identifiers, such as cp313-pyodide_wasm32")
    platform, arch = _PLACES[found[4]]
    python = f"{'pypy' if found[1] == 'pp' else ''}3.{found[2]}"
    python += "t" if (found[1], found[3]) == ("cp", "t") else ""
    named = Target(python, arch, platform=platform)
    if _is_buildable(python) and identifier_of(named) == identifier and not named.why_absent:
        return named
    return Target(python, arch, platform=platform, raw=identifier)


def _is_buildable(python: str) -> bool:
    try:
        return bool(buildable_python(python))
    except ValueError:
        return False


def identifier_of(target: Target) -> str:
    """Empty if cibuildwheel has no such platform."""
    place = _SPELLED.get((target.platform, target.arch))
    return target.raw or (f"{Interpreter.parse(target.python).id}-{place}" if place else "")


def cibuildwheel_platform(target: Target) -> str:
    return "linux" if target.is_linux else target.platform


def host_for(target: Target) -> Host:
    """The machine that can both build the target and run its tests."""
    cpu = _RUNS_ON.get(target.arch)
    if target.platform in ("macos", "windows", "ios"):
        return Host("windows" if target.platform == "windows" else "macos", cpu or target.arch)
    # Android's tools exist for one Linux CPU only.
    if target.platform == "android" or not cpu:
        return Host("linux", "x86_64", emulates=target.is_linux)
    return Host("linux", cpu)


def is_platform_of(identifier: str, platform_tag: str) -> bool:
    """Whether a wheel's platform tag is the identifier's, whatever oldest system it names."""
    place = identifier.partition("-")[2]
    if place.startswith("win"):
        return platform_tag == place
    system, _, machine = place.partition("_")
    system = _WHEEL_SYSTEMS.get(system, system)
    return bool(re.fullmatch(rf"({system})[\d_]+_{machine}", platform_tag))
