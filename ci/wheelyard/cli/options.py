"""The options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from wheelyard.config.values import one_of
from wheelyard.targets.interpreters import buildable_python
from wheelyard.targets.target import EVERY_ARCH, PLATFORMS

Callback = Callable[..., Any]
PATH = click.Path(path_type=Path)
DEFAULT_OUTPUT = Path("build_output")

source_argument = click.argument("source", type=PATH, default=".")
project_option = click.option(
    "-C",
    "--project",
    "source",
    type=PATH,
    default=".",
    help="The project's folder or sdist. [default: .]",
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Check everything and write nothing.")
no_install_option = click.option(
    "--no-install", is_flag=True, help="Only read the files; run none of their code."
)


def comma_list(parse: Callable[[str], str] = str) -> Callback:
    def split(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
        words = tuple(word.strip() for value in values for word in value.split(",") if word.strip())
        for word in words:
            try:
                parse(word)
            except ValueError as expected:
                raise click.BadParameter(f"{word!r} is not {expected}.") from None
        return words

    return split


def parsed_by(parse: Callable[[str], object]) -> Callback:
    def convert(_: click.Context, __: click.Parameter, text: str | None) -> object:
        try:
            return None if text is None else parse(text)
        except ValueError as expected:
            raise click.BadParameter(f"expected {expected}.") from None

    return convert


def with_request(
    *, pythons: bool = False, arches: bool = False, output: Path = DEFAULT_OUTPUT
) -> Callable[[Callback], Callback]:
    """Adds the settings options, and passes them to the command as one Request."""
    # Not at the top, as `report` has no use for settings.
    from wheelyard.config.layers import read_overrides
    from wheelyard.config.request import Request

    options = [
        click.option(
            "-e",
            "--env",
            "envs",
            multiple=True,
            callback=comma_list(),
            metavar="NAME,...",
            help="Envs to add, by name or path.",
        ),
        click.option(
            "--set", "assignments", multiple=True, metavar="WY_NAME=VALUE", help="Beats every env."
        ),
        click.option(
            "-o",
            "--output",
            type=PATH,
            default=output,
            show_default=True,
            help="The output folder.",
        ),
    ]
    for wanted, name, key, parse, text in (
        (pythons, "--python", "pythons", buildable_python, "Such as 3.12, 3.14t or pypy3.11."),
        (arches, "--platform", "platforms", one_of(*PLATFORMS), f"Any of {', '.join(PLATFORMS)}."),
        (arches, "--arch", "arches", one_of(*EVERY_ARCH), f"Any of {', '.join(EVERY_ARCH)}."),
    ):
        if wanted:
            split = comma_list(parse)
            options.append(
                click.option(name, key, multiple=True, callback=split, metavar="A,B", help=text)
            )

    def decorate(callback: Callback) -> Callback:
        @functools.wraps(callback)
        def wrapper(**given: Any) -> Any:
            request = Request(
                source=given.pop("source", Path()),
                output=given.pop("output").resolve(),
                envs=given.pop("envs"),
                overrides=read_overrides(given.pop("assignments")),
                pythons=given.pop("pythons", ()),
                platforms=given.pop("platforms", ()),
                arches=given.pop("arches", ()),
            )
            return callback(request, **given)

        decorated: Callback = wrapper
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
