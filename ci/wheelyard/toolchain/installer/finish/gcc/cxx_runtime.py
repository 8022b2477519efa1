"""The C++ runtime of a devtoolset: the system's shared one, and an archive of only what it lacks.

The archive is gcc's own, with each definition that the system has turned into a reference to it.
So streams, locales and exceptions in flight exist once in a process, however many binaries it has.
"""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from .elf_symbols import editing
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


def make(tool: Tool, shared: Path, static: Path, newest: Mapping[str, str], folder: Path) -> None:
    """With `folder` first on the search path, `-lstdc++` links to this runtime."""
    folder.mkdir(parents=True)
    symbols = exported(tool, shared, newest)
    write_stub(tool, symbols, folder / "libstdc++.so.6")
    groups = {group: names for group, names in _STATEFUL.items() if names[0] not in symbols}
    tool("objcopy", "--strip-debug", "-D", static, lacking := folder / "libstdc++_nonshared.a")
    renamed = {name for names in groups.values() for name in names}
    for definition in editing(lacking):
        if definition.name in symbols or definition.name == _STREAMS_START:
            definition.make_reference()
        elif definition.name in renamed:
            definition.start_name_with("w")
    tool("ranlib", "-D", lacking)

    flags = ("-c", "-Os", "-fPIC", "-ffunction-sections", "-fvisibility=hidden", "-std=c++17")
    with tempfile.TemporaryDirectory() as scratch:
        tool("g++", *flags, HERE / "start_streams.cc", "-o", f"{scratch}/start_streams.o")
        for group, names in groups.items():
            listed = " ".join(f"X({n}, {name.removeprefix('_')})" for n, name in enumerate(names))
            defines = (f"-DGROUP={group}", f"-DFUNCTIONS={listed}")
            tool("g++", *flags, *defines, HERE / "shared_state.cc", "-o", f"{scratch}/{group}.o")
        tool("ar", "rcsD", folder / "libstdc++_state.a", *sorted(Path(scratch).iterdir()))
    parts = "libstdc++.so.6 libstdc++_state.a libstdc++_nonshared.a AS_NEEDED(-ldl -lpthread)"
    (folder / "libstdc++.so").write_text(f"GROUP({parts})\n")
