"""Writes a zip from members that are already compressed, in the form that PyPI accepts."""

import stat
import struct
import time
import zipfile
import zlib
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

from wheelyard.wheel.archive import (
    END_LOCATOR_64,
    END_RECORD,
    END_RECORD_64,
    FLAG_UTF8,
    LOCAL_HEADER,
    SATURATED,
)

_CENTRAL_HEADER = struct.Struct("<4sHHHHHHIIIHHHHHII")
# Some readers take these fields as signed.
_NARROW_MAXIMUM = 2**31 - 1
_UNIX = 3
_EARLIEST_TIME = 315532800


class Attributes(NamedTuple):
    date_time: tuple[int, ...]
    external: int
    system: int

    @staticmethod
    def of(member: zipfile.ZipInfo) -> "Attributes":
        return Attributes(member.date_time, member.external_attr, member.create_system)

    @staticmethod
    def normal(epoch: int, executable: bool = False) -> "Attributes":
        mode = stat.S_IFREG | (0o755 if executable else 0o644)
        return Attributes(time.gmtime(max(epoch, _EARLIEST_TIME))[:6], mode << 16, _UNIX)


class Content(NamedTuple):
    method: int
    crc: int
    compressed_size: int
    size: int


class ZipWriter:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._listing = bytearray()
        self._count = 0

    def copy(
        self, name: str, attributes: Attributes, content: Content, compressed: Iterable[bytes]
    ) -> None:
        offset = self._stream.tell()
        wide = content.size > _NARROW_MAXIMUM or content.compressed_size > _NARROW_MAXIMUM
        self._stream.write(_local_header(name, attributes, content, wide))
        self._stream.writelines(compressed)
        self._list(name, attributes, content, offset)

    def add(self, name: str, attributes: Attributes, size: int, chunks: Iterable[bytes]) -> None:
        offset = self._stream.tell()
        wide = size * 1.05 > _NARROW_MAXIMUM
        content = Content(zipfile.ZIP_DEFLATED, 0, 0, size)
        self._stream.write(_local_header(name, attributes, content, wide))
        start = self._stream.tell()
        deflater = zlib.compressobj(6, zlib.DEFLATED, -15)
        crc = 0
        for chunk in chunks:
            crc = zlib.crc32(chunk, crc)
            self._stream.write(deflater.compress(chunk))
        self._stream.write(deflater.flush())
        end = self._stream.tell()
        # Going back to the header spares a data descriptor, which PyPI refuses.
        content = content._replace(crc=crc, compressed_size=end - start)
        self._stream.seek(offset)
        self._stream.write(_local_header(name, attributes, content, wide))
        self._stream.seek(end)
        self._list(name, attributes, content, offset)

    def finish(self) -> None:
        count, size, offset = self._count, len(self._listing), self._stream.tell()
        self._stream.write(self._listing)
        if count >= 0xFFFF or offset + size > _NARROW_MAXIMUM:
            self._stream.write(
                END_RECORD_64.pack(b"PK\6\6", 44, 45, 45, 0, 0, count, count, size, offset)
            )
            self._stream.write(END_LOCATOR_64.pack(b"PK\6\7", 0, offset + size, 1))
            count, offset = min(count, 0xFFFF), min(offset, SATURATED)
        self._stream.write(END_RECORD.pack(b"PK\5\6", 0, 0, count, count, size, offset, 0))

    def _list(self, name: str, attributes: Attributes, content: Content, offset: int) -> None:
        numbers = (content.size, content.compressed_size, offset)
        wide = [number for number in numbers if number > _NARROW_MAXIMUM]
        size, compressed_size, offset = (SATURATED if n in wide else n for n in numbers)
        extra = struct.pack(f"<HH{len(wide)}Q", 1, 8 * len(wide), *wide) if wide else b""
        version = 45 if wide else 20
        encoded = name.encode()
        self._listing += _CENTRAL_HEADER.pack(
            *(b"PK\1\2", attributes.system << 8 | version, version, _flags(name), content.method),
            *(*_dos_time(attributes), content.crc, compressed_size, size),
            *(len(encoded), len(extra), 0, 0, 0, attributes.external, offset),
        )
        self._listing += encoded + extra
        self._count += 1


def _flags(name: str) -> int:
    return 0 if name.isascii() else FLAG_UTF8


def _dos_time(attributes: Attributes) -> tuple[int, int]:
    year, month, day, hour, minute, second = attributes.date_time
    return hour << 11 | minute << 5 | second // 2, min(year - 1980, 127) << 9 | month << 5 | day


def _local_header(name: str, attributes: Attributes, content: Content, wide: bool) -> bytes:
    extra = struct.pack("<HHQQ", 1, 16, content.size, content.compressed_size) if wide else b""
    sizes = (SATURATED, SATURATED) if wide else (content.compressed_size, content.size)
    encoded = name.encode()
    fixed = LOCAL_HEADER.pack(
        *(b"PK\3\4", 45 if wide else 20, _flags(name), content.method, *_dos_time(attributes)),
        *(content.crc, *sizes, len(encoded), len(extra)),
    )
    return fixed + encoded + extra
