from dataclasses import replace
from pathlib import Path

import click

from wheelyard.cli import options
from wheelyard.cli.results import show_run
from wheelyard.config.request import Request
from wheelyard.reproduce.replay import fetch_record, replay
from wheelyard.system import terminal


@click.command("replay")
@click.argument("run_json")
@click.option(
    "--target",
    "ids",
    multiple=True,
    callback=options.comma_list(),
    metavar="ID,...",
    help="[default: those that failed, or else all]",
)
@click.option(
    "--runner", type=click.Choice(["host", "docker", "podman"]), help="In place of the run's."
)
@options.project_option
@options.with_request(output=options.DEFAULT_OUTPUT / "replay")
def command(request: Request, run_json: str, ids: tuple[str, ...], runner: str | None) -> int:
    """Build again from a run record, and say whether the failure recurs or the hash matches.

    RUN_JSON is a file, a URL or a gs:// address. It holds commands, so replay only what you trust.
    """
    record = fetch_record(run_json)
    if request.output in (Path(run_json).resolve(), Path(run_json).resolve().parent):
        request = replace(request, output=request.output / "replay")
    recorder, verdicts = replay(
        request.setting("--runner", WY_RUNNER=runner) if runner else request, record, ids
    )
    status = show_run(recorder)
    terminal.result("\n" + "\n".join(verdicts))
    return status
