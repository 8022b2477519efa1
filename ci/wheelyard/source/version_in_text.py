"""Changes the version in C headers, settings files, and files that hold it alone."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wheelyard.source.version_change import VersionChange, names_a_version, part, place_of

_DEFINE = re.compile(
    rb'(?<![^\r\n])[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+\(?(")?((?(2)[^"\n]*|\d+\b))'
)
_ASSIGNMENT = re.compile(
    rb"""(?x) \b(\w+) ["']? (?:\[\])? [ \t]* (?::[ \t]*\w+[ \t]*)? [=:] [ \t]*
    (["'])? (v?\d[\w.!+-]*)"""
)
# A comment, or a table within the line, such as a dependency's.
_ASIDE = re.compile(rb"""^\s*(#|//|/?\*)|=\s*\{|:\s*\{|\b(dependency|subproject)\(""")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class _Constant(NamedTuple):
    name: str
    value: str
    is_quoted: bool
    span: tuple[int, int]


def edited(content: bytes, edits: Iterable[Edit]) -> bytes:
    for start, end, text in sorted(set(edits), reverse=True):
        content = content[:start] + text.encode() + content[end:]
    return content


def text_with_version(content: bytes, change: VersionChange, *, is_listed: bool) -> bytes | None:
    """None if the text does not hold the project's version."""
    alone = content.removeprefix(codecs.BOM_UTF8).strip()
    if len(alone) < 100 and change.holds(text := alone.decode(errors="replace")):
        return content.replace(alone, change.spelled_like(text).encode())
    families: dict[str, list[_Constant]] = {}
    for constant in _constants(content):
        families.setdefault(change.subject(constant.name), []).append(constant)
    edits = {subject: _edits(family, change) for subject, family in families.items()}
    own = change.own_subjects((each for each in edits if edits[each]), is_listed=is_listed)
    return edited(content, (edit for each in own for edit in edits[each])) if own else None


def _constants(content: bytes) -> Iterator[_Constant]:
    """Each name once: a second `version =` is in another section, about something else."""
    seen = set()
    for found in (*_DEFINE.finditer(content), *_ASSIGNMENT.finditer(content)):
        name = found[1].decode()
        if not names_a_version(name) or name in seen:
            continue
        if not _ASIDE.search(content[content.rfind(b"\n", 0, found.start()) + 1 : found.start()]):
            if found.re is _ASSIGNMENT and name != "__version__":
                seen.add(name)
            yield _Constant(name, found[3].decode(errors="replace"), bool(found[2]), found.span(3))


def _edits(family: list[_Constant], change: VersionChange) -> list[Edit]:
    new = change.new
    numbers = {
        each: place
        for each in family
        if (place := place_of(each.name)) is not None and each.value.isdecimal()
    }
    if not change.holds_numbers({place: int(each.value) for each, place in numbers.items()}):
        numbers = {}
    edits = [Edit(*each.span, str(part(new, place))) for each, place in numbers.items()]
    for each in family:
        is_text = each.is_quoted or "." in each.value
        if "suffix" in each.name.lower():
            if numbers and each.is_quoted:
                edits.append(Edit(*each.span, str(new).removeprefix(new.base_version)))
        elif place_of(each.name) is None and is_text and change.holds(each.value):
            edits.append(Edit(*each.span, change.spelled_like(each.value)))
    return edits
