"""Edits the symbols of a static library in ways that no program of binutils can."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ... import ar

_GLOBAL_BINDING, _SYMBOL_TABLE, _VISIBILITY = 1, 2, 3


@dataclass(frozen=True)
class Definition:
    name: str
    _spelling: memoryview
    _entry: memoryview
    _info: int
    """The place of st_info in the entry. st_other and st_shndx follow it."""

    def make_reference(self) -> None:
        symbol_type = self._entry[self._info] & 0xF
        self._entry[4:] = bytes(len(self._entry) - 4)
        self._entry[self._info] = _GLOBAL_BINDING << 4 | symbol_type

    def start_name_with(self, letter: str) -> None:
        self._spelling[0] = ord(letter)

    def make_visible(self) -> None:
        self._entry[self._info + 1] &= ~_VISIBILITY


def editing(library: Path) -> Iterator[Definition]:
    """Yields what its objects offer to others, and then saves the edits."""
    archive = bytearray(library.read_bytes())
    for _, member in ar.members(archive):
        if bytes(member[:4]) == b"\x7fELF":
            yield from _definitions(member)
    library.write_bytes(archive)


def _definitions(file: memoryview) -> Iterator[Definition]:
    order, is_wide = "<" if file[5] == 1 else ">", file[4] == 2
    start, size, count = struct.unpack_from(order + ("40xQ10xHH" if is_wide else "32xI10xHH"), file)
    layout = order + ("4xI16xQQI" if is_wide else "4xI8xIII")
    sections = [struct.unpack_from(layout, file, start + n * size) for n in range(count)]
    entry_size, info = (24, 4) if is_wide else (16, 12)
    for kind, offset, length, link in sections:
        if kind != _SYMBOL_TABLE:
            continue
        _, strings_at, strings_length, _ = sections[link]
        strings = bytes(file[strings_at : strings_at + strings_length])
        for at in range(offset, offset + length, entry_size):
            entry = file[at : at + entry_size]
            if entry[info] >> 4 and any(entry[info + 2 : info + 4]):
                (name_at,) = struct.unpack_from(order + "I", entry)
                name = strings[name_at : strings.index(0, name_at)].decode()
                yield Definition(name, file[strings_at + name_at :], entry, info)
