from pathlib import Path

import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.gate import rules
from wheelyard.jobs.given.checking import Checked, check_files
from wheelyard.system import documents, terminal
from wheelyard.system.units import counted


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
    given = {
        "WY_MAX_WHEEL_SIZE": max_size,
        "WY_MAX_UNPACKED_SIZE": max_unpacked_size,
        "WY_CHECK_EXTRAS": " ".join(extras),
    }
    request = request.setting(
        "the command line", **{name: value for name, value in given.items() if value}
    )
    results = check_files(
        request,
        wheels,
        baseline=baseline,
        max_growth=max_growth,
        waive=waive,
        with_install=not no_install,
    )
    {"text": _as_text, "json": _as_json, "junit": _as_junit}["json" if as_json else form](results)
    return int(not all(each.passed for each in results))


def _as_text(results: list[Checked]) -> None:
    for result in results:
        found, errors = result.inspection, rules.errors(result.findings)
        state = f"FAILED with {counted(len(errors), 'error')}" if errors else "passed"
        lines = [
            rules.describe(result.findings),
            *found.notes,
            *(f"not checked: {gap}" for gap in found.not_checked),
        ]
        details = "".join(f"\n  {line}" for block in lines for line in block.splitlines())
        allowed = f" (its binaries allow {found.oldest_tag})" if found.oldest_tag else ""
        terminal.result(f"{found.path.name}: {state}{allowed}{details}")


def _as_json(results: list[Checked]) -> None:
    files = [
        {
            "file": result.inspection.path.name,
            "passed": result.passed,
            "sha256": result.inspection.sha256,
            "glibc": result.inspection.oldest_tag,
            "findings": result.findings,
            "notes": result.inspection.notes,
            "not_checked": result.inspection.not_checked,
        }
        for result in results
    ]
    terminal.json_result(
        {
            "format": documents.FORMAT,
            "passed": all(each["passed"] for each in files),
            "files": files,
        }
    )


def _as_junit(results: list[Checked]) -> None:
    from wheelyard.report.render import junit_xml

    cases = []
    for result in results:
        name = result.inspection.path.name
        for each in result.findings:
            message = f"[{each.rule}] {each.message}" if each.severity == "error" else ""
            cases.append(
                (name, f"{each.rule} {each.member}".strip(), message, rules.describe([each]))
            )
        cases += [] if result.findings else [(name, "check", "", "")]
    terminal.document_result(junit_xml("wheelyard check", cases))
