"""Keeps a run's record and logs in the output folder while it runs."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from wheelyard.errors import Cancelled, InfraError, WheelyardError
from wheelyard.record.output import OutputFolder
from wheelyard.record.run import RunRecord, Status, Step, TargetRecord
from wheelyard.system import terminal
from wheelyard.system.masking import plain, printable
from wheelyard.system.units import format_duration

Fold = Callable[[str, str], bool]
"""Shows a title and a log as a folded section, and says whether it could."""

_FOLDED_CHARACTERS = 500_000


def status_of(error: BaseException) -> Status:
    if isinstance(error, Cancelled | KeyboardInterrupt):
        return "interrupted"
    return "broken" if isinstance(error, InfraError | OSError) else "failed"


class Recorder:
    """Rewrites run.json whenever a step ends."""

    def __init__(self, folder: OutputFolder, record: RunRecord, fold: Fold) -> None:
        self.folder, self.record, self.fold = folder, record, fold
        self.errors: list[WheelyardError] = []
        self._began = time.monotonic() - record.seconds
        self._guard = threading.Lock()

    @property
    def output(self) -> Path:
        return self.folder.path

    @property
    def now(self) -> float:
        return time.monotonic() - self._began

    def save(self) -> None:
        with self._guard:
            self.record.seconds = round(self.now, 3)
            self.folder.save(self.record)

    @contextmanager
    def target(self, entry: TargetRecord) -> Iterator["TargetLog"]:
        """A failure inside is recorded and goes no further, so that other targets carry on."""
        entry.status, entry.reason = "running", ""
        with self.folder.log(entry.id) as (entry.log, stream):
            try:
                yield TargetLog(self, entry, stream)
                entry.status = "skipped" if entry.reason else "passed"
            except (WheelyardError, OSError, Cancelled) as error:
                self.fail(entry, error)
            finally:
                self.save()

    def fail(self, entry: TargetRecord, error: WheelyardError | OSError | Cancelled) -> None:
        entry.status, entry.reason = status_of(error), plain(str(error))
        if not isinstance(error, Cancelled):
            self.errors.append(InfraError(str(error)) if isinstance(error, OSError) else error)

    @contextmanager
    def running(self) -> Iterator[None]:
        """The record says `running` until the block ends, so a killed run is never green."""
        record = self.record
        record.status, record.error = "running", ""
        try:
            self.save()
            yield
            failed = any(target.status not in ("passed", "skipped") for target in record.targets)
            record.status = "failed" if failed else "passed"
        except BaseException as error:
            record.status, record.error = status_of(error), plain(str(error))
            raise
        finally:
            for target in record.targets:
                if target.status in ("pending", "running"):
                    target.status = "interrupted"
            record.release = [plain(line) for line in record.release]
            self.save()


class TargetLog:
    def __init__(self, recorder: Recorder, entry: TargetRecord, stream: BinaryIO) -> None:
        self.entry = entry
        self._recorder, self._stream = recorder, stream
        self._step_output = ""
        self._outputs: dict[str, str] = {}

    def output_of(self, step: str) -> str:
        """The end of what a finished step printed."""
        return self._outputs.get(step, "")

    def write(self, text: str) -> None:
        text = plain(text)
        self._stream.write(text.encode())
        self._step_output = (self._step_output + text)[-_FOLDED_CHARACTERS:]

    def clear_reports(self) -> None:
        self._recorder.folder.clear(f"junit/{self.entry.id}")

    def keep_reports(self, folder: Path) -> None:
        """Moves the folder's files, which are masked already, to junit/ in the output folder."""
        for path in sorted(each for each in folder.rglob("*") if each.is_file()):
            name = f"junit/{self.entry.id}/{printable(str(path.relative_to(folder)))}"
            self._recorder.folder.take(path, name)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        started = self._recorder.now
        self.write(f"\n=== {name}\n")
        self._step_output = ""
        status: Status = "passed"
        message = ""
        try:
            with terminal.activity(f"{self.entry.id}: {name}"):
                yield
        except BaseException as error:
            status, message = status_of(error), plain(str(error))
            if message:
                self.write(f"{message}\n")
            raise
        finally:
            seconds = self._recorder.now - started
            self._outputs[name] = self._step_output
            self.entry.steps.append(
                Step(name, status, round(started, 3), round(seconds, 3), message)
            )
            self._recorder.save()
            title = f"{self.entry.id}: {name} {status} in {format_duration(seconds)}"
            if not self._recorder.fold(title, self._step_output) and (
                seconds >= 1 or status != "passed"
            ):
                terminal.say(title)
