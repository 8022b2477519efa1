"""Puts together the source that a run built, from its record and the user's checkout."""

import base64
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from wheelyard.errors import UsageError
from wheelyard.record.origin import LocalFile, Origin
from wheelyard.record.run import RunRecord
from wheelyard.source import changes
from wheelyard.source.checkout import check_out
from wheelyard.source.copying import copy_files
from wheelyard.system import git, terminal
from wheelyard.system.files import remove_tree, sha256_of
from wheelyard.system.masking import MASK
from wheelyard.system.units import some_of


@contextmanager
def recorded_source(record: RunRecord, given: Path) -> Iterator[Path]:
    """Yields the project's folder, or its sdist."""
    origin = record.source
    recorded = [] if MASK in origin.path else [Path(origin.path)]
    places = [path.resolve() for path in (given, *recorded) if path.exists()]
    if origin.kind == "sdist":
        yield _sdist(origin, [*places, *(given / path.name for path in recorded)])
        return
    if not origin.commit:
        terminal.warn("the run built a folder with no commit, so the folder is used as it is now")
        yield places[-1] if given == Path() else given
        return
    _require_complete(record)
    tops = (git.top_level(place) for place in places if place.is_dir())
    if not (checkouts := [top for top in tops if top and git.commit_of(top, origin.commit)]):
        raise UsageError(
            f"the commit {origin.commit} is not in this repository",
            f"Run this in the project's checkout, after `git fetch origin {origin.commit}`.",
        )
    with tempfile.TemporaryDirectory(prefix="wheelyard-replay-") as folder:
        tree = Path(folder).resolve()
        check_out(checkouts[0], origin.commit, tree, origin.tags)
        if record.diff:
            git.raw(tree, "apply", "--whitespace=nowarn", stdin=base64.b64decode(record.diff))
        _take_local_files(origin.local_files, checkouts, tree)
        yield tree / origin.subfolder


def _sdist(origin: Origin, places: Sequence[Path]) -> Path:
    for path in places:
        if path.is_file() and sha256_of(path) == origin.sha256:
            return path
    raise UsageError(
        f"the run built {Path(origin.path).name}, which is not here", "Give it with --project."
    )


def _require_complete(record: RunRecord) -> None:
    if record.diff is None:
        raise UsageError(
            "the run's uncommitted changes are not in the record: they were too large, "
            "or held a secret",
            "Commit them and run the job again.",
        )
    origin = record.source
    needed = (origin.commit, origin.subfolder, *origin.tags, record.version, record.source_version)
    if masked := [text for text in (*needed, record.diff) if MASK in text]:
        raise UsageError(
            f"the record does not say what was built: a secret was masked in {masked[0][:80]}",
            "Run the job again, with a secret that is not also part of a name in the project.",
        )


def _take_local_files(files: Sequence[LocalFile], checkouts: Sequence[Path], tree: Path) -> None:
    if wrong := [file for file in files if not any(_take(file, top, tree) for top in checkouts)]:
        top = checkouts[0]
        there = {file for file in wrong if os.path.lexists(top / changes.real_name(file))}
        states = [f"{file.name} ({'changed' if file in there else 'missing'})" for file in wrong]
        raise UsageError(
            f"the run built files that git does not have, and {top} does not hold them as they "
            f"were: {some_of(states, 10)}",
            "Only their hashes are recorded. Put them back, or commit them and run the job again.",
        )


def _take(file: LocalFile, checkout: Path, tree: Path) -> bool:
    name = changes.real_name(file)
    target = tree / name
    if not (target.parent.resolve().is_relative_to(tree) and target.name not in ("", "..")):
        raise UsageError(f"the record names {file.name}, which is outside the repository")
    was_tracked = os.path.lexists(target)
    if target.is_dir() and not target.is_symlink():
        remove_tree(target)
    target.unlink(missing_ok=True)
    copy_files(checkout, tree, [name])
    if file.kind != "link" and target.is_file() and not target.is_symlink():
        target.chmod(0o755 if file.kind == "program" else 0o644)
    if was_tracked:
        # So that its content stays out of the replay's own record too.
        git.attempt(target.parent, "update-index", "--assume-unchanged", "--", target.name)
    return changes.describe(tree, name) == file
