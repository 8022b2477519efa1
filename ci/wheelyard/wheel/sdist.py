"""Reads a source distribution in one pass."""

import gzip
import io
import re
import tarfile
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.wheel import text
from wheelyard.wheel.archive import (
    MAX_MEMBERS,
    MAX_TEXT_BYTES,
    MAX_UNPACKED_BYTES,
    BadArchive,
    OverLimit,
)


@dataclass(frozen=True)
class Tarball:
    pkg_info: bytes
    members: Collection[str]
    sparse: Sequence[str]
    texts: Mapping[str, bytes]


def read_tarball(path: Path, keep: text.TextFilter) -> Tarball:
    """The whole file is read, so that damage anywhere shows."""
    pkg_info, members, sparse, texts = b"", set(), [], {}
    try:
        with gzip.open(path) as unpacked, tarfile.open(fileobj=unpacked, mode="r:") as archive:
            for count, member in enumerate(archive):
                if count > MAX_MEMBERS or member.offset_data + member.size > MAX_UNPACKED_BYTES:
                    raise OverLimit(
                        path, "it has over 1,000,000 members, or unpacks to over 64 GiB"
                    )
                members.add(member.name)
                if member.issparse():
                    sparse.append(member.name)
                elif member.isfile() and (stream := archive.extractfile(member)):
                    data = stream.read(MAX_TEXT_BYTES)
                    if re.fullmatch(r"(\./)?[^/]+/PKG-INFO", member.name):
                        pkg_info = data
                    if text.is_text(data) and keep(member.name, content := text.as_utf8(data)):
                        texts[member.name] = content
            # gzip's checksum comes after the end of the tar.
            unpacked.seek(MAX_TEXT_BYTES, io.SEEK_CUR)
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise BadArchive(path, f"this is not a whole .tar.gz file ({error})") from None
    if not pkg_info:
        raise BadArchive(path, "it has no PKG-INFO")
    return Tarball(pkg_info, members, sparse, texts)
