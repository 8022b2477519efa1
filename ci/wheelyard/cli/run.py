from dataclasses import replace
from pathlib import Path

import click

from wheelyard.cli import options
from wheelyard.cli.results import show_run
from wheelyard.config.request import Request
from wheelyard.errors import UsageError
from wheelyard.jobs.run import run_job, run_slice
from wheelyard.record.plan import Plan
from wheelyard.system import documents


@click.command("run")
@click.argument("job")
@options.source_argument
@click.option("--upload", is_flag=True, help="Publish to the real stores and indexes.")
@click.option(
    "--plan", "plan_file", type=options.PATH, help="Run part of this plan, and publish nothing."
)
@click.option(
    "--target",
    "ids",
    multiple=True,
    callback=options.comma_list(),
    metavar="ID,...",
    help="Which part.",
)
@options.with_request(pythons=True, arches=True)
def command(
    request: Request, job: str, upload: bool, plan_file: Path | None, ids: tuple[str, ...]
) -> int:
    """Run a whole job: presubmit, continuous, nightly, release, or one from wheelyard.yaml.

    Without --upload this is a rehearsal, which publishes only into the output folder.
    """
    if bool(plan_file) != bool(ids):
        raise UsageError(
            "--plan and --target go together",
            "To narrow a whole job, use --python, --platform and --arch.",
        )
    if not plan_file:
        return show_run(run_job(request, job, upload=upload))
    if upload or request.pythons or request.platforms or request.arches:
        raise UsageError(
            "a plan fixes the targets, and its parts publish nothing",
            "Drop --upload, --python, --platform and --arch.",
        )
    plan = documents.load(plan_file, Plan)
    return show_run(run_slice(replace(request, own_files=(plan_file.resolve(),)), job, plan, ids))
