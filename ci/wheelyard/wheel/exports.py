"""The symbols that systems and Pythons export, from the tables of scripts/floor_symbols.py."""

import json
import lzma
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

TABLES = Path(__file__).with_name("export_tables")


@cache
def _load(name: str) -> Any:
    return json.loads(lzma.decompress((TABLES / f"{name}.json.xz").read_bytes()))


def has_system(family: str, arch: str) -> bool:
    return arch in _load("index")[family]


@cache
def of_system(family: str, arch: str) -> Mapping[str, Mapping[str, str]]:
    """By symbol: each library that has it, with the version since which it does."""
    homes: dict[str, dict[str, str]] = defaultdict(dict)
    for library, by_version in _load(family).get(arch, {}).items():
        for version, names in by_version.items():
            for name in names.split():
                homes[name][library] = version
    return dict(homes)


@cache
def of_pythons() -> Mapping[str, frozenset[str]]:
    """By ABI tag."""
    return {abi: frozenset(names.split()) for abi, names in _load("python").items()}


@cache
def of_any_python() -> frozenset[str]:
    return frozenset().union(*of_pythons().values())
