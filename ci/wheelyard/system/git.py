"""Calls to git that never write to the user's checkout."""

import os
from collections.abc import Mapping
from pathlib import Path

from wheelyard.errors import InfraError
from wheelyard.system import process

# Hooks and `git bisect run` set these, and they would override the folder that we name.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def attempt(
    folder: Path, *args: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> process.Completed:
    inherited = {k: v for k, v in os.environ.items() if k not in _LOCATION_VARIABLES}
    return process.run(
        ["git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", *args],
        cwd=folder,
        env={**inherited, "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C", **(env or {})},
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


def names(folder: Path, *args: str) -> list[str]:
    """The entries that a command run with -z prints."""
    return [os.fsdecode(name) for name in raw(folder, *args).split(b"\0") if name]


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
    return Path(done.text) if done.ok else None
