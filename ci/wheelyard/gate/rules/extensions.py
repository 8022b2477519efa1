"""Whether the Pythons that the tag admits can import each extension module."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from packaging.tags import Tag

from wheelyard.gate.facts import Linux
from wheelyard.gate.fault import Fault, Rule
from wheelyard.wheel import exports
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
_FIRST_MINOR_WITH_ABI3T = 15


def linux_faults(linux: Linux) -> Iterator[Fault]:
    yield from _suffix_faults(linux)
    if linux.wheel.name.is_abi3:
        yield from _abi3_faults(linux)


def _suffix_faults(linux: Linux) -> Iterator[Fault]:
    name = linux.wheel.name
    builds: dict[str, dict[str, bool]] = {}
    for member, module in linux.modules.items():
        suffix = "".join(PurePosixPath(member).suffixes)
        fits = any(_fits(suffix, tag, linux.policy) for tag in name.tags)
        builds.setdefault(module, {})[member] = fits
    for fitting in builds.values():
        # A wheel may carry one build of a module for each Python.
        harmless = any(fitting.values()) or (name.abi == "none" and len(fitting) > 1)
        for member in (member for member, fits in fitting.items() if not fits):
            yield Fault("extension-suffix", member, f"its suffix does not fit {name.tag}", harmless)


def _fits(suffix: str, tag: Tag, policy: Policy) -> bool:
    """A bare `.so` fits, and so does the suffix of an implementation that is not known here."""
    if found := _CPYTHON_SUFFIX.fullmatch(suffix):
        abi = tag.interpreter if tag.abi == "none" else tag.abi
        systems = policy.multiarch(int(found["minor"]))
        return abi == f"cp{found['abi']}" and (not systems or found["system"] in systems)
    if found := _PYPY_SUFFIX.fullmatch(suffix):
        own = tag.abi == f"pypy{found['version']}_{found['abi']}"
        bare = (tag.interpreter, tag.abi) == (f"pp{found['version']}", "none")
        return (own or bare) and not policy.is_another_cpus(found["system"])
    if found := _STABLE_SUFFIX.fullmatch(suffix):
        free_threaded = re.fullmatch(r"cp\d+t|abi3t", tag.abi)
        minor = re.fullmatch(r"cp3(\d+)", tag.interpreter)
        if found["abi"] == "abi3t" and minor and int(minor[1]) < _FIRST_MINOR_WITH_ABI3T:
            return False
        can_load = found["abi"] == "abi3t" or not free_threaded
        return can_load and not policy.is_another_cpus(found["system"])
    return True


def _abi3_faults(linux: Linux) -> Iterator[Fault]:
    # abi3audit's table of the stable ABI.
    from abi3info import DATAS, FUNCTIONS

    added = {
        symbol.name: entry.added.minor
        for table in (FUNCTIONS, DATAS)
        for symbol, entry in table.items()
    }
    oldest = min(map(int, re.findall(r"cp3(\d+)", linux.wheel.name.python)), default=2)
    for member, elf in linux.binaries.items():
        # A dependency's library can have Py names of its own.
        links_others = any(load.unmet for load in linux.loads if member in load.members)
        for symbol in sorted(s for s in elf.imports if re.match(r"_?Py[A-Z_]", s)):
            if symbol not in added:
                anothers = links_others and symbol not in exports.of_any_python()
                if symbol not in linux.definers and not anothers:
                    yield Fault("abi3", member, f"{symbol} is not in the stable ABI")
            elif added[symbol] > oldest:
                message = f"{symbol} joined the stable ABI in 3.{added[symbol]}, after 3.{oldest}"
                yield Fault("abi3", member, message)
