"""Cython runs once for many targets, and its cache never changes a wheel."""

from pathlib import Path

import pytest

from support.processes import wheelyard
from support.projects import PYPROJECT, answers, commit, demo, wheels
from wheelyard.system.files import sha256_of

pytestmark = pytest.mark.slow
SETUP = """
from Cython.Build import cythonize
from setuptools import Extension, setup
core = Extension("demo._core", ["demo/_core.pyx"], extra_compile_args=["-O0"])
setup(packages=["demo"], ext_modules=cythonize([core], include_path=["first", "second"]))
"""
FILES = {
    "pyproject.toml": PYPROJECT.replace('"setuptools"]', '"setuptools", "cython"]'),
    "setup.py": SETUP,
    "demo/_core.pyx": "from libc.stdlib cimport abs\nfrom parts cimport *\n"
    "def answer(): return abs(part())\n",
    "second/parts.pxd": "cdef inline int part(): return 1\n",
}


def built(*options):
    """Returns each wheel's hash, and how many targets were served by the cache."""
    wheelyard("build", "project", *options)
    logs = [path.read_text() for path in Path("build_output/logs").iterdir()]
    hits = sum("_core.c comes from the cache" in log for log in logs)
    return {wheel.name: sha256_of(wheel) for wheel in wheels()}, hits


def test_one_run_serves_two_pythons_and_sees_every_change(monkeypatch, tmp_path):
    demo(FILES)
    monkeypatch.setenv("WY_COMPILER_CACHE_DIR", str(tmp_path / "one"))
    alone, hits = built("--python", "3.13", *answers(1))
    assert hits == 0
    monkeypatch.setenv("WY_COMPILER_CACHE_DIR", str(tmp_path / "other"))
    both, hits = built("--python", "3.12,3.13", "--set", "WY_JOBS=1", *answers(1))
    assert hits == 1 and alone.items() < both.items()

    (entry,) = tmp_path.glob("other/cython/*/*.json")
    entry.write_text(entry.read_text().replace("__pyx_r = 1;", "__pyx_r = 9;"))
    assert built("--python", "3.13", *answers(1)) == (alone, 0)
    for number, name in ((2, "second/parts.pxd"), (3, "first/parts.pxd")):
        commit("project", {name: f"cdef inline int part(): return {number}\n"})
        assert built("--python", "3.13", *answers(number))[1] == 0
