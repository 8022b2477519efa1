"""Opens a session's record in the output folder, and leaves its page there at the end."""

import datetime
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from wheelyard import __version__
from wheelyard.config.settings import Config
from wheelyard.forges import context
from wheelyard.jobs.session import Session
from wheelyard.record.origin import Origin
from wheelyard.record.output import PAGE, RECORD, open_output
from wheelyard.record.plan import Plan
from wheelyard.record.recorder import Recorder
from wheelyard.record.run import RunRecord, TargetRecord
from wheelyard.system import documents, terminal


@contextmanager
def recording(
    session: Session, *, amend: bool = False, for_plan: bool = False
) -> Iterator[Recorder]:
    """`amend` adds to the folder's record, if it has one, and clears nothing."""
    request = session.request
    inputs = (request.source, *request.own_files)
    with recording_in(
        request.output, inputs, lambda: _new(session), amend=amend, for_plan=for_plan
    ) as recorder:
        yield recorder


@contextmanager
def recording_in(
    output: Path,
    inputs: Collection[Path],
    new: Callable[[], RunRecord],
    *,
    amend: bool = False,
    for_plan: bool = False,
) -> Iterator[Recorder]:
    with open_output(output, inputs, for_plan=for_plan) as folder:
        amending = amend and (folder.path / RECORD).exists()
        record = documents.load(folder.path / RECORD, RunRecord) if amending else new()
        recorder = Recorder(folder, record, context.fold)
        try:
            with recorder.running():
                if not amending:
                    folder.clear()
                yield recorder
        finally:
            _write_page(recorder)


def adopt(plan: Plan, recorder: Recorder, *, with_passed_over: bool = True) -> None:
    record = recorder.record
    record.project, record.version = plan.project, plan.version
    record.source_version, record.packages = plan.source_version, plan.packages
    elsewhere = {each.id: each.handoff.reason for each in plan.targets if each.handoff}
    for name, reason in (plan.passed_over | elsewhere).items() if with_passed_over else ():
        record.targets.append(TargetRecord(name, "", "", status="skipped", reason=reason))


def new_entry(name: str, config: Config) -> TargetRecord:
    target = config.target
    return TargetRecord(
        name,
        target.python,
        target.arch,
        target.variant,
        target.platform,
        package=target.package,
        settings=config.masked_values,
        exports=config.masked_exports,
    )


def _new(session: Session) -> RunRecord:
    job, snapshot = session.job, session.snapshot
    record = new_record(job.name, session.configs[0].settings.date, snapshot.origin, job.steps)
    record.diff = snapshot.diff
    return record


def new_record(job: str, date: str, source: Origin, steps: Sequence[str]) -> RunRecord:
    return RunRecord(
        format=documents.FORMAT,
        wheelyard=__version__,
        job=job,
        started=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        date=date,
        source=source,
        steps=list(steps),
        ci=context.detect(),
    )


def _write_page(recorder: Recorder) -> None:
    from wheelyard.report.page import as_html
    from wheelyard.report.summarise import summarise

    output = recorder.output
    if not recorder.folder.is_free(PAGE):
        terminal.warn(f"{output / PAGE} is not wheelyard's, so this run has no page")
        return
    page = as_html(summarise([output / RECORD]), recorder.record, output)
    recorder.folder.write(PAGE, page.encode(errors="replace"))
