"""Fills in the templates."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from wheelyard.onboarding import quoting

_TEMPLATES = Path(__file__).parent / "templates"


def render(name: str, values: Mapping[str, object]) -> str:
    return _environment().get_template(name).render(values)


@cache
def _environment() -> Environment:
    # Other delimiters, because GitHub's own expressions use braces.
    templates = Environment(
        *("<%", "%>", "<<", ">>"),
        loader=FileSystemLoader(_TEMPLATES),
        undefined=StrictUndefined,
        # A macro's last newline would double the one that follows its call.
        finalize=lambda value: str(value).rstrip("\n"),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    pins = tomllib.loads((_TEMPLATES / "actions.toml").read_text("utf-8"))
    templates.filters["pinned"] = lambda name: f"{name}@{pins['/'.join(name.split('/')[:2])]}"
    templates.filters |= {name: each for name, each in vars(quoting).items() if callable(each)}
    return templates
