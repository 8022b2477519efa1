"""Tells from its files whether a package compiles anything."""

import re
from pathlib import Path

from wheelyard.source import project as projects

_PURE_BY_DEFAULT = ("setuptools", "hatchling", "flit_core", "poetry", "pdm", "uv_build")
_NATIVE_BUILD_FILES = ("meson.build", "CMakeLists.txt", "Cargo.toml", "hatch_build.py")
_COMPILES = re.compile(
    rb"\bext[-_]modules\b|\b\w*Extension\s*\(|cffi_modules|rust_extensions|setuptools-rust"
    rb"|\bbuild_ext\b|\bdistclass\b|cythonize|mypyc|hatch-cython|scikit.build|\bskbuild\b"
    rb"|\[tool\.poetry\.build\]|^build\s*=\s*[\"']|run-setuptools",
    re.MULTILINE,
)
_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".pyx", ".rs", ".go", ".zig", ".f", ".f90")


def looks_pure(project: Path) -> bool:
    """A wrong guess ends in an error that says what to declare, and never in a wrong wheel."""
    scripts = (project / name for name in ("pyproject.toml", "setup.py", "pdm_build.py"))
    if any(_COMPILES.search(projects.read_if_there(path)) for path in scripts):
        return False
    if projects.may_have_no_abi(project):
        return False
    backend = re.split(r"[.:]", projects.build_system(project).backend)[0]
    if backend in _PURE_BY_DEFAULT and not any((project / n).exists() for n in _NATIVE_BUILD_FILES):
        return True
    return not any(path.suffix.lower() in _SOURCES for path in project.rglob("*"))
