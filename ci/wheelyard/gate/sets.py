"""Judges the wheels of each version together, and with the packages that go out beside them."""

from collections.abc import Sequence

from msgspec import structs
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.gate import rules
from wheelyard.gate.set_member import MemberOfSet
from wheelyard.record.run import Artifact, Finding
from wheelyard.wheel.name import WheelName


def set_findings(
    artifacts: Sequence[Artifact],
    waivers: Sequence[str],
    published: Sequence[Artifact] = (),
    *,
    are_released: bool = True,
) -> list[Finding]:
    """A published wheel must agree with the new ones too, unless a later build replaces it.

    Files that are only checked side by side may be unrelated, so their pins are only warned of.
    """
    builds = {WheelName.parse(each.name).build for each in artifacts if each.kind == "wheel"}
    peers = [p for p in published if p.kind == "wheel" and WheelName.parse(p.name).build in builds]
    sets: dict[tuple[str, Version], list[Artifact]] = {}
    for artifact in (*peers, *artifacts):
        if artifact.kind == "wheel":
            key = (canonicalize_name(artifact.project), Version(artifact.version))
            sets.setdefault(key, []).append(artifact)
    projects: dict[str, list[Artifact]] = {}
    for (project, _), wheels in sets.items():
        projects.setdefault(project, []).extend(wheels)
    findings = []
    for (project, _), wheels in sets.items():
        siblings = {name: theirs for name, theirs in projects.items() if name != project}
        for n, wheel in enumerate(wheels):
            faults = rules.faults("member_of_set_faults", MemberOfSet(wheel, wheels[:n], siblings))
            findings += rules.judge(wheel.name, faults, waivers)
    return [_as_error(each) for each in findings] if are_released else findings


def _as_error(finding: Finding) -> Finding:
    return structs.replace(finding, severity="error") if finding.severity == "warning" else finding
