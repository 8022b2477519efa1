"""Many targets at a glance: as a grid, and in few words."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import combinations

from wheelyard.system.units import some_of
from wheelyard.targets.target import ARCHES, DEFAULT_PLATFORM

MOST_LISTED_SINGLY = 12
_MOST_NAMED = 4
_ID = re.compile(r"(?P<package>.*\.)?(?P<python>[a-z]+\d\w*)-(?P<rest>.+)")
_IN_A_PACKAGE = re.compile(r"([\w-]+)\.([a-z]+\d\w*-.+|sdist)")


@dataclass(frozen=True)
class Grid:
    pythons: list[str]
    rows: Mapping[str, Mapping[str, str]]
    """Each id, under what is left of it without its Python, and then under its Python."""
    others: list[str]
    """The ids with no Python, such as `sdist`."""


def grid_of(ids: Collection[str]) -> Grid | None:
    """None where a list is as easy to read."""
    rows: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for found in filter(None, map(_ID.fullmatch, ids)):
        rows[f"{found['package'] or ''}{found['rest']}"][found["python"]] = found[0]
    pythons = sorted({python for row in rows.values() for python in row}, key=_by_version)
    if len(ids) <= MOST_LISTED_SINGLY or not 0 < len(pythons) <= 2 * MOST_LISTED_SINGLY:
        return None
    return Grid(pythons, dict(rows), [each for each in ids if not _ID.fullmatch(each)])


def _by_version(python: str) -> list[str]:
    return [part.zfill(4) if part.isdigit() else part for part in re.split(r"(\d+)", python)]


def in_few_words(chosen: Iterable[str], everywhere: Iterable[str]) -> str:
    """Such as "s390x, cp313 musllinux": each stands for all the targets that have those parts."""
    return _in_few_words(frozenset(chosen), frozenset(everywhere))


@cache
def _in_few_words(chosen: frozenset[str], everywhere: frozenset[str]) -> str:
    whole = {words: ids for words, ids in _families(everywhere).items() if ids <= chosen}
    left, said = set(chosen), list[str]()
    while whole and len(said) < _MOST_NAMED:
        words = max(whole, key=lambda each: (len(whole[each] & left), -len(each)))
        if len(whole[words] & left) < 2 and (said or whole[words] != chosen or len(words) > 1):
            break
        said.append(" ".join(words))
        left -= whole[words]
    return some_of([*said, *(name or "(no target)" for name in sorted(left))], _MOST_NAMED)


@cache
def _families(ids: frozenset[str]) -> dict[tuple[str, ...], set[str]]:
    """The ids that share one part, or two."""
    families = defaultdict(set)
    for name in sorted(ids):
        parts = _parts(name, is_one_of_many=len(ids) > MOST_LISTED_SINGLY)
        for words in (*combinations(parts, 1), *combinations(parts, 2)):
            families[words].add(name)
    return families


def _parts(name: str, *, is_one_of_many: bool) -> list[str]:
    found = _IN_A_PACKAGE.fullmatch(name)
    parts = (found[2] if found else name).replace("/", "-").split("-")
    if is_one_of_many and len(parts) > 1 and parts[1] in ARCHES:
        # An id leaves it out.
        parts.insert(1, DEFAULT_PLATFORM)
    return [found[1], *parts] if found else parts
