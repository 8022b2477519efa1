from pathlib import Path

import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.errors import UsageError
from wheelyard.jobs import gathering, staging
from wheelyard.record.plan import Plan
from wheelyard.system import documents, terminal


@click.command("stage")
@click.argument("files", nargs=-1, type=options.PATH)
@click.option(
    "--plan", "plan_file", type=options.PATH, help="The plan whose set these files belong to."
)
@click.option(
    "--from",
    "folder",
    type=options.PATH,
    help="Stage every output folder in here, as far as the plan expects it.",
)
@options.no_install_option
@options.dry_run_option
@options.project_option
@options.with_request()
def command(
    request: Request,
    files: tuple[Path, ...],
    plan_file: Path | None,
    folder: Path | None,
    no_install: bool,
    dry_run: bool,
) -> None:
    """Put files in the staging store. With no FILES, those that passed in the output folder."""
    plan = documents.load(plan_file, Plan) if plan_file else None
    if folder:
        if files or not plan:
            raise UsageError("--from needs --plan, and takes no FILES", "Stage those separately.")
        lines = gathering.stage_folders(request, plan, folder, dry_run=dry_run)
    elif files:
        lines = staging.stage_files(
            request, files, plan, dry_run=dry_run, with_install=not no_install
        )
    else:
        lines = staging.stage_output(request, dry_run=dry_run)
    terminal.result("\n".join(lines))
