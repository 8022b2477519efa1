"""How a file describes itself: its name, .dist-info, WHEEL and METADATA."""

import re
from collections.abc import Iterator

from packaging.metadata import RawMetadata
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from wheelyard.gate.facts import Package, Wheel, Zip
from wheelyard.gate.fault import FIX_METADATA, REBUILD, RESTAMP, Fault, Rule
from wheelyard.source.project import admits
from wheelyard.wheel.metadata import dist_info_folders, header_values
from wheelyard.wheel.name import WheelName, escaped

RULES = {
    "file-name": Rule(
        "The name is not that of a wheel, or disagrees with the metadata.",
        "Do not rename wheels by hand. Use `wheelyard stamp`.",
        stops_install=True,
    ),
    "dist-info": Rule(
        "There is not exactly one .dist-info, named for the wheel, with its three files.",
        REBUILD,
        stops_install=True,
    ),
    "wheel-file": Rule(
        "WHEEL has no Wheel-Version that installers support.", REBUILD, stops_install=True
    ),
    "wheel-tags": Rule("WHEEL's tags or build disagree with the file name.", RESTAMP, "warning"),
    "metadata": Rule(
        "Installers cannot use the name, version or requirements.", FIX_METADATA, stops_install=True
    ),
}


def zip_faults(zipped: Zip) -> Iterator[Fault]:
    if not zipped.dist_info:
        folders = dist_info_folders(zipped.archive)
        yield Fault("dist-info", ", ".join(folders), f"there are {len(folders)} .dist-info folders")


def package_faults(package: Package) -> Iterator[Fault]:
    if given := package.metadata:
        yield from _identity_faults(given.fields, package.project, package.version, given.member)


def wheel_faults(wheel: Wheel) -> Iterator[Fault]:
    if dist_info := wheel.zip.dist_info:
        if escaped(dist_info) != escaped(wheel.name.dist_info):
            yield Fault("dist-info", dist_info, f"the file name calls for {wheel.name.dist_info}")
        for required in ("METADATA", "WHEEL", "RECORD"):
            if f"{dist_info}/{required}" not in wheel.members:
                yield Fault("dist-info", f"{dist_info}/{required}", "this file is missing")
    member, data = wheel.zip.described_by("WHEEL")
    if data is not None:
        yield from _wheel_file_faults(data, member, wheel.name)
    if wheel.metadata:
        yield from _python_faults(wheel.metadata.data, wheel.name, wheel.metadata.member)


def _identity_faults(raw: RawMetadata, project: str, version: str, member: str) -> Iterator[Fault]:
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


def _python_faults(data: bytes, name: WheelName, member: str) -> Iterator[Fault]:
    if len(given := header_values(data, "Requires-Python")) > 1:
        yield Fault("metadata", member, "Requires-Python is repeated")
    minors = [found[1] for tag in name.tags if (found := re.fullmatch(r"cp3(\d+)[a-z]*", tag.abi))]
    wanted = ",".join(given)
    if len(minors) == len(name.tags) and not any(admits(wanted, f"3.{each}") for each in minors):
        yield Fault("metadata", member, f"Requires-Python {wanted} rules out {name.abi}")


def _wheel_file_faults(data: bytes, member: str, name: WheelName) -> Iterator[Fault]:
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
