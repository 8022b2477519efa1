"""What an ELF file asks of the system that loads it, and what it offers."""

import re
import struct
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_D_TAG_COMMON as TAGS
from elftools.elf.enums import ENUM_E_MACHINE

from wheelyard.targets.cpus import CPUS, Cpu

MAGIC = b"\x7fELF"
_WEAK = 2
_EXECUTE = 1
_ARM_SOFT_FLOAT = 0x200
_X86_ISA_NEEDED = struct.pack("<II", 0xC0008002, 4)
# These ABIs are older than PT_GNU_STACK, so a file that lacks it is taken to run its stack.
_STACK_RUNS_BY_DEFAULT = ("EM_X86_64", "EM_386", "EM_ARM", "EM_S390")
_MAX_VERSIONS = 2**15
_POSITION_INDEPENDENT_PROGRAM = 0x08000000
_MODULE_INIT = re.compile(rb"Py(?:Init|ModExport)[^\0]*")


class BadElf(Exception):
    pass


@dataclass(frozen=True)
class VersionNeed:
    library: str
    version: str
    symbols: tuple[str, ...]


@dataclass(frozen=True)
class Elf:
    machine: str
    bits: int
    byte_order: str
    soft_float: bool
    loadable: bool
    is_program: bool
    loader: str
    """The path of the loader that a program names."""
    soname: str
    needed: tuple[str, ...]
    rpaths: tuple[str, ...]
    uses_runpath: bool
    version_needs: tuple[VersionNeed, ...]
    imports: frozenset[str]
    """Undefined symbols that are not weak."""
    module_inits: frozenset[str]
    export_hashes: "array[int]" = field(repr=False)
    """A large library's names would take hundreds of megabytes."""
    executable_stack: bool
    page_size: int
    """The largest page size with which the file can be mapped."""
    debug_bytes: int
    raised_isa: str
    """The level above its CPU's baseline that the file is marked as needing, if any."""

    def runs_on(self, cpu: Cpu) -> bool:
        own = (ENUM_E_MACHINE.get(self.machine), self.bits, self.byte_order)
        return own == (cpu.elf_machine, cpu.bits, cpu.byte_order) and not self.soft_float

    @property
    def arch(self) -> str:
        """The CPU's name, or else a description."""
        floats = " soft-float" if self.soft_float else ""
        unknown = f"{self.bits}-bit {self.byte_order}-endian{floats} {self.machine}"
        return next((name for name, cpu in CPUS.items() if self.runs_on(cpu)), unknown)


