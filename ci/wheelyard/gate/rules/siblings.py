"""The packages of one release, taken together."""

import re
from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from wheelyard.gate.fault import Fault, Rule
from wheelyard.gate.set_member import MemberOfSet
from wheelyard.record.run import Artifact
from wheelyard.targets.places import floors_of
from wheelyard.wheel.moves import parsed
from wheelyard.wheel.name import WheelName

RULES = {
    "sibling-pin": Rule(
        "A wheel requires another package of the release, but not in the version that goes out.",
        "Bring the pin up to date in the source.",
        severity="warning",
    ),
    "sibling-missing": Rule(
        "A wheel requires another package of the release, which has no wheel for its platform.",
        "Build both for the same targets, or put an environment marker on the requirement.",
        severity="warning",
    ),
}


def member_of_set_faults(member: MemberOfSet) -> Iterator[Fault]:
    for requirement in filter(None, map(parsed, member.wheel.requires_dist)):
        name = canonicalize_name(requirement.name)
        if (theirs := member.siblings.get(name)) and not requirement.url:
            yield from _faults(member.wheel, requirement, theirs)


def _faults(
    wheel: Artifact, requirement: Requirement, theirs: Sequence[Artifact]
) -> Iterator[Fault]:
    marker = str(requirement.marker or "")
    extra = re.search(r'extra == "([^"]+)"', marker)
    subject = (f"{extra[1]}/" if extra else "") + canonicalize_name(requirement.name)
    fitting = [a for a in theirs if requirement.specifier.contains(a.version, prereleases=True)]
    # Older Pythons may be meant to keep an older version.
    if not fitting and not re.search("python_(full_)?version", marker):
        versions = ", ".join(sorted({each.version for each in theirs}))
        yield Fault("sibling-pin", subject, f"it requires {requirement}, and {versions} goes out")
    elif fitting and not marker:
        ours, others = WheelName.parse(wheel.name), [WheelName.parse(a.name) for a in fitting]
        served = {place for other in others if _suits(other, ours) for place in _places(other)}
        if not ours.is_pure and "any" not in served and (bare := _places(ours) - served):
            where = ", ".join(sorted(bare))
            yield Fault("sibling-missing", subject, f"it has no wheel for {ours.python} on {where}")


def _places(name: WheelName) -> set[str]:
    return {place for tag in name.platforms for place in floors_of(tag)}


def _suits(other: WheelName, ours: WheelName) -> bool:
    if ours.serves_several_pythons or (other.python, other.abi) == (ours.python, ours.abi):
        return True
    if other.is_abi3:
        minors = [re.match(r"cp3(\d+)", each.python) for each in (other, ours)]
        in_order = bool(minors[0] and minors[1] and int(minors[0][1]) <= int(minors[1][1]))
        return in_order and ("abi3t" in other.abi or not ours.abi.endswith("t"))
    return other.abi == "none"
