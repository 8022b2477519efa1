"""The files behind exact versions. In a folder, or on a private index, they can be replaced."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_version, parse_sdist_filename, parse_wheel_filename

from wheelyard.wheel.name import escaped
from wheelyard.workspace import requirements
from wheelyard.workspace.workspace import Workspace

Release = tuple[str, str]


def identify(workspace: Workspace, pins: Sequence[str], python: Path | None) -> list[str] | None:
    """Lines that change whenever those files do. None if no such lines tell what is installed."""
    # What lies behind a path or a URL can change, and so can what an sdist builds.
    if not all(re.fullmatch(r"[\w.-]+==\S+", pin) for pin in pins):
        return None
    if not (entries := _with_hashes(workspace, pins, python)):
        return None
    nearby = _in_folders(workspace, pins)
    if not all("--hash=" in entry or _release(entry.split()[0]) in nearby for entry in entries):
        return None
    files = sorted(file for own in nearby.values() for file in own)
    return [*entries, *(f"{file} {file.stat().st_ctime_ns}" for file in files)]


def _with_hashes(workspace: Workspace, pins: Sequence[str], python: Path | None) -> list[str]:
    """Empty unless every pin has a wheel."""
    if all((python, pin) in workspace.hashed for pin in pins):
        return [workspace.hashed[python, pin] for pin in pins]
    listed = workspace.write(workspace.folder / "identified.in", "\n".join(pins).encode())
    options = ("--no-deps", "--generate-hashes", "--only-binary=:all:")
    done = requirements.run_compile(workspace, python, listed, *options)
    found = [line for line in requirements.entries(done).values() if "==" in line]
    return found if done.ok and len(found) == len(pins) else []


def refreshing(workspace: Workspace, pins: Sequence[str], site: Path) -> list[str]:
    """Or uv installs the file that once had the same name. `--refresh` would fail offline."""
    # The project's commands may have patched these.
    present = {_release(info.stem, "-") for info in site.glob("*.dist-info")}
    absent = _in_folders(workspace, pins).keys() - present
    return [f"--reinstall-package={name}" for name, _ in sorted(absent)]


def _release(text: str, separator: str = "==") -> Release:
    name, _, version = text.rpartition(separator)
    return escaped(name), canonicalize_version(version)


def _in_folders(workspace: Workspace, pins: Sequence[str]) -> dict[Release, list[Path]]:
    """The pins' files in the user's folders of links."""
    wanted, found = set(map(_release, pins)), defaultdict(list)
    for file in (file for folder in workspace.indexes.folders for file in folder.glob("*-*")):
        with suppress(ValueError):
            parse = parse_wheel_filename if file.suffix == ".whl" else parse_sdist_filename
            name, version = parse(file.name)[:2]
            if (release := _release(f"{name}=={version}")) in wanted and file.is_file():
                found[release].append(file)
    return found
