"""Makes conda-forge's gcc behave like a devtoolset."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from .. import remove, rewrite

HERE = Path(__file__).parent


def finish(prefix: Path, triplet: str) -> None:
    (gcc_lib,) = (path.parent for path in prefix.glob(f"lib/gcc/{triplet}/*/specs"))

    def tool(name: str, *args: str | Path, cwd: Path | None = None) -> None:
        subprocess.run([prefix / f"bin/{triplet}-{name}", *args], cwd=cwd, check=True)

    # As packaged, gcc gives everything that it links an RPATH into this prefix.
    specs = gcc_lib / "specs"
    rewrite(specs, re.sub(rb"%\{!static:-rpath [^}]*\}", b"", specs.read_bytes()))
    # The compiler's own dependencies are not the target's libraries.
    remove(prefix, "include", "lib/libzstd.so", "lib/cmake", "lib/pkgconfig", "share")
    remove(prefix / triplet / "sysroot", "usr/share", "usr/lib64/locale")
    (prefix / "wheelyard/runtime").symlink_to(f"../{gcc_lib.relative_to(prefix)}")
    # With this, plain ar, nm and ranlib understand the objects of link-time optimisation.
    plugin = next(prefix.glob("libexec/gcc/*/*/liblto_plugin.so"))
    (prefix / "lib/bfd-plugins").mkdir(exist_ok=True)
    shutil.copyfile(plugin, prefix / "lib/bfd-plugins" / plugin.name)

    first = prefix / "wheelyard/lib"
    first.mkdir(parents=True)
    # Linker scripts, because builds also pass -lstdc++ themselves.
    (first / "libstdc++.so").write_text("INPUT(-l:libstdc++.a)\n")
    # Only the unwinder must be shared. Old systems lack the newer arithmetic helpers.
    (first / "libgcc_s.so").write_text("GROUP(-lgcc -l:libgcc_s.so.1)\n")
    runtime = first / "libstdc++.a"
    tool("objcopy", "--strip-debug", "-D", gcc_lib / "libstdc++.a", runtime)
    with tempfile.TemporaryDirectory() as scratch:
        flags = ("-Os", "-fPIC", "-ffunction-sections", "-c", "-o", "vterminate.o")
        tool("g++", *flags, HERE / "terminate.cc", cwd=Path(scratch))
        tool("ar", "rDs", runtime, "vterminate.o", cwd=Path(scratch))
    shim = prefix / "wheelyard/libwheelyard-exec.so"
    tool("gcc", "-O2", "-fPIC", "-shared", "-s", "-o", shim, HERE / "emulated_exec.c", "-ldl")
