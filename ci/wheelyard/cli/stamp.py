import datetime
import os
from pathlib import Path

import click
from packaging.version import Version

from wheelyard.cli import options
from wheelyard.config import values
from wheelyard.errors import UsageError
from wheelyard.source.versions import nightly_version
from wheelyard.system import terminal
from wheelyard.wheel.stamp import Stamp, for_tags, name_of, stamp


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
    date = date or datetime.datetime.now(datetime.UTC).strftime("%Y%m%d")
    wanted: dict[Path, tuple[Path, Stamp]] = {}
    for wheel in dict.fromkeys(wheels):
        old = name_of(wheel)
        new = (
            str(nightly_version(Version(version or old.version), date, bump, ()))
            if nightly
            else version
        )
        for change in for_tags(Stamp(name or "", new or "", build_number or ""), wheel, tags):
            result = output / str(change.applied_to(old))
            if result in wanted or (result.exists() and any(map(result.samefile, wheels))):
                raise UsageError(
                    f"{result} would replace an input, or another result",
                    "Choose another output folder. Variants of one version each need their own.",
                )
            wanted[result] = wheel, change
    for wheel, change in wanted.values():
        terminal.result(str(stamp(wheel, output, change)))
