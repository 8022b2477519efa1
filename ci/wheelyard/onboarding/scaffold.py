"""The files that `wheelyard init` writes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from wheelyard.forges.fanout import COLLECT_STAGING
from wheelyard.forges.installed_from import install_requirement
from wheelyard.onboarding import quoting
from wheelyard.onboarding.cibuildwheel import ARCHES, Carried, carry_over
from wheelyard.source import project as projects
from wheelyard.system import git
from wheelyard.targets.interpreters import Interpreter
from wheelyard.targets.target import Target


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
    top = git.checkout_of(project) or project
    values = {
        **_matrix(projects.static_identity(project, is_sdist=True), carried),
        "lines": carried.lines,
        "left": carried.left,
        "requirement": install_requirement(),
        "branch": _main_branch(top),
        # With ./ a folder whose name starts with a dash is still a folder.
        "source": ""
        if top == project
        else " " + quoting.bash_word(f"./{project.relative_to(top)}"),
        "collect_staging": COLLECT_STAGING,
    }
    files = {
        project / "envs/default": _render("default.env", values),
        project / "wheelyard.yaml": _render("wheelyard.yaml", values),
    }
    if ci == "gitlab":
        files[top / ".gitlab-ci.yml"] = _render("gitlab.yml", values)
    else:
        for name in ("checks", "publish"):
            text = _render("github.yml", {**values, "publishes": name == "publish"})
            files[top / f".github/workflows/wheelyard-{name}.yml"] = text
    return Scaffold(files, carried.left)


def _matrix(identity: projects.Identity, carried: Carried) -> dict[str, object]:
    every = [
        Target(python, arch)
        for python in ("3.10", "3.11", "3.12", "3.13", "3.14", "3.14t")
        if carried.asks_for(Interpreter.parse(python))
        for arch in ARCHES
    ]
    admitted = [target for target in every if identity.admits(target)]
    targets = [target for target in admitted if carried.selects(target)] or admitted or every
    pythons = list(dict.fromkeys(target.python for target in targets))
    arches = [arch for arch in ARCHES if any(target.arch == arch for target in targets)]
    return {
        "pythons": pythons,
        "quick_pythons": list(dict.fromkeys((pythons[0], pythons[-1]))),
        "arches": arches,
        "excluded": [
            t for t in every if t.python in pythons and t.arch in arches and t not in targets
        ],
    }


def _main_branch(top: Path) -> str:
    if remote := git.attempt(top, "symbolic-ref", "refs/remotes/origin/HEAD").text:
        return remote.removeprefix("refs/remotes/origin/")
    return "master" if git.commit_of(top, "master") and not git.commit_of(top, "main") else "main"


def _render(name: str, values: Mapping[str, object]) -> str:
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
    templates.filters |= {
        "bash_word": quoting.bash_word,
        "github_branch": quoting.github_branch,
        "github_variable": quoting.github_variable,
        "gitlab_variable": quoting.gitlab_variable,
    }
    return templates.get_template(name).render(values)
