"""Finds the project's folder, and unpacks it first if it was given as an sdist."""

import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from wheelyard.errors import UsageError
from wheelyard.system.files import remove_tree

if sys.version_info >= (3, 12):
    import tarfile
else:
    # Safe extraction came in 3.11.4, and Debian 12 has 3.11.2.
    from backports import tarfile

MAX_SDIST_BYTES, MAX_SDIST_MEMBERS = 16 * 2**30, 1_000_000


@dataclass(frozen=True)
class Location:
    given: Path
    root: Path
    """The project's folder. For an sdist it is a temporary one."""

    @property
    def is_sdist(self) -> bool:
        return self.given != self.root


@contextmanager
def locate(source: Path) -> Iterator[Location]:
    source = source.resolve()
    if source.is_dir():
        yield Location(source, source)
        return
    if not source.is_file() or source.suffix == ".whl":
        raise UsageError(
            f"{source} is neither a project folder nor an sdist", "Give a folder or a .tar.gz file."
        )
    folder = Path(tempfile.mkdtemp(prefix="wheelyard-sdist-")).resolve()
    try:
        yield Location(source, unpack(source, folder))
    finally:
        remove_tree(folder)


def unpack(sdist: Path, folder: Path) -> Path:
    """Returns the project's folder."""
    folder.mkdir(parents=True, exist_ok=True)
    _extract(sdist, folder)
    tops = list(folder.iterdir())
    return tops[0] if len(tops) == 1 and tops[0].is_dir() else folder


def _extract(sdist: Path, folder: Path) -> None:
    def require_small(count: int, size: int) -> None:
        if count > MAX_SDIST_MEMBERS or size > MAX_SDIST_BYTES:
            raise UsageError(f"{sdist.name} is over the limit of 16 GiB or 1,000,000 files")

    try:
        if sdist.suffix == ".zip":
            with zipfile.ZipFile(sdist) as zipped:
                require_small(len(zipped.filelist), sum(each.file_size for each in zipped.filelist))
                zipped.extractall(folder)
            return
        with tarfile.open(sdist) as archive:
            size = 0
            for count, member in enumerate(archive, 1):
                size += member.size
                require_small(count, size)
                archive.extract(member, folder, filter="data")
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, KeyError) as error:
        raise UsageError(
            f"cannot unpack {sdist}: {str(error).splitlines()[0]}",
            "It must be a whole .tar.gz or .zip file whose members stay inside it.",
        ) from None
