"""Rules on a Linux wheel's ELF files."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from wheelyard.gate.rules import Fault
from wheelyard.wheel import policy as policies
from wheelyard.wheel.binaries.elf import MACHINES, Elf
from wheelyard.wheel.name import WheelName
from wheelyard.wheel.policy import Policy
from wheelyard.wheel.scan import Scan

_LARGEST_PAGE = {"aarch64": 2**16, "ppc64": 2**16, "ppc64le": 2**16}
_SHARED_LIBRARY = re.compile(r"\.so(\.\d+)*$")
_TAGGED_SUFFIX = re.compile(r"\.cpython-(\d+[a-z]*)-(\w+)-linux-\w+\.so$")
_SUFFIX_ARCH = {"i386": "i686", "arm": "armv7l", "powerpc64le": "ppc64le", "powerpc64": "ppc64"}


def module_name(member: str, elf: Elf) -> str:
    """The dotted name of an extension module, or "" for any other binary."""
    path = PurePosixPath(policies.installed_path(member))
    stem = path.name.partition(".")[0]
    parts = (*path.parent.parts, *([] if stem == "__init__" else [stem]))
    has_init = any(init.partition("_")[2] == "".join(parts[-1:]) for init in elf.module_inits)
    importable = path.suffix == ".so" and all(part.isidentifier() for part in parts)
    return ".".join(parts) if has_init and importable else ""


def native_binaries(binaries: Mapping[str, Elf], arch: str) -> dict[str, Elf]:
    return {
        m: elf for m, elf in binaries.items() if elf.loadable and elf.machine == MACHINES.get(arch)
    }


def policy_of(name: WheelName) -> Policy | None:
    """The strictest one that the tags promise."""
    promised = [each for each in name.linux if each.family == "manylinux"]
    oldest = min(promised, key=lambda each: each.libc_version, default=None)
    return policies.policy_for(oldest.libc_version, oldest.arch) if oldest else None


def binary_faults(name: WheelName, scan: Scan, excluded: Collection[str]) -> Iterator[Fault]:
    for member, problem in sorted(scan.bad_binaries.items()):
        yield Fault("elf-damaged", member, problem, harmless=not _SHARED_LIBRARY.search(member))
    arches = sorted({each.arch for each in name.linux})
    has_native = any(native_binaries(scan.binaries, arch) for arch in arches)
    for member, elf in scan.binaries.items():
        if elf.loadable and not any(elf.machine == MACHINES.get(a, elf.machine) for a in arches):
            # Firmware, GPU code and test data are ELF too, and nothing loads them.
            loaded = bool(module_name(member, elf)) or (
                bool(arches) and (not has_native or _is_needed(member, scan))
            )
            message = f"it is for {elf.arch}, but the tag says {' and '.join(arches) or 'any'}"
            yield Fault("elf-machine", member, message, harmless=not loaded)
    for arch in arches:
        native = native_binaries(scan.binaries, arch)
        for member, elf in native.items():
            yield from _file_faults(member, elf, arch)
        yield from _suffix_faults(name, native, arch)
        if name.is_abi3:
            yield from _abi3_faults(name, native)
        if policy := policy_of(name):
            yield from policy_faults(native, policy)
            for member, library in policies.missing_libraries(native, policy, excluded):
                # The install check shows whether a dependency's wheel or a plugin's host has it.
                yield Fault(
                    "library-missing",
                    member,
                    f"it needs {library}",
                    harmless=_points_at_another_wheel(member, native[member], native),
                )


def policy_faults(binaries: Mapping[str, Elf], policy: Policy) -> Iterator[Fault]:
    for member, elf in binaries.items():
        for need in policy.too_new(elf):
            symbols = ", ".join(f"{symbol}@{need.version}" for symbol in sorted(need.symbols)[:5])
            message = f"{symbols or need.version} from {need.library} is too new for {policy.name}"
            yield Fault("symbol-version", member, message)
        for symbol in policy.forbidden_symbols(elf):
            yield Fault("symbol-forbidden", member, f"{policy.name} does not allow {symbol}")


def _is_needed(member: str, scan: Scan) -> bool:
    return any(PurePosixPath(member).name in elf.needed for elf in scan.binaries.values())


def _points_at_another_wheel(member: str, elf: Elf, binaries: Mapping[str, Elf]) -> bool:
    own = {policies.installed_path(name).partition("/")[0] for name in binaries}
    folder = posixpath.dirname(policies.installed_path(member))
    for rpath in elf.rpaths:
        if not policies.leaves_install(member, rpath):
            target = posixpath.normpath(posixpath.join(folder, rpath.partition("/")[2]))
            if target != "." and target.partition("/")[0] not in own:
                return True
    return False


def _file_faults(member: str, elf: Elf, arch: str) -> Iterator[Fault]:
    if outside := [rpath for rpath in elf.rpaths if policies.leaves_install(member, rpath)]:
        more = f", and {len(outside) - 1} more" if len(outside) > 1 else ""
        yield Fault("rpath", member, f"its RPATH has {outside[0] or 'an empty entry'}{more}")
    if elf.page_size < (largest := _LARGEST_PAGE.get(arch, 2**12)):
        message = f"its segments are aligned to {elf.page_size} bytes, and {arch} needs {largest}"
        yield Fault("page-alignment", member, message)
    if elf.x86_level > 1:
        yield Fault("elf-isa", member, f"it is marked as needing x86-64-v{elf.x86_level}")


def _suffix_faults(name: WheelName, binaries: Mapping[str, Elf], arch: str) -> Iterator[Fault]:
    abis = set(name.abi.split("."))
    modules: dict[str, list[tuple[str, bool]]] = {}
    for member, elf in binaries.items():
        if module := module_name(member, elf):
            fits = not (
                member.endswith(".abi3.so") and all(re.fullmatch(r"cp\d+t", a) for a in abis)
            )
            if found := _TAGGED_SUFFIX.search(member):
                pythons = set(name.python.split(".")) if abis == {"none"} else abis
                fits = f"cp{found[1]}" in pythons and _SUFFIX_ARCH.get(found[2], found[2]) == arch
            modules.setdefault(module, []).append((member, fits))
    for builds in modules.values():
        # A wheel may carry one build of a module for each Python.
        for member, fits in builds:
            if not fits:
                harmless = any(other for _, other in builds) or ("none" in abis and len(builds) > 1)
                yield Fault(
                    "extension-suffix", member, f"its suffix does not fit {name.tag}", harmless
                )


def _abi3_faults(name: WheelName, binaries: Mapping[str, Elf]) -> Iterator[Fault]:
    # abi3audit's table of the stable ABI.
    from abi3info import DATAS, FUNCTIONS

    added = {
        symbol.name: (entry.added.major, entry.added.minor)
        for table in (FUNCTIONS, DATAS)
        for symbol, entry in table.items()
    }
    minors = [int(found) for found in re.findall(r"cp3(\d+)", name.python)]
    oldest = (3, min(minors, default=2))
    for member, elf in binaries.items():
        for symbol in sorted(s for s in elf.imports if re.match(r"_?Py[A-Z_]", s)):
            if symbol not in added:
                yield Fault("abi3", member, f"{symbol} is not in the stable ABI")
            elif added[symbol] > oldest:
                message = (
                    f"{symbol} joined the stable ABI in 3.{added[symbol][1]}, after 3.{oldest[1]}"
                )
                yield Fault("abi3", member, message)
