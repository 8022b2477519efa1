"""The output folder. wheelyard deletes and overwrites only the files that it noted writing there.

The notes are in `.wheelyard`, one JSON object a line. Each is made before its file, so a killed run
leaves nothing unknown. run.json and plan.json vouch for themselves, by being valid.
"""

import os
import re
import shutil
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import msgspec

from wheelyard.errors import UsageError
from wheelyard.record.plan import Plan
from wheelyard.record.run import RunRecord
from wheelyard.system import documents, files

RECORD, PLAN, PAGE, MARK = "run.json", "plan.json", "index.html", ".wheelyard"
KIT = "handoff.pyz"
_FOLDERS = ("wheels", "artifacts", "rejected", "logs", "junit")
_GROWING = ""
_OWN_REPORT = re.compile(r"(pytest-\d+|lint|test-command)\.xml")
_ELSEWHERE = "Move it away, or choose an empty or new folder with -o."


class _Note(msgspec.Struct):
    name: str
    sha256: str
    """Empty for a log that is still growing."""


class OutputFolder:
    """Made by `open_output`, which holds the folder's lock."""

    def __init__(self, path: Path, spared: Collection[Path]) -> None:
        self.path, self._spared = path, {each.resolve() for each in spared}
        self._guard = threading.RLock()
        self._notes: dict[str, str] = {}
        for line in (path / MARK).read_bytes().splitlines():
            # A killed run may have left half a line.
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                note = msgspec.json.decode(line, type=_Note)
                self._notes[note.name] = note.sha256

    def adopt(self, record: RunRecord) -> None:
        """Takes the record's word where the notes are gone: CI artifacts lose hidden files."""
        found = {} if self._notes else dict(_unhashed_files(self.path, record))
        found |= {a.path: a.sha256 for target in record.targets for a in target.artifacts}
        for name, digest in found.items():
            if name not in self._notes:
                self._note(name, digest)

    def clear(self, folder: str = "") -> None:
        """Removes the last run's results, or those in one folder."""
        with self._guard:
            for name in [n for n in self._notes if PurePosixPath(n).is_relative_to(folder)]:
                if self.path / name in self._spared:
                    continue
                if self._is_ours(name):
                    (self.path / name).unlink()
                    self._remove_empty_folders(name)
                del self._notes[name]
            if not folder:
                # In place, since the lock is on this file.
                with self._open(MARK, os.O_TRUNC) as stream:
                    stream.write(b"".join(map(_line, self._notes, self._notes.values())))

    def save(self, document: RunRecord | Plan) -> None:
        name = PLAN if isinstance(document, Plan) else RECORD
        files.write_whole(self.path / name, documents.encode(document))

    def is_free(self, name: str) -> bool:
        path = self.path / name
        return not os.path.lexists(path) or (self._is_ours(name) and path not in self._spared)

    def write(self, name: str, data: bytes) -> None:
        with self._placing(name) as scratch:
            scratch.write_bytes(data)

    def take(self, source: Path, name: str) -> None:
        """Moves a file in."""
        with self._placing(name) as scratch:
            shutil.move(source, scratch)

    @contextmanager
    def log(self, stem: str) -> Iterator[tuple[str, BinaryIO]]:
        """Yields the log's name, which is numbered if someone else's file has the usual one."""
        names = (f"logs/{stem}.{n}.log" if n else f"logs/{stem}.log" for n in count())
        name = next(filter(self.is_free, names))
        self._make_folder_for(name)
        self._note(name, _GROWING)
        with self._open(name, os.O_APPEND) as stream:
            try:
                yield name, stream
            finally:
                if self._is_ours(name):
                    self._note(name, files.sha256_of(self.path / name))

    @contextmanager
    def _placing(self, name: str) -> Iterator[Path]:
        path, scratch = self.path / name, files.scratch_in(self.path)
        try:
            yield scratch
            digest = files.sha256_of(scratch)
            with self._guard:
                self._make_folder_for(name)
                if self.is_free(name):
                    self._note(name, digest)
                    scratch.replace(path)
                elif not path.is_file() or files.sha256_of(path) != digest:
                    raise UsageError(
                        f"{path} is in the way: it is an input, or not as wheelyard wrote it",
                        _ELSEWHERE,
                    )
        finally:
            scratch.unlink(missing_ok=True)

    def _make_folder_for(self, name: str) -> None:
        files.require_no_link(self.path, self.path / name).parent.mkdir(parents=True, exist_ok=True)

    def _is_ours(self, name: str) -> bool:
        if name not in self._notes or not _is_result(self.path, name):
            return False
        noted = self._notes[name]
        return noted == _GROWING or noted == files.sha256_of(self.path / name)

    def _note(self, name: str, digest: str) -> None:
        with self._guard, self._open(MARK, os.O_APPEND) as stream:
            stream.write(_line(name, digest))
            self._notes[name] = digest

    def _open(self, name: str, flags: int) -> BinaryIO:
        flags |= os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW
        return open(os.open(self.path / name, flags, 0o666), "wb", buffering=0)

    def _remove_empty_folders(self, name: str) -> None:
        with suppress(OSError):
            for folder in PurePosixPath(name).parents[:-1]:
                (self.path / folder).rmdir()