class Wanted:
    """Symbol names, to be looked for in many files."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = {hash(name.encode()): name for name in names}

    def defined_in(self, elf: Elf) -> set[str]:
        return {self._names[each] for each in self._names.keys() & elf.export_hashes}


def read_elf(stream: BinaryIO) -> Elf:
    try:
        return _read(ELFFile(stream))
    except (ELFError, ConstructError, struct.error, ValueError, OverflowError, OSError) as error:
        raise BadElf(str(error)) from None


def _read(file: Any) -> Elf:
    segments = [file._get_segment_header(n) for n in range(file.num_segments())]
    # Section objects are slow to make, and a hash table's parses all its entries.
    headers = [file._get_section_header(n) for n in range(file.num_sections())]
    sections = {file._get_section_name(header): header for header in headers}
    by_type = {segment["p_type"]: segment for segment in segments}
    loads = [segment for segment in segments if segment["p_type"] == "PT_LOAD"]
    # A file of debug information keeps the headers of the binary that it was split from.
    hollow = ".text" in sections and sections[".text"]["sh_type"] == "SHT_NOBITS"
    dynamic = _Dynamic(file, [] if hollow else segments, headers)
    (imports, by_version), exports = dynamic.imports(), dynamic.export_hashes()
    loader = ""
    if (named := by_type.get("PT_INTERP")) and not hollow:
        loader = _text(_bytes(file, named["p_offset"], named["p_filesz"]), 0)
    soname, runpaths = "".join(dynamic.texts("DT_SONAME")[:1]), dynamic.texts("DT_RUNPATH")
    stack = by_type.get("PT_GNU_STACK")
    return Elf(
        machine=str(file["e_machine"]),
        bits=file.elfclass,
        byte_order="little" if file.little_endian else "big",
        soft_float=file["e_machine"] == "EM_ARM" and bool(file["e_flags"] & _ARM_SOFT_FLOAT),
        loadable=file["e_type"] in ("ET_DYN", "ET_EXEC") and bool(loads) and not hollow,
        is_program=file["e_type"] == "ET_EXEC" or (not soname and (bool(loader) or dynamic.is_pie)),
        loader=loader,
        soname=soname,
        needed=tuple(dynamic.texts("DT_NEEDED")),
        rpaths=tuple(
            entry
            for joined in filter(None, runpaths or dynamic.texts("DT_RPATH"))
            for entry in joined.split(":")
        ),
        uses_runpath=bool(runpaths),
        version_needs=tuple(
            VersionNeed(library, version, tuple(by_version.get(index, ())))
            for library, version, index in dynamic.versions()
        ),
        imports=frozenset(imports),
        module_inits=dynamic.module_inits(exports),
        export_hashes=exports,
        executable_stack=(
            bool(stack["p_flags"] & _EXECUTE)
            if stack
            else file["e_machine"] in _STACK_RUNS_BY_DEFAULT
        ),
        page_size=_page_size(loads),
        debug_bytes=sum(
            header["sh_size"]
            for name, header in sections.items()
            if name.startswith((".debug", ".zdebug"))
        ),
        raised_isa=_raised_isa(file, sections),
    )


class _Dynamic:
    """The dynamic segment, which is all that a loader reads. Sections may have been stripped."""

    def __init__(self, file: Any, segments: list[Any], sections: list[Any]) -> None:
        self._file, self._segments, self._sections = file, segments, sections
        self._order = "<" if file.little_endian else ">"
        self._values: dict[int, list[int]] = defaultdict(list)
        entry = struct.Struct(self._order + ("QQ" if file.elfclass == 64 else "II"))
        for segment in (each for each in segments if each["p_type"] == "PT_DYNAMIC"):
            size = segment["p_filesz"] - segment["p_filesz"] % entry.size
            for tag, value in entry.iter_unpack(self._at(segment["p_vaddr"], size)):
                if tag == TAGS["DT_NULL"]:
                    break
                self._values[tag].append(value)
        self._strings = self._at(self._value("DT_STRTAB"), self._value("DT_STRSZ"))
        self._symbol = struct.Struct(self._order + ("IBxH16x" if file.elfclass == 64 else "I8xBxH"))
        self._count = self._symbol_count(self._symbol.size)
        self._table = self._at(self._value("DT_SYMTAB"), self._count * self._symbol.size)

    @property
    def is_pie(self) -> bool:
        return bool(self._value("DT_FLAGS_1") & _POSITION_INDEPENDENT_PROGRAM)

    def texts(self, tag: str) -> list[str]:
        return [_text(self._strings, start) for start in self._values[TAGS[tag]]]

    def _symbols(self) -> Iterator[tuple[int, int, int]]:
        """Name, binding and section, in bulk: pyelftools takes a minute over a large library's."""
        return self._symbol.iter_unpack(self._table)

    def export_hashes(self) -> "array[int]":
        strings, find = self._strings, self._strings.find
        return array(
            "q", (hash(strings[at : find(0, at)]) for at, _, section in self._symbols() if section)
        )

    def module_inits(self, export_hashes: "array[int]") -> frozenset[str]:
        named = {hash(name): name for name in _MODULE_INIT.findall(self._strings)}
        defined = named.keys() & export_hashes if named else ()
        return frozenset(named[each].decode(errors="replace") for each in defined)

    def imports(self) -> tuple[list[str], dict[int, list[str]]]:
        """Those that are not weak, and all of them by the index of their version."""
        strong, by_version = [], defaultdict(list)
        at = self._value("DT_VERSYM")
        versions = self._at(at, 2 * self._count) if at else b""
        for n, (start, info, section) in enumerate(self._symbols()):
            if section:
                continue
            name = _text(self._strings, start)
            if name and info >> 4 != _WEAK:
                strong.append(name)
            if versions:
                index = struct.unpack_from(f"{self._order}H", versions, 2 * n)[0]
                by_version[index & 0x7FFF].append(name)
        return strong, by_version

    def versions(self) -> Iterator[tuple[str, str, int]]:
        """Each needed version, with its library and the index by which symbols refer to it."""
        libraries = self._chain(self._value("DT_VERNEED"), self._value("DT_VERNEEDNUM"), "2xHIII")
        for address, (count, library, offset) in libraries:
            for _, (index, version) in self._chain(address + offset, count, "6xHII"):
                yield _text(self._strings, library), _text(self._strings, version), index

    def _chain(self, address: int, count: int, layout: str) -> Iterator[tuple[int, list[int]]]:
        """Records of which each ends in the distance to the next."""
        record = struct.Struct(self._order + layout)
        for _ in range(min(count, _MAX_VERSIONS)):
            *fields, step = record.unpack(self._at(address, record.size))
            yield address, fields
            if not step:
                return
            address += step

    def _symbol_count(self, entry_size: int) -> int:
        if not self._value("DT_SYMTAB"):
            return 0
        for section in self._sections:
            if section["sh_type"] == "SHT_DYNSYM":
                return int(section["sh_size"]) // entry_size
        return int(next(self._file.iter_segments("PT_DYNAMIC")).num_symbols())

    def _value(self, tag: str) -> int:
        return next(iter(self._values[TAGS[tag]]), 0)

    def _at(self, address: int, size: int) -> bytes:
        if not size:
            return b""
        for load in self._segments:
            if load["p_type"] == "PT_LOAD" and 0 <= address - load["p_vaddr"] < load["p_filesz"]:
                return _bytes(self._file, load["p_offset"] + address - load["p_vaddr"], size)
        raise ValueError("a table of the dynamic segment lies outside the file")


def _bytes(file: Any, offset: int, size: int) -> bytes:
    if offset + size > file.stream_len:
        raise ValueError("a section lies past the end of the file")
    file.stream.seek(offset)
    return bytes(file.stream.read(size))


def _text(strings: bytes, start: int) -> str:
    return strings[start : strings.find(b"\0", start)].decode(errors="replace")


def _page_size(loads: list[Any]) -> int:
    size = 2**16
    while any((load["p_vaddr"] - load["p_offset"]) % size for load in loads):
        size //= 2
    return min(size, *(max(load["p_align"], 1) for load in loads)) if len(loads) > 1 else size


def _raised_isa(file: Any, sections: dict[str, Any]) -> str:
    if file["e_machine"] != "EM_X86_64" or not (note := sections.get(".note.gnu.property")):
        return ""
    mask = _bytes(file, note["sh_offset"], note["sh_size"]).partition(_X86_ISA_NEEDED)[2][:4]
    level = int.from_bytes(mask, "little").bit_length()
    return f"x86-64-v{level}" if level > 1 else ""
