"""The C++ runtime of a devtoolset: the system's shared one, and an archive of only what it lacks.

The archive is gcc's own, with each definition that the system has turned into a reference to it.
So streams, locales and exceptions in flight exist once in a process, however many binaries it has.
"""

import struct
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from .stubs import Tool, exported, write_stub

HERE = Path(__file__).parent
_STREAMS_START = "_ZSt21ios_base_library_initv"
# Newer parts that keep state, in groups that belong together. shared_state.cc stands before them.
_STATEFUL = {
    "error_categories": (
        "_ZNSt3_V216generic_categoryEv",
        "_ZNSt3_V215system_categoryEv",
    ),
    "stream_category": ("_ZSt17iostream_categoryv",),
    "memory_resources": (
        "_ZNSt3pmr19new_delete_resourceEv",
        "_ZNSt3pmr20null_memory_resourceEv",
        "_ZNSt3pmr20get_default_resourceEv",
        "_ZNSt3pmr20set_default_resourceEPNS_15memory_resourceE",
    ),
    "pointer_locks": (
        "_ZNSt10_Sp_lockerC1EPKv",
        "_ZNSt10_Sp_lockerC1EPKvS1_",
        "_ZNSt10_Sp_lockerD1Ev",
    ),
    "handlers": ("_ZSt13get_terminatev", "_ZSt15get_new_handlerv"),
}
_GLOBAL_BINDING, _SYMBOL_TABLE = 1, 2


def make(tool: Tool, shared: Path, static: Path, newest: Mapping[str, str], folder: Path) -> None:
    """With `folder` first on the search path, `-lstdc++` links to this runtime."""
    folder.mkdir(parents=True)
    symbols = exported(tool, shared, newest)
    write_stub(tool, symbols, folder / "libstdc++.so.6")
    groups = {group: names for group, names in _STATEFUL.items() if names[0] not in symbols}
    tool("objcopy", "--strip-debug", "-D", static, lacking := folder / "libstdc++_nonshared.a")
    archive = bytearray(lacking.read_bytes())
    renamed = {name for names in groups.values() for name in names}
    for member in _objects(archive):
        _edit_symbols(member, {*symbols, _STREAMS_START}, renamed)
    lacking.write_bytes(archive)
    tool("ranlib", "-D", lacking)

    flags = ("-c", "-Os", "-fPIC", "-ffunction-sections", "-fvisibility=hidden", "-std=c++17")
    with tempfile.TemporaryDirectory() as scratch:
        tool("g++", *flags, HERE / "start_streams.cc", "-o", f"{scratch}/start_streams.o")
        for group, names in groups.items():
            listed = " ".join(f"X({n}, {name.removeprefix('_')})" for n, name in enumerate(names))
            defines = (f"-DGROUP={group}", f"-DFUNCTIONS={listed}")
            tool("g++", *flags, *defines, HERE / "shared_state.cc", "-o", f"{scratch}/{group}.o")
        tool("ar", "rcsD", folder / "libstdc++_state.a", *sorted(Path(scratch).iterdir()))
    parts = "libstdc++.so.6 libstdc++_state.a libstdc++_nonshared.a AS_NEEDED(-ldl)"
    (folder / "libstdc++.so").write_text(f"GROUP({parts})\n")


def _objects(archive: bytearray) -> Iterator[memoryview]:
    at = len(b"!<arch>\n")
    while at < len(archive):
        start, size = at + 60, int(archive[at + 48 : at + 58])
        if archive.startswith(b"\x7fELF", start):
            yield memoryview(archive)[start : start + size]
        at = start + size + size % 2


def _edit_symbols(file: memoryview, undefined: Collection[str], renamed: Collection[str]) -> None:
    """No program of binutils can turn a definition into a reference."""
    order, is_wide = "<" if file[5] == 1 else ">", file[4] == 2
    start, size, count = struct.unpack_from(order + ("40xQ10xHH" if is_wide else "32xI10xHH"), file)
    layout = order + ("4xI16xQQI" if is_wide else "4xI8xIII")
    sections = [struct.unpack_from(layout, file, start + n * size) for n in range(count)]
    # The size of an entry, and the places in it of st_info and st_shndx.
    entry, info, section = (24, 4, 6) if is_wide else (16, 12, 14)
    for kind, offset, length, link in sections:
        if kind != _SYMBOL_TABLE:
            continue
        _, strings_at, strings_length, _ = sections[link]
        strings = bytes(file[strings_at : strings_at + strings_length])
        for at in range(offset, offset + length, entry):
            (name_at,) = struct.unpack_from(order + "I", file, at)
            name = strings[name_at : strings.index(0, name_at)].decode()
            is_offered = file[at + info] >> 4 and any(file[at + section : at + section + 2])
            if is_offered and name in undefined:
                symbol_type = file[at + info] & 0xF
                file[at + 4 : at + entry] = bytes(entry - 4)
                file[at + info] = _GLOBAL_BINDING << 4 | symbol_type
            elif is_offered and name in renamed:
                file[strings_at + name_at] = ord("w")
