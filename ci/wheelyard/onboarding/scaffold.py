"""The files that `wheelyard init` writes."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from wheelyard.forges.fanout import COLLECT_STAGING
from wheelyard.forges.installed_from import install_requirement
from wheelyard.onboarding.cibuildwheel import carry_over
from wheelyard.source import project as projects
from wheelyard.system import git
from wheelyard.targets.target import ARCHES, PYTHONS, Target


@dataclass(frozen=True)
class Scaffold:
    files: dict[Path, str]
    not_carried: dict[str, str]


def guess_ci(project: Path) -> str:
    remote = git.attempt(project, "remote", "get-url", "origin").text
    return "gitlab" if "gitlab" in remote or (project / ".gitlab-ci.yml").exists() else "github"


def scaffold(project: Path, ci: str) -> Scaffold:
    projects.require_project(project, project)
    carried = carry_over(projects.table(projects.read_pyproject(project), "tool", "cibuildwheel"))
    identity = projects.static_identity(project, is_sdist=True)
    # Free threading needs support in the extension, so it takes a pattern that asks for it.
    asked = any("314t" in pattern for pattern in carried.build)
    every = [
        Target(python, arch) for python in PYTHONS for arch in ARCHES if asked or python[-1] != "t"
    ]
    admitted = [target for target in every if identity.admits(target)]
    targets = [target for target in admitted if carried.selects(target)] or admitted or every
    pythons = list(dict.fromkeys(target.python for target in targets))
    arches = [arch for arch in ARCHES if any(target.arch == arch for target in targets)]
    top = git.top_level(project)
    top = top if top and (top == project or git.raw(project, "ls-files")) else project
    branch = git.attempt(
        top, "symbolic-ref", "--short", "refs/remotes/origin/HEAD"
    ).text.removeprefix("origin/")
    branch = branch or (
        "master" if git.commit_of(top, "master") and not git.commit_of(top, "main") else "main"
    )
    requirement = install_requirement()
    values = {
        "lines": carried.lines,
        "left": carried.left,
        "pythons": pythons,
        "quick_pythons": list(dict.fromkeys((pythons[0], pythons[-1]))),
        "arches": arches,
        "excluded": [
            t for t in every if t.python in pythons and t.arch in arches and t not in targets
        ],
        "requirement": json.dumps(requirement),
        "branch": branch,
        "source": "" if top == project else " " + shlex.quote(str(project.relative_to(top))),
        "collect_staging": COLLECT_STAGING,
    }
    # Other delimiters, because GitHub's own expressions use braces.
    templates = Environment(
        *("<%", "%>", "<<", ">>"),
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=StrictUndefined,
        # A macro's last newline would double the one that follows its call.
        finalize=lambda value: str(value).rstrip("\n"),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )

    def render(name: str, **more: object) -> str:
        return templates.get_template(name).render(**values, **more)

    files = {
        project / "envs/default": render("default.env"),
        project / "wheelyard.yaml": render("wheelyard.yaml"),
    }
    if ci == "gitlab":
        files[top / ".gitlab-ci.yml"] = render("gitlab.yml")
    else:
        files[top / ".github/workflows/wheelyard-checks.yml"] = render(
            "github.yml", publishes=False
        )
        files[top / ".github/workflows/wheelyard-publish.yml"] = render(
            "github.yml", publishes=True
        )
    return Scaffold(files, carried.left)
