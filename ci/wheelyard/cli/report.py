from pathlib import Path

import click

from wheelyard.cli import options
from wheelyard.config import values
from wheelyard.report import render
from wheelyard.report.markdown import as_markdown
from wheelyard.report.model import Summary
from wheelyard.report.summarise import summarise
from wheelyard.system import documents, terminal


def _as_html(summary: Summary) -> str:
    from wheelyard.report.page import as_html

    return as_html(summary)


_FORMATS = {
    "text": render.as_text,
    "markdown": as_markdown,
    "json": render.as_json,
    "html": _as_html,
    "junit": render.as_junit,
}


@click.command("report")
@click.argument("paths", nargs=-1, required=True, type=options.PATH)
@click.option("--format", "form", type=click.Choice(list(_FORMATS)), default="text")
@click.option(
    "--baseline",
    multiple=True,
    type=options.PATH,
    help="Earlier reports, or a JSON summary: marks failures as new, known or fixed.",
)
@click.option(
    "--merge-retries",
    is_flag=True,
    help="Take repeated cases of a test for retries, of which the last decides.",
)
@click.option(
    "--plan",
    "plan_file",
    type=options.PATH,
    help="Count this plan's targets that left no results as failed.",
)
@click.option("--exit-zero", is_flag=True, help="Exit 0 even if something failed.")
@click.option(
    "--comment", is_flag=True, help="Keep one comment up to date on the pull or merge request."
)
@click.option(
    "--comment-key",
    default="report",
    callback=options.parsed_by(values.project_name),
    help="Tells several workflows' comments apart.",
)
@click.option(
    "--comment-author",
    default="",
    metavar="LOGIN",
    help="The token's login, for a GitHub App's token.",
)
def command(
    paths: tuple[Path, ...],
    form: str,
    baseline: tuple[Path, ...],
    merge_retries: bool,
    plan_file: Path | None,
    exit_zero: bool,
    comment: bool,
    comment_key: str,
    comment_author: str,
) -> int:
    """Summarise failures by cause. PATHS are JUnit files, folders of them, or output folders."""
    expected = []
    if plan_file:
        from wheelyard.record.plan import Plan

        expected = [each.id for each in documents.load(plan_file, Plan).targets]
    summary = summarise(
        paths, merge_retries=merge_retries, baseline=baseline, expected_targets=expected
    )
    terminal.document_result(_FORMATS[form](summary))
    if comment:
        from wheelyard.forges.comment import show_on_forge

        show_on_forge(summary, comment_key, comment_author)
    return int(not summary.is_green and not exit_zero)
