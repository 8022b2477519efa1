"""Reads a zip's members as streams, whatever their size."""

import os
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

from isal import isal_zlib

from wheelyard.errors import WorkError
from wheelyard.system.units import format_size

MAX_MEMBERS = 1_000_000
MAX_LISTING_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 64 * 2**30
MAX_TEXT_BYTES = 16 * 2**20

CHUNK = 2**20
LOCAL_HEADER = struct.Struct("<4sHHHHHIIIHH")
END_RECORD = struct.Struct("<4sHHHHIIH")
END_RECORD_64 = struct.Struct("<4sQHHIIQQQQ")
END_LOCATOR_64 = struct.Struct("<4sIQI")
FLAG_ENCRYPTED, FLAG_DESCRIPTOR, FLAG_UTF8 = 0x1, 0x8, 0x800
SATURATED = 0xFFFFFFFF


class BadArchive(WorkError):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path.name}: {problem}", "Build or download the wheel again.")
        self.problem = problem


class OverLimit(BadArchive):
    pass


class LocalHeader(NamedTuple):
    name: bytes
    extra: bytes
    compressed_size: int
    size: int
    data_offset: int


def extra_fields(extra: bytes) -> list[tuple[int, bytes]]:
    found = []
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        found.append((kind, extra[4 : 4 + length]))
        extra = extra[4 + length :]
    return found


def raw_name(member: zipfile.ZipInfo) -> bytes:
    return member.orig_filename.encode("utf-8" if member.flag_bits & FLAG_UTF8 else "cp437")


class Archive:
    """Safe to read from several threads."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("rb")
        try:
            self.size = os.fstat(self._file.fileno()).st_size
            self.trailing_bytes = self._read_end()
            self.members = self._read_listing()
        except BaseException:
            self._file.close()
            raise
        self.by_name = {member.filename: member for member in self.members}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def unpacked_size(self) -> int:
        return sum(member.file_size for member in self.members)

    def read_at(self, offset: int, length: int) -> bytes:
        return os.pread(self._file.fileno(), length, offset) if 0 <= offset < self.size else b""

    def local_header(self, member: zipfile.ZipInfo) -> LocalHeader:
        fixed = self.read_at(member.header_offset, LOCAL_HEADER.size)
        if len(fixed) < LOCAL_HEADER.size or not fixed.startswith(b"PK\3\4"):
            raise BadArchive(self.path, f"the header of {member.filename} is damaged")
        *_, compressed_size, size, name_length, extra_length = LOCAL_HEADER.unpack(fixed)
        start = member.header_offset + LOCAL_HEADER.size
        rest = self.read_at(start, name_length + extra_length)
        extra = rest[name_length:]
        if SATURATED in (size, compressed_size):
            wide = dict(extra_fields(extra)).get(1, b"").ljust(16, b"\0")
            size, compressed_size = struct.unpack_from("<QQ", wide)
        return LocalHeader(rest[:name_length], extra, compressed_size, size, start + len(rest))

    def compressed(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        offset = self.local_header(member).data_offset
        end = offset + member.compress_size
        while offset < end:
            if not (chunk := self.read_at(offset, min(CHUNK, end - offset))):
                raise BadArchive(self.path, f"{member.filename} is cut off")
            offset += len(chunk)
            yield chunk

    def chunks(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        """The member's content, checked against its size and CRC."""
        size = crc = 0
        for chunk in self._inflated(member):
            size += len(chunk)
            if size > member.file_size:
                break
            crc = isal_zlib.crc32(chunk, crc)
            yield chunk
        if (size, crc) != (member.file_size, member.CRC):
            raise BadArchive(self.path, f"{member.filename} does not match its size and CRC")

    def read(self, name: str, limit: int = MAX_TEXT_BYTES) -> bytes:
        if name not in self.by_name:
            raise BadArchive(self.path, f"{name} is missing")
        if self.by_name[name].file_size > limit:
            raise OverLimit(self.path, f"{name} is over the limit of {format_size(limit)}")
        return b"".join(self.chunks(self.by_name[name]))

    def _inflated(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        if not is_readable(member):
            raise BadArchive(self.path, f"{member.filename} is neither stored nor deflated")
        if member.compress_type == zipfile.ZIP_STORED:
            yield from self.compressed(member)
            return
        inflater = isal_zlib.decompressobj(-15)
        try:
            for chunk in self.compressed(member):
                while not inflater.eof and (data := inflater.decompress(chunk, CHUNK)):
                    yield data
                    chunk = inflater.unconsumed_tail
        except isal_zlib.error:  # type: ignore[misc]
            raise BadArchive(self.path, f"the data of {member.filename} is damaged") from None

    def _read_end(self) -> int:
        """Applies the limits before the listing is read. Returns the count of trailing bytes."""
        tail = self.read_at(max(0, self.size - 70_000), 70_000)
        at = tail.rfind(b"PK\5\6")
        if at < 0 or len(tail) - at < END_RECORD.size:
            began = self.read_at(0, 4) == b"PK\3\4"
            raise BadArchive(self.path, "the zip is cut off" if began else "this is not a zip file")
        *_, count, listing_bytes, _, comment_length = END_RECORD.unpack_from(tail, at)
        wide_at = at - END_LOCATOR_64.size - END_RECORD_64.size
        if wide_at >= 0 and tail.startswith(b"PK\6\6", wide_at):
            *_, count, listing_bytes, _ = END_RECORD_64.unpack_from(tail, wide_at)
        if count > MAX_MEMBERS or listing_bytes > MAX_LISTING_BYTES:
            raise OverLimit(
                self.path,
                f"it lists {count:,} members in {format_size(listing_bytes)}, and the limits are "
                f"{MAX_MEMBERS:,} and {format_size(MAX_LISTING_BYTES)}",
            )
        return len(tail) - at - END_RECORD.size - int(comment_length)

    def _read_listing(self) -> list[zipfile.ZipInfo]:
        try:
            members = zipfile.ZipFile(self._file).infolist()
        except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError) as error:
            raise BadArchive(self.path, f"the zip's listing is damaged ({error})") from None
        for member in members:
            # Some tools write UTF-8 names without saying so.
            if not member.flag_bits & FLAG_UTF8 and not member.filename.isascii():
                member.filename = raw_name(member).decode(errors="replace")
        if (total := sum(member.file_size for member in members)) > MAX_UNPACKED_BYTES:
            raise OverLimit(
                self.path,
                f"it unpacks to {format_size(total)}, and the limit is "
                f"{format_size(MAX_UNPACKED_BYTES)}",
            )
        if sum(member.compress_size for member in members) > self.size:
            raise BadArchive(self.path, "its members overlap, or the zip is cut off")
        return members


def is_readable(member: zipfile.ZipInfo) -> bool:
    known = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    return known and not member.flag_bits & FLAG_ENCRYPTED


def is_folder(member: zipfile.ZipInfo) -> bool:
    return member.filename.endswith("/")
