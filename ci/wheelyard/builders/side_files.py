"""The files that ship beside the wheels: declared artifacts, debug symbols and the sdist."""

import gzip
import re
import shutil
import tarfile
from collections.abc import Mapping
from pathlib import Path

from wheelyard.errors import WorkError
from wheelyard.wheel.stamp import read_chunks
from wheelyard.wheel.writer import Attributes, ZipWriter
from wheelyard.workspace.workspace import Workspace


def collect_declared(workspace: Workspace, project: Path, folder: Path) -> list[Path]:
    settings, variant = workspace.settings, workspace.config.variant
    parts = (variant, workspace.toolchain.platform.tag, settings.build_number)
    suffix = "-".join(filter(None, parts))
    collected: list[Path] = []
    for pattern in settings.artifacts:
        if not (matches := sorted(path for path in project.glob(pattern) if path.is_file())):
            raise WorkError(
                f"WY_ARTIFACTS: the build made no {pattern}", "Paths start from the project."
            )
        for path in matches:
            ending = re.search(r"(\.tar\.\w+|\.so(\.\d+)*|\.[A-Za-z]\w*)?$", path.name)
            assert ending
            copy = folder / f"{path.name[: ending.start()]}-{suffix}{ending[0]}"
            if copy in collected or ending[0] == ".whl":
                raise WorkError(
                    f"WY_ARTIFACTS: {path.name} is a wheel, or shares its name with another file",
                    "Narrow the pattern.",
                )
            collected.append(shutil.copyfile(workspace.produced(path), copy))
    return collected


def pack_debug_files(
    workspace: Workspace, wheel: Path, files: Mapping[str, Path], epoch: int
) -> list[Path]:
    """Unpacked into site-packages, each file lands where gdb looks for it."""
    if not files:
        return []
    result = wheel.with_suffix(".debug.zip")
    with result.open("wb") as stream:
        writer = ZipWriter(stream)
        for member, path in files.items():
            chunks = read_chunks(workspace.produced(path))
            writer.add(f"{member}.debug", Attributes.normal(epoch), path.stat().st_size, chunks)
        writer.finish()
    return [result]


def normalise_sdist(sdist: Path, folder: Path, epoch: int) -> Path:
    """The same source gives the same bytes, so that a second upload is harmless."""
    result = folder / sdist.name
    with (
        tarfile.open(sdist) as given,
        result.open("wb") as stream,
        gzip.GzipFile("", "wb", fileobj=stream, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w", format=tarfile.PAX_FORMAT) as normal,
    ):
        for member in sorted(given, key=lambda each: each.name):
            content = given.extractfile(member) if member.isfile() else None
            member.mtime, member.pax_headers = epoch, {}
            member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
            member.mode = 0o755 if member.mode & 0o100 else 0o644
            normal.addfile(member, content)
    return result
