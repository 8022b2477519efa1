"""`test`: runs the project's tests against given wheels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path

from wheelyard.config.request import Request
from wheelyard.config.settings import Config
from wheelyard.errors import UsageError, WorkError
from wheelyard.gate import static
from wheelyard.gate.static import Inspection
from wheelyard.jobs.given.examiner import Examiner, open_examiner, require_files
from wheelyard.jobs.recording import new_entry, recording
from wheelyard.record.recorder import Recorder
from wheelyard.record.run import RunRecord, TargetRecord
from wheelyard.targets.target import Target


@dataclass(frozen=True)
class Tested:
    recorder: Recorder
    ids: list[str]
    """The entries that were tested now. The record may also hold an earlier run's."""


def test_wheels(request: Request, paths: Sequence[Path]) -> Tested:
    require_files(paths)
    with open_examiner(replace(request, own_files=tuple(p.resolve() for p in paths))) as examiner:
        wheels = []
        for path in paths:
            fit = examiner.company.fit(path.resolve(), request.pythons)
            if not fit.runs_on:
                raise UsageError(f"{path.name} cannot be tested: {fit.why_not}")
            settings = examiner.config(fit.target).settings
            if not settings.test_command:
                raise UsageError(
                    "there is no test command",
                    "Set WY_TEST_COMMAND in envs/default, or with --set.",
                )
            found = static.inspect(path.resolve(), settings)
            if not found.is_installable:
                raise WorkError(f"{path.name} cannot be installed", "`wheelyard check` says why.")
            wheels += [(found, target) for target in fit.runs_on]
        return run_tests(examiner, wheels, request.output)


def run_tests(
    examiner: Examiner, wheels: Sequence[tuple[Inspection, Target]], output: Path
) -> Tested:
    """The results join the record in `output`, so `stage` sees a failure too."""
    from wheelyard.jobs.testing import test_wheel
    from wheelyard.workspace.workspace import open_workspace

    session = replace(examiner.session, request=replace(examiner.session.request, output=output))
    ids: list[str] = []
    with recording(session, amend=True) as recorder:
        for wheel, target in wheels:
            config = examiner.config(target)
            entry = _entry_for(recorder.record, wheel, config, ids)
            ids.append(entry.id)
            entry.steps = [step for step in entry.steps if step.name != "test"]
            with recorder.target(entry) as log:
                recorder.save()  # If this is killed, the entry must not still say "passed".
                with (
                    open_workspace(session.machine, config, log.write, builds=False) as workspace,
                    log.step("test"),
                ):
                    among = replace(
                        workspace, siblings=examiner.company.siblings(wheel.path, target)
                    )
                    test_wheel(among, session.of_package(target.package).snapshot, wheel, log)
                    entry.requirements.update(workspace.used)
    return Tested(recorder, ids)


def _entry_for(
    record: RunRecord, wheel: Inspection, config: Config, taken: Collection[str]
) -> TargetRecord:
    """The entry that built the wheel, or else a new one in the place of an earlier test's."""
    target = config.target
    for entry in record.targets:
        has_it = any(artifact.sha256 == wheel.sha256 for artifact in entry.artifacts)
        is_pure = entry.target.is_pure and entry.id not in taken
        if has_it and (is_pure or replace(entry.target, variant="") == target):
            return entry
    built = {e.id for e in record.targets if any(step.name != "test" for step in e.steps)}
    names = chain([target.id], (f"{target.id}-given{number}" for number in count(1)))
    entry = new_entry(next(n for n in names if n not in built and n not in taken), config)
    record.targets[:] = [*(e for e in record.targets if e.id != entry.id), entry]
    return entry
