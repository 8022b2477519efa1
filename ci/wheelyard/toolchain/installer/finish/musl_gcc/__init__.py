"""Turns conda-forge's gcc to musl, and links its runtimes again for that.

No system has those runtimes, so a wheel bundles one copy of each, as it would on Alpine.
"""

import re
import shutil
from pathlib import Path

from .. import gcc, remove, rewrite
from ..gcc.elf_symbols import editing
from ..gcc.stubs import Tool, exported, tools_of, write_stub

HERE = Path(__file__).parent
_KERNEL_HEADERS = ("linux", "asm", "asm-generic")
_UNWINDER = re.compile(r"_Unwind_|__(de)?register_frame|__emutls_|__gcc_personality")
# glibc's names for what musl has. The runtimes look for the first to see if there are threads.
_NAMES = {
    "__pthread_key_create": "pthread_key_create",
    "__strftime_l": "strftime_l",
    "strerror_r": "__glibc_strerror_r",
    "__getauxval": "getauxval",
    **{f"{name}64": name for name in ("fopen", "fseeko", "ftello", "lseek", "readdir", "open")},
    **{f"__{name}64": f"__{name}" for name in ("fxstat", "xstat", "lxstat")},
}


def finish(prefix: Path, triplet: str, multiarch: str, cpu: str, is_the_hosts: bool) -> None:
    gcc_lib, own = gcc.tidy(prefix, triplet), prefix / "wheelyard/lib"
    tool = tools_of(prefix / "bin" / triplet, "-mmusl", f"-L{own}")
    _make_sysroot(tool, prefix, prefix / triplet / "sysroot", multiarch, f"libc.musl-{cpu}.so.1")
    # These need glibc. OpenMP's runtime also needs a kind of thread storage that musl refuses.
    remove(prefix, "lib/*.so", f"{triplet}/lib*/*.so*", f"{triplet}/lib*/*.a")
    remove(gcc_lib, "*.so*", "libgomp.*", "libatomic.a", "lib*san*", "include/omp.h")
    # As on Alpine, musl's <stdarg.h> and the like win. Scripts tell musl by them.
    musls = (prefix / triplet / "sysroot/usr/include").glob("*.h")
    remove(gcc_lib, "include-fixed/*", *(f"include/{header.name}" for header in musls))
    tool("ar", "rcD", gcc_lib / "libatomic.a")
    for header in gcc_lib.glob("include/c++/*/bits/os_defines.h"):
        rewrite(header, (HERE / "os_defines.h").read_bytes())
    renames = [f"--redefine-sym={theirs}={ours}" for theirs, ours in _NAMES.items()]
    for name in ("libgcc.a", "libgcc_eh.a", "libstdc++.a"):
        tool("objcopy", "--strip-debug", "-D", *renames, gcc_lib / name)
    gcc.add_objects(tool, gcc_lib / "libstdc++.a", HERE / "for_cxx_runtime.c")
    _link_runtimes(tool, prefix, gcc_lib)
    loader = f'-DLOADER="/lib/ld-musl-{cpu}.so.1"'
    gcc.add_exec_shim(prefix, tool, loader, f"-DIS_THE_HOSTS_CPU={is_the_hosts:d}")


def _make_sysroot(tool: Tool, prefix: Path, sysroot: Path, multiarch: str, soname: str) -> None:
    include, lib = prefix / "usr/include" / multiarch, prefix / "usr/lib" / multiarch
    for name in _KERNEL_HEADERS:
        (sysroot / "usr/include" / name).rename(include / name)
    # Wheels name musl as Alpine does.
    write_stub(tool, exported(tool, prefix / "lib" / multiarch / "libc.so", {}), lib / soname)
    (lib / "libc.so").symlink_to(soname)
    shutil.rmtree(sysroot)
    (sysroot / "usr").mkdir(parents=True)
    include.rename(sysroot / "usr/include")
    lib.rename(sysroot / "usr/lib")
    remove(prefix, "usr", f"lib/{multiarch}", "lib/ld-musl*", "etc/ld-musl*")


def _link_runtimes(tool: Tool, prefix: Path, gcc_lib: Path) -> None:
    own = prefix / "wheelyard/lib"

    def link(name: str, archive: Path, *libraries: str) -> None:
        whole = ("-Wl,--whole-archive", archive, "-Wl,--no-whole-archive")
        flags = ("-shared", "-s", "-nodefaultlibs", f"-Wl,-soname,{name},--no-undefined")
        tool("gcc", *flags, "-o", own / name, *whole, *libraries, "-lgcc", "-lc")

    unwinder = Path(shutil.copyfile(gcc_lib / "libgcc_eh.a", own / "unwinder.a"))
    for definition in editing(unwinder):
        if _UNWINDER.match(definition.name):
            definition.make_visible()
    link("libgcc_s.so.1", unwinder)
    unwinder.unlink()
    gcc.share_only_the_unwinder(prefix)
    link("libstdc++.so.6", gcc_lib / "libstdc++.a", "-lgcc_s")
    (own / "libstdc++.so").symlink_to("libstdc++.so.6")
