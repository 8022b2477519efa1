"""Tells the project's own version from constants that only look like it."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

_PARTS = {"major": 0, "minor": 1, "patch": 2, "micro": 2, "patchlevel": 2}
_FILLER = {"version", "string", "str", "full", "info", "tuple", "suffix", "extension", *_PARTS}
_FILLER |= {"package", "pkg", "project", "module", "release", "public"}
_OTHER_SUBJECTS = {"abi", "api", "so", "format", "file", "protocol", "schema", "spec", "cache"}
_OTHER_SUBJECTS |= {"min", "minimum", "max", "maximum", "required", "compat", "python", "cmake"}


@dataclass(frozen=True)
class VersionChange:
    old: Collection[Version]
    """What the source may call itself."""
    new: Version
    names: Collection[str] = ()
    """Of the project and its packages."""

    def holds(self, text: str) -> bool:
        """Tools add `.dev4+gabc` to what a file says, so only the release counts."""
        try:
            release = Version(Version(text).base_version)
        except InvalidVersion:
            return False
        return any(release == Version(each.base_version) for each in self.old)

    def holds_numbers(self, numbers: dict[int, int]) -> bool:
        """`numbers` has 0 for the major, 1 for the minor and so on."""
        return any(
            all(part(each, place) == number for place, number in numbers.items())
            for each in self.old
        )

    def spelled_like(self, text: str) -> str:
        return f"{text[0]}{self.new}" if text[0] in "vV" else str(self.new)

    def subject(self, name: str) -> str:
        """What a constant gives the version of: "abi" for ABI_VERSION, and "" for this project."""
        words = [word for word in _words(name) if word not in _FILLER]
        joined = "".join(words)
        bare = {joined, re.sub(r"^(python|py|lib)", "", joined)} - {""}
        is_ours = any("".join(_words(each)) in bare for each in self.names)
        return "" if is_ours else "_".join(words)

    def own_subjects(self, subjects: Iterable[str], *, is_listed: bool) -> set[str]:
        """In a file that is said to hold the version, a lone TF_VERSION is the project's too."""
        found = {each for each in subjects if _OTHER_SUBJECTS.isdisjoint(each.split("_"))}
        return found if is_listed and len(found) == 1 else found & {""}


def names_a_version(name: str) -> bool:
    return "version" in _words(name) or name.lower().strip("_") in _PARTS


def place_of(name: str) -> int | None:
    """0 for X_MAJOR_VERSION, 1 for the minor, and 2 for the patch."""
    return next((_PARTS[word] for word in _words(name) if word in _PARTS), None)


def part(version: Version, place: int) -> int:
    return version.release[place] if place < len(version.release) else 0


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z0-9]+(?![a-z])", name)]
