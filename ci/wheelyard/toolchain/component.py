"""A component is one installed prefix: what goes into it, and how it is finished."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import msgspec

from wheelyard.record.lock import Lock
from wheelyard.system.files import short_hash

INSTALLER = Path(__file__).with_name("installer")

Role = Literal[
    "tools", "compiler", "build_compiler", "python", "build_python", "emulator", "native"
]
"""`compiler` and `python` are for the target, and their `build_` twins for this machine."""


class FromConda(msgspec.Struct, frozen=True, tag_field="source", tag="conda"):
    platform: str
    specs: tuple[str, ...]
    glibc: str = "2.17"


@dataclass(frozen=True)
class Component:
    name: str
    wants: tuple[FromConda, ...]
    finish: str = ""
    """A step in installer/finish/."""
    options: Mapping[str, object] = field(default_factory=dict, hash=False)
    """The step's arguments."""
    layer: Literal["tools", "compilers", "pythons"] = "compilers"
    """Its part of wheelyard's image."""
    follows_fixes: bool = False
    """It is solved again each day. Others stay as they were first solved."""


@dataclass(frozen=True)
class Locked:
    component: Component
    lock: Lock

    @property
    def name(self) -> str:
        return self.component.name

    @property
    def size(self) -> int:
        return sum(package.size for package in self.lock.packages)

    @cached_property
    def key(self) -> str:
        """Names the prefix, and changes with anything that changes what is in it."""
        finish = _step_text(self.component.finish), json.dumps(self.component.options)
        packages = (package.sha256 for package in self.lock.packages)
        return f"{self.name}-{short_hash(*finish, *packages)[:10]}"

    @property
    def recipe(self) -> bytes:
        """What the installer is given."""
        return msgspec.json.encode(
            {
                "packages": [msgspec.structs.asdict(each) for each in self.lock.packages],
                "finish": self.component.finish,
                "options": self.component.options,
            }
        )


@cache
def _step_text(step: str) -> str:
    if not step:
        return ""
    folder = INSTALLER / "finish" / step
    files = sorted(folder.glob("*.*")) if folder.is_dir() else [folder.with_suffix(".py")]
    return "".join(path.read_text("utf-8") for path in files)
