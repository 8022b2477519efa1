"""What can be learnt of a project without running its code."""

import ast
import configparser
import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from wheelyard.errors import UsageError
from wheelyard.system.syntax import python_tree
from wheelyard.targets.interpreters import Interpreter
from wheelyard.targets.target import Target
from wheelyard.wheel.metadata import parse_metadata

_BUILD_FILES = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "meson.build",
    "CMakeLists.txt",
    "Cargo.toml",
    "hatch_build.py",
    "pdm_build.py",
)
_ABI3 = re.compile(rb"(?i)abi3|limited.api|py.api|stable_abi|USE_SABI|SABIModule")
_NO_ABI = re.compile(
    rb"""py3-none|["'](py2\.)?py3["']|\bget_tag\b|root_is_pure|plat[-_]name"""
    rb"""|bindings\s*=\s*["'](bin|cffi|uniffi)["']"""
)
_DEFAULT_REQUIRES = ("setuptools>=40.8.0",)


@dataclass(frozen=True)
class Identity:
    """An empty field is one that only the backend can tell."""

    name: str = ""
    version: str = ""
    requires_python: str = ""

    def admits(self, target: Target) -> bool:
        return admits(self.requires_python, Interpreter.parse(target.python).version)


def admits(requires_python: str, python: str) -> bool:
    """Whether any release of a Python such as 3.12 will do."""
    try:
        wanted = SpecifierSet(requires_python)
    except InvalidSpecifier:
        return True  # The gate reports it.
    return any(wanted.contains(f"{python}.{micro}") for micro in (0, 99))


@dataclass(frozen=True)
class BuildSystem:
    backend: str
    requires: tuple[str, ...]
    backend_path: tuple[str, ...]


# Every target reads its own copy, many times.
_parsed = lru_cache(32)(tomllib.loads)


def read_pyproject(project: Path) -> Mapping[str, Any]:
    path = project / "pyproject.toml"
    try:
        return _parsed(path.read_text("utf-8-sig")) if path.is_file() else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(
            f"pyproject.toml cannot be read: {error}", "It must be TOML, in UTF-8."
        ) from None


def table(document: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    for key in keys:
        document = document.get(key, {})
        if not isinstance(document, dict):
            raise UsageError(f"pyproject.toml: {'.'.join(keys)} must be a table")
    return document


def require_project(project: Path, shown: Path) -> None:
    if not any((project / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise UsageError(
            f"{shown} has no pyproject.toml or setup.py",
            "Name the project's folder, or set WY_BUILD_COMMAND.",
        )


def build_system(project: Path) -> BuildSystem:
    declared = table(read_pyproject(project), "build-system")
    backend = declared.get("build-backend", "setuptools.build_meta:__legacy__")
    lists = (declared.get("requires", list(_DEFAULT_REQUIRES)), declared.get("backend-path", []))
    if not isinstance(backend, str) or not all(
        isinstance(each, list) and all(isinstance(item, str) for item in each) for each in lists
    ):
        raise UsageError(
            "pyproject.toml: [build-system] is malformed",
            "build-backend is a string. requires and backend-path are lists of strings.",
        )
    return BuildSystem(backend, tuple(lists[0]), tuple(lists[1]))


def static_identity(project: Path, *, is_sdist: bool) -> Identity:
    if is_sdist and (project / "PKG-INFO").is_file():
        return identity_from((project / "PKG-INFO").read_bytes())
    declared = table(read_pyproject(project), "project")
    requires_python = declared.get("requires-python", "")
    if not declared:
        requires_python = setup_literal(project, "python_requires") or read_setup_cfg(project).get(
            "options", "python_requires", fallback=""
        )
    version = _normal_version(str(declared.get("version", "")), "pyproject.toml")
    return Identity(str(declared.get("name", "")), version, str(requires_python))


def read_setup_cfg(project: Path) -> configparser.ConfigParser:
    config = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error, UnicodeDecodeError):
        config.read(project / "setup.cfg", "utf-8-sig")
    return config


def read_if_there(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def parse_python(code: bytes) -> ast.Module:
    """Empty for what this Python cannot parse."""
    return python_tree(code) or ast.Module([], [])


def setup_arguments(script: ast.Module, keyword: str) -> list[ast.expr]:
    """What calls of `setup()` give for a keyword."""
    return [
        argument.value
        for call in ast.walk(script)
        if isinstance(call, ast.Call) and ast.unparse(call.func).split(".")[-1] == "setup"
        for argument in call.keywords
        if argument.arg == keyword
    ]


def setup_literal(project: Path, keyword: str) -> str:
    """Saves asking the backend, where setup.py plainly says `keyword="..."` once."""
    match setup_arguments(parse_python(read_if_there(project / "setup.py")), keyword):
        case [ast.Constant(value=str(text))]:
            return text
    return ""


def declared_name(project: Path) -> str:
    """Empty if only the backend can tell."""
    return (
        static_identity(project, is_sdist=True).name
        or setup_literal(project, "name")
        or read_setup_cfg(project).get("metadata", "name", fallback="")
    )


def identity_from(metadata: bytes) -> Identity:
    raw = parse_metadata(metadata)
    version = _normal_version(raw.get("version", ""), "the project's metadata")
    return Identity(raw.get("name", ""), version, raw.get("requires_python", ""))


def _normal_version(text: str, where: str) -> str:
    try:
        return text and str(Version(text))
    except InvalidVersion:
        raise UsageError(
            f"{where}: {text!r} is not a version", "Use PEP 440, as in 1.3.0."
        ) from None


def may_be_abi3(project: Path, options: str = "") -> bool:
    """`options` holds what the envs tell the backend."""
    texts = {name: read_if_there(project / name) for name in _BUILD_FILES}
    # That backend tags by its own setting, whatever CMake was asked for.
    declared = table(read_pyproject(project), "build-system")
    if declared.get("build-backend") == "scikit_build_core.build":
        del texts["CMakeLists.txt"]
    return any(map(_ABI3.search, (*texts.values(), os.fsencode(options))))


def may_have_no_abi(project: Path) -> bool:
    """Whether its wheel may be `py3-none-<platform>`, with only programs or plain libraries."""
    if any(_NO_ABI.search(read_if_there(project / name)) for name in _BUILD_FILES):
        return True
    # These two choose that tag by themselves, when they find no extension module.
    if (project / "meson.build").is_file():
        return not any(b"extension_module" in p.read_bytes() for p in project.rglob("meson.build"))
    cargo = read_if_there(project / "Cargo.toml")
    is_maturins = b"maturin" in read_if_there(project / "pyproject.toml")
    return is_maturins and bool(cargo) and b"pyo3" not in cargo
