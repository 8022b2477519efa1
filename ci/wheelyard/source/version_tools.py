"""The tools that work a version out from git, and how each is told another.

Their general variables, such as SETUPTOOLS_SCM_PRETEND_VERSION, are never set: a dependency that
is built on the way would take the version too.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from packaging.version import InvalidVersion, Version

from wheelyard.source import project as projects
from wheelyard.source.project import read_if_there, table
from wheelyard.system import git

_OTHER_TABLES = {"versioningit", "setuptools-git-versioning", "poetry-dynamic-versioning"}
_OTHER_TABLES |= {"uv-dynamic-versioning", "vcs-versioning"}
_ASKS_GIT = re.compile(
    rb"""(?mx) ^[^#\n]* (?:
      (?:from|import|-m\W+) \s* (?:setuptools_scm|vcs_versioning|versioningit|dunamai)
    | \bgit\W+describe | ["']describe["'] | setuptools_git_versioning | \bpbr\s*=\s*True )"""
)
_VERSIONEER_FILE = """\
import json

version_json = '''
{}
'''  # END VERSION_JSON


def get_versions():
    return json.loads(version_json)
"""


class Tool(Enum):
    SETUPTOOLS_SCM = auto()
    HATCH_VCS = auto()
    PDM = auto()
    VERSIONEER = auto()
    OTHER = auto()
    """Anything else that reads tags, and setuptools-scm when it is called with no name."""


def version_comes_from_git(project: Path) -> bool:
    if "version" in table(projects.read_pyproject(project), "project"):
        return False
    declared = projects.read_setup_cfg(project).get("metadata", "version", fallback="")
    is_literal = projects.setup_literal(project, "version") or declared[:1].isdigit()
    return not is_literal and bool(tools_of(project))


def tools_of(project: Path) -> set[Tool]:
    pyproject = projects.read_pyproject(project)
    tools = table(pyproject, "tool")
    hatch_source = table(tools, "hatch", "version").get("source")
    requires = " ".join(projects.build_system(project).requires)
    uses = {
        Tool.SETUPTOOLS_SCM: "setuptools_scm" in tools
        or re.search(r"setuptools[-_]scm\[[^]]*simple", requires)
        or "metadata.setuptools_scm" in str(tools.get("scikit-build"))
        or b"use_scm_version" in read_if_there(project / "setup.py"),
        Tool.HATCH_VCS: hatch_source == "vcs",
        Tool.PDM: table(tools, "pdm", "version").get("source") == "scm",
        Tool.VERSIONEER: versioneer_file(project),
        Tool.OTHER: not _OTHER_TABLES.isdisjoint([*tools, hatch_source])
        or any(_ASKS_GIT.search(script) for script in _version_scripts(project)),
    }
    return {tool for tool, is_used in uses.items() if is_used}


def _version_scripts(project: Path) -> Iterator[bytes]:
    """setup.py with the modules beside it that it imports, and what Meson runs for its version."""
    yield (script := read_if_there(project / "setup.py"))
    for module in re.findall(rb"(?m)^\s*(?:from|import)\s+([\w.]+)", script):
        if module != b"versioneer":
            yield read_if_there(project / f"{module.decode().strip('.').replace('.', '/')}.py")
    meson = read_if_there(project / "meson.build")
    if command := re.search(rb"(?s)\bversion\s*:\s*run_command\s*\((.*?)\.stdout", meson):
        yield command[1]
        for name in re.findall(rb"'([\w./-]{1,200})'", command[1]):
            yield read_if_there(project / name.decode().lstrip("/"))


def versioneer_file(project: Path) -> str:
    declared = table(projects.read_pyproject(project), "tool", "versioneer")
    older = projects.read_setup_cfg(project).get("versioneer", "versionfile_source", fallback="")
    return str(declared.get("versionfile_source", older))


def versioneer_module(before: bytes, version: Version, commit: str | None) -> bytes:
    """As in an sdist. versioneer believes this form, and does not ask git."""
    facts = {"date": None, "dirty": False, "error": None, "full-revisionid": commit}
    if known := re.search(rb"(?s)version_json = '''(.*?)'''", before):
        with suppress(ValueError, TypeError):
            facts |= json.loads(known[1])
    facts |= {"version": str(version), "error": None}
    return _VERSIONEER_FILE.format(json.dumps(facts, indent=1, sort_keys=True)).encode()


def setuptools_scm_variable(name: str) -> str:
    return f"SETUPTOOLS_SCM_PRETEND_VERSION_FOR_{re.sub(r'[-_.]+', '_', name).upper()}"


def needs_tag(project: Path, tools: set[Tool], name: str) -> bool:
    # Before release 8, setuptools-scm spelled its variable with the name's dashes and dots.
    requires = "\n".join(projects.build_system(project).requires)
    is_old = re.search(r"setuptools[-_]scm.*(<=?\s*[1-8]|[=~]=\s*[1-7])\b", requires)
    return Tool.OTHER in tools or (Tool.SETUPTOOLS_SCM in tools and bool(is_old or not name))


def tag_copy(project: Path, version: Version, source: Version) -> None:
    """Makes our own copy of the repository a clean checkout of a tag that names `version`."""
    top = Path(git.text(project, "rev-parse", "--show-toplevel"))
    time = git.text(top, "log", "-1", "--no-show-signature", "--format=%ct")
    env = git.isolated({"user.name": "wheelyard", "user.email": "wheelyard@localhost"})
    env |= {"GIT_AUTHOR_DATE": f"@{time} +0000", "GIT_COMMITTER_DATE": f"@{time} +0000"}
    prefix = _tag_prefix(git.text(top, "tag").split(), source)
    if rivals := git.text(top, "tag", "--points-at=HEAD", f"{prefix}[0-9]*").split():
        git.raw(top, "tag", "--delete", *rivals, env=env)
    git.assume_unchanged(top, git.index(top).entries)
    if git.raw(top, "diff-index", "--cached", "--name-only", "HEAD", env=env):
        tree = git.raw(top, "write-tree", "--missing-ok", env=env).decode().strip()
        commit = git.raw(top, "commit-tree", "-p", "HEAD", "-m", "Staged", tree, env=env)
        git.raw(top, "update-ref", "HEAD", commit.decode().strip(), env=env)
    git.raw(top, "config", "status.showUntrackedFiles", "no", env=env)
    git.raw(top, "tag", "--force", "-m", str(version), f"{prefix}{version}", env=env)


def _tag_prefix(tags: list[str], source: Version) -> str:
    """That of the tag which the source's version came from, as the tool may accept no other."""
    earlier = [(Version("0"), "v")]
    for tag in tags:
        if found := re.fullmatch(r"(|.*?[-_/@])([vV]?)(\d[^-_/@]*(?:-\w+)?)", tag):
            with suppress(InvalidVersion):
                if Version(Version(found[3]).base_version) <= Version(source.base_version):
                    earlier.append((Version(found[3]), found[1] + found[2]))
    return max(earlier)[1]
