"""Finds the calls of cibuildwheel in .gitlab-ci.yml."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from wheelyard.onboarding.existing import calls
from wheelyard.onboarding.existing.calls import Call, Existing, items, table
from wheelyard.onboarding.existing.expressions import text_of

FILE = ".gitlab-ci.yml"
_MAX_JOBS = 200
_MAX_EXTENDED = 50


def read(top: Path) -> Existing:
    text = calls.text_in(top / FILE) if (top / FILE).is_file() else ""
    found = Existing(uploaders=[FILE] if calls.UPLOAD.search(text) else [])
    try:
        if "cibuildwheel" in text:
            found.calls.extend(_calls(calls.load(text), calls.pinned_version(text)))
    except ValueError as error:
        found.unread.append(f"{FILE}: {error}")
    return found


def _calls(document: Mapping[str, Any], version: str) -> Iterator[Call]:
    for name in (name for name in document if not str(name).startswith(".")):
        layers = [{"variables": document.get("variables")}, table(document.get("default"))]
        layers += reversed(list(itertools.islice(_ancestry(document, name), _MAX_EXTENDED)))
        job = {key: value for layer in layers for key, value in layer.items()}
        lines = (*items(job.get("before_script")), *items(job.get("script")))
        script = "\n".join(text_of(line) for each in lines for line in items(each))
        variables = {
            str(key): text_of(table(value).get("value", value))
            for layer in layers
            for key, value in table(layer.get("variables")).items()
        }
        for chosen in itertools.islice(_parallel(job), _MAX_JOBS):
            given = variables | chosen
            env = {k: calls.substituted(v, given) if v[:1] == "$" else v for k, v in given.items()}
            tags = [calls.substituted(text_of(tag), env) for tag in items(job.get("tags"))]
            base = Call(
                f"{FILE}, job {name}", (*tags, "any"), env, version=version, on_release=True
            )
            yield from calls.calls_in(script, base)


def _ancestry(document: Mapping[str, Any], name: str) -> Iterator[dict[str, Any]]:
    """The job, and then what it extends: the strongest first."""
    yield (job := table(document.get(name)))
    for parent in reversed(items(job.get("extends"))):
        yield from _ancestry(document, text_of(parent))


def _parallel(job: Mapping[str, Any]) -> Iterator[dict[str, str]]:
    for axes in map(table, items(table(job.get("parallel")).get("matrix")) or [{}]):
        for values in itertools.product(*map(items, axes.values())):
            yield dict(zip(axes, map(text_of, values), strict=True))
