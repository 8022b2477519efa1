"""One Python that the user names: an archive in python-build-standalone's layout."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..download import download
from . import Mirrors, Package, Unsolvable

if sys.version_info >= (3, 12):
    import tarfile
else:
    from backports import tarfile


def solve(want: Any, mirrors: Mirrors, downloads: Path) -> list[Package]:
    (name,) = want["specs"]
    unknown = dict.fromkeys(("version", "build", "subdir", "extension"), "")
    return [unknown | {"name": name, "size": 0, "sha256": want["sha256"], "source": "archive"}]


def fetch(package: Package, mirrors: Mirrors, downloads: Path) -> Path:
    return download(mirrors["archive"], package["sha256"], downloads)


def unpack(archives: Sequence[tuple[Package, Path]], prefix: Path) -> None:
    ((_, path),) = archives
    with tempfile.TemporaryDirectory(dir=prefix) as folder:
        try:
            with tarfile.open(path) as files:
                files.extractall(folder, filter="data")
        except tarfile.TarError as error:
            raise Unsolvable(f"{path.name} is no .tar.gz or .tar.xz of a Python: {error}") from None
        tops = [*Path(folder).glob("*/install/bin"), *Path(folder).glob("*/bin")]
        if not tops:
            raise Unsolvable(f"{path.name} has no python/bin/")
        for each in tops[0].parent.iterdir():
            shutil.move(each, prefix)
