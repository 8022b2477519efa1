import os
from pathlib import Path

import click

from wheelyard.cli import options
from wheelyard.config import values
from wheelyard.errors import UsageError
from wheelyard.jobs.given.stamping import Nightly, stamp_wheels
from wheelyard.system import terminal
from wheelyard.wheel.stamp import Stamp


@click.command("stamp")
@click.argument(
    "wheels", nargs=-1, required=True, type=click.Path(path_type=Path, exists=True, dir_okay=False)
)
@click.option(
    "-o", "--output", type=options.PATH, required=True, help="The folder for the new wheels."
)
@click.option("--nightly", is_flag=True, help="Make the version X.Y.Z.devYYYYMMDD.")
@click.option(
    "--date",
    callback=options.parsed_by(values.date),
    envvar="WY_DATE",
    metavar="YYYYMMDD",
    help="The nightly's date. [default: today in UTC]",
)
@click.option(
    "--bump",
    type=click.Choice(["none", "patch", "minor"]),
    default="none",
    help="Move the nightly past the wheel's version.",
)
@click.option("--name", callback=options.parsed_by(values.project_name), help="A new project name.")
@click.option("--version", callback=options.parsed_by(values.version), help="A new version.")
@click.option(
    "--build-number", callback=options.parsed_by(values.build_number), help="A build tag."
)
@click.option(
    "--tag",
    "tags",
    multiple=True,
    help="A new tag or platform. Several make one wheel each from a pure wheel.",
)
def command(
    wheels: tuple[Path, ...],
    output: Path,
    nightly: bool,
    date: str | None,
    bump: str,
    name: str | None,
    version: str | None,
    build_number: str | None,
    tags: tuple[str, ...],
) -> None:
    """Change the version, name or tags of wheels, without compressing them again."""
    if not (nightly or name or version or build_number or tags):
        raise UsageError(
            "there is nothing to change",
            "Give --nightly, --version, --name, --build-number or --tag.",
        )
    if not nightly and (bump != "none" or (date and date != os.environ.get("WY_DATE"))):
        raise UsageError("--date and --bump need --nightly")
    change = Stamp(name or "", version or "", build_number or "")
    for path in stamp_wheels(
        wheels, output, change, tags, Nightly(date, bump) if nightly else None
    ):
        terminal.result(str(path))
