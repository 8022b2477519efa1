from dataclasses import replace
from pathlib import Path

import click

from wheelyard.cli import options
from wheelyard.cli.results import show_run
from wheelyard.config.request import Request
from wheelyard.jobs.handoff.collecting import collect
from wheelyard.record.plan import Plan
from wheelyard.system import documents, terminal


@click.command("collect")
@click.argument("folders", nargs=-1, required=True, type=options.PATH)
@click.option("--plan", "plan_file", type=options.PATH, required=True, help="The jobs' plan.")
@click.option(
    "--target",
    "ids",
    multiple=True,
    callback=options.comma_list(),
    metavar="ID,...",
    help="Only these. [default: all that the plan hands off]",
)
@options.with_request()
def command(
    request: Request, folders: tuple[Path, ...], plan_file: Path, ids: tuple[str, ...]
) -> int:
    """Put what cibuildwheel built through the gate. FOLDERS hold the output of handoff.pyz.

    The result is an output folder like any job's, for `report` and `stage`. No project code runs.
    """
    plan = documents.load(plan_file, Plan)
    request = replace(request, own_files=(plan_file.resolve(),))
    if not (recorder := collect(request, plan, folders, ids)):
        terminal.say("the plan hands no target to cibuildwheel, so there is nothing to collect")
        return 0
    return show_run(recorder)
