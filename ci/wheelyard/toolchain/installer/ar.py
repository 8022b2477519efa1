"""Reads `ar` archives: static libraries, and Debian's packages."""

from collections.abc import Iterator


def members(archive: bytes | bytearray) -> Iterator[tuple[bytes, memoryview]]:
    """Each with its name. Those of a bytearray can be edited in place."""
    at = len(b"!<arch>\n")
    while at < len(archive):
        start, size = at + 60, int(archive[at + 48 : at + 58])
        yield bytes(archive[at : at + 16]).rstrip(b" /"), memoryview(archive)[start : start + size]
        at = start + size + size % 2
