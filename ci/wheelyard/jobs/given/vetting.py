"""What given files go through before they are staged or published."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from wheelyard.config.layers import Layers, is_default
from wheelyard.config.request import Request
from wheelyard.config.settings import Config
from wheelyard.errors import UsageError
from wheelyard.gate import rules, static
from wheelyard.jobs.given.examiner import Examiner, Verdict, open_examiner, require_files
from wheelyard.jobs.given.fit import fit_of
from wheelyard.jobs.given.testing import run_tests
from wheelyard.jobs.passed_files import recorded
from wheelyard.record.run import Artifact, RunRecord
from wheelyard.release import preflight
from wheelyard.release.shipment import Shipment, version_of
from wheelyard.source.gaps import require_whole
from wheelyard.system import terminal
from wheelyard.system.credentials import without_credentials
from wheelyard.wheel import dirty_mark

_RESULTS = "outside"
"""In the output folder, apart from the last build's record, which these files are no part of."""


@dataclass(frozen=True)
class Vetted:
    shipments: list[Shipment]
    records: list[RunRecord]
    """Those that vouch for some of the files."""
    config: Config

    @property
    def project_and_version(self) -> tuple[str, str]:
        return self.shipments[0].artifact.project, version_of(self.shipments)


def vet(
    request: Request,
    paths: Sequence[Path],
    layers: Layers | None,
    *,
    with_install: bool,
    dry_run: bool,
    stages: bool = False,
) -> Vetted:
    """Our own files keep their recorded verdict. Others go through the gate and the tests."""
    require_files(paths)
    request = replace(request, own_files=tuple(path.resolve() for path in paths))
    shipments, records, verdicts, refusals = [], [], [], []
    with open_examiner(request, layers) as examiner:
        config = examiner.config()
        for path in dict.fromkeys(request.own_files):
            if own := recorded(path, request.output):
                artifact, record = own
                require_whole(record.source)
                artifact = _with_todays_limit(artifact, config)
                shipments.append(
                    Shipment(artifact, path, record.source.commit, record.source.dirty)
                )
                records.append(record)
                continue
            if stages and with_install and fit_of(path, request.pythons).runs_on:
                _require_no_credential(path)
            verdict = examiner.examine(path, with_install=with_install)
            if refusal := _refusal(verdict):
                refusals.append(refusal)
                continue
            _say_what_is_unchecked(verdict)
            shipments.append(Shipment(verdict.inspection.artifact(verdict.config.settings), path))
            verdicts.append(verdict)
        preflight.refuse(refusals)
        _require_passing_tests(examiner, verdicts, None if dry_run else request.output)
    return Vetted(shipments, records, config)


def _require_no_credential(wheel: Path) -> None:
    """Hiding it is not enough: code can read its parent's environment, and the files it names."""
    if held := sorted(
        name for name in os.environ.keys() - without_credentials(os.environ) if os.environ[name]
    ):
        raise UsageError(
            f"{wheel.name} would be installed and run here, beside {held[0]}",
            "Run `wheelyard check` and `wheelyard test` on it in a job that has no credentials. "
            "Then stage it with --no-install --set WY_TEST_COMMAND=",
        )


def _with_todays_limit(artifact: Artifact, config: Config) -> Artifact:
    if is_default(config.values["WY_MAX_WHEEL_SIZE"]):
        return artifact
    return structs.replace(artifact, size_limit=config.settings.max_wheel_size)


def _refusal(verdict: Verdict) -> str:
    settings, found = verdict.config.settings, verdict.inspection
    findings = found.findings(settings, static.pypi_mode(settings, publishing=True))
    if (errors := rules.errors(findings)) or not found.is_identified:
        return f"{found.path.name} fails the gate:\n{rules.describe(errors or findings)}"
    if dirty_mark.is_marked(found.path):
        return (
            f"{found.path.name} was built from a dirty tree, or from part of a commit.\n"
            "Untracked files may be private. Commit or ignore them and build again."
        )
    if settings.test_command and not verdict.runs_on and fit_of(found.path, ()).runs_on:
        return (
            f"{found.path.name} has tests, which --no-install would skip.\n"
            "Drop that option, or if it was tested elsewhere, --set WY_TEST_COMMAND="
        )
    return ""


def _say_what_is_unchecked(verdict: Verdict) -> None:
    found = verdict.inspection
    is_untested = verdict.config.settings.test_command and found.name and not verdict.runs_on
    for gap in (*found.not_checked, *(["the project's tests"] if is_untested else [])):
        terminal.say(f"{found.path.name}: not checked: {gap}")


def _require_passing_tests(
    examiner: Examiner, verdicts: Sequence[Verdict], output: Path | None
) -> None:
    """With no `output`, the results are not kept."""
    wheels = [
        (verdict.inspection, target)
        for verdict in verdicts
        if verdict.config.settings.test_command
        for target in verdict.runs_on
    ]
    if wheels:
        results = (output or examiner.session.machine.folder) / _RESULTS
        if failures := run_tests(examiner, wheels, results).recorder.errors:
            raise failures[0]
