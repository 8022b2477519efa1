"""Turns Debian's packages of the libraries that every system has into a prefix to compile against.

No wheel ever holds one of these files: at run time, the user's own system supplies the library.
"""

import io
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from . import pkg_config, remove

# Newer glib's macros would otherwise call functions that the oldest systems lack.
_OLDEST_GLIB = """
#if !defined GLIB_VERSION_MIN_REQUIRED && !defined GLIB_VERSION_MAX_ALLOWED
#define GLIB_VERSION_MIN_REQUIRED GLIB_VERSION_2_56
#define GLIB_VERSION_MAX_ALLOWED GLIB_VERSION_2_56
#endif
"""
_WEAK = 2 << 4


def finish(prefix: Path, libraries: Sequence[str]) -> None:
    """`libraries` holds the sonames that the platform's policy allows."""
    old, lib = prefix / "packaged", prefix / "lib"
    old.mkdir()
    for name in ("lib", "usr"):
        if (prefix / name).exists():
            (prefix / name).rename(old / name)
    multiarch = next(old.glob("usr/lib/*-linux-*")).name
    (old / "usr/include").rename(prefix / "include")
    if (by_cpu := prefix / "include" / multiarch).is_dir():
        shutil.copytree(by_cpu, prefix / "include", dirs_exist_ok=True)
    (lib / "pkgconfig").mkdir(parents=True)
    for soname in libraries:
        packaged = next(old.glob(f"**/{multiarch}/{soname}"))
        (lib / soname).write_bytes(_with_weak_imports(packaged.read_bytes()))
        (lib / re.sub(r"(\.\d+)+$", "", soname)).symlink_to(soname)
    for folder in old.glob(f"usr/lib/{multiarch}/*/include"):
        shutil.copytree(folder, lib / folder.parent.name / "include")
    for header in lib.glob("glib-*/include/glibconfig.h"):
        header.write_text(header.read_text("utf-8") + _OLDEST_GLIB, "utf-8")
    for module in old.glob("usr/**/pkgconfig/*.pc"):
        text = module.read_text("utf-8").replace(f"/{multiarch}", "")
        linked = re.findall(r"-l(\S+)", "".join(re.findall(r"(?m)^Libs:.*", text)))
        if all((lib / f"lib{name}.so").exists() for name in linked):
            text = re.sub(r"(?m)^(\w+=)(?:/usr\b|(?=/))", r"\1${pcfiledir}/../..", text)
            (lib / "pkgconfig" / module.name).write_text(text, "utf-8")
    pkg_config.finish(prefix)
    remove(
        prefix,
        "packaged",
        "wheelyard",
        "etc",
        f"include/{multiarch}",
        "include/gio-*",
        "include/glib-*/gio",
    )


def _with_weak_imports(library: bytes) -> bytes:
    """So that a program links to it with any C library, and without the library's own needs."""
    elf, edited = ELFFile(io.BytesIO(library)), bytearray(library)
    table = elf.get_section_by_name(".dynsym")
    assert isinstance(table, SymbolTableSection)
    info = 4 if elf.elfclass == 64 else 12
    for number, symbol in enumerate(table.iter_symbols()):
        if number and symbol["st_shndx"] == "SHN_UNDEF":
            at = table["sh_offset"] + number * table["sh_entsize"] + info
            edited[at] = _WEAK | edited[at] & 0xF
    return bytes(edited)
