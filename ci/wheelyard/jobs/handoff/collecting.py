"""`collect`: makes an output folder like any job's from what cibuildwheel built.

No code of the project or of its wheels runs, and the settings are the plan's.
"""

import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.builders.failures import quoted_errors
from wheelyard.builders.handoff.transcript import SET_UP, Part
from wheelyard.config.request import Request
from wheelyard.config.settings import Config, GateSettings, Settings, VersionSettings
from wheelyard.errors import InfraError, UsageError, WheelyardError, WorkError, suggest
from wheelyard.gate import static
from wheelyard.jobs.checking import judge
from wheelyard.jobs.delivery import place_of
from wheelyard.jobs.handoff.returns import RERUN, Return, Returns
from wheelyard.jobs.naming import with_label
from wheelyard.jobs.recording import adopt, new_record, recording_in
from wheelyard.jobs.stored_settings import recorded_config
from wheelyard.jobs.testing import judge_reports
from wheelyard.record.plan import HandOff, Plan, Planned
from wheelyard.record.recorder import Recorder, TargetLog, status_of
from wheelyard.record.run import Source, Step, TargetRecord, Value
from wheelyard.system.masking import plain
from wheelyard.system.process import Completed
from wheelyard.wheel.name import WheelName
from wheelyard.wheel.stamp import Stamp, stamp

_NEEDS = [f"WY_{each.name.upper()}" for each in (*fields(GateSettings), *fields(VersionSettings))]
_AXES = ("WY_PYTHON", "WY_PLATFORM", "WY_ARCH")


@dataclass
class _Wheel:
    """A stamped wheel, with the targets that it serves. The first of them owns it."""

    found: static.Inspection
    settings: Settings
    origin: Path
    entries: list[TargetRecord] = field(default_factory=list)


def collect(
    request: Request, plan: Plan, folders: Sequence[Path], ids: Collection[str]
) -> Recorder | None:
    """None if there is nothing to collect."""
    handed_off = {each.id: (each, each.handoff) for each in plan.targets if each.handoff}
    for name in ids:
        if name not in handed_off:
            hint = suggest(name, handed_off) if handed_off else "It hands off none."
            raise UsageError(f"the plan hands off no target {name!r}", hint)
    if not handed_off:
        return None
    returns, configs = Returns(folders, plan), _Configs(request, plan)
    wanted = [(p, h, configs.of(h)) for p, h in handed_off.values() if not ids or p.id in ids]
    record = new_record(plan.job, plan.date, plan.source, plan.steps)
    with (
        recording_in(request.output, request.own_files, lambda: record) as recorder,
        tempfile.TemporaryDirectory() as scratch,
    ):
        adopt(plan, recorder, with_passed_over=False)
        collector = _Collector(plan, returns, Path(scratch))
        for planned, handoff, config in wanted:
            record.targets.append(entry := _new_entry(planned, handoff, config))
            with recorder.target(entry) as log:
                collector.take(planned, handoff, config.settings, log)
        for wheel in collector.wheels.values():
            _deliver(wheel, recorder)
    return recorder


class _Configs:
    """Most targets differ only in what the gate does not read, and resolving starts a bash."""

    def __init__(self, request: Request, plan: Plan) -> None:
        self._request, self._date = request, Value(plan.date, Source.PLAN)
        self._known: dict[object, Config] = {}

    def of(self, handoff: HandOff) -> Config:
        values = {name: each for name, each in handoff.settings.items() if name not in _AXES}
        if (key := tuple(values.items())) not in self._known:
            self._known[key] = recorded_config(
                self._request, values | {"WY_DATE": self._date}, _NEEDS
            )
        return self._known[key]


def _new_entry(planned: Planned, handoff: HandOff, config: Config) -> TargetRecord:
    # What was withheld stays so, or staging would take the default in its place.
    kept = {n: v for n, v in handoff.settings.items() if n in _AXES or v.is_withheld}
    own = config.masked_values
    return TargetRecord(
        planned.id,
        planned.python,
        planned.arch,
        planned.variant,
        planned.platform,
        package=planned.package,
        settings=own | {n: v for n, v in kept.items() if own[n].source is Source.DEFAULTS},
        built_by="cibuildwheel",
    )


