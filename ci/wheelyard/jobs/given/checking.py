"""`check`: the gate on given files, one by one and as a set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.config.request import Request
from wheelyard.errors import UsageError
from wheelyard.gate import rules, sets
from wheelyard.gate.static import Baseline, Inspection
from wheelyard.jobs.given.examiner import Verdict, open_examiner, require_files
from wheelyard.record.run import Finding
from wheelyard.system.units import parse_size
from wheelyard.wheel.archive import Archive


@dataclass(frozen=True)
class Checked:
    inspection: Inspection
    findings: list[Finding]

    @property
    def passed(self) -> bool:
        return not rules.errors(self.findings)


def check_files(
    request: Request,
    paths: Sequence[Path],
    *,
    baseline: Path | None,
    max_growth: str | None,
    waive: tuple[str, ...],
    with_install: bool,
) -> list[Checked]:
    require_files([*paths, *filter(None, [baseline])])
    rules.require_known(waive, "--waive")
    against = _baseline(baseline, max_growth)
    with open_examiner(replace(request, own_files=tuple(p.resolve() for p in paths))) as examiner:
        verdicts = [
            examiner.examine(path.resolve(), with_install=with_install, baseline=against)
            for path in dict.fromkeys(paths)
        ]
    identified = [
        v.inspection.artifact(v.config.settings) for v in verdicts if v.inspection.is_identified
    ]
    as_a_set = sets.set_findings(
        identified, verdicts[0].config.settings.waive + waive, are_released=False
    )
    return [_judged(verdict, waive, as_a_set) for verdict in verdicts]


def _judged(verdict: Verdict, waive: tuple[str, ...], as_a_set: Sequence[Finding]) -> Checked:
    found = verdict.inspection
    settings = replace(verdict.config.settings, waive=verdict.config.settings.waive + waive)
    own = found.findings(settings, "off" if settings.pypi_rules is False else "error")
    return Checked(found, own + [each for each in as_a_set if each.file == found.path.name])


def _baseline(wheel: Path | None, growth: str | None) -> Baseline | None:
    if not wheel:
        if growth:
            raise UsageError("--max-growth needs --baseline")
        return None
    with Archive(wheel):
        pass  # A bad baseline is no fault of the wheels being checked.
    if not growth:
        return Baseline(wheel)
    try:
        return Baseline(
            wheel,
            int(wheel.stat().st_size * float(growth[:-1]) / 100)
            if growth.endswith("%")
            else parse_size(growth),
        )
    except (ValueError, OverflowError):
        raise UsageError(
            f"--max-growth cannot be {growth!r}", "Expected a size such as 2MiB, or 10%."
        ) from None
