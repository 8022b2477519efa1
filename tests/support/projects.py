"""Small real projects, and git."""

import json
import shutil
from pathlib import Path

from support.processes import ROOT, run

MODULE = """\
#include <Python.h>
#include "answer.h"
static PyObject *answer(PyObject *module, PyObject *unused) { return PyLong_FromLong(ANSWER); }
static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS, NULL}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core", NULL, 0, methods};
PyMODINIT_FUNC PyInit__core(void) { return PyModuleDef_Init(&definition); }
"""
SLOW_C = "".join(
    f"int f{n}(int x) {{ while (x % {n + 2}) x = x * 3 + {n}; return x; }}\n" for n in range(60_000)
)
PYPROJECT = """\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "demo"
version = "1.3.0"
"""


def setup_py(extension="", before="", options=""):
    return (
        f"from setuptools import Extension, setup\n{before}\n"
        "core = Extension('demo._core', ['src/core.c'], include_dirs=['first', 'include'], "
        f"{extension})\n"
        f"setup(packages=['demo'], ext_modules=[core], {options})\n"
    )


def write(folder, files):
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.unlink(missing_ok=True)
        else:
            path.write_bytes(text.encode() if isinstance(text, str) else text)
    return Path(folder).absolute()


def git(folder, *args):
    settings = ("protocol.file.allow=always", "user.name=test", "user.email=test@example.com")
    flags = (word for setting in settings for word in ("-c", setting))
    return run("git", *flags, *args, cwd=folder).stdout.strip()


def commit(folder, files=None, message="change"):
    write(folder, files or {})
    if not Path(folder, ".git").exists():
        git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD")


def demo(files=None, folder="project"):
    """A committed project with one C extension, `demo._core.answer()`."""
    base = {
        "pyproject.toml": PYPROJECT,
        "setup.py": setup_py(),
        "MANIFEST.in": "include include/*.h\n",
        "demo/__init__.py": "from demo._core import answer\n",
        "src/core.c": MODULE,
        "include/answer.h": "#define ANSWER 42\n",
    }
    commit(folder, base | (files or {}))
    return Path(folder).absolute()


def example(folder="tally"):
    shutil.copytree(ROOT / "examples/tally", folder, ignore=shutil.ignore_patterns("build_output"))
    commit(folder)
    return Path(folder).absolute()


def answers(number):
    """Options that make the gate itself assert what the extension returns."""
    return (
        "--set",
        f"WY_CHECK_IMPORTS='import demo; assert demo.answer() == {number}, demo.answer()'",
    )


def record(output="build_output"):
    return json.loads(Path(output, "run.json").read_bytes())


def targets(output="build_output"):
    return {target["id"]: target for target in record(output)["targets"]}


def wheels(output="build_output"):
    return sorted(Path(output).absolute().glob("wheels/**/*.whl"))


def tree(folder):
    """Every file's bytes, to show that nothing was written."""
    return {
        str(p.relative_to(folder)): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()
    }
