"""Makes conda-forge's gcc behave like a devtoolset."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from .. import remove, rewrite
from . import cxx_runtime
from .stubs import tools_of

HERE = Path(__file__).parent


def finish(prefix: Path, triplet: str, newest: Mapping[str, str]) -> None:
    """`newest` gives the last version in each family of symbols that the floor has."""
    (gcc_lib,) = (path.parent for path in prefix.glob(f"lib/gcc/{triplet}/*/specs"))
    # As packaged, gcc gives everything that it links an RPATH into this prefix.
    specs = gcc_lib / "specs"
    rewrite(specs, re.sub(rb"%\{!static:-rpath [^}]*\}", b"", specs.read_bytes()))
    # The compiler's own dependencies are not the target's libraries.
    remove(prefix, "include", "lib/libzstd.so", "lib/cmake", "lib/pkgconfig", "share")
    remove(prefix / triplet / "sysroot", "usr/share", "usr/lib64/locale")
    own = prefix / "wheelyard"
    (own / "lib").mkdir(parents=True)
    (own / "runtime").symlink_to(f"../{gcc_lib.relative_to(prefix)}")
    # With this, plain ar, nm and ranlib understand the objects of link-time optimisation.
    plugin = next(prefix.glob("libexec/gcc/*/*/liblto_plugin.so"))
    (prefix / "lib/bfd-plugins").mkdir(exist_ok=True)
    shutil.copyfile(plugin, prefix / "lib/bfd-plugins" / plugin.name)

    tool = tools_of(prefix / "bin" / triplet)
    # Only the unwinder must be shared. Old systems lack the newer arithmetic helpers.
    (own / "lib/libgcc_s.so").write_text("GROUP(-lgcc -l:libgcc_s.so.1)\n")
    shared, static = gcc_lib / "libstdc++.so", gcc_lib / "libstdc++.a"
    cxx_runtime.make(tool, shared, static, newest, own / "system-c++")
    shim = own / "libwheelyard-exec.so"
    tool("gcc", "-O2", "-fPIC", "-shared", "-s", "-o", shim, HERE / "emulated_exec.c", "-ldl")
