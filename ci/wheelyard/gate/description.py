"""Rules on how a wheel describes itself: its name, WHEEL, METADATA and entry points."""

import configparser
import re
from collections.abc import Iterator
from contextlib import suppress

from packaging.metadata import RawMetadata
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from wheelyard.gate.rules import Fault
from wheelyard.wheel.archive import Archive
from wheelyard.wheel.metadata import header_values
from wheelyard.wheel.name import WheelName, escaped


def identity_faults(raw: RawMetadata, project: str, version: str, member: str) -> Iterator[Fault]:
    """`project` and `version` are those in the file's name."""
    for key, label in (
        ("metadata_version", "Metadata-Version"),
        ("name", "Name"),
        ("version", "Version"),
    ):
        if not raw.get(key):
            yield Fault("metadata", member, f"{label} is missing, repeated or not in UTF-8")
    if raw.get("name") and escaped(raw["name"]) != escaped(project):
        yield Fault("file-name", member, f"it names {raw['name']}, but the file says {project}")
    parsed = [
        *((Version, "Version", text) for text in filter(None, [raw.get("version")])),
        *((SpecifierSet, "Requires-Python", text) for text in [raw.get("requires_python", "")]),
        *((Requirement, "Requires-Dist", text) for text in raw.get("requires_dist", ())),
    ]
    for kind, label, text in parsed:
        try:
            value = kind(text)
        except ValueError:
            yield Fault("metadata", member, f"{label} is not valid: {text!r}")
            continue
        if kind is Version and value != Version(version):
            yield Fault("file-name", member, f"it has version {text}, but the file says {version}")


def python_faults(data: bytes, name: WheelName, member: str) -> Iterator[Fault]:
    if len(given := header_values(data, "Requires-Python")) > 1:
        yield Fault("metadata", member, "Requires-Python is repeated")
    minors = [found[1] for tag in name.tags if (found := re.fullmatch(r"cp3(\d+)[a-z]*", tag.abi))]
    versions = [f"3.{minor}.{micro}" for minor in minors for micro in (0, 99)]
    with suppress(InvalidSpecifier):
        wanted = SpecifierSet(",".join(given))
        if len(minors) == len(name.tags) and not any(map(wanted.contains, versions)):
            yield Fault("metadata", member, f"Requires-Python {wanted} rules out {name.abi}")


def dist_info_faults(archive: Archive, dist_info: str, name: WheelName) -> Iterator[Fault]:
    expected = f"{name.project}-{name.version}.dist-info"
    if escaped(dist_info) != escaped(expected):
        yield Fault("dist-info", dist_info, f"the file name calls for {expected}")
    elif dist_info != expected:
        yield Fault("pypi-file-name", dist_info, f"PyPI looks for exactly {expected}")
    for required in ("METADATA", "WHEEL", "RECORD"):
        if f"{dist_info}/{required}" not in archive.by_name:
            yield Fault("dist-info", f"{dist_info}/{required}", "this file is missing")


def wheel_file_faults(data: bytes, member: str, name: WheelName) -> Iterator[Fault]:
    version = "".join(header_values(data, "Wheel-Version"))
    if not re.fullmatch(r"1\.\d+", version):
        yield Fault("wheel-file", member, f"Wheel-Version is {version or 'missing'}, not 1.x")
    listed = {
        f"{python}-{abi}-{platform}".lower()
        for tag in header_values(data, "Tag")
        if tag.count("-") == 2
        for python in tag.split("-")[0].split(".")
        for abi in tag.split("-")[1].split(".")
        for platform in tag.split("-")[2].split(".")
    }
    if listed != set(map(str, name.tags)):
        yield Fault("wheel-tags", member, f"it lists {', '.join(sorted(listed)) or 'no tags'}")
    if (build := "".join(header_values(data, "Build"))) != name.build:
        yield Fault("wheel-tags", member, f"Build is {build!r}, but the file says {name.build!r}")


def entry_point_faults(data: bytes, member: str) -> Iterator[Fault]:
    parser = configparser.ConfigParser(delimiters=("=",), interpolation=None)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    try:
        parser.read_string(data.decode())
    except (configparser.Error, UnicodeDecodeError) as error:
        yield Fault("entry-points", member, str(error))
        return
    for section in filter(parser.has_section, ("console_scripts", "gui_scripts")):
        for script, target in parser.items(section):
            if not re.fullmatch(r"[\w.-]+", script):
                yield Fault("entry-points", member, f"{script!r} is not a valid script name")
            elif not re.fullmatch(r"[\w.-]+\s*:\s*[\w.]+\s*(\[.*\])?", target):
                yield Fault("entry-points", member, f"{script} must point to module:function")
