"""Lists a zip file on a web server from its last bytes, where the server sends ranges."""

import re
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

import requests

_PART_BYTES, _GROWTH = 256 * 2**10, 8


@dataclass(frozen=True)
class Part:
    size: int
    """Of the whole file."""
    is_whole: bool


Fetch = Callable[[str, IO[bytes]], Part | None]
"""Asks with a Range header, and saves the answer in a file. None if there is no such file."""


@dataclass(frozen=True)
class ZipListing:
    """Both are None for a file that is gone, and `names` for one that is no zip file."""

    size: int | None = None
    names: list[str] | None = None


def zip_listing(fetch: Fetch) -> ZipListing:
    with tempfile.TemporaryFile() as copy:
        # The first request tells the size, and brings all of a small file.
        part, length = fetch(f"bytes=0-{_PART_BYTES - 1}", copy), _PART_BYTES
        # The rest is a hole in the copy. A directory that starts in the hole is invalid.
        while part and not part.is_whole and length < _GROWTH * part.size + _PART_BYTES:
            part = fetch(f"bytes={max(part.size - length, 0)}-{part.size - 1}", copy)
            if part and (names := _names(copy)) is not None:
                return ZipListing(part.size, names)
            length *= _GROWTH
        return ZipListing(part.size, _names(copy)) if part else ZipListing()


def save(response: requests.Response, copy: IO[bytes]) -> Part:
    """Writes what was sent where it belongs in the copy."""
    sent = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
    with response:
        copy.seek(start := int(sent[1]) if sent else 0)
        copy.writelines(response.iter_content(2**20))
    size = int(sent[2]) if sent else copy.tell()
    return Part(size, is_whole=not start and copy.tell() == size)


def _names(file: IO[bytes]) -> list[str] | None:
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.namelist()
    except (zipfile.BadZipFile, UnicodeDecodeError, NotImplementedError):
        return None
