"""Makes conda-forge's gcc behave like a devtoolset."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from .. import remove, rewrite
from . import cxx_runtime
from .stubs import Tool, tools_of

HERE = Path(__file__).parent


def finish(prefix: Path, triplet: str, newest: Mapping[str, str]) -> None:
    """`newest` gives the last version in each family of symbols that the floor has."""
    gcc_lib = tidy(prefix, triplet)
    (prefix / "wheelyard/runtime").symlink_to(f"../{gcc_lib.relative_to(prefix)}")
    tool = tools_of(prefix / "bin" / triplet)
    use_system_runtimes(prefix, tool, gcc_lib, newest)
    add_exec_shim(prefix, tool)


def tidy(prefix: Path, triplet: str) -> Path:
    """Returns the folder of gcc's own libraries."""
    (gcc_lib,) = (path.parent for path in prefix.glob(f"lib/gcc/{triplet}/*/specs"))
    # As packaged, gcc gives everything that it links an RPATH into this prefix.
    specs = gcc_lib / "specs"
    rewrite(specs, re.sub(rb"%\{!static:-rpath [^}]*\}", b"", specs.read_bytes()))
    # The compiler's own dependencies are not the target's libraries.
    remove(prefix, "include", "lib/libzstd.so", "lib/cmake", "lib/pkgconfig", "share")
    remove(prefix / triplet / "sysroot", "usr/share", "usr/lib64/locale")
    (prefix / "wheelyard/lib").mkdir(parents=True)
    add_lto_plugin(prefix)
    return gcc_lib


def add_lto_plugin(root: Path) -> None:
    """With it, plain ar, nm and ranlib understand the objects of link-time optimisation."""
    plugin = next(root.glob("lib*/gcc*/*/*/liblto_plugin.so"))
    (root / "lib/bfd-plugins").mkdir(exist_ok=True)
    shutil.copyfile(plugin, root / "lib/bfd-plugins" / plugin.name)


def use_system_runtimes(prefix: Path, tool: Tool, gcc_lib: Path, newest: Mapping[str, str]) -> None:
    share_only_the_unwinder(prefix)
    shared, static = gcc_lib / "libstdc++.so", gcc_lib / "libstdc++.a"
    cxx_runtime.make(tool, shared, static, newest, prefix / "wheelyard/system-c++")


def share_only_the_unwinder(prefix: Path) -> None:
    """Old systems lack the newer arithmetic helpers."""
    (prefix / "wheelyard/lib/libgcc_s.so").write_text("GROUP(-lgcc -l:libgcc_s.so.1)\n")


def add_exec_shim(prefix: Path, tool: Tool, *flags: str) -> None:
    shim, source = prefix / "wheelyard/libwheelyard-exec.so", HERE / "emulated_exec.c"
    tool("gcc", "-O2", "-fPIC", "-shared", "-s", *flags, "-o", shim, source, "-ldl")


def add_objects(tool: Tool, library: Path, source: Path, *flags: str) -> None:
    """They are private to each binary that takes them from the static library."""
    made = library.with_name(f"{source.stem}.o")
    tool("gcc", "-c", "-Os", "-fPIC", "-fvisibility=hidden", *flags, "-o", made, source)
    tool("ar", "rsD", library, made)
    made.unlink()
