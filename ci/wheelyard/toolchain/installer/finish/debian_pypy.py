"""Gives Debian's PyPy the layout of PyPy's own archives."""

from pathlib import Path

from .detached import detach

# The machine's own parts of its C library would not fit the loader that PyPy comes with.
_PARTS_OF_LIBC = ("libpthread.so.0", "libdl.so.2", "librt.so.1", "libutil.so.1", "libm.so.6")


def finish(prefix: Path, multiarch: str) -> None:
    program = (prefix / "usr/bin/pypy3").resolve()
    detach(prefix, [program], multiarch, *_PARTS_OF_LIBC)
    for name in ("bin", "include", "lib"):
        (prefix / name).symlink_to(f"usr/{name}")
    (prefix / "bin/python").symlink_to("pypy3")
    for mark in prefix.glob("lib/pypy3*/EXTERNALLY-MANAGED"):
        mark.unlink()
