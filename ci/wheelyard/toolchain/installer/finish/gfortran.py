"""Keeps Fortran's runtimes apart, so that C and C++ go on using their own compiler's."""

import os
import re
import subprocess
from pathlib import Path

from . import remove, rewrite

_RUNTIMES = ("libgfortran", "libquadmath", "libgomp")


def finish(prefix: Path) -> None:
    (driver,) = prefix.glob("bin/*-conda-linux-gnu-gfortran")
    (specs,) = prefix.glob("lib/gcc/*/*/specs")
    # As packaged, it gives everything that it links an RPATH into this prefix.
    rewrite(specs, re.sub(rb"%\{!static:-rpath [^}]*\}", b"", specs.read_bytes()))
    (own := prefix / "wheelyard/lib").mkdir(parents=True)
    for name in _RUNTIMES:
        said = subprocess.check_output([driver, f"-print-file-name={name}.so"], text=True).strip()
        # Not every CPU has libquadmath.
        if os.path.isabs(said):
            real = Path(said).resolve()
            for alias in {f"{name}.so", ".".join(real.name.split(".")[:3])}:
                (own / alias).symlink_to(os.path.relpath(real, own))
    # Build systems pass this compiler's folders on to the C++ linker.
    remove(prefix, "**/libstdc++.so", "**/libgcc_s.so", "lib/libz*.so", "include", "share")
    remove(prefix, "libexec/gcc/*/*/cc1plus", "lib/pkgconfig", "lib/cmake")
