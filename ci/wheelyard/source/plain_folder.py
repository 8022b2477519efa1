"""Lists the files of a folder that is not a git checkout."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pathspec import GitIgnoreSpec, RegexPattern

_NEVER_SOURCE = (".git", ".hg", "__pycache__", ".tox", ".nox", "*.egg-link")
_STALE_BUILD = ("lib", "lib.*", "temp.*", "bdist.*")


def every_file(root: Path) -> list[str]:
    found = []
    for folder, children, files in os.walk(root):
        links = [name for name in children if os.path.islink(f"{folder}/{name}")]
        found += [os.path.relpath(f"{folder}/{n}", root) for n in (*files, *links) if n != ".git"]
    return sorted(found)


def source_files(root: Path) -> list[str]:
    """Leaves out what builds and environments leave behind, and what .gitignore files name."""
    # An unpacked sdist is meant to hold the generated files that its .gitignore names.
    honours_ignores = not (root / "PKG-INFO").is_file()
    found = []
    waiting: list[tuple[str, list[_Rule]]] = [("", [])]
    while waiting:
        prefix, rules = waiting.pop()
        if honours_ignores:
            rules = rules + _rules(root, prefix)
        with os.scandir(root / prefix) as entries:
            for entry in entries:
                name, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
                if entry.name == ".git" or _is_ignored(name, is_folder, rules):
                    continue
                if not is_folder:
                    found.append(name)
                elif _is_source_folder(root / name, root):
                    waiting.append((f"{name}/", rules))
    return sorted(found)


def _is_source_folder(folder: Path, root: Path) -> bool:
    # setuptools would take what an earlier build left for up to date.
    names = _NEVER_SOURCE + (_STALE_BUILD if folder.parent == root / "build" else ())
    if any(fnmatchcase(folder.name, name) for name in names) or not os.access(folder, os.R_OK):
        return False
    marks = ("pyvenv.cfg", "CACHEDIR.TAG", ".wheelyard")
    return not any(os.path.exists(folder / mark) for mark in marks)


@dataclass(frozen=True)
class _Rule:
    prefix: str
    line: str
    pattern: RegexPattern

    def names(self, name: str, is_folder: bool) -> bool:
        """The entry itself. pathspec also matches by a folder above, which the walk has judged."""
        for_folders = self.line.endswith("/")
        if for_folders and not is_folder:
            return False
        is_anchored = "/" in self.line.removesuffix("/")
        path = name.removeprefix(self.prefix) if is_anchored else name.rpartition("/")[2]
        path += "/" if for_folders else ""
        found = self.pattern.match_file(path)
        return bool(found and not (found.match.lastgroup and found.match.end() < len(path)))


def _rules(root: Path, prefix: str) -> list[_Rule]:
    path, rules = root / prefix / ".gitignore", []
    text = path.read_text("utf-8-sig", "surrogateescape") if path.is_file() else ""
    for line in text.split("\n"):
        with suppress(ValueError):  # For git too, a malformed line matches nothing.
            patterns = GitIgnoreSpec.from_lines([line]).patterns
            rules += [_Rule(prefix, line.rstrip(), p) for p in patterns if p.include is not None]
    return rules


def _is_ignored(name: str, is_folder: bool, rules: Sequence[_Rule]) -> bool:
    last = next((rule for rule in reversed(rules) if rule.names(name, is_folder)), None)
    return bool(last and last.pattern.include)
