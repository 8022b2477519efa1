"""How a repository spells a project's release tags."""

import re
from collections import Counter
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.source.project import static_identity
from wheelyard.source.versions import tag_versions
from wheelyard.system import git

_TAG = re.compile(r"(.*?)(?<![\d.])\d+(?:[._]\d+)+(?:[.-]?[a-z]+\.?\d*)*", re.IGNORECASE)
_RECENT = 10


def prefix_in_use(top: Path, project: Path, name: str) -> str | None:
    """What comes before the version, in most of the recent tags that may be this project's."""
    listed = git.attempt(top, "tag", "--list", "--sort=-v:refname", "--sort=-creatordate").text
    prefixes = {tag: found[1] for tag in listed.splitlines() if (found := _TAG.fullmatch(tag))}
    own = {canonicalize_name(each) for each in (name, project.name * (project != top)) if each}

    def names_it(prefix: str) -> bool:
        return any(f"-{each}-" in re.sub(r"[\W_]+", "-", f"-{prefix}-".lower()) for each in own)

    named = [prefix for prefix in prefixes.values() if names_it(prefix)]
    plain = [p for tag, p in prefixes.items() if project == top or tag_versions([tag], name)]
    recent = (plain if project == top else named or plain)[:_RECENT]
    return Counter(recent).most_common(1)[0][0] if recent else None


def can_share(top: Path, project: Path, prefix: str) -> bool:
    """Whether a further project may be released by these tags: they name it, or its version."""
    identity = static_identity(project, is_sdist=True)
    is_plain = bool(tag_versions([f"{prefix}1.0"], ""))
    return not is_plain or bool(git.commit_of(top, f"refs/tags/{prefix}{identity.version}"))
