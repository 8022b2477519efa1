"""Puts failures into groups by cause. Text is masked here, on its way into a summary."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

from wheelyard.report.causes import Cause, Test, cause_of
from wheelyard.report.excerpts import excerpt
from wheelyard.report.model import Group
from wheelyard.report.words import says_nothing
from wheelyard.system.masking import inert

_TRACE_CHARACTERS = 12_000
_DETAILS_READ = 10


class Detail(NamedTuple):
    kind: str
    message: str
    text: str
    file: str = ""
    line: int = 0

    @property
    def trace(self) -> str:
        shown = says_nothing(self.message) and self.text.strip()
        first = self.message.strip().partition("\n")[0]
        return (
            self.text if shown or (first and first in self.text) else f"{self.message}\n{self.text}"
        )


def shortened(text: str, length: int = _TRACE_CHARACTERS) -> str:
    """Masks first, or the cut could leave half a secret."""
    if not text:
        return text
    if len(text) > 4 * length:
        text = f"{text[: 2 * length]}\n{text[-2 * length :]}"
    text = inert(text)
    if len(text) <= length:
        return text
    return inert(f"{text[: length // 3]}\n[... cut ...]\n{text[-2 * length // 3 :]}")


def fingerprints(marks: Iterable[str]) -> set[str]:
    """They are only compared within one test, so a short checksum serves."""
    return {f"{zlib.crc32(mark.encode(errors='replace')):08x}" for mark in marks}


def add_failure(
    groups: dict[str, Group],
    name: str,
    target: str,
    details: list[Detail],
    reproduce: str,
    test: Test,
) -> None:
    # After GoogleTest's first failed expectation, the others mostly follow from it.
    read = details[: 1 if test.is_googletest else _DETAILS_READ]
    cause, *others = (cause_of(each.kind, each.message, each.text, test) for each in read)
    # A teardown error that follows is a cause too, and must not vanish into the first's group.
    others = [each for each in others if _identity(each) != _identity(cause)]
    also = "".join(sorted({f" and {_identity(each)}" for each in others}))
    key = (cause.key or f"{cause.headline} in {name}") + also
    if key not in groups:
        groups[key] = _new_group(cause, details, reproduce)
    group = groups[key]
    group.failures.append((inert(name[:500]), target))
    if cause.by_place:
        group.places.add(cause.by_place + also)
    also = "".join(sorted({f" and {each.marks[:1]}" for each in others}))
    group.fingerprints |= fingerprints(mark + also for mark in cause.marks or [cause.headline])


def _identity(cause: Cause) -> str:
    return cause.by_place or cause.by_words


def _new_group(cause: Cause, details: list[Detail], reproduce: str) -> Group:
    traces = list(dict.fromkeys(detail.trace.strip("\n") for detail in details))
    first = details[0]
    source = first if first.file and (first.line or not cause.file) else cause
    return Group(
        cause=inert(cause.headline),
        excerpt=inert("\n\n".join(map(excerpt, traces[:_DETAILS_READ]))),
        trace=shortened("\n\n".join(traces)),
        file=inert(source.file),
        line=source.line,
        reproduce=inert(reproduce),
    )


def joined_by_place(groups: dict[str, Group]) -> dict[str, Group]:
    """Joins groups whose words differ and that share a place. The earliest speaks for them."""
    keys = list(groups)
    leaders = list(range(len(keys)))

    def leader(n: int) -> int:
        while leaders[n] != n:
            leaders[n] = leaders[leaders[n]]
            n = leaders[n]
        return n

    first_at: dict[str, int] = {}
    for n, group in enumerate(groups.values()):
        for place in group.places:
            earlier, later = sorted((leader(first_at.setdefault(place, n)), leader(n)))
            leaders[later] = earlier
    for n, key in enumerate(keys):
        if leader(n) != n:
            groups[keys[leader(n)]].absorb(groups[key])
    return {key: groups[key] for n, key in enumerate(keys) if leader(n) == n}
