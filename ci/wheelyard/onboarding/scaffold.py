"""The files that `wheelyard init` writes, and what it has to say."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.config.layers import Layers, read_overrides
from wheelyard.errors import UsageError, WheelyardError
from wheelyard.jobs import definitions
from wheelyard.onboarding import last_release, matrix, pipelines, tags
from wheelyard.onboarding.existing import github, gitlab
from wheelyard.onboarding.existing.calls import Existing
from wheelyard.onboarding.last_release import Comparison
from wheelyard.onboarding.migration.carry import carry_over
from wheelyard.onboarding.notes import Note, Weight, in_order
from wheelyard.onboarding.rendering import render
from wheelyard.source import project as projects
from wheelyard.system import git, terminal
from wheelyard.system.units import counted
from wheelyard.targets.target import HOST_TARGET, Target


@dataclass(frozen=True)
class Choices:
    """None leaves a choice to what the repository shows."""

    ci: str | None = None
    pypi_releases: bool | None = None
    pypi_nightlies: bool = False
    reads_workflows: bool = True
    compares: bool | None = None


@dataclass(frozen=True)
class Scaffold:
    files: dict[Path, str]
    """To be written where there is none."""
    extended: dict[Path, str]
    comparison: Comparison | None
    notes: list[Note]


def guess_ci(top: Path) -> str:
    remote = git.attempt(top, "remote", "get-url", "origin").text
    return "gitlab" if "gitlab" in remote or (top / gitlab.FILE).exists() else "github"


def scaffold(project: Path, choices: Choices) -> Scaffold:
    projects.require_project(project, project)
    top, name = git.checkout_of(project) or project, projects.declared_name(project)
    ci, branch, existing = choices.ci or guess_ci(top), _main_branch(top), _existing(top)
    carried = carry_over(existing.calls if choices.reads_workflows else (), top, project)
    if carried and not carried.targets:
        raise UsageError(
            "cibuildwheel's settings select no wheel",
            "Check `build`, `skip` and `requires-python`, or try --no-workflows.",
        )
    identity = projects.static_identity(project, is_sdist=True)
    targets = carried.targets if carried else matrix.usual_targets(identity)
    if is_set_up := (project / definitions.FILE).exists():
        # Its envs have been edited since, and new ones would override them.
        carried, release = None, definitions.find_job(project, "release")
        targets = release.matrix.targets(HOST_TARGET)

    in_use = tags.prefix_in_use(top, project, name)
    prefix = "v" if in_use is None else in_use
    if pipelines.serves_another(top, project, ci) and not tags.can_share(top, project, prefix):
        prefix = f"{canonicalize_name(name or project.name)}-v"
    made = pipelines.pipelines(top, project, ci, branch, prefix)

    # A name that was never published is none of the index's business.
    seems_published = existing.uploaders or (carried and in_use is not None)
    compares = choices.compares or (
        choices.compares is None and (seems_published or "WY_PYPI_INDEX_URL" in os.environ)
    )
    comparison = _compared(name, targets, identity.requires_python) if compares else None
    notes = in_order(
        [*made.notes, *_notes(existing, comparison), *(carried.notes if carried else ())]
    )
    values = {"branch": branch, "notes": notes, "is_migrated": bool(carried)}
    envs = {"default": render("default.env", values)}
    for env, statements in carried.envs.items() if carried else ():
        envs[env] = "\n".join(["# From the project's settings for cibuildwheel.", *statements, ""])
    to_pypi = {"release": choices.pypi_releases, "nightly": choices.pypi_nightlies}
    if choices.pypi_releases is None:
        to_pypi["release"] = bool(existing.uploaders) and not is_set_up
    for env in (env for env, is_on in to_pypi.items() if is_on):
        envs[env] = f"# Added to the built-in {env} env.\nWY_PYPI_ENABLE=1\n"
    files = {project / "envs" / env: text for env, text in envs.items()}
    notes = in_order([*notes, *_not_applied(files)])
    files[project / definitions.FILE] = render(
        "wheelyard.yaml", {"matrix": matrix.written(targets)}
    )
    return Scaffold(files | made.files, made.extended, comparison, notes)


def _existing(top: Path) -> Existing:
    one, other = github.read(top), gitlab.read(top)
    return Existing(
        one.calls + other.calls, one.uploaders + other.uploaders, one.unread + other.unread
    )


def _notes(existing: Existing, comparison: Comparison | None) -> Iterator[Note]:
    for name in existing.uploaders:
        advice = (
            "it uploads too, and PyPI takes each file once. Turn that off, and give PyPI the new "
            "workflow and the environment `publish` as a trusted publisher."
        )
        yield Note(Weight.STOPS_THE_RELEASE, name, advice)
    if comparison and comparison.lost:
        advice = (
            f"{counted(len(comparison.lost), 'wheel')} would no longer be built. See the table. "
            "A release is refused for that, unless `requires-python` or WY_ACKNOWLEDGE says so."
        )
        yield Note(Weight.CHANGES_WHEELS, f"release {comparison.version}", advice)
    for problem in existing.unread:
        yield Note(Weight.CHANGES_WHEELS, "a workflow cannot be read", problem)


def _not_applied(files: Mapping[Path, str]) -> Iterator[Note]:
    for path, text in files.items():
        if path.name != "default" and path.is_file() and path.read_bytes() != text.encode():
            lines = [line for line in text.splitlines() if not line.startswith("#")]
            what = lines[0] if len(lines) == 1 else "cibuildwheel's settings"
            advice = f"it was already there, so it did not get {what}"
            yield Note(Weight.CHANGES_WHEELS, f"envs/{path.name}", advice)


def _compared(name: str, targets: Sequence[Target], requires_python: str) -> Comparison | None:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    from wheelyard.release.publishers.simple_api import SimpleApi
    from wheelyard.runners.indexes import pip_variables

    if not name:
        terminal.warn("no comparison with the last release: only the backend knows the name")
        return None
    # With no project's folder, so that none of its envs runs.
    nowhere = Path(os.devnull)
    settings = (
        Layers(Path("/"), nowhere, overrides=read_overrides(()), recorded={}).resolve().settings
    )
    hurried = replace(settings, network_timeout=10, retry_pause=settings.retry_pause / 20)
    pips = (pip_variables() | dict(os.environ)).get("PIP_INDEX_URL")
    url = settings.pypi_index_url or pips or PYPI_SIMPLE_ENDPOINT
    index = SimpleApi([url], hurried, verify=True, login_for=lambda *_: None, is_found=True)
    try:
        with terminal.activity("reading the last release"):
            return last_release.compare(index.listing(name), targets, requires_python)
    except WheelyardError as error:
        terminal.warn(f"no comparison with the last release: {error.message}")
        return None


def _main_branch(top: Path) -> str:
    if remote := git.attempt(top, "symbolic-ref", "refs/remotes/origin/HEAD").text:
        return remote.removeprefix("refs/remotes/origin/")
    return "master" if git.commit_of(top, "master") and not git.commit_of(top, "main") else "main"
