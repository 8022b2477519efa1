from dataclasses import replace
from pathlib import Path

import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.errors import UsageError
from wheelyard.gate import rules, sets
from wheelyard.gate.static import Baseline
from wheelyard.jobs.given_files import Verdict, open_examiner, require_files
from wheelyard.system import documents, terminal
from wheelyard.system.units import counted, parse_size
from wheelyard.wheel.archive import Archive


@click.command("check")
@click.argument("wheels", nargs=-1, required=True, type=options.PATH)
@click.option("--max-size", metavar="SIZE", help="As 100MiB, or none. Sets WY_MAX_WHEEL_SIZE.")
@click.option("--max-unpacked-size", metavar="SIZE", help="Sets WY_MAX_UNPACKED_SIZE.")
@click.option("--baseline", type=options.PATH, help="An earlier wheel, to show what grew.")
@click.option(
    "--max-growth", metavar="SIZE|N%", help="How much larger than the baseline a wheel may be."
)
@click.option(
    "--waive",
    multiple=True,
    callback=options.comma_list(),
    metavar="RULE[:MEMBER]",
    help="Adds to WY_WAIVE.",
)
@click.option(
    "--extras",
    multiple=True,
    callback=options.comma_list(),
    metavar="A,B",
    help="Sets WY_CHECK_EXTRAS.",
)
@options.no_install_option
@click.option("--format", "form", type=click.Choice(["text", "json", "junit"]), default="text")
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@options.project_option
@options.with_request(pythons=True)
def command(
    request: Request,
    wheels: tuple[Path, ...],
    max_size: str | None,
    max_unpacked_size: str | None,
    baseline: Path | None,
    max_growth: str | None,
    waive: tuple[str, ...],
    extras: tuple[str, ...],
    no_install: bool,
    form: str,
    as_json: bool,
) -> int:
    """Report all that would keep PyPI from taking wheels, or users from importing them."""
    require_files([*wheels, *filter(None, [baseline])])
    rules.require_known(waive, "--waive")
    given = {
        "WY_MAX_WHEEL_SIZE": max_size,
        "WY_MAX_UNPACKED_SIZE": max_unpacked_size,
        "WY_CHECK_EXTRAS": " ".join(extras),
    }
    request = request.setting(
        "the command line", **{name: value for name, value in given.items() if value}
    )
    against = _baseline(baseline, max_growth)
    with open_examiner(request) as examiner:
        verdicts = [
            examiner.examine(path.resolve(), with_install=not no_install, baseline=against)
            for path in dict.fromkeys(wheels)
        ]
    identified = [
        v.inspection.artifact(v.config.settings) for v in verdicts if v.inspection.is_identified
    ]
    as_a_set = sets.set_findings(identified, verdicts[0].config.settings.waive + waive)
    for verdict in verdicts:
        settings = replace(verdict.config.settings, waive=verdict.config.settings.waive + waive)
        verdict.findings = verdict.inspection.findings(
            settings, "off" if settings.pypi_rules is False else "error"
        )
        verdict.findings += [each for each in as_a_set if each.file == verdict.inspection.path.name]
    {"text": _as_text, "json": _as_json, "junit": _as_junit}["json" if as_json else form](verdicts)
    return int(any(rules.errors(verdict.findings) for verdict in verdicts))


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


def _as_text(verdicts: list[Verdict]) -> None:
    for verdict in verdicts:
        found, errors = verdict.inspection, rules.errors(verdict.findings)
        state = f"FAILED with {counted(len(errors), 'error')}" if errors else "passed"
        lines = [
            rules.describe(verdict.findings),
            *found.notes,
            *(f"not checked: {gap}" for gap in found.not_checked),
        ]
        details = "".join(f"\n  {line}" for block in lines for line in block.splitlines())
        allowed = f" (its binaries allow {found.glibc})" if found.glibc else ""
        terminal.result(f"{found.path.name}: {state}{allowed}{details}")


def _as_json(verdicts: list[Verdict]) -> None:
    files = [
        {
            "file": verdict.inspection.path.name,
            "passed": not rules.errors(verdict.findings),
            "sha256": verdict.inspection.sha256,
            "glibc": verdict.inspection.glibc,
            "findings": verdict.findings,
            "notes": verdict.inspection.notes,
            "not_checked": verdict.inspection.not_checked,
        }
        for verdict in verdicts
    ]
    terminal.json_result(
        {
            "format": documents.FORMAT,
            "passed": all(each["passed"] for each in files),
            "files": files,
        }
    )


def _as_junit(verdicts: list[Verdict]) -> None:
    from wheelyard.report.render import junit_xml

    cases = []
    for verdict in verdicts:
        name = verdict.inspection.path.name
        for each in verdict.findings:
            message = f"[{each.rule}] {each.message}" if each.severity == "error" else ""
            cases.append(
                (name, f"{each.rule} {each.member}".strip(), message, rules.describe([each]))
            )
        cases += [] if verdict.findings else [(name, "check", "", "")]
    terminal.result(junit_xml("wheelyard check", cases))
