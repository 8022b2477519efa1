"""The files behind exact versions. In a folder, or on a private index, they can be replaced."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.utils import parse_sdist_filename, parse_wheel_filename

from wheelyard.wheel.moves import name_in
from wheelyard.workspace.requirements import run_compile
from wheelyard.workspace.workspace import Workspace


def identify(workspace: Workspace, pins: Sequence[str], python: Path | None) -> list[str] | None:
    """Lines that change whenever those files do. None if that cannot be told for one of them."""
    # What lies behind a path or a URL can change too.
    if not all(re.fullmatch(r"[\w.-]+==\S+", pin) for pin in pins):
        return None
    listed = workspace.write(workspace.folder / "identified.in", "\n".join(pins).encode())
    done = run_compile(workspace, python, listed, "--no-deps", "--generate-hashes")
    entries = [line for line in done.text.replace("\\\n", "").splitlines() if "==" in line]
    if not done.ok or len(entries) != len(pins):
        return None
    nearby = _in_folders(workspace, pins)
    if not all("--hash=" in entry or name_in(entry.split()[0]) in nearby for entry in entries):
        return None
    files = sorted(file for own in nearby.values() for file in own)
    return [*entries, *(f"{file} {file.stat().st_ctime_ns}" for file in files)]


def refreshing(workspace: Workspace, pins: Sequence[str]) -> list[str]:
    """Or uv installs the file that once had the same name. `--refresh` would fail offline."""
    return [f"--reinstall-package={name}" for name in _in_folders(workspace, pins)]


def _in_folders(workspace: Workspace, pins: Sequence[str]) -> dict[str, list[Path]]:
    """The pinned projects' files in the user's folders of links, by name."""
    names = set(map(name_in, pins))
    found: dict[str, list[Path]] = defaultdict(list)
    for file in (file for folder in workspace.indexes.folders for file in folder.glob("*-*")):
        with suppress(ValueError):
            parse = parse_wheel_filename if file.suffix == ".whl" else parse_sdist_filename
            if (name := parse(file.name)[0]) in names and file.is_file():
                found[name].append(file)
    return found
