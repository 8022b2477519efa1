"""Runs as a cross build's Python starts. The line that calls `disguise` is added to this file."""

from __future__ import annotations

import os
import sys
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def disguise(target: Any) -> None:
    if hasattr(sys, "_wheelyard_target"):
        return
    sys.__dict__["_wheelyard_target"] = target
    pretend_machine(target["machine"], target["libc"])
    pretend_word(target["bits"], target["byte_order"])
    describe_python(target["pyconfig"], target["variables"])
    suffix = target["variables"]["EXT_SUFFIX"]
    note_needs(
        target["elf_machine"], target["mark"], suffix, target["libraries"], target["need_file"]
    )


def pretend_machine(machine: str, libc: Any) -> None:
    """setup.py files choose their SIMD flags and sources by this. `platform` asks `os`."""
    pretended = os.uname_result((*os.uname()[:4], machine))
    os.uname = lambda: pretended
    if libc:
        import platform

        platform.libc_ver = lambda *arguments, **options: libc


def pretend_word(bits: int, byte_order: str) -> None:
    """Only to the project's own code: libraries need the truth to work at all."""
    libraries = (sys.prefix + os.sep, sys.base_prefix + os.sep, "<frozen")

    def a_library_asks() -> bool:
        return sys._getframe(2).f_code.co_filename.startswith(libraries)

    def pretending(real: object, pretended: object) -> property:
        return property(lambda _: real if a_library_asks() else pretended)

    if sys.maxsize.bit_length() + 1 != bits:
        import struct

        def calcsize(code: Any, real: Any = struct.calcsize) -> Any:
            is_word = isinstance(code, str) and code.lstrip("@") in ("P", "l", "L", "n", "N")
            return bits // 8 if is_word and not a_library_asks() else real(code)

        struct.calcsize = calcsize

    wanted = {"maxsize": 2 ** (bits - 1) - 1, "byteorder": byte_order}
    real = {name: getattr(sys, name) for name in wanted}
    if real != wanted:
        attributes = {name: pretending(real[name], wanted[name]) for name in wanted}
        sys.modules["sys"].__class__ = type("module", (ModuleType,), attributes)


def describe_python(pyconfig: str, variables: dict[str, object]) -> None:
    import sysconfig

    with open(pyconfig, encoding="utf-8") as header:
        features = sysconfig.parse_config_h(header)
    features.pop("Py_ENABLE_SHARED", None)
    sysconfig.get_config_vars().update(features, **variables)


def note_needs(
    elf_machine: bytes, mark: bytes, suffix: str, libraries: list[str], need_file: str
) -> None:
    """Leaves word of each try at something that only the target's own Python can do."""

    def note(kind: str, path: Any) -> bool:
        if isinstance(path, (str, bytes, os.PathLike)) and os.path.isfile(path):
            with open(path, "rb") as stream:
                start = stream.read(20)
                is_for_cpu = start.startswith(b"\x7fELF") and start[18:] == elf_machine
                # The names of a file's libraries stand before its code.
                is_the_targets = is_for_cpu and (not mark or mark in stream.read(2**20))
            if is_the_targets:
                with open(need_file, "wb") as stream:
                    stream.write(f"{kind} ".encode() + os.fsencode(path))
            return is_the_targets
        return False

    def audit(event: str, arguments: Any) -> None:
        if event == "import":
            note("imports", arguments[1])
        elif event == "ctypes.dlopen" and arguments[0]:
            for folder in ("", *libraries):
                if note("loads", path := os.path.join(folder, os.fsdecode(arguments[0]))):
                    # By a bare name, it would get the machine's library in place of the target's.
                    raise OSError(f"{path}: cannot load a library of the target's")
        elif event in ("subprocess.Popen", "os.exec", "os.posix_spawn"):
            note("runs", arguments[0])

    class LastFinder:
        """This Python does not even look at a module with the target's suffix."""

        @staticmethod
        def find_spec(name: str, path: Any = None, target: Any = None) -> None:
            for folder in sys.path if path is None else path:
                note("imports", os.path.join(folder, name.rpartition(".")[2] + suffix))

    sys.addaudithook(audit)
    sys.meta_path.append(LastFinder)