class _Collector:
    def __init__(self, plan: Plan, returns: Returns, scratch: Path) -> None:
        self._plan, self._returns, self._scratch = plan, returns, scratch
        self.wheels: dict[tuple[str, str], _Wheel] = {}

    def take(self, planned: Planned, handoff: HandOff, settings: Settings, log: TargetLog) -> None:
        returned, entry = self._returns.of(planned), log.entry
        entry.built_by = plain(f"cibuildwheel {returned.facts.cibuildwheel}")
        transcript = returned.transcript
        part = transcript.parts.get(handoff.identifier)
        log.write("\n".join([*transcript.common.lines, *(part.lines if part else ())]) + "\n")
        name = returned.wheel_for(planned)
        # A shared wheel has passed only if it has on every Python.
        if wheel := self.wheels.get((planned.variant, name)):
            wheel.entries.append(entry)
        self._replay_steps(returned, planned, handoff, log)
        if not name:
            raise _why_no_wheel(returned, handoff)
        plan = self._plan.of_package(planned.package)
        if not wheel:
            with log.step("stamp"):
                path = self._stamped(returned.verified(name), plan, settings, planned.variant)
        with log.step("check"):
            if not wheel:
                found = static.inspect(path, settings, source_version=plan.source_version)
                wheel = _Wheel(found, settings, returned.folder, [entry])
                self.wheels[planned.variant, name] = wheel
            elif wheel.origin != returned.folder:
                raise WorkError(
                    f"the job of {wheel.entries[0].id} also built {name}",
                    "Set WY_ABI3=1, so that one job builds it and tests it on each Python.",
                )
            else:
                entry.shares_wheel_of = wheel.entries[0].id
            for gap in wheel.found.not_checked:
                log.write(f"not checked: {gap}\n")
            judge(wheel.found, settings, plan, log)

    def _replay_steps(
        self, returned: Return, planned: Planned, handoff: HandOff, log: TargetLog
    ) -> None:
        """Records what cibuildwheel did as the target's steps, and raises what failed."""
        transcript, entry = returned.transcript, log.entry
        part = transcript.parts.get(handoff.identifier)
        if not part and (stopped_at := transcript.unfinished):
            raise WorkError(f"not built, as cibuildwheel stopped at {stopped_at}")
        has_tests = returned.facts.has_tests[planned.id]
        if "test" in self._plan.steps and not has_tests:
            entry.settings["WY_TEST_COMMAND"] = Value("", Source.PLAN)
        part = part or transcript.common
        for step, seconds in (part.seconds or {SET_UP: 0}).items():
            started, seconds = round(sum(s.seconds for s in entry.steps), 3), round(seconds, 3)
            is_last = step == part.step
            try:
                if is_last and not part.is_finished and returned.facts.status is None:
                    raise InfraError("the job was stopped, or ran out of time", RERUN)
                if step == "test":
                    self._judge_tests(returned, handoff, part, log)
                elif is_last and not part.is_finished:
                    raise _failure(part, returned)
            except WheelyardError as error:
                entry.steps.append(
                    Step(step, status_of(error), started, seconds, plain(str(error)))
                )
                raise
            entry.steps.append(Step(step, "passed", started, seconds))
        if has_tests and "test" not in part.seconds:
            raise WorkError(
                "cibuildwheel did not run the tests, as the machine could not",
                f"Build it on {handoff.system} {handoff.cpu}, or name it in test-skip.",
            )

    def _judge_tests(self, returned: Return, handoff: HandOff, part: Part, log: TargetLog) -> None:
        done = Completed(0 if part.is_finished else part.status, "\n".join(part.last_output))
        with tempfile.TemporaryDirectory(dir=self._scratch) as reports:
            returned.copy_reports(handoff.identifier, Path(reports))
            judge_reports(Path(reports), done, log)

    def _stamped(self, wheel: Path, plan: Plan, settings: Settings, variant: str) -> Path:
        built = WheelName.parse(wheel.name)
        forced = plan.version if settings.nightly or settings.version else ""
        name = plan.project if settings.nightly and settings.nightly_name else ""
        version = with_label(settings.local_version, forced, built.version)
        if "publish" in plan.steps and not _is_planned(
            name or built.project, version or built.version, plan
        ):
            raise WorkError(
                f"cibuildwheel built {wheel.name}, and not {plan.project} {plan.version}",
                "If a tool works the version out, see that the build leaves the checkout clean.",
            )
        source = plan.source
        dirty = source.dirty or bool(source.gaps)
        change = Stamp(name, version, settings.build_number, epoch=source.epoch, dirty=dirty)
        try:
            return stamp(wheel, self._scratch / variant, change)
        except UsageError as error:
            raise WorkError(error.message, RERUN) from None


def _is_planned(project: str, version: str, plan: Plan) -> bool:
    is_named = canonicalize_name(project) == canonicalize_name(plan.project)
    return is_named and Version(version).public == Version(plan.version).public


def _failure(part: Part, returned: Return) -> WheelyardError:
    kind = InfraError if part.step == SET_UP else WorkError
    if returned.facts.status == 0:
        return kind("cibuildwheel passed over the target", "Its log says why.")
    quoted = quoted_errors("\n".join(part.last_output))
    return kind(f"cibuildwheel failed in its {part.step} step:\n{quoted}")


def _why_no_wheel(returned: Return, handoff: HandOff) -> WheelyardError:
    if stopped_at := returned.transcript.unfinished:
        return WorkError(f"not built, as cibuildwheel stopped at {stopped_at}")
    if returned.facts.status is None:
        return InfraError("the job was stopped, or ran out of time", RERUN)
    if returned.facts.status:
        return _failure(returned.transcript.common, returned)
    made = ", ".join(returned.facts.wheels) or "none"
    return WorkError(f"no wheel is tagged for {handoff.identifier}: cibuildwheel made {made}")


def _deliver(wheel: _Wheel, recorder: Recorder) -> None:
    found, owner = wheel.found, wheel.entries[0]
    passed = all(each.status == "passed" for each in wheel.entries)
    folder = "wheels" if passed else "rejected"
    place = place_of(folder, found.path.name, owner.variant, wheel.settings)
    found.not_run = not any(step.name == "test" for each in wheel.entries for step in each.steps)
    artifacts = [found.artifact(wheel.settings, place)] if passed else []
    recorder.folder.take(found.path, place)
    for entry in wheel.entries:
        entry.artifacts = artifacts
