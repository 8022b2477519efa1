"""Reads the `[external]` table of pyproject.toml (PEP 725), as conda-forge packages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from packaging.markers import InvalidMarker, Marker, UndefinedComparison, UndefinedEnvironmentName

from wheelyard.errors import UsageError
from wheelyard.source.project import read_pyproject, table
from wheelyard.targets.target import Target
from wheelyard.toolchain import package_map
from wheelyard.wheel.policy import LIBCS

# Earlier drafts wrote `pkg:` for `dep:`, and `virtual:` for `dep:virtual/`.
_SPECIFIER = re.compile(
    r"(?:(?:dep|pkg):(?P<type>[\w.+-]+)/|virtual:)(?P<path>[\w.+%/-]+)"
    r"(?:@(?P<version>[^?#;]+))?(?:[?#][^;]*)?\s*(?:;(?P<marker>.+))?"
)
_INTERFACES = dict.fromkeys(("interface/blas", "interface/lapack"), "openblas")
# Other types name packages of an ecosystem that has its own installer, such as cargo.
_NAMES_A_LIBRARY = ("generic", "github", "gitlab", "bitbucket")
_ALWAYS_THERE = {
    *("python", "cmake", "ninja", "make", "pkg-config", "pkgconf", "patchelf", "ccache"),
    *("gcc", "binutils", "openmp", "cargo", "rust"),
    *(libc.name for libc in LIBCS.values()),
}


@dataclass(frozen=True)
class Declared:
    libraries: tuple[str, ...]
    tools: tuple[str, ...]


def declared_by(project: Path, target: Target) -> Declared:
    external = table(read_pyproject(project), "external")

    def specs(*keys: str) -> tuple[str, ...]:
        return tuple(s for key in keys for s in _specs(key, external.get(key, []), target))

    return Declared(specs("host-requires", "build-host-requires"), specs("build-requires"))


def _specs(key: str, entries: object, target: Target) -> Iterator[str]:
    where = f"pyproject.toml: external.{key}"
    if not isinstance(entries, list):
        raise UsageError(f"{where} must be a list", 'Write it as ["dep:generic/libffi"].')
    for entry in entries:
        if not (found := isinstance(entry, str) and _SPECIFIER.fullmatch(entry.strip())):
            raise UsageError(
                f"{where}: {entry!r} is not a DepURL",
                'Write it as "dep:generic/libffi" or "dep:generic/zlib@>=1.3".',
            )
        if found["marker"] and not _holds(found["marker"], target, where):
            continue
        if package := _package(found["type"] or "virtual", unquote(found["path"]).lower()):
            version = unquote(found["version"] or "").replace(" ", "")
            yield f"{package}={version}" if version[:1].isdigit() else package + version


def _package(kind: str, path: str) -> str:
    name = path.rpartition("/")[2]
    if kind == "virtual":
        return _INTERFACES.get(path, "")
    if kind == "conda":
        return name
    if kind not in _NAMES_A_LIBRARY or name in _ALWAYS_THERE:
        return ""
    return package_map.package_named(name) or name


def _holds(marker: str, target: Target, where: str) -> bool:
    python = target.interpreter
    environment = {
        "platform_machine": target.arch,
        "python_version": python.version,
        "python_full_version": f"{python.version}.0",
        "implementation_name": "cpython" if python.is_cpython else "pypy",
        "platform_python_implementation": "CPython" if python.is_cpython else "PyPy",
    }
    try:
        return Marker(marker).evaluate(environment)
    except (InvalidMarker, UndefinedComparison, UndefinedEnvironmentName) as error:
        problem = str(error).splitlines()[0]
        raise UsageError(f"{where}: {marker.strip()!r} is not a marker: {problem}") from None
