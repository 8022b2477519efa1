"""Tells an archive's text members from the rest."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable

TextFilter = Callable[[str, bytes], bool]
"""Takes a member's name and its content."""
_UTF16 = (BOM_UTF16_LE, BOM_UTF16_BE)


def is_text(start: bytes) -> bool:
    return start.startswith(_UTF16) or start.find(b"\0", 0, 1024) < 0


def as_utf8(data: bytes) -> bytes:
    """PowerShell's `>` writes UTF-16."""
    if data.startswith(_UTF16):
        return data.decode("utf-16", "replace").encode()
    return data.removeprefix(BOM_UTF8)
