"""The .dist-info folder: finding it, and reading and editing its files."""

import base64
import configparser
import csv
import hashlib
import io
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from packaging.metadata import RawMetadata, parse_email

from wheelyard.wheel.archive import MAX_LISTING_BYTES, Archive, BadArchive

SIGNATURES = ("RECORD.jws", "RECORD.p7s")
SDIST_SUFFIXES = (".tar.gz", ".zip")
_STRONG_HASHES = (
    *("sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s"),
)


def dist_info_folders(archive: Archive) -> list[str]:
    tops = {name.partition("/")[0] for name in archive.by_name if "/" in name}
    return sorted(top for top in tops if top.endswith(".dist-info"))


def dist_info_of(archive: Archive) -> str:
    folders = dist_info_folders(archive)
    if len(folders) != 1:
        raise BadArchive(archive.path, f"it has {len(folders)} .dist-info folders, and needs one")
    return folders[0]


def parse_metadata(data: bytes) -> RawMetadata:
    return parse_email(data)[0]


def wheel_metadata(path: Path) -> RawMetadata:
    with Archive(path) as archive:
        return parse_metadata(archive.read(f"{dist_info_of(archive)}/METADATA"))


class EntryPoint(NamedTuple):
    group: str
    name: str
    value: str

    @property
    def is_script(self) -> bool:
        return self.group in ("console_scripts", "gui_scripts")

    @property
    def module(self) -> str:
        return self.value.partition("[")[0].partition(":")[0].strip()

    @property
    def attribute(self) -> str:
        return self.value.partition("[")[0].partition(":")[2].strip()


def parse_entry_points(data: bytes) -> list[EntryPoint]:
    """Raises ValueError for what is not strict INI in UTF-8."""
    parser = configparser.ConfigParser(delimiters=("=",), interpolation=None)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    try:
        parser.read_file(io.StringIO(data.decode(), newline=None), "entry_points.txt")
    except configparser.Error as error:
        raise ValueError(str(error)) from None
    return [EntryPoint(group, *each) for group in parser.sections() for each in parser.items(group)]


def is_verifiable(digest: str) -> bool:
    return digest.partition("=")[0] in _STRONG_HASHES


def record_rows(archive: Archive, dist_info: str) -> Iterator[list[str]]:
    data = archive.read(f"{dist_info}/RECORD", MAX_LISTING_BYTES)
    try:
        for row in csv.reader(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")):
            if row and len(row) != 3:
                raise csv.Error(f"the row for {row[0]!r} has {len(row)} fields, not 3")
            if row:
                yield row
    except (csv.Error, UnicodeDecodeError) as error:
        raise BadArchive(archive.path, f"RECORD cannot be read: {error}") from None


def encode_digest(algorithm: str, digest: bytes) -> str:
    return f"{algorithm}={base64.urlsafe_b64encode(digest).decode().rstrip('=')}"


def record_hash(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return encode_digest("sha256", digest.digest())


def header_values(data: bytes, name: str) -> list[str]:
    found = (_split_header(header) for header in _headers_and_body(data)[0])
    return [value.decode(errors="replace") for key, value in found if key == name.lower().encode()]


def edit_headers(
    data: bytes, edit: Callable[[bytes, bytes], bytes | None], append: Iterable[bytes] = ()
) -> bytes:
    """`edit(lower-case name, value)` gives the new value, or None to drop the header.

    Everything else keeps its bytes, the description included.
    """
    headers, body = _headers_and_body(data)
    newline = b"\r\n" if headers and headers[0].endswith(b"\r\n") else b"\n"
    kept = []
    for header in headers:
        key, value = _split_header(header)
        if (new := edit(key, value)) == value:
            kept.append(header if header.endswith(b"\n") else header + newline)
        elif new is not None:
            kept.append(header.partition(b":")[0] + b": " + new + newline)
    return b"".join([*kept, *(line + newline for line in append), body])


def _headers_and_body(data: bytes) -> tuple[list[bytes], bytes]:
    blank = re.search(rb"(?<=\n)\r?\n", data)
    end = blank.start() if blank else len(data)
    return [h for h in re.split(rb"(?<=\n)(?![ \t])", data[:end]) if h], data[end:]


def _split_header(header: bytes) -> tuple[bytes, bytes]:
    key, _, value = header.partition(b":")
    return key.lower(), value.strip()
