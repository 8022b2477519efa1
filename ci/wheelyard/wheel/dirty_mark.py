"""The mark inside a file that was not built from a whole, clean commit.

It travels with the file, so neither a copy nor a new stamp makes that file fit to publish.
"""

import gzip
import io
import tarfile
from pathlib import Path, PurePosixPath

from wheelyard.system.files import replacing
from wheelyard.wheel import metadata
from wheelyard.wheel.archive import Archive

WHEEL_HEADER = "Wheelyard-Source"
WHEEL_LINE = f"{WHEEL_HEADER}: dirty"
SDIST_MEMBER = ".wheelyard-dirty"
"""Beside PKG-INFO."""
_EXPLANATION = b"This was not built from a whole, clean commit, so wheelyard will not publish it.\n"


def is_marked(path: Path) -> bool:
    """Takes a wheel or an sdist that the gate could read."""
    if path.suffix == ".whl":
        with Archive(path) as archive:
            wheel_file = archive.read(f"{metadata.dist_info_of(archive)}/WHEEL")
        return bool(metadata.header_values(wheel_file, WHEEL_HEADER))
    with tarfile.open(path) as sdist:
        return any(PurePosixPath(member.name).parts[1:] == (SDIST_MEMBER,) for member in sdist)


def mark_sdist(path: Path, epoch: int) -> None:
    if is_marked(path):
        return
    with (
        replacing(path) as scratch,
        tarfile.open(path) as given,
        scratch.open("wb") as stream,
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w", format=tarfile.PAX_FORMAT) as marked,
    ):
        for member in given:
            marked.addfile(member, given.extractfile(member) if member.isfile() else None)
        top = PurePosixPath(given.getnames()[-1]).parts[0]
        mark = tarfile.TarInfo(f"{top}/{SDIST_MEMBER}")
        mark.size, mark.mtime = len(_EXPLANATION), epoch
        marked.addfile(mark, io.BytesIO(_EXPLANATION))
