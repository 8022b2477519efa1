"""The wheel that `shell --test` installs: the last run's if it still fits, and else a new one."""

from dataclasses import replace
from pathlib import Path

from wheelyard.config.settings import BUILD_NAMES, MACHINE_OWN, Config
from wheelyard.errors import WorkError
from wheelyard.jobs.given.company import Company
from wheelyard.jobs.run import run_job
from wheelyard.jobs.session import Session
from wheelyard.record.output import RECORD
from wheelyard.record.run import RunRecord, TargetRecord
from wheelyard.system import documents, terminal
from wheelyard.wheel.name import WheelName

_SHAPE_THE_WHEEL = [
    name
    for name in BUILD_NAMES
    if name not in MACHINE_OWN and not name.startswith(("WY_TEST_", "WY_CHECK_", "WY_DATE"))
]


def wheels_to_test(session: Session, company: Company) -> list[Path]:
    """One that failed its tests or the gate will do: it is the one to look at.

    There are several only where a build command leaves several.
    """
    config, output = session.configs[0], session.request.output
    if (output / RECORD).is_file():
        record = documents.load(output / RECORD, RunRecord)
        if _is_current(record, session) and (wheels := _wheels_in(output, record, config, company)):
            return wheels
    terminal.say(f"{config.target.id}: {output} has no wheel of this source, so one is built")
    # Elsewhere, so that the last run's results stay.
    untested = session.request.setting("shell --test", WY_TEST_COMMAND="")
    own_files = (*untested.own_files, output)
    folder = session.machine.folder / "to-test"
    recorder = run_job(replace(untested, output=folder, own_files=own_files), None)
    if wheels := _wheels_in(folder, recorder.record, config, company):
        return wheels
    raise next(iter(recorder.errors), WorkError(f"{config.target.id} has no wheel"))


def _entry(record: RunRecord, config: Config) -> TargetRecord | None:
    return next((each for each in record.targets if each.id == config.target.id), None)


def _is_current(record: RunRecord, session: Session) -> bool:
    config, then, now = session.configs[0], record.source, session.snapshot.origin
    if not (entry := _entry(record, config)) or not (now.commit or now.sha256):
        return False
    values, recorded = config.masked_values, {n: each.value for n, each in entry.settings.items()}
    return (
        (then.commit, then.sha256, then.subfolder) == (now.commit, now.sha256, now.subfolder)
        and entry.exports == config.masked_exports
        and all(recorded.get(name) == values[name].value for name in _SHAPE_THE_WHEEL)
    )


def _wheels_in(output: Path, record: RunRecord, config: Config, company: Company) -> list[Path]:
    entry, target = _entry(record, config), config.target
    if passed := [output / a.path for a in entry.artifacts if a.kind == "wheel"] if entry else []:
        return passed if all(path.is_file() for path in passed) else []
    platform = target.platform if target.is_pure else f"{target.platform}*_{target.arch}"
    rejected = sorted((output / "rejected").glob(f"*-{platform}.whl"))
    own = (path for path in rejected if company.package_of(path) in (config.package, ""))
    return [path for path in own if WheelName.parse(path.name).runs_on(target)]
