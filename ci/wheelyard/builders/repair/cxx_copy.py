"""Keeps a bundled C++ runtime apart from the system's, which other packages load beside it."""

import re
import struct
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.hash import ELFHashTable

NAME = "libstdc++.so.6"
_FAMILIES = {b"GLIBCXX": b"WHEELXX", b"CXXABI": b"WHLABI"}
_UNIQUE, _WEAK = 10, 2


def keep_apart(path: Path, *, is_runtime: bool) -> None:
    """For the runtime, and each binary that links to it.

    Its symbol versions get other names, so that no reference binds to the system's. And its unique
    symbols, of which the loader would keep one for both runtimes, become ordinary ones.
    """
    data = bytearray(path.read_bytes())
    with path.open("rb") as stream:
        file = ELFFile(stream)
        word = struct.Struct("<I" if file.little_endian else ">I")
        for section in file.iter_sections():
            kind, start = section["sh_type"], section["sh_offset"]
            if kind in ("SHT_GNU_verdef", "SHT_GNU_verneed"):
                strings = file.get_section(section["sh_link"])["sh_offset"]
                for hash_at, name_at in _versions(data, start, word, kind == "SHT_GNU_verdef"):
                    name = _rename(data, strings + word.unpack_from(data, name_at)[0])
                    word.pack_into(data, hash_at, ELFHashTable.elf_hash(name))
            elif kind == "SHT_DYNSYM" and is_runtime:
                first = start + (4 if file.elfclass == 64 else 12)
                for at in range(first, start + section["sh_size"], section["sh_entsize"]):
                    if data[at] >> 4 == _UNIQUE:
                        data[at] = _WEAK << 4 | data[at] & 0xF
    path.write_bytes(data)


def _versions(
    data: bytearray, start: int, word: struct.Struct, are_defined: bool
) -> list[tuple[int, int]]:
    """The places of each version's hash, and of the offset of its name."""

    def chain(at: int, next_field: int) -> list[int]:
        entries = [at]
        while step := word.unpack_from(data, entries[-1] + next_field)[0]:
            entries.append(entries[-1] + step)
        return entries

    def details(at: int, field: int) -> int:
        return at + int(word.unpack_from(data, at + field)[0])

    if are_defined:
        return [(at + 8, details(at, 12)) for at in chain(start, 16)]
    return [(at, at + 8) for library in chain(start, 12) for at in chain(details(library, 8), 12)]


def _rename(data: bytearray, at: int) -> bytes:
    name = bytes(data[at : data.index(0, at)])
    name = re.sub(rb"^(GLIBCXX|CXXABI)(?=_)", lambda found: _FAMILIES[found[1]], name)
    data[at : at + len(name)] = name
    return name
