"""Makes Debian's cross gcc behave like a devtoolset, on a glibc older than Debian's own."""

import re
from collections.abc import Mapping
from pathlib import Path

from .. import gcc, remove, rewrite
from ..detached import detach
from ..gcc.stubs import Tool, exported, tools_of, write_stub

HERE = Path(__file__).parent
_GLIBC = re.compile(r"(lib(c|m|dl|rt|util|pthread|resolv|anl|nsl)|ld-linux.*|ld64)\.so\.\d+")
# Projects take a header's presence for its functions'. Each has the minor version that brought it.
_HEADERS = {"sys/random.h": 25, "threads.h": 28}
_CLOCK_WAITS = 30


def finish(prefix: Path, triplet: str, host: str, newest: Mapping[str, str]) -> None:
    """`newest` gives the last version in each family of symbols that the floor has."""
    usr, sysroot = prefix / "usr", prefix / "usr" / triplet
    (gcc_lib,) = usr.glob(f"lib/gcc-cross/{triplet}/*")
    detach(prefix, [*usr.glob(f"bin/{triplet}-*"), *gcc_lib.iterdir()], host)
    for program in usr.glob(f"bin/{triplet}-*-{gcc_lib.name}"):
        program.with_name(program.name.rpartition("-")[0]).symlink_to(program.name)
    gcc.add_lto_plugin(usr)
    (prefix / "wheelyard/lib").mkdir(parents=True)
    _make_sysroot(sysroot, triplet)
    tool = tools_of(usr / "bin" / triplet, f"--sysroot={sysroot}")
    minor = int(newest["GLIBC"].split(".")[1])
    for library in list((sysroot / "lib").iterdir()):
        if _GLIBC.fullmatch(library.name) or library.name == "libgcc_s.so.1":
            write_stub(tool, exported(tool, library, newest), library)
    _age_headers(sysroot / "include", minor)
    _add_what_the_floor_lacks(tool, sysroot, gcc_lib, minor)
    gcc.use_system_runtimes(prefix, tool, gcc_lib, newest)
    remove(sysroot, "lib/libstdc++.so*")
    gcc.add_exec_shim(prefix, tool)
    # For programs that the build runs. The rest of the sysroot is only fit to link to.
    (runtime := prefix / "wheelyard/runtime").mkdir()
    (runtime / "libgomp.so.1").symlink_to(f"../../usr/{triplet}/lib/libgomp.so.1")


def _make_sysroot(sysroot: Path, triplet: str) -> None:
    (sysroot / "usr").mkdir()
    for name in ("include", "lib"):
        (sysroot / "usr" / name).symlink_to(f"../{name}")
    for script in sysroot.glob("lib/*.so"):
        if not script.is_symlink() and not (text := script.read_bytes()).startswith(b"\x7fELF"):
            rewrite(script, re.sub(rf"/usr/{triplet}/lib\d*/".encode(), b"", text))


def _age_headers(include: Path, minor: int) -> None:
    def age(found: re.Match[bytes]) -> bytes:
        return found[1] + b"%d" % min(minor, int(found[2]))

    features = include / "features.h"
    rewrite(features, re.sub(rb"(define\s+__GLIBC_MINOR__\s+)(\d+)", age, features.read_bytes()))
    remove(include, *(name for name, since in _HEADERS.items() if minor < since))
    for config in include.glob("c++/*/*/bits/c++config.h") if minor < _CLOCK_WAITS else ():
        rewrite(
            config, re.sub(rb"#define _GLIBCXX_USE_PTHREAD_\w+_CLOCK.*", b"", config.read_bytes())
        )


def _add_what_the_floor_lacks(tool: Tool, sysroot: Path, gcc_lib: Path, minor: int) -> None:
    floor = f"-DFLOOR={minor}"
    gcc.add_objects(tool, sysroot / "lib/libc_nonshared.a", HERE / "for_headers.c", floor)
    gcc.add_objects(tool, gcc_lib / "libstdc++.a", HERE / "for_cxx_runtime.c", floor)
