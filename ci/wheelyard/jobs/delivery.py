"""Moves the tasks' files into the output folder, once it is known which of them passed."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from wheelyard.config.settings import Settings
from wheelyard.errors import WheelyardError
from wheelyard.jobs.task import Made, Task
from wheelyard.record.recorder import Recorder
from wheelyard.record.run import Artifact, TargetRecord, TaskKind
from wheelyard.system.files import sha256_of


def deliver(
    results: Sequence[tuple[Task, Made]], entries: Mapping[str, TargetRecord], recorder: Recorder
) -> None:
    for task, made in results:
        owned = [part for part in made.parts if part.owner == task.id]
        if task.is_helper or not owned:
            continue
        entry = entries[task.id]
        borrowed = [
            (entries[other.id], part.file.name)
            for other, theirs in results
            for part in theirs.parts
            if part.file and part.owner == task.id != other.id
        ]
        try:
            if any(each.status != "passed" for each in (entry, *(b for b, _ in borrowed))):
                for part in owned:
                    _reject(task, part, recorder)
            else:
                entry.artifacts[:0] = [a for part in owned for a in _accept(task, part, recorder)]
        except (WheelyardError, OSError) as error:
            recorder.fail(entry, error)
        for borrower, name in borrowed:
            borrower.artifacts += [each for each in entry.artifacts if each.name == name]


def _place(task: Task, folder: str, name: str) -> str:
    variant = task.config.variant if task.kind is TaskKind.WHEEL else ""
    return place_of(folder, name, variant, task.config.settings)


def place_of(folder: str, name: str, variant: str, settings: Settings) -> str:
    # Variants that nothing tells apart would overwrite each other's wheels.
    return str(PurePosixPath(folder, "" if settings.local_version else variant, name))


def _reject(task: Task, made: Made, recorder: Recorder) -> None:
    assert made.file
    recorder.folder.take(made.file, _place(task, "rejected", made.file.name))


def _accept(task: Task, made: Made, recorder: Recorder) -> list[Artifact]:
    assert made.file and made.inspection
    settings, record = task.config.settings, recorder.record
    place = _place(task, "wheels" if task.kind is TaskKind.WHEEL else "artifacts", made.file.name)
    main = made.inspection.artifact(settings, place)
    recorder.folder.take(made.file, place)
    artifacts = [main]
    for path in made.other_files:
        place, size, digest = f"artifacts/{path.name}", path.stat().st_size, sha256_of(path)
        recorder.folder.take(path, place)
        artifacts.append(
            Artifact(path.name, "other", size, digest, main.project, main.version, place)
        )
    record.project = record.project or main.project
    record.version = record.version or (
        main.version.partition("+")[0] if settings.local_version else main.version
    )
    return artifacts
