"""A Python in the layout of python-build-standalone, or of PyPy's own archives."""

from pathlib import Path

from . import cpython


def finish(prefix: Path) -> None:
    if not (python := prefix / "bin/python").exists():
        python.symlink_to("python3")
    cpython.finish(prefix)
