"""Finds what makes a project compile, where it builds pure Python unless it is asked."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from wheelyard.record.remedy import Remedy
from wheelyard.source import project as projects

BUILD_MODULES = {
    **{name: name for name in ("cffi", "nanobind", "numpy", "packaging", "pkgconfig", "pybind11")},
    **{name: name.replace("_", "-") for name in ("setuptools_rust", "setuptools_scm")},
    **{name: name for name in ("cython", "pythran", "setuptools", "wheel")},
    "mypyc": "mypy",
    "skbuild": "scikit-build",
}
"""Build tools by the name that is imported. No other name is taken for a requirement's."""

_COMPILERS = ("cython", "mypyc")
_TURNS_ON = re.compile(
    r"(\w+_)?(USE|WITH|ENABLE|BUILD|COMPILE|FORCE|REQUIRE)_(\w+_)?"
    r"(CYTHON|MYPYC|C_?EXT|EXT|EXTENSIONS?|SPEEDUPS)|(\w+_)?CYTHONIZE"
)
_TURNS_OFF = re.compile(r"(^|_)(NO|NOT|DONT|WITHOUT|DISABLE|SKIP)_")


def switches(project: Path) -> Iterator[Remedy]:
    """The likeliest first."""
    scripts = {name: _read(project / name) for name in _script_names(project)}
    for name, script in scripts.items():
        for node in ast.walk(script):
            match node:
                case ast.Constant(value=str(text)) if _is_switch(text):
                    why = f"{name} reads {text}, which may turn compiling on"
                    yield Remedy(why, text, "1", appends=False, is_guess=True)
    for name, script in scripts.items():
        for module in sorted(set(_imports(script)).intersection(_COMPILERS)):
            why = f"{name} may compile only where {module} is installed"
            yield Remedy(why, "WY_BUILD_REQUIRES", BUILD_MODULES[module], is_guess=True)
    hooks = projects.table(projects.read_pyproject(project), "tool", "hatch", "build")
    for table in (hooks, projects.table(hooks, "targets", "wheel")):
        for name, hook in projects.table(table, "hooks").items():
            if isinstance(hook, dict) and hook.get("enable-by-default") is False:
                variable = f"HATCH_BUILD_HOOK_ENABLE_{name.upper()}"
                if variable.isidentifier():
                    why = f"the build hook {name} is off by default"
                    yield Remedy(why, variable, "1", appends=False, is_guess=True)


def _script_names(project: Path) -> list[str]:
    folders = projects.build_system(project).backend_path
    backends = (path for each in folders for path in sorted((project / each).glob("*.py")))
    own = (path.relative_to(project) for path in backends if path.is_relative_to(project))
    return list(dict.fromkeys(["setup.py", "build.py", "hatch_build.py", *map(str, own)]))


def _read(path: Path) -> ast.Module:
    return projects.parse_python(projects.read_if_there(path))


def _is_switch(text: str) -> bool:
    return text.isupper() and bool(_TURNS_ON.fullmatch(text)) and not _TURNS_OFF.search(text)


def _imports(script: ast.Module) -> Iterator[str]:
    for node in ast.walk(script):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0].lower() for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0].lower()
