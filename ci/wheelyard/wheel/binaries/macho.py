"""What each slice of a Mach-O file asks of the Mac that loads it."""

import hashlib
import mmap
import re
import struct
from dataclasses import dataclass
from typing import IO, Any, Literal

from wheelyard.targets.desktops import MACHO_CPUS

_THIN = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xfe\xed\xfa\xcf", b"\xfe\xed\xfa\xce")
_FAT = (b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")
# Java's class files have the same magic, and then a version of 45 or more.
_MAX_SLICES = 30
_SYSTEMS = {1: "macOS", 2: "iOS", 3: "tvOS", 4: "watchOS", 6: "Mac Catalyst", 7: "iOS Simulator"}
_MODULE_INIT = re.compile(rb"\0_Py(?:Init|ModExport)_([^\0]+)")
_SIGNATURE, _CODE_DIRECTORY = 0xFADE0CC0, 0xFADE0C02
_HASHES = {1: "sha1", 2: "sha256", 3: "sha256", 4: "sha384"}
_WEAK_REFERENCE = 0x40

Signature = Literal["valid", "missing", "stale"]


class BadMachO(Exception):
    pass


@dataclass(frozen=True)
class Slice:
    cpu: str
    is_program: bool
    system: str
    oldest: tuple[int, int]
    """The oldest release of the system that it was built for."""
    install_name: str
    needed: tuple[str, ...]
    """Without the weak ones, which may be absent."""
    rpaths: tuple[str, ...]
    module_inits: frozenset[str]
    """The names of the extension modules that it can be."""
    python_imports: frozenset[str]
    signature: Signature


def is_macho(start: bytes) -> bool:
    return start.startswith(_THIN) or (
        start.startswith(_FAT) and 0 < int.from_bytes(start[4:8], "big") < _MAX_SLICES
    )


def read_macho(file: IO[bytes]) -> dict[str, Slice]:
    """The loadable slices, by CPU. The file must have a name."""
    from macholib import mach_o
    from macholib.MachO import MachO

    loadable = (mach_o.MH_EXECUTE, mach_o.MH_DYLIB, mach_o.MH_BUNDLE)
    try:
        headers = MachO(file.name, allow_unknown_load_commands=True).headers
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            slices = [_slice(h, data) for h in headers if h.header.filetype in loadable]
    except (ValueError, OSError, OverflowError, struct.error) as error:
        # macholib describes its file objects, which differ from run to run.
        raise BadMachO(re.sub(r" in <.*", "", str(error))) from None
    return {each.cpu: each for each in slices}


def _slice(header: Any, data: mmap.mmap) -> Slice:
    from macholib import mach_o as m

    def commands(*kinds: int) -> list[Any]:
        return [body for command, body, _ in header.commands if command.cmd in kinds]

    def texts(*kinds: int) -> tuple[str, ...]:
        rests = (rest for command, _, rest in header.commands if command.cmd in kinds)
        return tuple(rest.partition(b"\0")[0].decode(errors="replace") for rest in rests)

    ends = (each.fileoff + each.filesize for each in commands(m.LC_SEGMENT, m.LC_SEGMENT_64))
    if max(ends, default=0) > min(header.size, len(data) - header.offset):
        raise ValueError("it is cut short")
    built_for = [(each.platform, each.minos) for each in commands(m.LC_BUILD_VERSION)]
    built_for += [(1, each.version) for each in commands(m.LC_VERSION_MIN_MACOSX)]
    built_for += [(2, each.version) for each in commands(m.LC_VERSION_MIN_IPHONEOS)]
    system, version = min(built_for, default=(1, 0))
    inits, imports = _symbols(header, data, commands(m.LC_SYMTAB), commands(m.LC_DYSYMTAB))
    signatures = [_signature(data, header.offset, c.dataoff) for c in commands(m.LC_CODE_SIGNATURE)]
    return Slice(
        cpu=MACHO_CPUS.get(header.header.cputype, f"CPU {header.header.cputype:#x}"),
        is_program=header.header.filetype == m.MH_EXECUTE,
        system=_SYSTEMS.get(system, f"system {system}"),
        oldest=(version >> 16, version >> 8 & 0xFF),
        install_name="".join(texts(m.LC_ID_DYLIB)),
        needed=texts(m.LC_LOAD_DYLIB, m.LC_REEXPORT_DYLIB, m.LC_LOAD_UPWARD_DYLIB),
        rpaths=texts(m.LC_RPATH),
        module_inits=inits,
        python_imports=imports,
        signature=signatures[0] if signatures else "missing",
    )


def _symbols(
    header: Any, data: mmap.mmap, tables: list[Any], dynamic: list[Any]
) -> tuple[frozenset[str], frozenset[str]]:
    """macholib would make an object for each symbol, and a large library has a million."""
    if not (tables and dynamic):
        return frozenset(), frozenset()
    table, start = tables[0], header.offset
    names = b"\0" + data[start + table.stroff : start + table.stroff + table.strsize]
    entry = struct.Struct(f"{header.endian}I2xH{8 if header.header.cputype >> 24 else 4}x")
    first = start + table.symoff + dynamic[0].iundefsym * entry.size
    imports = (
        names[at + 2 : names.find(b"\0", at + 1)]
        for at, flags in entry.iter_unpack(data[first : first + dynamic[0].nundefsym * entry.size])
        if names.startswith((b"_Py", b"__Py"), at + 1) and not flags & _WEAK_REFERENCE
    )
    return (
        frozenset(each.decode(errors="replace") for each in _MODULE_INIT.findall(names)),
        frozenset(each.decode(errors="replace") for each in imports),
    )


def _signature(data: mmap.mmap, start: int, offset: int) -> Signature:
    """Whether the pages still have the hashes that were signed. The signer does not matter."""
    blob = start + offset
    try:
        magic, _, count = struct.unpack_from(">III", data, blob)
        places = struct.iter_unpack(">4xI", data[blob + 12 : blob + 12 + 8 * min(count, 64)])
        for directory in (blob + each for (each,) in places if magic == _SIGNATURE):
            kind, hashes, pages, limit, size, algorithm, shift = struct.unpack_from(
                ">I12xI8xIIBBxB", data, directory
            )
            if kind != _CODE_DIRECTORY or algorithm not in _HASHES:
                continue
            step, limit = 1 << shift if shift else limit, min(limit, len(data) - start)
            found = b"".join(
                hashlib.new(
                    _HASHES[algorithm], data[start + at : start + min(at + step, limit)]
                ).digest()[:size]
                for at in range(0, limit, max(step, 512))
            )
            signed = data[directory + hashes : directory + hashes + pages * size]
            return "valid" if found == signed else "stale"
    except struct.error:
        pass
    return "stale"
