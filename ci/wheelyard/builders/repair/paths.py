"""Takes the builder's folders out of a binary.

A library looks for its settings, certificates and plugins below the prefix that it was installed
in. On a user's machine that folder is gone, or is one that anyone could make.
"""

import mmap
import os
import re
from collections.abc import Iterator
from pathlib import Path

from wheelyard.languages.c import padded
from wheelyard.toolchain.layout import Toolchain

# Where the system keeps each part of a prefix. What has no such place, like `ssl`, is a setting.
_HOMES = {b"etc": b"", b"var": b"", b"share": b"/usr", b"bin": b"/usr", b"sbin": b"/usr"}
_HOMES |= dict.fromkeys((b"", b"lib", b"lib64", b"libexec", b"include"), b"/usr/local")
_SETTINGS = b"/etc"
_CONDA_PADDING = bytes(32)


def scrub(file: Path, toolchain: Toolchain) -> bool:
    """Returns whether the file held any."""
    prefixes = [*toolchain.links, *toolchain.links.values(), toolchain.user_prefix]
    with file.open("r+b") as stream, mmap.mmap(stream.fileno(), 0) as data:
        search_path = os.fsencode(padded(toolchain.work))
        changed = False
        for at in _places(data, search_path):
            data[at : at + len(search_path)] = b"/-".ljust(len(search_path), b"-")
            changed = True
        for prefix in map(os.fsencode, prefixes):
            for at in _places(data, prefix):
                end = data.find(b"\0", at)
                is_padded = data[end : end + len(_CONDA_PADDING)] == _CONDA_PADDING
                data[at:end] = rehomed(data[at:end], prefix, may_shorten=is_padded)
                changed = True
    return changed


def rehomed(text: bytes, prefix: bytes, *, may_shorten: bool) -> bytes:
    """Of the same length. A text that the linker made may share its end with another.

    conda's installer has already shortened those that it wrote. Shortening them again gives the
    same bytes whatever the length of the cache folder's path.
    """

    def home(found: re.Match[bytes]) -> bytes:
        place = _HOMES.get(found[1] or b"", _SETTINGS)
        return place if may_shorten else place.rjust(len(prefix), b"/")

    return re.sub(re.escape(prefix) + rb"(?=/([\w.-]*)|)", home, text).ljust(len(text), b"\0")


def _places(data: mmap.mmap, text: bytes) -> Iterator[int]:
    at = -1
    while (at := data.find(text, at + 1)) >= 0:
        yield at
