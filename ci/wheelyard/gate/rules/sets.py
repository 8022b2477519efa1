"""The wheels of one version, taken together."""

from collections.abc import Iterator
from functools import cache

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import canonicalize_name

from wheelyard.gate.fault import Fault, Rule
from wheelyard.gate.set_member import MemberOfSet
from wheelyard.record.run import Artifact
from wheelyard.wheel.name import LinuxPlatform, WheelName

RULES = {
    "set-metadata": Rule(
        "Wheels of one version differ in name, Requires-Dist, extras or Requires-Python.",
        "Use environment markers in place of requirements computed at build time.",
    ),
    "set-duplicate-tag": Rule(
        "Two wheels of one version claim the same tag.",
        "Keep one, or tell variants apart with WY_LOCAL_VERSION.",
    ),
}


def member_of_set_faults(member: MemberOfSet) -> Iterator[Fault]:
    wheel = member.wheel
    if member.earlier:
        yield from _disagreements(wheel, member.earlier[0])
    claims = _claims(wheel.name)
    for other in member.earlier:
        shared = [tag for key, tag in claims.items() if key in _claims(other.name)]
        if shared and (other.name, other.sha256) != (wheel.name, wheel.sha256):
            yield Fault("set-duplicate-tag", "", f"{other.name} also claims {shared[0]}")
            break


def _disagreements(wheel: Artifact, first: Artifact) -> Iterator[Fault]:
    expected = _fields(first)
    for label, ours in _fields(wheel).items():
        if ours != (theirs := expected[label]):
            sides = [
                f"only {side} has {', '.join(sorted(only))}"
                for side, only in (("this wheel", ours - theirs), (first.name, theirs - ours))
                if only
            ]
            yield Fault("set-metadata", "", f"{label}: {'; '.join(sides)}")


@cache
def _claims(filename: str) -> dict[tuple[str, ...], Tag]:
    """Keyed so that a platform's old and new spellings meet."""
    return {
        (tag.interpreter, tag.abi, str(LinuxPlatform.parse(tag.platform) or tag.platform)): tag
        for tag in sorted(WheelName.parse(filename).tags, key=str)
    }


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
