"""A component is one installed prefix: what goes into it, and how it is finished."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import msgspec

from wheelyard.record.lock import Lock
from wheelyard.system.files import short_hash
from wheelyard.targets.interpreters import Interpreter

INSTALLER = Path(__file__).with_name("installer")

Role = Literal[
    "tools",
    "compiler",
    "build_compiler",
    "python",
    "build_python",
    "real_python",
    "emulator",
    "root",
    "native",
    "build_tools",
    "rust",
    "fortran",
    "cuda",
    "clang",
    "system",
]
"""`compiler` and `python` are for the target, and their `build_` twins for this machine.

`real_python` runs the checks where `python` does not. `root` holds the libraries that it runs on.
`native` holds the project's libraries, and `system` those that every user's machine has.
"""


class _Want(msgspec.Struct, frozen=True, tag_field="source"):
    platform: str
    specs: tuple[str, ...]


class FromConda(_Want, frozen=True, tag="conda"):
    floor: str = "2.17"
    without: tuple[str, ...] = ()
    """Patterns for dependencies that are left out."""
    in_step: bool = False
    """Whether the packages must all have one version, which their own records may not say."""


class FromDebian(_Want, frozen=True, tag="debian"):
    suite: str
    with_libraries: bool = False
    """Whether the libraries that the packages depend on come too. Nothing else ever does."""


class FromUv(_Want, frozen=True, tag="uv"):
    listing: str
    """Changes with uv's list, and with where that is served from."""


class FromArchive(_Want, frozen=True, tag="archive"):
    sha256: str


@dataclass(frozen=True)
class Component:
    name: str
    wants: tuple[_Want, ...]
    finish: str = ""
    """A step in installer/finish/."""
    options: Mapping[str, object] = field(default_factory=dict, hash=False)
    """The step's arguments."""
    layer: Literal["tools", "compilers", "pythons", "lent"] = "compilers"
    """Its part of wheelyard's image. One that is `lent` stays on the host, and is mounted."""
    follows_fixes: bool = False
    """It is solved again each day. Others stay as they were first solved."""
    interpreter: Interpreter | None = None
    """The Python that it holds."""
    stand_in: "Component | None" = None
    """Serves where the source lacks this one."""
    is_optional: bool = False
    """Whether the target can do without it, where the source lacks it."""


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
        packages = (each.sha256 or each.name + each.build for each in self.lock.packages)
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
    """With that of the steps that it imports."""
    folder = INSTALLER / "finish" / step
    files = sorted(folder.glob("*.*")) if folder.is_dir() else [folder.with_suffix(".py")]
    text = "".join(path.read_text("utf-8") for path in files if step and path.is_file())
    dots = r"\.\." if folder.is_dir() else r"\."
    imports = " ".join(re.findall(rf"(?m)^from {dots}(?!\.)(.*)", text))
    others = sorted(set(re.findall(r"\w+", imports)) - {step})
    return text + "".join(map(_step_text, others))
