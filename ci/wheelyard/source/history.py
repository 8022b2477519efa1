"""Gives a copy of a checkout just enough of a repository for version tools to work."""

import os
import shutil
from pathlib import Path

from wheelyard.source.survey import Repository
from wheelyard.system import git

# The pack lasts for one run, so it is not compressed. Large files pass through in pieces.
_FRUGAL = {
    "core.bigFileThreshold": "8m",
    "core.packedGitWindowSize": "16m",
    "core.packedGitLimit": "32m",
    "pack.compression": "0",
}


def copy_history(repository: Repository, folder: Path) -> None:
    """Commits, tags and the newest files. No remote, credential, hook, stash or other branch."""
    root, head, own = repository.root, repository.head, folder / ".git"
    options = ("--quiet", "--template=", f"--object-format={hash_name(head)}")
    git.raw(folder, "init", *options, env=git.isolated())
    tags = git.raw(
        root, "for-each-ref", f"--merged={head}", "--format=%(objectname) %(refname)", "refs/tags"
    )
    _pack(root, folder, _objects(repository, tags))
    branch = git.attempt(root, "symbolic-ref", "--quiet", "HEAD").text
    (own / "HEAD").write_bytes(os.fsencode(f"ref: {branch}\n" if branch else f"{head}\n"))
    (own / "packed-refs").write_bytes(os.fsencode(f"{head} {branch}\n" if branch else "") + tags)
    if (shallow := git.own_path(root, "shallow")).exists():
        shutil.copyfile(shallow, own / "shallow")
    with (own / "config").open("a") as config:
        config.write("[submodule]\n\tactive = .\n")
    git.add_entries(folder, repository.tracked, git.isolated())


def hash_name(object_id: str) -> str:
    return "sha1" if len(object_id) == 40 else "sha256"


def _objects(repository: Repository, tags: bytes) -> bytes:
    root, head = repository.root, repository.head
    newest = git.raw(
        *(root, "rev-list", "--objects", "--no-object-names", "--missing=allow-any"),
        *("--no-walk", head, f"{head}^@", repository.base),
    )
    staged = (repository.tracked[name] for name in repository.edited if name in repository.tracked)
    return b"".join(
        [
            git.raw(root, "rev-list", head),
            newest,
            *(line.split()[0] + b"\n" for line in tags.splitlines()),
            *(f"{blob}\n".encode() for mode, blob in staged if mode != git.SUBMODULE),
        ]
    )


def _pack(root: Path, folder: Path, objects: bytes) -> None:
    """The copy borrows the objects for a moment, so git writes the pack there and nowhere else."""
    borrowed = folder / ".git/objects/info/alternates"
    borrowed.write_bytes(os.fsencode(git.own_path(root, "objects").resolve()) + b"\n")
    options = ("--quiet", "--window=0", ".git/objects/pack/pack")
    git.raw(folder, "pack-objects", *options, stdin=objects, env=git.isolated(_FRUGAL))
    borrowed.unlink()
