"""Which files a run's record vouches for. Only these may be staged or published unexamined."""

from collections.abc import Iterator
from pathlib import Path

from wheelyard.errors import WorkError
from wheelyard.record.output import RECORD
from wheelyard.record.run import Artifact, RunRecord, TargetRecord
from wheelyard.system import documents
from wheelyard.system.files import sha256_of

_UNFINISHED = ("pending", "running", "interrupted")


def passed_files(target: TargetRecord) -> list[Artifact]:
    if target.status != "passed" or not target.artifacts:
        return []
    tested = any(step.name == "test" and step.status == "passed" for step in target.steps)
    if (
        target.artifacts[0].kind == "wheel"
        and target.settings["WY_TEST_COMMAND"].value
        and not (tested or target.artifacts[0].not_run)
    ):
        raise WorkError(
            f"{target.id} has a test command, but its tests did not run",
            "Add test to the job's steps, or run `wheelyard test` on the wheel.",
        )
    return target.artifacts


def require_finished(record: RunRecord, path: Path) -> None:
    if any(
        status in _UNFINISHED for status in (record.status, *(t.status for t in record.targets))
    ):
        raise WorkError(
            f"the run in {path} was killed or interrupted, or is still going",
            "None of its files counts as passed. Run it again, to its end.",
        )


def recorded(path: Path, output: Path) -> tuple[Artifact, RunRecord] | None:
    """None if no record knows the file. One that knows it and has not passed it refuses it."""
    digest = sha256_of(path)
    for record_file, record in _records_near(path, output):
        owned = [
            (target, artifact)
            for target in record.targets
            for artifact in target.artifacts
            if (artifact.name, artifact.sha256) == (path.name, digest)
        ]
        if path.is_relative_to(record_file.parent / "rejected") or not all(
            passed_files(target) for target, _ in owned
        ):
            raise WorkError(f"{path.name} did not pass in {record_file}", "Fix it and build again.")
        if owned:
            require_finished(record, record_file)
            return owned[0][1], record
    return None


def _records_near(path: Path, output: Path) -> Iterator[tuple[Path, RunRecord]]:
    for folder in dict.fromkeys((output, *path.parents[1:3])):
        if (folder / RECORD).is_file() and (folder / "logs").is_dir():
            yield folder / RECORD, documents.load(folder / RECORD, RunRecord)
