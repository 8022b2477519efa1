"""The Pythons that wheels are built for."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from packaging import tags

_LAST_OF_PYPY_7 = 11


@dataclass(frozen=True, order=True)
class Interpreter:
    """Sorts oldest first."""

    implementation: Literal["cpython", "pypy"]
    minor: int
    free_threaded: bool = False

    @staticmethod
    def parse(name: str) -> "Interpreter":
        """Takes `3.12`, `3.14t` or `pypy3.11`."""
        if found := re.fullmatch(r"3\.([1-9]\d?)(t?)", name, re.ASCII):
            return Interpreter("cpython", int(found[1]), bool(found[2]))
        if found := re.fullmatch(r"pypy3\.([1-9]\d?)", name, re.ASCII):
            return Interpreter("pypy", int(found[1]))
        raise ValueError("a Python such as 3.12, 3.14t or pypy3.11")

    @property
    def is_cpython(self) -> bool:
        return self.implementation == "cpython"

    @property
    def name(self) -> str:
        return f"{self.version}{self.abi_flags}" if self.is_cpython else f"pypy{self.version}"

    @property
    def version(self) -> str:
        return f"3.{self.minor}"

    @property
    def abi_flags(self) -> str:
        return "t" if self.free_threaded else ""

    @property
    def tag(self) -> str:
        """A wheel's Python tag."""
        return f"{'cp' if self.is_cpython else 'pp'}3{self.minor}"

    @property
    def abi(self) -> str:
        """A wheel's ABI tag."""
        return self.id if self.is_cpython else self.module_tag.replace("-", "_")

    @property
    def module_tag(self) -> str:
        """Starts the suffix of its extension modules."""
        if self.is_cpython:
            return f"cpython-3{self.minor}{self.abi_flags}"
        return f"pypy3{self.minor}-{'pp73' if self.minor <= _LAST_OF_PYPY_7 else 'pp80'}"

    @property
    def id(self) -> str:
        return self.tag + self.abi_flags

    @property
    def folder(self) -> str:
        """The name of its folders under `include/` and `lib/`."""
        return f"python{self.name}" if self.is_cpython else self.name

    @property
    def has_stable_abi(self) -> bool:
        return self.is_cpython and not self.free_threaded

    def supported_tags(self, platforms: Sequence[str]) -> frozenset[tags.Tag]:
        """What it would install on a machine that has these platform tags."""
        version = (3, self.minor)
        own = (
            tags.cpython_tags(version, [self.abi], platforms)
            if self.is_cpython
            else tags.generic_tags(self.tag, [self.abi], platforms)
        )
        return frozenset((*own, *tags.compatible_tags(version, self.tag, platforms)))


HOST_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
PYTHONS = (
    *("3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15", "3.15t"),
    "pypy3.11",
)
"""Those that are known to exist. Later ones can be built for too."""
_OLDEST_MINOR = {"3": 9, "3t": 13, "pypy3": 11}


def buildable_python(name: str) -> str:
    """Returns the name. The ValueError says what was expected."""
    found = re.fullmatch(r"(3|pypy3)\.(9|[1-3]\d)(t?)", name, re.ASCII)
    if not found or int(found[2]) < _OLDEST_MINOR.get(found[1] + found[3], 100):
        raise ValueError("3.9 or later, 3.13t or later, or pypy3.11 or later")
    return name
