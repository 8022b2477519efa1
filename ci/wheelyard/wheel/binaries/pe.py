"""What a DLL or a program asks of the Windows that loads it."""

import mmap
import re
from dataclasses import dataclass
from typing import IO, Any

from wheelyard.targets.desktops import ALSO_RUNS, PE_CPUS

_SUFFIXES = (".pyd", ".dll", ".exe")
_MODULE_INIT = re.compile(rb"\0Py(?:Init|ModExport)_([^\0]+)")


class BadPe(Exception):
    pass


@dataclass(frozen=True)
class Pe:
    cpu: str
    """As a wheel's platform tag."""
    is_program: bool
    is_portable: bool
    """A .NET assembly, or only resources: the CPU that it names means nothing."""
    needed: tuple[str, ...]
    """In lower case, and without those that are loaded on first use."""
    module_inits: frozenset[str]
    """The names of the extension modules that it can be."""
    python_imports: frozenset[str]

    def runs_on(self, machine: str) -> bool:
        """A program has a process of its own, which Windows can emulate."""
        return self.cpu == machine or (self.is_program and self.cpu in ALSO_RUNS.get(machine, ()))


def is_pe(member: str, start: bytes) -> bool:
    return start.startswith(b"MZ") and member.lower().endswith(_SUFFIXES)


def read_pe(file: IO[bytes]) -> Pe:
    import pefile

    try:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            image = pefile.PE(data=data, fast_load=True)
            if any(s.PointerToRawData + s.SizeOfRawData > len(data) for s in image.sections):
                raise BadPe("it is cut short")
            image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]])
            return _described(image)
    except pefile.PEFormatError as error:
        raise BadPe(str(error.value)) from None


def _described(image: Any) -> Pe:
    header, imports = image.FILE_HEADER, getattr(image, "DIRECTORY_ENTRY_IMPORT", ())
    tables = {each.name: each for each in image.OPTIONAL_HEADER.DATA_DIRECTORY if each.Size}
    # pefile would make an object for each export, and stops at a few thousand.
    exports = tables.get("IMAGE_DIRECTORY_ENTRY_EXPORT")
    names = image.get_data(exports.VirtualAddress, exports.Size) if exports else b""
    has_code = any(section.IMAGE_SCN_MEM_EXECUTE for section in image.sections)
    return Pe(
        cpu=PE_CPUS.get(header.Machine, f"CPU {header.Machine:#x}"),
        is_program=not header.IMAGE_FILE_DLL,
        is_portable="IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR" in tables or not has_code,
        needed=tuple(dict.fromkeys(each.dll.decode(errors="replace").lower() for each in imports)),
        module_inits=frozenset(n.decode(errors="replace") for n in _MODULE_INIT.findall(names)),
        python_imports=frozenset(
            symbol.name.decode(errors="replace")
            for each in imports
            if each.dll.lower().startswith(b"python")
            for symbol in each.imports
            if symbol.name
        ),
    )
