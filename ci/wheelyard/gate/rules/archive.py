"""The zip itself, and where its members install."""

import posixpath
import re
import stat
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from wheelyard.gate.facts import Zip
from wheelyard.gate.fault import REBUILD, RESTAMP, Fault, Rule
from wheelyard.system.units import some_of
from wheelyard.wheel import archive as zips
from wheelyard.wheel.archive import Archive, BadArchive
from wheelyard.wheel.layout import installed_path

RULES = {
    "archive-damaged": Rule(
        "The file is no zip, is cut off, or has a damaged member.",
        "Build or download it again.",
        stops_install=True,
    ),
    "archive-limit": Rule(
        "The archive is past the limits of what wheelyard reads.",
        "Split the package.",
        stops_install=True,
    ),
    "archive-duplicate": Rule("Two members install to one path.", REBUILD, stops_install=True),
    "archive-path": Rule(
        "A member would land outside the install folder.", REBUILD, stops_install=True
    ),
    "archive-compression": Rule(
        "A member is encrypted, or neither stored nor deflated.",
        "Pack the wheel with deflate.",
        stops_install=True,
    ),
    "archive-headers": Rule("A member's two zip headers disagree.", REBUILD, stops_install=True),
    "data-folder": Rule(
        "A member of .data is in no known install scheme.", REBUILD, stops_install=True
    ),
    "pypi-zip-bomb": Rule(
        "Over 64 MiB unpacks from less than a fiftieth of that.",
        "Drop or generate the most repetitive members.",
    ),
    "pypi-zip-structure": Rule(
        "The zip has data descriptors, comments, stray bytes or bad names.", RESTAMP
    ),
}
_SCHEMES = ("purelib", "platlib", "headers", "scripts", "data")
_BOMB_BYTES, _BOMB_RATIO = 64 * 2**20, 50
_SINGLE_EXTRAS = (0x0001, 0x7075)


def zip_faults(zipped: Zip) -> Iterator[Fault]:
    yield from (Fault("archive-damaged", *each) for each in sorted(zipped.scan.damaged.items()))
    yield from _clashes(zipped.archive)
    yield from _member_faults(zipped.archive)
    yield from _framing_faults(zipped.archive)


def _clashes(archive: Archive) -> Iterator[Fault]:
    files = (member.filename for member in archive.members if not zips.is_folder(member))
    paths = Counter(posixpath.normpath(installed_path(name)) for name in files)
    for path, count in paths.items():
        if count > 1:
            yield Fault("archive-duplicate", path, f"{count} members install to this path")
    folders = map(PurePosixPath, set(map(posixpath.dirname, paths)))
    for path in sorted(paths.keys() & {str(p) for each in folders for p in (each, *each.parents)}):
        yield Fault("archive-duplicate", path, "this is both a file and a folder")


def _member_faults(archive: Archive) -> Iterator[Fault]:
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
        more = f" (as with {some_of(names[1:], 1)})" if len(names) > 1 else ""
        yield Fault("pypi-zip-structure", names[0], f"has {oddity}{more}")


def _framing_faults(archive: Archive) -> Iterator[Fault]:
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
