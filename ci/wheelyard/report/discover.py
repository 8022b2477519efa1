"""Finds report files and run records, and which target each belongs to."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.errors import UsageError
from wheelyard.report import unbuilt
from wheelyard.report.junit import Unit
from wheelyard.report.unbuilt import Unbuilt
from wheelyard.targets.cpus import CPUS

_CPUS = [name for cpu in CPUS.values() for name in (cpu.name, cpu.engine) if name]
_NAMES_A_TARGET = re.compile(rf"(?i)(?<![a-z])(cp|pp|py|pypy|python)-?3[._]?\d|{'|'.join(_CPUS)}")
_BAZEL_PART = re.compile(r"(shard_\d+_of_\d+)?_?(run_\d+_of_\d+)?|test_attempts")
_BAZEL_FILE = re.compile(r"test\.xml|attempt_\d+\.xml")


@dataclass
class Found:
    units: list[Unit] = field(default_factory=list)
    records: list[Path] = field(default_factory=list)
    unbuilt: list[tuple[str, Unbuilt]] = field(default_factory=list)
    """Each with its target."""


def discover(paths: Sequence[Path], merge_retries: bool) -> Found:
    found = Found()
    seen: set[str] = set()
    files = []
    named = frozenset(paths)
    # Files first, or a folder could take one that was also given by name.
    for path in sorted(paths, key=Path.is_dir):
        if not path.exists() and not unbuilt.log_for(path):
            raise UsageError(
                f"{path} does not exist", "Give JUnit XML files, or folders that hold them."
            )
        files += [(path, file) for file in _walk(path, seen, found.records)]
    absolute = [os.path.abspath(file) for _, file in files]
    common = os.path.commonpath(list(set(map(os.path.dirname, absolute)))) if files else ""
    outputs = {record.parent / "junit" for record in found.records}
    units: dict[tuple[object, ...], list[Path]] = {}
    for (given, file), whole in zip(files, absolute, strict=True):
        label, shard = _bazel_test(given, file)
        is_log = file.name == unbuilt.LOG
        if outputs and (junit := next((p for p in file.parents if p in outputs), None)):
            target = file.relative_to(junit).parts[0]
        else:
            target = _target_from_path(
                given, whole.removeprefix(common), bool(label) or is_log, len(paths) > 1
            )
        if is_log:
            log = unbuilt.log_for(file.parent) or file
            found.unbuilt += [(target, each) for each in unbuilt.read(log)]
            continue
        key = (target, label, shard) if label else (target, "", "" if merge_retries else file)
        units.setdefault(key, []).append(file)
    stale = {(target, each.label) for target, each in found.unbuilt}
    for (target_name, bazel_label, _), members in units.items():
        if (target_name, bazel_label) in stale:
            continue
        in_order = tuple(sorted(members, key=_oldest_first) if members[1:] else members)
        unit = Unit(str(target_name), in_order, str(bazel_label), named.intersection(members))
        found.units.append(unit)
    return found


def _walk(path: Path, seen: set[str], records: list[Path], real: str = "") -> Iterator[Path]:
    """Follows links, as Bazel's testlogs need, but visits nothing twice."""
    if (real := real or os.path.realpath(path)) in seen:
        return
    seen.add(real)
    if path.name == "run.json":
        records.append(path)
        if (path.parent / "junit").is_dir():
            yield from _walk(path.parent / "junit", seen, records)
    elif unbuilt.log_for(path):
        yield path / unbuilt.LOG
        yield from _entries(path, seen, records, real) if path.is_dir() else ()
    elif not path.is_dir():
        yield path
    elif (path / "run.json").is_file() and any(
        (path / own).exists() for own in ("logs", ".wheelyard")
    ):
        yield from _walk(path / "run.json", seen, records)
    else:
        yield from _entries(path, seen, records, real)


def _entries(path: Path, seen: set[str], records: list[Path], real: str) -> Iterator[Path]:
    for entry in sorted(os.scandir(path), key=lambda each: each.name):
        if entry.is_dir() or entry.name.lower().endswith(".xml") or entry.name == "run.json":
            known = "" if entry.is_symlink() else os.path.join(real, entry.name)
            if not known or entry.is_dir() or entry.name == "run.json":
                yield from _walk(path / entry.name, seen, records, known)
            elif known not in seen:
                seen.add(known)
                yield path / entry.name


def _bazel_test(given: Path, file: Path) -> tuple[str, str]:
    """The label and the shard, for a file in Bazel's testlogs."""
    if not _BAZEL_FILE.fullmatch(file.name):
        return "", ""
    parts, shard, marked = list(file.absolute().parent.parts), "", False
    while parts and (part := _BAZEL_PART.fullmatch(parts[-1])):
        shard, marked = part[1] or shard, True
        parts.pop()
    roots = [n for n, name in enumerate(parts) if name.endswith("testlogs")]
    if not (
        roots
        or marked
        or any((file.parent / name).exists() for name in ("test.log", "test_attempts"))
    ):
        return "", ""
    start = roots[-1] + 1 if roots else min(len(given.absolute().parts), len(parts) - 1)
    *package, name = parts[start:] or ["unknown"]
    return f"//{'/'.join(package)}:{name}", shard


def _target_from_path(given: Path, relative: str, is_bazel: bool, several: bool) -> str:
    below = os.path.splitext(relative)[0].strip("/").split("/")
    if named := [part for part in below if _NAMES_A_TARGET.search(part)]:
        return "/".join(named)
    if not is_bazel:
        return "/".join(below[:-1])
    above = [n for n, part in enumerate(below) if part.endswith("testlogs")]
    if above:
        return "/".join(below[: above[-1]])
    return given.name if several and given.is_dir() else ""


def _oldest_first(file: Path) -> list[object]:
    """A run's attempts come before its test.xml, and attempt_2 before attempt_10."""
    text = str(file).replace("/test_attempts/", "/")
    return [int(piece) if n % 2 else piece for n, piece in enumerate(re.split(r"([0-9]+)", text))]
