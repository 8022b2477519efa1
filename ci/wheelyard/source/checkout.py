"""Checks out another commit, for replay and bisect."""

from collections.abc import Collection
from pathlib import Path

from wheelyard.system import git


def check_out(
    repository: Path, commit: str, folder: Path, tags: Collection[str] | None = None
) -> None:
    """A separate work tree of `commit`, which leaves no trace in `repository`.

    With `tags`, any tag made since then is dropped, as it would change the version.
    """
    folder.mkdir(parents=True, exist_ok=True)
    git.raw(folder, "clone", "--quiet", "--shared", "--no-checkout", repository, ".")
    git.raw(folder, "-c", "advice.detachedHead=false", "checkout", "--quiet", "--detach", commit)
    if tags is not None and (newer := set(git.text(folder, "tag").split()) - set(tags)):
        git.raw(folder, "tag", "--delete", *newer)
    for name, (mode, wanted) in git.index(folder).entries.items():
        source = repository / name
        if mode == git.SUBMODULE and (source / ".git").exists() and git.commit_of(source, wanted):
            check_out(source, wanted, folder / name)
