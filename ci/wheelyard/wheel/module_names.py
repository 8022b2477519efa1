"""A wheel's extension modules, on any system, told from the names of its members alone."""

import re
from collections.abc import Iterable

from wheelyard.wheel.layout import installed_path

_MODULE = re.compile(r"((?:[^\W\d]\w*/)*)([^\W\d]\w*)(\.(?!\d)[\w-]+)?\.(so|pyd)")


def extension_modules(members: Iterable[str]) -> tuple[str, ...]:
    names = set()
    for member in members:
        if member.endswith((".so", ".pyd")) and (
            found := _MODULE.fullmatch(installed_path(member))
        ):
            folder, stem, abi, suffix = found.groups()
            is_library = stem.startswith("lib") and suffix == "so" and not abi
            # mypyc names its shared part after a hash of the others.
            if not is_library and not stem.endswith("__mypyc"):
                names.add((folder + stem).replace("/", ".").removesuffix(".__init__"))
    return tuple(sorted(names))
