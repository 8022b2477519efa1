"""Compares a release with the last one at each of its destinations."""

from collections.abc import Iterator, Sequence

from packaging.utils import canonicalize_name

from wheelyard.record.comparison import Comparison, line_to_add
from wheelyard.record.run import Artifact
from wheelyard.release.comparison.differences import Elsewhere, Terms, differences
from wheelyard.release.comparison.last import Choice, last_releases
from wheelyard.release.comparison.slots import wheel_of
from wheelyard.release.destinations import Destinations


def compare(
    project: str,
    artifacts: Sequence[Artifact],
    destinations: Destinations,
    choice: Choice,
    elsewhere: Elsewhere = lambda slot, wheel: False,
) -> list[Comparison]:
    artifacts = [each for each in artifacts if each.kind != "other"]
    name, acknowledged = canonicalize_name(project), destinations.settings.acknowledge
    wheels = [wheel_of(each) for each in artifacts if each.kind == "wheel"]
    found = []
    for last in last_releases(name, choice, destinations):
        excused = elsewhere if last.is_owed_in_full else lambda slot, wheel: True
        terms = Terms(f"size:{name}@{last.version}", acknowledged, excused)
        requires_python = next((each.requires_python for each in artifacts), "")
        changes = differences(last.wheels, wheels, requires_python, terms)
        found.append(Comparison(name, str(last.version), last.destination, tuple(changes)))
    return found


def problems(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """What the project has not acknowledged. Destinations that agree are named once."""
    said = set()
    for each in comparisons:
        if refused := [
            d for d in each.differences if d.is_refused and (each.project, d) not in said
        ]:
            said |= {(each.project, d) for d in refused}
            yield "\n".join(
                [
                    f"{each.project} differs from {each.version} at {each.destination}:",
                    *(f"  {difference}" for difference in refused),
                    "If that is meant, add this line to envs/default:",
                    f"  {line_to_add(refused)}",
                    "To go on from a plan, give the words with --set WY_ACKNOWLEDGE='...'.",
                ]
            )
