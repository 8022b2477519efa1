"""Whether the Pythons that the tag admits can import each extension module."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import PurePosixPath

from packaging.tags import Tag

from wheelyard.gate.facts import Linux, Mac, Windows
from wheelyard.gate.fault import Fault, Rule
from wheelyard.wheel import exports
from wheelyard.wheel.name import WheelName
from wheelyard.wheel.policy import Policy

RULES = {
    "extension-suffix": Rule(
        "No Python that the tag admits would import this module.",
        "Remove stale build products, or correct the tag.",
    ),
    "abi3": Rule(
        "An abi3 module uses more than the stable ABI of its oldest Python.",
        "Define Py_LIMITED_API for that Python, or drop the abi3 tag.",
    ),
}
_CPYTHON_SUFFIX = re.compile(r"\.cpython-(?P<abi>3(?P<minor>\d+)[a-z]*)(-(?P<system>.+))?\.so")
_PYPY_SUFFIX = re.compile(r"\.pypy(?P<version>\d+)-(?P<abi>pp\d+)(-(?P<system>.+))?\.so")
_STABLE_SUFFIX = re.compile(r"\.(?P<abi>abi3t?)(-(?P<system>.+))?\.so")
_WINDOWS_SUFFIX = re.compile(r"\.(?P<abi>cp3\d+t?|pypy\d+-pp\d+)-(?P<system>win\w+)\.pyd")
_FIRST_MINOR_WITH_ABI3T = 15


def linux_faults(linux: Linux) -> Iterator[Fault]:
    policy = linux.policy
    yield from _suffix_faults(linux, lambda suffix, tag: _fits_linux(suffix, tag, policy))
    if linux.wheel.name.is_abi3:
        yield from _abi3_faults(linux)


def mac_faults(mac: Mac) -> Iterator[Fault]:
    yield from _suffix_faults(mac, _fits_mac)
    yield from _imported_abi3_faults(mac)


def windows_faults(windows: Windows) -> Iterator[Fault]:
    yield from _suffix_faults(windows, _fits_windows)
    yield from _imported_abi3_faults(windows)


def _suffix_faults(
    facts: Linux | Mac | Windows, is_fitting: Callable[[str, Tag], bool]
) -> Iterator[Fault]:
    name = facts.wheel.name
    builds: dict[str, dict[str, bool]] = {}
    for member, module in facts.modules.items():
        suffix = "".join(PurePosixPath(member).suffixes)
        fits = any(is_fitting(suffix, tag) for tag in name.tags)
        builds.setdefault(module, {})[member] = fits
    for fitting in builds.values():
        # A wheel may carry one build of a module for each Python.
        harmless = any(fitting.values()) or (name.abi == "none" and len(fitting) > 1)
        for member in (member for member, fits in fitting.items() if not fits):
            yield Fault("extension-suffix", member, f"its suffix does not fit {name.tag}", harmless)


def _fits_linux(suffix: str, tag: Tag, policy: Policy) -> bool:
    if found := _CPYTHON_SUFFIX.fullmatch(suffix):
        systems = policy.multiarch(int(found["minor"]))
        return (not systems or found["system"] in systems) and _fits_python(suffix, tag)
    found = _PYPY_SUFFIX.fullmatch(suffix) or _STABLE_SUFFIX.fullmatch(suffix)
    return not (found and policy.is_another_cpus(found["system"])) and _fits_python(suffix, tag)


def _fits_mac(suffix: str, tag: Tag) -> bool:
    found = _CPYTHON_SUFFIX.fullmatch(suffix) or _PYPY_SUFFIX.fullmatch(suffix)
    return (not found or found["system"] == "darwin") and _fits_python(suffix, tag)


def _fits_windows(suffix: str, tag: Tag) -> bool:
    """There is no suffix for the stable ABI: such a module is a bare `.pyd`."""
    if not (found := _WINDOWS_SUFFIX.fullmatch(suffix)):
        return not suffix.startswith((".abi3.", ".cpython-"))
    elsewhere = re.sub(r"^cp", "cpython-", found["abi"])
    return found["system"] == tag.platform and _fits_python(f".{elsewhere}.so", tag)


def _fits_python(suffix: str, tag: Tag) -> bool:
    """A bare `.so` fits, and so does the suffix of an implementation that is not known here."""
    if found := _CPYTHON_SUFFIX.fullmatch(suffix):
        return (tag.interpreter if tag.abi == "none" else tag.abi) == f"cp{found['abi']}"
    if found := _PYPY_SUFFIX.fullmatch(suffix):
        own = tag.abi == f"pypy{found['version']}_{found['abi']}"
        bare = (tag.interpreter, tag.abi) == (f"pp{found['version']}", "none")
        return own or bare
    if found := _STABLE_SUFFIX.fullmatch(suffix):
        free_threaded = re.fullmatch(r"cp\d+t|abi3t", tag.abi)
        minor = re.fullmatch(r"cp3(\d+)", tag.interpreter)
        if found["abi"] == "abi3t" and minor and int(minor[1]) < _FIRST_MINOR_WITH_ABI3T:
            return False
        return found["abi"] == "abi3t" or not free_threaded
    return True


def _abi3_faults(linux: Linux) -> Iterator[Fault]:
    for member, elf in linux.binaries.items():
        # A dependency's library can have Py names of its own.
        links_others = any(load.unmet for load in linux.loads if member in load.members)
        symbols = [
            symbol
            for symbol in elf.imports
            if re.match(r"_?Py[A-Z_]", symbol)
            and (symbol in _stable_abi() or symbol not in linux.definers)
            and (not links_others or _is_pythons(symbol))
        ]
        yield from _unstable(member, symbols, linux.wheel.name)


def _imported_abi3_faults(facts: Mac | Windows) -> Iterator[Fault]:
    for member, binary in facts.binaries.items() if facts.wheel.name.is_abi3 else ():
        yield from _unstable(member, filter(_is_pythons, binary.python_imports), facts.wheel.name)


def _is_pythons(symbol: str) -> bool:
    return symbol in _stable_abi() or symbol in exports.of_any_python()


def _unstable(member: str, symbols: Iterable[str], name: WheelName) -> Iterator[Fault]:
    added, oldest = _stable_abi(), min(map(int, re.findall(r"cp3(\d+)", name.python)), default=2)
    for symbol in sorted(symbols):
        if symbol not in added:
            yield Fault("abi3", member, f"{symbol} is not in the stable ABI")
        elif added[symbol] > oldest:
            message = f"{symbol} joined the stable ABI in 3.{added[symbol]}, after 3.{oldest}"
            yield Fault("abi3", member, message)


@cache
def _stable_abi() -> Mapping[str, int]:
    """abi3audit's table: each symbol, with the minor version that added it."""
    from abi3info import DATAS, FUNCTIONS

    tables = (FUNCTIONS, DATAS)
    return {symbol.name: entry.added.minor for each in tables for symbol, entry in each.items()}
