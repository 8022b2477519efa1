"""Judges the wheels of each version together."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.gate import rules
from wheelyard.record.run import Artifact, Finding
from wheelyard.wheel.name import WheelName


@dataclass(frozen=True)
class MemberOfSet:
    """A wheel, with those of its version that come before it."""

    wheel: Artifact
    earlier: Sequence[Artifact]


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
    findings = []
    for wheels in sets.values():
        for n, wheel in enumerate(wheels):
            faults = rules.faults("member_of_set_faults", MemberOfSet(wheel, wheels[:n]))
            findings += rules.judge(wheel.name, faults, waivers)
    return findings
