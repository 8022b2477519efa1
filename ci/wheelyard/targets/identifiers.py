"""cibuildwheel's names for targets, and the machine that it needs for each."""

import re
from collections.abc import Sequence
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
_WINDOWS_ARCHS = {"win_amd64": "AMD64", "win32": "x86", "win_arm64": "ARM64"}
_IMAGES = {"2_17": "manylinux2014", "2_28": "manylinux_2_28"}
_ONE_IMAGE = ("armv7l", "riscv64")
_REPAIRS = {
    "linux": "auditwheel repair",
    "macos": "delocate-wheel -v --require-archs {delocate_archs}",
    "windows": "delvewheel repair -v",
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


def cibuildwheel_arch(target: Target) -> str:
    place = identifier_of(target).partition("-")[2]
    return _WINDOWS_ARCHS.get(place, place.partition("_")[2])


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


def runs_processes(target: Target) -> bool:
    """On phones and in a browser, a test command is one Python module and no shell."""
    return target.platform in PLATFORMS


def image_for(target: Target, glibc: str) -> tuple[str, str]:
    """The option that names a Linux target's image, and the image for that glibc, if any."""
    is_manylinux = target.platform == "manylinux"
    image = _IMAGES.get(glibc, "") if is_manylinux and target.arch not in _ONE_IMAGE else ""
    return f"{target.platform}-{target.arch}-image", image


def repair_command(target: Target, excluded: Sequence[str]) -> str:
    """Empty if cibuildwheel's own will do."""
    if not excluded or not (command := _REPAIRS.get(cibuildwheel_platform(target))):
        return ""
    # Double quotes suit both sh and cmd. delocate takes part of a name, and no pattern.
    names = [each.partition("*")[0] if target.platform == "macos" else each for each in excluded]
    options = " ".join(f'--exclude "{name}"' for name in names if name)
    return f"{command} {options} -w {{dest_dir}} {{wheel}}"
