"""Compares two releases' wheels. Nothing here reads a destination."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from wheelyard.record.comparison import GONE, PRESENT, Difference
from wheelyard.release.comparison.slots import Served, Slot, Wheel, pythons_among, slots_of
from wheelyard.release.store import in_parallel
from wheelyard.source.project import admits
from wheelyard.system.units import format_size, some_of
from wheelyard.targets.places import floors_of

GROWN, SHRUNK, NOTICEABLE_BYTES = 1.25, 0.5, 256 * 2**10

Elsewhere = Callable[[Slot, Wheel], bool]
"""Whether a slot that this old wheel served will get a wheel that is not among the new ones."""


@dataclass(frozen=True)
class Terms:
    size_word: str
    acknowledged: Sequence[str]
    elsewhere: Elsewhere

    def covers(self, *words: str) -> bool:
        return any(fnmatchcase(word, each) for word in words for each in self.acknowledged)


def differences(
    old: Sequence[Wheel], new: Sequence[Wheel], requires_python: str, terms: Terms
) -> list[Difference]:
    pythons = pythons_among([*old, *new])
    before, after = slots_of(old, pythons), slots_of(new, pythons)
    found = list(_gone(before, after, requires_python, terms))
    # Variants are held to their own kind, where the last release had it.
    for label in sorted({each.label for each in new}):
        if alike := [each for each in old if each.label == label]:
            kin = slots_of(alike, pythons)
        elif len({each.label for each in old}) == 1:
            kin = before
        else:
            continue
        ours = slots_of([each for each in new if each.label == label], pythons)
        found += _gone(kin, ours, requires_python, terms) if alike else ()
        found += [*_modules(kin, ours, terms), *_floors(kin, ours, terms)]
        found += _sizes(kin, ours, terms)
    return list(dict.fromkeys(found))


def _gone(
    before: Mapping[Slot, Served], after: Collection[Slot], requires_python: str, terms: Terms
) -> Iterator[Difference]:
    owed = [slot for slot in before if admits(requires_python, slot.python.version)]
    if dropped := sorted({slot.python for slot in before.keys() - owed}):
        names = some_of([each.name for each in dropped], 6)
        yield Difference(f"Python {names}", "", PRESENT, "dropped by requires-python")
    lost = {s for s in owed if s not in after and not terms.elsewhere(s, before[s].wheel)}
    kept_places = {slot.place for slot in (*after, *owed) if slot not in lost}
    for place in sorted({slot.place for slot in lost} - kept_places):
        word = f"platform:{place}"
        yield Difference(f"platform {place}", "", PRESENT, GONE, word, terms.covers(word))
    for python in sorted({slot.python for slot in lost}):
        had = {slot for slot in owed if slot.python == python and slot.place in kept_places}
        yield from _losses(f"Python {python.name}", f"python:{python.name}", had, had & lost, terms)


def _modules(
    before: Mapping[Slot, Served], after: Mapping[Slot, Served], terms: Terms
) -> Iterator[Difference]:
    pairs = {slot: old for slot in after if (old := _nearest(slot, before))}
    wheels = list(dict.fromkeys(pairs.values()))
    modules = dict(zip(wheels, in_parallel(lambda each: each.modules(), wheels), strict=True))
    had: defaultdict[str, set[Slot]] = defaultdict(set)
    lost: defaultdict[str, set[Slot]] = defaultdict(set)
    for slot, old in pairs.items():
        if (now := after[slot].wheel.modules()) is not None:
            for name in modules[old] or ():
                had[name].add(slot)
                if name not in now:
                    lost[name].add(slot)
    for name in sorted(lost):
        yield from _losses(f"module {name}", f"module:{name}", had[name], lost[name], terms)


def _nearest(slot: Slot, before: Mapping[Slot, Served]) -> Wheel | None:
    """A Python or a CPU that is new is where an optional extension is most likely to fail."""

    def distance(other: Slot) -> tuple[object, ...]:
        ours, theirs = slot.python, other.python
        threads = ours.free_threaded != theirs.free_threaded
        return other.place != slot.place, threads, abs(ours.minor - theirs.minor), other

    alike = (
        other
        for other in before
        if other.place.partition("-")[0] == slot.place.partition("-")[0]
        and other.python.implementation == slot.python.implementation
    )
    nearest = min(alike, key=distance, default=None)
    return before[nearest].wheel if nearest else None


def _losses(
    what: str, word: str, had: set[Slot], lost: set[Slot], terms: Terms
) -> Iterator[Difference]:
    """Each with the shortest word that acknowledges no more than was lost."""
    groups: defaultdict[str, list[Slot]] = defaultdict(list)
    for slot in sorted(lost):
        whole = (s for s in _scopes(slot) if all(o in lost for o in had if s in _scopes(o)))
        groups[next(whole)].append(slot)
    for scope, slots in groups.items():
        covered = all(terms.covers(*(word + each for each in _scopes(slot))) for slot in slots)
        yield Difference(what, scope[1:], PRESENT, GONE, word + scope, covered)


def _scopes(slot: Slot) -> tuple[str, ...]:
    return "", f"@{slot.place}", f"@{slot.python.id}", f"@{slot.python.id}-{slot.place}"


def _floors(
    before: Mapping[Slot, Served], after: Mapping[Slot, Served], terms: Terms
) -> Iterator[Difference]:
    raised = defaultdict(list)
    for slot in sorted(before.keys() & after.keys()):
        if after[slot].floor > before[slot].floor:
            raised[before[slot].floor, after[slot].floor].append(slot.place)
    for (old, new), places in raised.items():
        word = f"floor:{new}"
        yield Difference("floor", _listed(places), str(old), str(new), word, terms.covers(word))


def _sizes(
    before: Mapping[Slot, Served], after: Mapping[Slot, Served], terms: Terms
) -> Iterator[Difference]:
    """For each place, the wheel that has changed most."""
    changes = defaultdict(list)
    for slot in sorted(before.keys() & after.keys()):
        old, new = before[slot].wheel, after[slot].wheel
        # A wheel for one CPU is about half of one for two.
        if _is_fat(old) == _is_fat(new) and (then := old.size()) and (now := new.size()):
            is_jump = abs(now - then) > NOTICEABLE_BYTES and not SHRUNK <= now / then <= GROWN
            changes[slot.place].append((is_jump, abs(now - then), then, now))
    for place, each in changes.items():
        is_jump, _, then, now = max(each)
        word = terms.size_word if is_jump else ""
        grown = f"{format_size(now)} ({(now - then) / then:+.0%})"
        yield Difference(
            "size", place, format_size(then), grown, word, is_jump and terms.covers(word)
        )


def _is_fat(wheel: Wheel) -> bool:
    return any(len(floors_of(tag)) > 1 for tag in wheel.name.platforms)


def _listed(places: Iterable[str]) -> str:
    return some_of(sorted(set(places)), 4)
