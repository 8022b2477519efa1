"""Finds the modules in which a project keeps its own version, and none that it has vendored."""

import os
from collections.abc import Iterator
from pathlib import Path

_VERSION_MODULES = (
    *("__init__", "_version", "version", "__version__", "_version_meson", "__about__", "_about"),
    *("about", "_meta", "_metadata", "__meta__", "__pkginfo__"),
)
_NOT_OURS = {"vendor", "vendored", "thirdparty", "3rdparty", "extern", "external", "externals"}
_NOT_OURS |= {"deps", "dependencies", "subprojects", "submodules", "contrib", "nodemodules"}
_NOT_OURS |= {"test", "tests", "testing", "doc", "docs", "example", "examples", "benchmarks"}
_PROJECT_MARKS = ("pyproject.toml", "setup.py", "PKG-INFO", ".git", "pyvenv.cfg")
_MAX_DEPTH = 4


def own_folders(folder: Path, depth: int = _MAX_DEPTH) -> Iterator[Path]:
    """The folder and those below it, down to each top-level package and not into it."""
    yield folder
    if not depth or (depth < _MAX_DEPTH and is_package(folder)):
        return
    with os.scandir(folder) as entries:
        names = sorted(entry.name for entry in entries if entry.is_dir(follow_symlinks=False))
    for name in names:
        is_foreign = name.lower().replace("_", "").replace("-", "") in _NOT_OURS
        is_project = any((folder / name / mark).exists() for mark in _PROJECT_MARKS)
        if not (is_foreign or is_project or name.startswith(".")):
            yield from own_folders(folder / name, depth - 1)


def is_package(folder: Path) -> bool:
    return any((folder / f"__init__{suffix}").is_file() for suffix in (".py", ".py.in", ".pyx"))


def version_modules(folder: Path, project_name: str) -> Iterator[Path]:
    """In a package, those with the usual names. Elsewhere, one named after the project."""
    module = project_name.lower().replace("-", "_").replace(".", "_")
    is_ours = is_package(folder) or folder.name.lower() == module
    stems = _VERSION_MODULES if is_ours else (module,)
    paths = (folder / f"{stem}{suffix}" for stem in stems for suffix in (".py", ".py.in", ".pyx"))
    return (path for path in paths if path.is_file())


def imported_module(importer: Path, level: int, name: str) -> Path | None:
    """The file that an import names, if it is in the importer's own package."""
    parts = name.split(".")
    if level > 1 or (not level and parts.pop(0) != importer.parent.name):
        return None
    base = importer.parent.joinpath(*parts)
    paths = (base / "__init__.py", Path(f"{base}.py"), Path(f"{base}.pyx"))
    return next((path for path in paths if path.is_file()), None)
