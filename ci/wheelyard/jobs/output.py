"""The output folder, and the record that a run keeps in it."""

import datetime
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from wheelyard import __version__
from wheelyard.errors import Cancelled, InfraError, UsageError, WheelyardError
from wheelyard.forges import context
from wheelyard.record.origin import Origin
from wheelyard.record.run import RunRecord, Status, Step, TargetRecord
from wheelyard.system import documents, terminal
from wheelyard.system.files import locked, remove_tree, write_whole
from wheelyard.system.masking import plain
from wheelyard.system.units import format_duration

RECORD = "run.json"
PLAN = "plan.json"
_MARK = ".wheelyard"
_FOLDED_CHARACTERS = 500_000
_CLEARED = ("wheels", "artifacts", "rejected", "logs", "junit", RECORD, "index.html")


def claim(output: Path) -> None:
    """Marks the folder as ours. A run clears parts of it, so it must hold nothing of the user's."""
    if (output / _MARK).exists():
        return
    # CI artifacts lose their hidden files, so a record vouches for a folder too.
    with suppress(UsageError):
        documents.load(output / RECORD, RunRecord)
        (output / _MARK).touch()
        return
    taken = [
        name
        for name in (*_CLEARED, "pyproject.toml", "setup.py", ".git")
        if (output / name).exists()
    ]
    if taken or output.is_file():
        raise UsageError(
            f"{output} is not a wheelyard output folder, and holds {', '.join(taken) or 'data'}",
            "Choose an empty or new folder with -o.",
        )
    output.mkdir(parents=True, exist_ok=True)
    if all(
        path.name in (PLAN, "store", "replay", "bisect", "outside") for path in output.iterdir()
    ):
        (output / ".gitignore").write_text("*\n")
    (output / _MARK).touch()


def new_record(job: str, date: str, origin: Origin) -> RunRecord:
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    return RunRecord(documents.FORMAT, __version__, job, now, date, origin, ci=context.detect())


def status_of(error: BaseException) -> Status:
    if isinstance(error, Cancelled | KeyboardInterrupt):
        return "interrupted"
    return "broken" if isinstance(error, InfraError | OSError) else "failed"


class Recorder:
    """Rewrites run.json whenever a step ends."""

    def __init__(self, output: Path, record: RunRecord) -> None:
        self.output, self.record = output, record
        self.errors: list[WheelyardError] = []
        self._began = time.monotonic() - record.seconds
        self._guard = threading.Lock()

    @property
    def now(self) -> float:
        return time.monotonic() - self._began

    def save(self) -> None:
        with self._guard:
            self.record.seconds = round(self.now, 3)
            write_whole(self.output / RECORD, documents.encode(self.record))

    @contextmanager
    def target(self, entry: TargetRecord) -> Iterator["TargetLog"]:
        """A failure inside is recorded and goes no further, so that other targets carry on."""
        entry.log, entry.status, entry.reason = f"logs/{entry.id}.log", "running", ""
        (self.output / "logs").mkdir(exist_ok=True)
        with (self.output / entry.log).open("ab", buffering=0) as stream:
            try:
                yield TargetLog(self, entry, stream.fileno())
                entry.status = "skipped" if entry.reason else "passed"
            except (WheelyardError, OSError, Cancelled) as error:
                entry.status, entry.reason = status_of(error), plain(str(error))
                if not isinstance(error, Cancelled):
                    self.errors.append(
                        error if isinstance(error, WheelyardError) else InfraError(str(error))
                    )
            finally:
                self.save()


class TargetLog:
    def __init__(self, recorder: Recorder, entry: TargetRecord, descriptor: int) -> None:
        self.entry = entry
        self._recorder, self._descriptor = recorder, descriptor
        self._step_output = ""

    def write(self, text: str) -> None:
        text = plain(text)
        os.write(self._descriptor, text.encode())
        self._step_output = (self._step_output + text)[-_FOLDED_CHARACTERS:]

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
            self.write(f"{message}\n" * bool(message))
            raise
        finally:
            seconds = self._recorder.now - started
            self.entry.steps.append(
                Step(name, status, round(started, 3), round(seconds, 3), message)
            )
            self._recorder.save()
            title = f"{self.entry.id}: {name} {status} in {format_duration(seconds)}"
            if not terminal.fold(title, self._step_output) and (seconds >= 1 or status != "passed"):
                terminal.say(title)


@contextmanager
def recording(output: Path, record: RunRecord, *, amend: bool = False) -> Iterator[Recorder]:
    """`amend` adds to the folder's record, if it has one, and clears nothing."""
    claim(output)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(output / _MARK, wait=False))
        except BlockingIOError:
            raise UsageError(
                f"another run is writing to {output}", "Wait, or choose a folder with -o."
            ) from None
        if amend and (output / RECORD).exists():
            record = documents.load(output / RECORD, RunRecord)
            record.error = ""
        else:
            for path in (output / name for name in _CLEARED):
                if path.is_dir() and not path.is_symlink():
                    remove_tree(path)
                else:
                    path.unlink(missing_ok=True)
        recorder = Recorder(output, record)
        try:
            recorder.save()
            yield recorder
            failed = any(target.status not in ("passed", "skipped") for target in record.targets)
            record.status = "failed" if failed else "passed"
        except BaseException as error:
            record.status, record.error = status_of(error), plain(str(error))
            raise
        finally:
            for target in record.targets:
                if target.status in ("pending", "running"):
                    target.status = "interrupted"
            recorder.save()
            _write_page(output, record)


def _write_page(output: Path, record: RunRecord) -> None:
    from wheelyard.report.page import as_html
    from wheelyard.report.summarise import summarise

    page = as_html(summarise([output / RECORD]), record, output)
    write_whole(output / "index.html", page.encode(errors="replace"))
