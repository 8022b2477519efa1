"""Lists a zip file on a web server from its last bytes, where the server sends ranges."""

import re
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

import requests

Get = Callable[[str], requests.Response | None]
"""Takes a Range header. None if there is no such file."""

_TAIL_BYTES = 256 * 2**10


@dataclass(frozen=True)
class ZipListing:
    """Both are None for a file that is gone, and `names` for one that is no zip file."""

    size: int | None = None
    names: list[str] | None = None


def zip_listing(get: Get) -> ZipListing:
    if not (first := get("bytes=0-0")):
        return ZipListing()
    with first, tempfile.TemporaryFile() as copy:
        total = re.fullmatch(r"bytes 0-0/(\d+)", first.headers.get("Content-Range", ""))
        if not total:
            copy.writelines(first.iter_content(2**20))
            return ZipListing(copy.tell(), _names(copy))
        size, length = int(total[1]), _TAIL_BYTES
        # All but the tail is a hole in the file. A directory that starts in the hole is invalid.
        while part := get(f"bytes={(start := max(size - length, 0))}-{size - 1}"):
            with part:
                copy.seek(start if "Content-Range" in part.headers else 0)
                copy.writelines(part.iter_content(2**20))
            if (names := _names(copy)) is not None or not start:
                return ZipListing(size, names)
            length *= 8
    return ZipListing()


def _names(file: IO[bytes]) -> list[str] | None:
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.namelist()
    except (zipfile.BadZipFile, UnicodeDecodeError, NotImplementedError):
        return None
