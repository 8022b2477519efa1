"""The CI files for a project: new ones, or wheelyard's own with this project's jobs added."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from wheelyard.forges import installing
from wheelyard.onboarding import quoting
from wheelyard.onboarding.existing import calls
from wheelyard.onboarding.notes import Note, Weight
from wheelyard.onboarding.rendering import render
from wheelyard.record.output import KIT
from wheelyard.system.files import short_hash

_MARK = "# The jobs of the project in"
_GITLAB, _GITLAB_INCLUDED = ".gitlab-ci.yml", ".gitlab/wheelyard.yml"


@dataclass
class Pipelines:
    files: dict[Path, str] = field(default_factory=dict)
    extended: dict[Path, str] = field(default_factory=dict)
    """Files that are there, each with its new text."""
    notes: list[Note] = field(default_factory=list)


def serves_another(top: Path, project: Path, ci: str) -> bool:
    texts = [_text(path) for path, _ in _files(top, ci)]
    return any(_MARK in text and _marker(top, project) not in _lines(text) for text in texts)


def pipelines(top: Path, project: Path, ci: str, branch: str, tag_prefix: str) -> Pipelines:
    made, marker = Pipelines(), _marker(top, project)
    # It may warn, and once is enough.
    requirement = cache(installing.requirement)
    for path, publishes in _files(top, ci):
        name, text = path.relative_to(top), _text(path)
        values: dict[str, object] = {
            "publishes": publishes,
            "branch": branch,
            "tag_prefix": tag_prefix,
            "marker": marker,
            # With ./ a folder whose name starts with a dash is still a folder.
            "source": "" if top == project else f" {_folder(top, project)}",
            "builder": installing.builder(),
            "install_lines": installing.LINES,
            "kit": KIT,
            "id": "wheelyard-" * (str(name) == _GITLAB_INCLUDED),
        }
        if not path.exists():
            values["requirement"] = requirement()
            made.files[path] = render(f"{ci}.yml", values) + render(f"{ci}-jobs.yml", values)
            if str(name) == _GITLAB_INCLUDED:
                advice = f"add `include: [{name}]`. Its jobs are in the stage `test`."
                made.notes.append(Note(Weight.STOPS_THE_RELEASE, _GITLAB, advice))
        elif (
            _MARK in text
            and marker not in _lines(text)
            and (new := _extended(text, ci, values, project))
        ):
            made.extended[path] = new
        else:
            made.files[path] = text
            if marker not in _lines(text):
                advice = (
                    "it has no jobs of this kind for the project. Move it away and run init again."
                )
                made.notes.append(Note(Weight.STOPS_THE_RELEASE, str(name), advice))
    return made


def _files(top: Path, ci: str) -> Iterator[tuple[Path, bool]]:
    """Each with whether it publishes."""
    if ci == "github":
        yield top / ".github/workflows/wheelyard-checks.yml", False
        yield top / ".github/workflows/wheelyard-publish.yml", True
        return
    text = _text(top / _GITLAB)
    is_theirs = bool(_document(text)) and not re.search(r"wheelyard plan\b", text)
    yield top / (_GITLAB_INCLUDED if is_theirs else _GITLAB), True


def _text(path: Path) -> str:
    return calls.text_in(path) if path.is_file() else ""


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines()]


def _document(text: str) -> Mapping[str, object]:
    try:
        return calls.load(text)
    except ValueError:
        return {}


def _folder(top: Path, project: Path) -> str:
    return quoting.bash_word(f"./{project.relative_to(top)}")


def _marker(top: Path, project: Path) -> str:
    return f"{_MARK} {'the top folder' if top == project else _folder(top, project)}"


def _extended(text: str, ci: str, values: Mapping[str, object], project: Path) -> str:
    """Empty if edits have left the file with no place for more jobs."""
    stem = re.sub(r"^[^a-z]+|[^a-z0-9]+", "-", project.name.lower()).strip("-") or "project"
    if f"{stem}-plan:" in text:
        stem += f"-{short_hash(str(values['marker']))[:6]}"
    if ci == "github" and values["publishes"]:
        pattern = quoting.github_tags(str(values["tag_prefix"]))
        if not (tags := re.search(r"(?m)^ +tags: \[.*(?=\] *(#.*)?$)", text)):
            return ""
        text = text[: tags.end()] + f", {pattern}" * (pattern not in tags[0]) + text[tags.end() :]
    text = f"{text.rstrip()}\n\n" + render(f"{ci}-jobs.yml", {**values, "id": f"{stem}-"})
    document = _document(text)
    return text if f"{stem}-plan" in calls.table(document.get("jobs", document)) else ""
