"""Rules on the zip itself, on where members install, and on RECORD."""

import posixpath
import re
import stat
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from wheelyard.gate.rules import Fault
from wheelyard.wheel import archive as zips
from wheelyard.wheel.archive import Archive, BadArchive
from wheelyard.wheel.metadata import SIGNATURES
from wheelyard.wheel.policy import installed_path

STRONG_HASHES = (
    "sha256",
    "sha384",
    "sha512",
    "sha3_256",
    "sha3_384",
    "sha3_512",
    "blake2b",
    "blake2s",
)
_SCHEMES = ("purelib", "platlib", "headers", "scripts", "data")
_BOMB_BYTES, _BOMB_RATIO = 64 * 2**20, 50
_SINGLE_EXTRAS = (0x0001, 0x7075)


def zip_faults(archive: Archive) -> Iterator[Fault]:
    files = (member.filename for member in archive.members if not zips.is_folder(member))
    paths = Counter(posixpath.normpath(installed_path(name)) for name in files)
    for path, count in paths.items():
        if count > 1:
            yield Fault("archive-duplicate", path, f"{count} members install to this path")
    folders = map(PurePosixPath, set(map(posixpath.dirname, paths)))
    for path in sorted(paths.keys() & {str(p) for each in folders for p in (each, *each.parents)}):
        yield Fault("archive-duplicate", path, "this is both a file and a folder")
    oddities: dict[str, list[str]] = {}
    for member in archive.members:
        yield from _path_faults(member)
        if not zips.is_readable(member):
            yield Fault("archive-compression", member.filename, "not plainly stored or deflated")
        try:
            header = archive.local_header(member)
        except BadArchive:
            continue  # The scan reports it as damage.
        sizes_agree = (header.size, header.compressed_size) == (
            member.file_size,
            member.compress_size,
        )
        if header.name != zips.raw_name(member):
            yield Fault("archive-headers", member.filename, "the local header has another name")
        elif not sizes_agree and not member.flag_bits & zips.FLAG_DESCRIPTOR:
            yield Fault("archive-headers", member.filename, "the local header has other sizes")
        for oddity in _oddities(member, header):
            oddities.setdefault(oddity, []).append(member.filename)
    for oddity, names in oddities.items():
        more = f" (as do {len(names) - 1:,} more)" if len(names) > 1 else ""
        yield Fault("pypi-zip-structure", names[0], f"has {oddity}{more}")
    if min((member.header_offset for member in archive.members), default=0) != 0:
        yield Fault("pypi-zip-structure", "", "there are bytes before the first member")
    if archive.trailing_bytes:
        yield Fault("pypi-zip-structure", "", "there are bytes after the end of the zip")
    if archive.read_at(257, 6) in (b"ustar\0", b"ustar ") and _is_tar(archive):
        yield Fault("pypi-zip-structure", "", "the file is also a tar archive")
    unpacked = archive.unpacked_size
    if unpacked > _BOMB_BYTES and unpacked > _BOMB_RATIO * archive.size:
        yield Fault("pypi-zip-bomb", "", f"it unpacks to {unpacked // archive.size} times its size")


def _is_tar(archive: Archive) -> bool:
    import tarfile

    return tarfile.is_tarfile(archive.path)


def _path_faults(member: zipfile.ZipInfo) -> Iterator[Fault]:
    name = member.filename
    parts = re.split(r"[/\\]", name)
    if ".." in parts or not parts[0] or re.fullmatch(r"[A-Za-z]:", parts[0]):
        yield Fault("archive-path", name, "the path is absolute, or climbs with ..")
    elif parts[0].endswith(".data") and len(parts) > 1 and not zips.is_folder(member):
        if len(parts) < 3 or parts[1] not in _SCHEMES:
            yield Fault("data-folder", name, f"expected it under one of {', '.join(_SCHEMES)}")
        elif parts[1] == "scripts" and stat.S_ISLNK(member.external_attr >> 16):
            yield Fault("data-folder", name, "scripts must be regular files")


def _oddities(member: zipfile.ZipInfo, header: zips.LocalHeader) -> Iterator[str]:
    if member.flag_bits & zips.FLAG_DESCRIPTOR:
        yield "a data descriptor"
    if member.comment:
        yield "a comment"
    if re.search(r"[\x00-\x1f\x7f\ufffd]", header.name.decode(errors="replace")):
        yield "a name with control characters, or not in UTF-8"
    for extra in filter(None, (member.extra, header.extra)):
        kinds = [kind for kind, _ in zips.extra_fields(extra)]
        if any(kinds.count(kind) > 1 for kind in _SINGLE_EXTRAS):
            yield "a repeated extra field"
            break


def record_faults(
    archive: Archive, dist_info: str, rows: Mapping[str, tuple[str, str]]
) -> Iterator[Fault]:
    exempt = {f"{dist_info}/{name}" for name in ("RECORD", *SIGNATURES)}
    for name, member in archive.by_name.items():
        if zips.is_folder(member) or name in exempt:
            continue
        if name not in rows:
            yield Fault("record-unlisted", name, "RECORD does not list it")
            continue
        digest, size = rows[name]
        if not is_verifiable(digest):
            yield Fault("record-hash", name, f"RECORD has no SHA-256 or stronger: {digest!r}")
        if size and size != str(member.file_size):
            yield Fault("record-size", name, f"it has {member.file_size} bytes; RECORD says {size}")
    for name in rows:
        if name not in archive.by_name and name not in exempt and not name.endswith("/"):
            yield Fault("record-missing", name, "RECORD lists it, but the wheel does not have it")


def is_verifiable(digest: str) -> bool:
    return digest.partition("=")[0] in STRONG_HASHES
