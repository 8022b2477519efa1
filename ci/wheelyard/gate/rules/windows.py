"""Whether the Windows and the Python that the tag admits can load the wheel's DLLs."""

import posixpath
import re
from collections.abc import Iterator
from itertools import filterfalse

from wheelyard.gate.facts import Windows
from wheelyard.gate.fault import REBUILD, Fault, Rule
from wheelyard.gate.rules._fixtures import is_fixture
from wheelyard.gate.rules._others import extends_a_dependency, misfits, opener_of
from wheelyard.wheel import layout
from wheelyard.wheel.name import WheelName
from wheelyard.wheel.policy import is_excluded

RULES = {
    "pe-machine": Rule(
        "A Windows wheel's binary is for another CPU or system than the tag.",
        "Build with the compiler for the tag's CPU, and keep other binaries out of the wheel.",
    ),
    "pe-damaged": Rule("A module or DLL is not a valid PE file.", REBUILD),
    "pe-library": Rule(
        "A needed DLL is neither where Windows looks for it in the wheel, nor part of Windows.",
        "Bundle it with delvewheel, or add it to WY_EXCLUDE_LIBRARIES if users have it.",
    ),
    "pe-python": Rule(
        "A module is linked to the DLL of another Python than the tag's.",
        "Link to the import library of the Python that it is built for: for abi3, python3.lib.",
    ),
}
_PYTHON = re.compile(r"(python\d+t?(_d)?|libpypy[\d.]+-c|python-native)\.dll")
# Python's installer brings these, and every Windows that it supports has those.
_WITH_PYTHON = re.compile(
    r"(vcruntime140(_1)?|(api|ext)-ms-.*|ucrtbase|combase|bcryptprimitives|shcore|d3d12)\.dll"
)
_DEBUG_RUNTIME = re.compile(r"(ucrtbase|(vcruntime|msvc[pr]|vcomp|concrt)\d+(_\d)?)d(_\w+)?\.dll")
_REDISTRIBUTABLE = re.compile(r"(vcruntime|msvcp|vcomp|concrt|vccorlib|vcamp|mfc)140u?(_\w+)?\.dll")


def wants_text(member: str, data: bytes) -> bool:
    return member.endswith((".py", ".pth")) and b"add_dll_directory" in data


def windows_faults(windows: Windows) -> Iterator[Fault]:
    yield from misfits(windows, "pe-machine", "pe-damaged", windows.machine)
    bundled: dict[str, list[str]] = {}
    for member in windows.binaries:
        bundled.setdefault(posixpath.basename(member).lower(), []).append(member)
    excluded = [each.lower() for each in windows.wheel.settings.exclude_libraries]
    for member, binary in windows.binaries.items():
        for dll in binary.needed:
            if _PYTHON.fullmatch(dll) and dll not in bundled:
                yield from _python_faults(member, dll, windows)
            elif not _is_on_every_machine(dll, windows.machine) and not is_excluded(dll, excluded):
                yield from _library_faults(member, dll, bundled, windows)


def _is_on_every_machine(dll: str, machine: str) -> bool:
    # delvewheel's lists, which are taken from Windows' installation discs.
    from delvewheel._dll_list import MachineType, ignore_names

    system = ignore_names[MachineType.platform_tag_to_type(machine)]
    return dll in system or bool(_WITH_PYTHON.fullmatch(dll))


def _python_faults(member: str, dll: str, windows: Windows) -> Iterator[Fault]:
    name = windows.wheel.name
    if (wanted := _python_dlls(name)) and dll not in wanted:
        module = windows.modules.get(member)
        # A wheel may carry one build of a module for each Python.
        has_others = list(windows.modules.values()).count(module or "") > 1
        message = f"it needs {dll}, but {name.python}-{name.abi} has {wanted[0]}"
        yield Fault("pe-python", member, message, harmless=has_others or not module)


def _python_dlls(name: WheelName) -> list[str]:
    """Those that every Python of the tag has. Empty for a Python that is not known here."""
    if "abi3t" in name.abi.split("."):
        return ["python3t.dll"]
    abi = name.python if name.abi == "none" else name.abi
    if found := re.fullmatch(r"cp(3\d+)(t?)m?", abi):
        return [f"python{found[1]}{found[2]}.dll", f"python3{found[2]}.dll"]
    if found := re.match(r"(?:pypy|pp)3(\d+)", abi):
        return [f"libpypy3.{found[1]}-c.dll", "libpypy3-c.dll"]
    return ["python3.dll"] if name.is_abi3 or name.python.startswith("py") else []


def _library_faults(
    member: str, dll: str, bundled: dict[str, list[str]], windows: Windows
) -> Iterator[Fault]:
    wheel, binary, message = windows.wheel, windows.binaries[member], f"it needs {dll}"
    unused = member not in windows.modules and is_fixture(member, wheel)
    if copies := bundled.get(dll):
        # Windows looks beside the file that is opened, also for what that file's libraries need.
        is_library = member not in windows.modules and not binary.is_program
        folders = {posixpath.dirname(layout.place_of(each)) for each in copies}
        is_beside = posixpath.dirname(layout.place_of(member)) in folders or "/prefix" in folders
        if is_beside or is_library or any(wants_text(*each) for each in wheel.texts.items()):
            return
        message += f", and nothing adds the folder of {copies[0]} with os.add_dll_directory"
        if first := opener_of(wheel) or _other_user(dll, folders, windows):
            message, unused = f"{message}; {first} may load it first", True
    elif _DEBUG_RUNTIME.fullmatch(dll):
        message += ", a debug runtime that only Visual Studio installs"
    elif _REDISTRIBUTABLE.fullmatch(dll):
        message, unused = f"{message}, which only machines with the Visual C++ runtime have", True
    elif any(posixpath.basename(each).lower() == dll for each in wheel.zip.scan.pes):
        message += f", and the wheel's is not for {windows.machine}"
    elif extends_a_dependency(filterfalse(_PYTHON.fullmatch, binary.needed), wheel):
        message, unused = f"{message}, which a dependency's wheel may have", True
    yield Fault("pe-library", member, message, harmless=unused)


def _other_user(dll: str, folders: set[str], windows: Windows) -> str:
    """A module that does find the DLL, which then serves the whole process."""
    beside = (m for m in windows.modules if posixpath.dirname(layout.place_of(m)) in folders)
    return next((each for each in beside if dll in windows.binaries[each].needed), "")
