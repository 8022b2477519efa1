"""Takes the lines of yum, apt and apk out of a script, and finds what takes their place."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import bashlex  # type: ignore[import-untyped]

from wheelyard.toolchain.package_map import package_named

MANAGERS = ("yum", "dnf", "microdnf", "apt-get", "apt", "apk", "zypper")
_ONLY_ASK = {"command", "which", "type", "test", "[", "true", ":", "echo", "grep", "hash", "exit"}
_UPKEEP = {"update", "upgrade", "clean", "makecache", "check-update", "autoremove"}


@dataclass
class Split:
    rest: str = ""
    by_manager: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Counterparts:
    libraries: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)


def split(script: str) -> Split:
    """What cannot be taken out whole stays in the rest."""
    found, kept = Split(), []
    statements = _statements(script)
    for text, commands in statements:
        if (installed := _installed_by(commands)) is None:
            kept.append(text)
        for manager, name in installed or ():
            found.by_manager.setdefault(manager, []).append(name)
    found.rest = script.strip() if len(kept) == len(statements) else " && ".join(kept)
    return found


def _statements(script: str) -> list[tuple[str, list[list[str]]]]:
    """Each with the words of its commands. Alternatives, joined by ||, are one statement."""
    if not re.search("|".join(MANAGERS), script):
        return []
    try:
        nodes = bashlex.parse(script := script.strip())
    except Exception:  # It raises many kinds, for the bash that it does not know.
        return []
    groups: list[list[Any]] = []
    for node in nodes:
        groups.append([])
        for part in node.parts if node.kind == "list" else [node]:
            if part.kind == "operator" and part.op != "||":
                groups.append([])
            else:
                groups[-1].append(part)
    return [
        (script[group[0].pos[0] : group[-1].pos[1]], list(_commands(group)))
        for group in groups
        if group
    ]


def _commands(nodes: Sequence[Any]) -> Iterator[list[str]]:
    for node in nodes:
        if node.kind != "command":
            yield from _commands([*getattr(node, "parts", ()), *getattr(node, "list", ())])
        elif words := [part.word for part in node.parts if part.kind == "word"]:
            yield words[1:] if words[0] == "sudo" and words[1:] else words


def _installed_by(commands: Sequence[list[str]]) -> list[tuple[str, str]] | None:
    """None unless installing packages is all that the commands do."""
    acting = [words for words in commands if words[0] not in _ONLY_ASK]
    installed = []
    for manager, *arguments in acting:
        verb, *names = [word for word in arguments if not word.startswith("-")] or [""]
        if manager not in MANAGERS or verb not in ("install", "add", *_UPKEEP):
            return None
        installed += [(manager, name) for name in names if verb not in _UPKEEP]
    return installed if acting else None


def counterparts(names: Sequence[str]) -> Counterparts:
    found, (provided, libraries) = Counterparts(), _table()
    for name in dict.fromkeys(names):
        bare = re.split("[=<>]", name)[0].lower()
        stem = re.sub(r"(-(dev|devel|static|libs))+$", "", bare)
        library = libraries.get(stem.removeprefix("lib"))
        if not library and stem != bare and stem not in provided:
            library = package_named(stem) or package_named(stem.removeprefix("lib"))
        if stem in provided and (stem == bare or not library):
            continue
        if library:
            found.libraries.append(library)
        else:
            found.unknown.append(name)
    return found


@cache
def _table() -> tuple[set[str], dict[str, str]]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    libraries = {
        name.removeprefix("lib").removesuffix("-devel"): package
        for package, others in table["libraries"].items()
        for name in (package, *others)
    }
    return set(table["provided"]), libraries
