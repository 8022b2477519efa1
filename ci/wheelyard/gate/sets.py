"""Rules on the wheels of one version, taken together."""

from collections.abc import Iterator, Sequence

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.gate.rules import Fault, judge
from wheelyard.record.run import Artifact, Finding
from wheelyard.wheel.name import LinuxPlatform, WheelName


def set_findings(
    artifacts: Sequence[Artifact], waivers: Sequence[str], published: Sequence[Artifact] = ()
) -> list[Finding]:
    """A published wheel must agree with the new ones too, unless a later build replaces it."""
    builds = {WheelName.parse(each.name).build for each in artifacts if each.kind == "wheel"}
    peers = [p for p in published if p.kind == "wheel" and WheelName.parse(p.name).build in builds]
    sets: dict[tuple[str, Version], list[Artifact]] = {}
    for artifact in (*peers, *artifacts):
        if artifact.kind == "wheel":
            key = (canonicalize_name(artifact.project), Version(artifact.version))
            sets.setdefault(key, []).append(artifact)
    return [
        finding
        for wheels in sets.values()
        for file, fault in _faults(wheels)
        for finding in judge(file, [fault], waivers)
    ]


def _faults(wheels: Sequence[Artifact]) -> Iterator[tuple[str, Fault]]:
    first = wheels[0]
    claimed: dict[tuple[str, ...], Artifact] = {}
    for wheel in wheels:
        for (label, theirs), ours in zip(
            _fields(first).items(), _fields(wheel).values(), strict=True
        ):
            if ours != theirs:
                sides = [
                    f"only {side} has {', '.join(sorted(only))}"
                    for side, only in (("this wheel", ours - theirs), (first.name, theirs - ours))
                    if only
                ]
                yield wheel.name, Fault("set-metadata", "", f"{label}: {'; '.join(sides)}")
        name = WheelName.parse(wheel.name)
        for tag in sorted(name.tags, key=str):
            platform = str(LinuxPlatform.parse(tag.platform) or tag.platform)
            other = claimed.setdefault((tag.interpreter, tag.abi, platform), wheel)
            if (other.name, other.sha256) != (wheel.name, wheel.sha256):
                yield wheel.name, Fault("set-duplicate-tag", "", f"{other.name} also claims {tag}")
                break


def _fields(wheel: Artifact) -> dict[str, set[str]]:
    try:
        python = set(map(str, SpecifierSet(wheel.requires_python)))
    except InvalidSpecifier:
        python = {wheel.requires_python}
    return {
        "Name": {wheel.project},
        "Requires-Dist": set(map(_normal_requirement, wheel.requires_dist)),
        "Provides-Extra": set(map(canonicalize_name, wheel.extras)),
        "Requires-Python": python,
    }


def _normal_requirement(text: str) -> str:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return text
    requirement.name = canonicalize_name(requirement.name)
    return str(requirement)
