"""What an ELF file asks of the system that loads it."""

import struct
from dataclasses import dataclass
from typing import Any, BinaryIO

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile

MAGIC = b"\x7fELF"
MACHINES = {
    "x86_64": "EM_X86_64",
    "aarch64": "EM_AARCH64",
    "i686": "EM_386",
    "armv6l": "EM_ARM",
    "armv7l": "EM_ARM",
    "ppc64": "EM_PPC64",
    "ppc64le": "EM_PPC64",
    "s390x": "EM_S390",
    "riscv64": "EM_RISCV",
    "loongarch64": "EM_LOONGARCH",
}
_WEAK = 2
_X86_ISA_NEEDED = struct.pack("<II", 0xC0008002, 4)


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
    loadable: bool
    soname: str
    needed: tuple[str, ...]
    rpaths: tuple[str, ...]
    uses_runpath: bool
    version_needs: tuple[VersionNeed, ...]
    imports: frozenset[str]
    """Undefined symbols that are not weak. Mangled C++ names are left out, to save memory."""
    module_inits: frozenset[str]
    page_size: int
    """The largest page size with which the file can be mapped."""
    debug_bytes: int
    x86_level: int

    @property
    def arch(self) -> str:
        return next((a for a, machine in MACHINES.items() if machine == self.machine), self.machine)


def read_elf(stream: BinaryIO) -> Elf:
    try:
        return _read(ELFFile(stream))
    except (ELFError, ConstructError, struct.error, ValueError, OverflowError, OSError) as error:
        raise BadElf(str(error)) from None


def _read(file: Any) -> Elf:
    segments = [file._get_segment_header(n) for n in range(file.num_segments())]
    # Section objects are slow to make, and a hash table's parses all its entries.
    sections = [file._get_section_header(n) for n in range(file.num_sections())]
    by_type = {header["sh_type"]: n for n, header in enumerate(sections)}
    tags = (
        list(file.get_section(by_type["SHT_DYNAMIC"]).iter_tags())
        if "SHT_DYNAMIC" in by_type
        else []
    )

    def dynamic(kind: str) -> list[str]:
        return [getattr(tag, kind) for tag in tags if tag.entry.d_tag == f"DT_{kind.upper()}"]

    imports, inits, by_version = _symbols(file, sections, by_type)
    needs = []
    if "SHT_GNU_verneed" in by_type:
        for library, versions in file.get_section(by_type["SHT_GNU_verneed"]).iter_versions():
            for version in versions:
                symbols = tuple(by_version.get(version["vna_other"], ()))
                needs.append(VersionNeed(library.name, version.name, symbols))
    loads = [segment for segment in segments if segment["p_type"] == "PT_LOAD"]
    page_size = 2**16
    while any((load["p_vaddr"] - load["p_offset"]) % page_size for load in loads):
        page_size //= 2
    if len(loads) > 1:
        page_size = min(page_size, *(max(load["p_align"], 1) for load in loads))
    names = [file._get_section_name(header) for header in sections]
    rpaths = dynamic("runpath") or dynamic("rpath")
    return Elf(
        machine=str(file["e_machine"]),
        loadable=file["e_type"] in ("ET_DYN", "ET_EXEC") and bool(loads),
        soname="".join(dynamic("soname")[:1]),
        needed=tuple(dynamic("needed")),
        rpaths=tuple(entry for joined in rpaths if joined for entry in joined.split(":")),
        uses_runpath=bool(dynamic("runpath")),
        version_needs=tuple(needs),
        imports=frozenset(imports),
        module_inits=frozenset(inits),
        page_size=page_size,
        debug_bytes=sum(
            header["sh_size"]
            for name, header in zip(names, sections, strict=True)
            if name.startswith((".debug", ".zdebug"))
        ),
        x86_level=_x86_level(file, dict(zip(names, sections, strict=True))),
    )


def _bytes(file: Any, header: Any) -> bytes:
    if header["sh_offset"] + header["sh_size"] > file.stream_len:
        raise ValueError("a section lies past the end of the file")
    file.stream.seek(header["sh_offset"])
    return bytes(file.stream.read(header["sh_size"]))


def _symbols(
    file: Any, sections: list[Any], by_type: dict[str, int]
) -> tuple[list[str], list[str], dict[int, list[str]]]:
    """Unpacks the table in bulk: pyelftools takes a minute over a large library's symbols."""
    imports: list[str] = []
    inits: list[str] = []
    by_version: dict[int, list[str]] = {}
    if "SHT_DYNSYM" not in by_type:
        return imports, inits, by_version
    table = sections[by_type["SHT_DYNSYM"]]
    if table["sh_link"] >= len(sections):
        raise ValueError("the symbol table has no strings")
    strings = _bytes(file, sections[table["sh_link"]])
    order = "<" if file.little_endian else ">"
    layout = order + ("IBxH16x" if file.elfclass == 64 else "I8xBxH")
    versions = (
        _bytes(file, sections[by_type["SHT_GNU_versym"]]) if "SHT_GNU_versym" in by_type else b""
    )
    for n, (start, info, section) in enumerate(struct.iter_unpack(layout, _bytes(file, table))):
        if section and not strings.startswith((b"PyInit", b"PyModExport"), start):
            continue
        name = strings[start : strings.find(b"\0", start)].decode(errors="replace")
        if section:
            inits.append(name)
            continue
        if name and info >> 4 != _WEAK and not name.startswith("_Z"):
            imports.append(name)
        if versions and (index := struct.unpack_from(f"{order}H", versions, 2 * n)[0] & 0x7FFF) > 1:
            by_version.setdefault(index, []).append(name)
    return imports, inits, by_version


def _x86_level(file: Any, sections: dict[str, Any]) -> int:
    if file["e_machine"] != "EM_X86_64" or ".note.gnu.property" not in sections:
        return 1
    mask = _bytes(file, sections[".note.gnu.property"]).partition(_X86_ISA_NEEDED)[2][:4]
    return max(int.from_bytes(mask, "little").bit_length(), 1)
