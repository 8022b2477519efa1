"""Where a wheel's members land, and what can be imported from them."""

import posixpath
import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from wheelyard.wheel.binaries.elf import Elf

SITE = "/prefix/lib/python/site-packages"
"""Stands for any environment's, so that paths between its folders can be followed."""
_SCHEMES = {"scripts": "/prefix/bin", "data": "/prefix", "headers": "/prefix/include"}
_ORIGINS = ("$ORIGIN", "${ORIGIN}")


def installed_path(member: str) -> str:
    """From site-packages, for the members that land there."""
    return re.sub(r"^[^/]+\.data/(platlib|purelib)/", "", member) if ".data/" in member else member


def place_of(member: str) -> str:
    found = re.fullmatch(r"[^/]+\.data/(\w+)/(.*)", member)
    folder, path = (_SCHEMES.get(found[1], SITE), found[2]) if found else (SITE, member)
    return _normal(f"{folder}/{path}")


def from_origin(member: str, path: str) -> str | None:
    """The place that an RPATH entry of the member means. None if it does not follow the install."""
    origin, _, rest = path.partition("/")
    return _normal(f"{posixpath.dirname(place_of(member))}/{rest}") if origin in _ORIGINS else None


def _normal(place: str) -> str:
    return re.sub(
        r"^/prefix/lib(64)?/python3\.\d+t?", "/prefix/lib/python", posixpath.normpath(place)
    )


def leaves_install(member: str, rpath: str) -> bool:
    """Whether an RPATH entry points outside the folder that the wheel is installed in."""
    origin, *steps = rpath.split("/")
    if origin not in _ORIGINS:
        return True
    depth = installed_path(member).count("/")
    for step in steps:
        depth += -1 if step == ".." else step not in ("", ".")
        if depth < 0:
            return True
    return False


def module_name(member: str, elf: Elf) -> str:
    """The dotted name of an extension module, or "" for any other binary."""
    return module_with_inits(member, {init.partition("_")[2] for init in elf.module_inits})


def module_with_inits(member: str, inits: Collection[str], suffix: str = ".so") -> str:
    """`inits` are the names for which the binary has an init function."""
    path = PurePosixPath(installed_path(member))
    stem = path.name.partition(".")[0]
    parts = (*path.parent.parts, *([] if stem == "__init__" else [stem]))
    has_init = "".join(parts[-1:]) in inits
    importable = path.suffix == suffix and all(part.isidentifier() for part in parts)
    return ".".join(parts) if has_init and importable else ""


def top_level(members: Iterable[str]) -> list[str]:
    """Importable names. Under a namespace package, these are the packages inside it."""
    paths = set(map(installed_path, members))
    code = [path.split("/") for path in paths if path.endswith((".py", ".so"))]
    packages = {tuple(parts[:-1]) for parts in code if parts[-1].startswith("__init__.")}
    names = set()
    for *folders, file in code:
        depths = (n for n in range(1, len(folders) + 1) if tuple(folders[:n]) in packages)
        if depth := next(depths, 0):
            parts = folders[:depth]
        elif folders:
            parts = folders[:1]
        else:
            # A plain lib*.so is a library. If it is a module, the extension check loads it.
            parts = (
                [] if file.count(".") == 1 and file.endswith(".so") else [file.partition(".")[0]]
            )
        if parts and all(part.isidentifier() for part in parts) and parts != ["__main__"]:
            names.add(".".join(parts))
    if not packages and all(len(parts) > 1 for parts in code):
        # An empty namespace imports nothing. Beside a real package, these may be stray scripts.
        depth = min(map(len, code), default=0)
        modules = ([*parts[:-1], parts[-1].removesuffix(".py")] for parts in code)
        names |= {
            ".".join(parts)
            for parts in modules
            if len(parts) == depth and all(map(str.isidentifier, parts)) and parts[-1] != "__main__"
        }
    return sorted(names)