def _line(name: str, digest: str) -> bytes:
    return b"\n" + msgspec.json.encode(_Note(name, digest))


def _is_result(folder: Path, name: str) -> bool:
    """A downloaded folder's notes and record may name anything, so they get no further trust."""
    parts = PurePosixPath(name).parts
    if not parts or parts[0] not in (*_FOLDERS, PAGE) or ".." in parts:
        return False
    return (folder / name).is_file() and not files.link_on_the_way(folder, folder / name)


def _unhashed_files(folder: Path, record: RunRecord) -> Iterator[tuple[str, str]]:
    """The files that a record accounts for without giving their hashes."""
    ended = (folder / RECORD).stat().st_mtime_ns
    paths = [folder / target.log for target in record.targets]
    if _is_result(folder, PAGE) and record.started.encode() in (folder / PAGE).read_bytes():
        paths.append(folder / PAGE)
    for target in record.targets:
        steps = {step.name for step in target.steps}
        if steps & {"test", "lint"}:
            paths += [
                path
                for path in (folder / "junit" / target.id).rglob("*")
                if _OWN_REPORT.fullmatch(path.name) or path.lstat().st_mtime_ns <= ended
            ]
        if "check" in steps and target.status != "passed":
            rejected = (folder / "rejected").rglob("*")
            paths += [
                path
                for path in rejected
                if path.name.endswith((".whl", ".tar.gz")) and path.lstat().st_mtime_ns <= ended
            ]
    for path in paths:
        if path.is_relative_to(folder) and _is_result(
            folder, name := str(path.relative_to(folder))
        ):
            yield name, files.sha256_of(path)


def _own(path: Path, kind: type[documents.Document]) -> documents.Document | None:
    """Refuses a file that only has the name. A shell makes an empty one for `plan > plan.json`."""
    if not os.path.lexists(path) or (path.is_file() and not path.stat().st_size):
        return None
    try:
        return documents.load(path, kind)
    except UsageError as error:
        raise UsageError(f"will not replace {path.name}: {error.message}", _ELSEWHERE) from None


def _claim(path: Path, *, has_record: bool) -> None:
    if not has_record:
        signs = (*_FOLDERS, PAGE, "pyproject.toml", "setup.py", ".git")
        if taken := [name for name in signs if (path / name).exists()]:
            raise UsageError(
                f"{path} is not a wheelyard output folder, and holds {', '.join(taken)}",
                "Choose an empty or new folder with -o.",
            )
    path.mkdir(parents=True, exist_ok=True)
    if all(map(_came_from_wheelyard, path.iterdir())):
        (path / ".gitignore").write_text("*\n")


def _came_from_wheelyard(path: Path) -> bool:
    """What other commands may have left before the folder's first run."""
    if path.name == "store":
        return any((path / part).is_dir() for part in ("staging", "final"))
    if path.name in ("replay", "bisect", "outside"):
        return (path / MARK).exists() or any(path.glob(f"*/{MARK}"))
    return path.name in (PLAN, KIT)


def _require_usable(path: Path, *, for_plan: bool) -> RunRecord | None:
    """Changes nothing. Returns the last run's record."""
    if path.exists() and not path.is_dir():
        raise UsageError(f"{path} is not a wheelyard output folder, but a file", _ELSEWHERE)
    for name in (MARK, *_FOLDERS):
        if (path / name).is_symlink():
            raise UsageError(
                f"{path / name} is a link, and wheelyard does not write through it", _ELSEWHERE
            )
    if for_plan:
        _own(path / PLAN, Plan)
    return _own(path / RECORD, RunRecord)


@contextmanager
def open_output(
    path: Path, spared: Collection[Path] = (), *, for_plan: bool = False
) -> Iterator[OutputFolder]:
    """`spared` files are inputs, which stay whoever wrote them."""
    last = _require_usable(path, for_plan=for_plan)
    if not (path / MARK).exists():
        _claim(path, has_record=bool(last))
    with ExitStack() as stack:
        try:
            stack.enter_context(files.locked(path / MARK, wait=False))
        except BlockingIOError:
            raise UsageError(
                f"another run is writing to {path}", "Wait, or choose a folder with -o."
            ) from None
        files.remove_scratch(path)
        folder = OutputFolder(path, spared)
        if last:
            folder.adopt(last)
        yield folder
