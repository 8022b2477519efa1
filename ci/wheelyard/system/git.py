"""Calls to git that never write to the user's checkout."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from wheelyard.errors import InfraError
from wheelyard.system import process

# Hooks and `git bisect run` set these, and they would override the folder that we name.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
# `git replace` would let other files stand for a commit's.
_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1", "LC_ALL": "C"}

SUBMODULE, LINK, PROGRAM = "160000", "120000", "100755"


def configured(settings: Mapping[str, str]) -> dict[str, str]:
    """The variables that act as `git -c`, after any settings that are already given that way."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings.items(), first):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


def isolated(settings: Mapping[str, str] | None = None) -> dict[str, str]:
    """For our own repositories, in which the user's filters and line endings must not apply."""
    return {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        **configured({"core.attributesFile": os.devnull, **(settings or {})}),
    }


def attempt(
    folder: Path, *args: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> process.Completed:
    inherited = {k: v for k, v in os.environ.items() if k not in _LOCATION_VARIABLES}
    return process.run(
        ["git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", *args],
        cwd=folder,
        env={**inherited, **_VARIABLES, **(env or {})},
        stdin=stdin,
        capture=True,
    )


def raw(
    folder: Path, *args: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    done = attempt(folder, *args, stdin=stdin, env=env)
    if not done.ok:
        raise InfraError(f"git {args[0]} failed in {folder}:\n{done.last_lines()}")
    return done.stdout


def text(folder: Path, *args: str | Path) -> str:
    return os.fsdecode(raw(folder, *args)).strip()


def names(
    folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> list[str]:
    """The entries that a command run with -z prints."""
    return os.fsdecode(raw(folder, *args, stdin=stdin, env=env)).split("\0")[:-1]


def listed(entries: Iterable[str]) -> bytes:
    """The input of a command run with -z."""
    return os.fsencode("".join(f"{entry}\0" for entry in entries))


class Index(NamedTuple):
    entries: dict[str, tuple[str, str]]
    """Each tracked name, with its mode and object."""
    unwatched: set[str]
    """What `git status` passes over: assume-unchanged and skip-worktree."""
    skipped: set[str]
    """Only skip-worktree, by which a sparse checkout leaves a file out."""


def index(folder: Path) -> Index:
    found = Index({}, set(), set())
    for line in names(folder, "ls-files", "--stage", "-v", "-z"):
        details, _, name = line.partition("\t")
        flag, mode, blob, _ = details.split()
        found.entries[name] = mode, blob
        if flag in "Ssh":
            found.unwatched.add(name)
        if flag in "Ss":
            found.skipped.add(name)
    return found


def add_entries(
    folder: Path, entries: Mapping[str, tuple[str, str]], env: Mapping[str, str]
) -> None:
    """Writes to the index, so `folder` is ours or `env` names another index."""
    lines = (f"{mode} {blob} 0\t{name}" for name, (mode, blob) in entries.items())
    raw(folder, "update-index", "-z", "--index-info", stdin=listed(lines), env=env)


def assume_unchanged(folder: Path, tracked: Iterable[str]) -> None:
    """Only for a repository of ours."""
    flags = ("-z", "--assume-unchanged", "--stdin")
    raw(folder, "update-index", *flags, stdin=listed(tracked), env=isolated())


def own_path(folder: Path, name: str) -> Path:
    """A file under .git, which in a linked work tree or a submodule lies elsewhere."""
    return folder / text(folder, "rev-parse", "--git-path", name)


def commit_of(folder: Path, revision: str = "HEAD") -> str | None:
    done = attempt(
        folder, "rev-parse", "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}"
    )
    return done.text if done.ok else None


def top_level(folder: Path) -> Path | None:
    done = attempt(folder, "rev-parse", "--show-toplevel")
    if "dubious ownership" in done.output:
        # Taking it for a plain folder would build its ignored files, under a wrong version.
        raise InfraError(f"git will not read {folder}:\n{done.last_lines()}")
    return Path(os.fsdecode(done.stdout).removesuffix("\n")) if done.ok else None


def checkout_of(project: Path) -> Path | None:
    """The repository's top, unless the project merely lies in one that tracks none of it."""
    top = top_level(project)
    return top if top and (top == project or raw(project, "ls-files")) else None
