"""Copies a git checkout, with just enough of a repository for version tools to work."""

import os
import shutil
import stat
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.system import git, terminal

_SUBMODULE_MODE = "160000"
_MAX_PATCHED_BYTES = 16 * 2**20
# The user's own filters and line-ending rules must not apply a second time in the copy.
_NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


@dataclass
class Copied:
    commit: str = ""
    time: int = 0
    tags: tuple[str, ...] = ()
    commit_tags: tuple[str, ...] = ()
    files: list[str] = field(default_factory=list)
    dirty: bool = False
    patch: bytes = b""
    patch_is_whole: bool = True


def copy_file(source: Path, target: Path) -> bool:
    """Keeps the time, which decides whether generated files are remade, but not the umask."""
    try:
        found = source.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISLNK(found.st_mode):
        target.symlink_to(os.readlink(source))
    elif stat.S_ISREG(found.st_mode):
        shutil.copyfile(source, target)
        target.chmod(0o755 if found.st_mode & stat.S_IXUSR else 0o644)
        os.utime(target, ns=(found.st_mtime_ns, found.st_mtime_ns))
    else:
        return False
    return True


def copy_checkout(top: Path, folder: Path, is_private: Callable[[Path], bool]) -> Copied:
    copied = Copied(commit=git.commit_of(top) or "")
    if copied.commit:
        copied.time = int(git.text(top, "log", "-1", "--no-show-signature", "--format=%ct"))
        copied.tags = tuple(git.text(top, "tag", "--merged", "HEAD").split())
        copied.commit_tags = tuple(git.text(top, "tag", "--points-at", "HEAD").split())
    _copy_repository(top, folder, "", copied.commit, is_private, copied)
    copied.files.sort()
    copied.dirty = copied.dirty or not copied.commit
    return copied


def _copy_repository(
    repository: Path,
    folder: Path,
    prefix: str,
    base: str,
    is_private: Callable[[Path], bool],
    copied: Copied,
) -> None:
    """`base` is the commit that a replay starts from: HEAD, or the one that the parent records."""
    entries = [entry.split("\t", 1) for entry in git.names(repository, "ls-files", "--stage", "-z")]
    index = {name: details.split() for details, name in entries}
    status = git.names(
        *(repository, "status", "--porcelain", "-z", "--no-renames"),
        *("--untracked-files=all", "--ignore-submodules=all"),
    )
    changed = {line[3:] for line in status if line[:2] != "??"}
    untracked = {
        line[3:] for line in status if line[:2] == "??" and not is_private(repository / line[3:])
    }
    # A name that ends in a slash is somebody else's repository.
    changed |= {name for name in untracked if not name.endswith("/")}
    submodules = [name for name, details in index.items() if details[0] == _SUBMODULE_MODE]
    for name in index.keys() | untracked:
        if copy_file(repository / name, folder / name):
            copied.files.append(prefix + name)
    copied.dirty |= bool(changed)
    if head := git.commit_of(repository):
        if base != head:
            copied.dirty = True
            base = git.commit_of(repository, base) or head
            changed |= set(
                git.names(repository, "diff-tree", "-r", "-z", "--name-only", base, head)
            )
        _copy_history(repository, folder, head, base, index, changed)
        if changed := changed - set(submodules):
            _add_patch(folder, prefix, base, changed, copied)
    for name in submodules:
        (folder / name).mkdir(parents=True, exist_ok=True)
        if (repository / name / ".git").exists():
            recorded = git.attempt(repository, "rev-parse", "--verify", "-q", f"{base}:{name}").text
            _copy_repository(
                repository / name,
                folder / name,
                f"{prefix}{name}/",
                recorded or "none",
                is_private,
                copied,
            )
        else:
            terminal.warn(f"the submodule {prefix}{name} is empty: git submodule update --init")


def _copy_history(
    repository: Path,
    folder: Path,
    head: str,
    base: str,
    index: dict[str, list[str]],
    changed: Collection[str],
) -> None:
    """Commits, tags and the newest files. No remote, credential, hook, stash or other branch."""

    def in_copy(*args: str, stdin: str = "") -> None:
        git.raw(folder, *args, stdin=os.fsencode(stdin), env=_NO_USER_CONFIG)

    in_copy(
        "init",
        "--quiet",
        "--template=",
        f"--object-format={'sha1' if len(head) == 40 else 'sha256'}",
    )
    own = folder / ".git"
    tags = git.raw(
        repository,
        "for-each-ref",
        "--merged=HEAD",
        "--format=%(objectname) %(refname)",
        "refs/tags",
    )
    objects = git.raw(repository, "rev-list", head) + git.raw(
        *(repository, "rev-list", "--objects", "--no-object-names", "--missing=allow-any"),
        *("--no-walk", head, f"{head}^@", base),
    )
    objects += b"".join(line.split()[0] + b"\n" for line in tags.splitlines())
    staged = (index[name] for name in changed if name in index)
    objects += "".join(f"{d[1]}\n" for d in staged if d[0] != _SUBMODULE_MODE).encode()
    # Told to write files, git would put its scratch file in the user's repository.
    pack = git.raw(repository, "pack-objects", "--quiet", "--stdout", "--window=0", stdin=objects)
    git.raw(folder, "index-pack", "--stdin", stdin=pack, env=_NO_USER_CONFIG)
    branch = git.attempt(repository, "symbolic-ref", "--quiet", "HEAD").text
    (own / "HEAD").write_bytes(os.fsencode(f"ref: {branch}\n" if branch else f"{head}\n"))
    (own / "packed-refs").write_bytes(os.fsencode(f"{head} {branch}\n" if branch else "") + tags)
    if (
        shallow := repository / git.text(repository, "rev-parse", "--git-path", "shallow")
    ).exists():
        shutil.copyfile(shallow, own / "shallow")
    with (own / "config").open("a") as config:
        config.write("[submodule]\n\tactive = .\n")
    listing = "".join(f"{mode} {blob} 0\t{name}\0" for name, (mode, blob, _) in index.items())
    in_copy("update-index", "-z", "--index-info", stdin=listing)
    # What is clean in the checkout stays clean here, whatever filters or version edits did to it.
    clean = "".join(f"{name}\0" for name in index if name not in changed)
    in_copy("update-index", "-z", "--assume-unchanged", "--stdin", stdin=clean)


def _add_patch(
    folder: Path, prefix: str, base: str, changed: Collection[str], copied: Copied
) -> None:
    present = [folder / name for name in changed if os.path.lexists(folder / name)]
    if sum(path.lstat().st_size for path in present) > _MAX_PATCHED_BYTES:
        copied.patch_is_whole = False
        return
    scratch = folder / ".git/patch-index"
    env = {**_NO_USER_CONFIG, "GIT_INDEX_FILE": str(scratch)}
    git.raw(folder, "read-tree", base, env=env)
    names = os.fsencode("".join(f"{name}\0" for name in sorted(changed)))
    git.raw(
        folder,
        "update-index",
        "--add",
        "--remove",
        "--replace",
        "-z",
        "--stdin",
        stdin=names,
        env=env,
    )
    prefixes = (f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
    copied.patch += git.raw(folder, "diff-index", "--cached", "--binary", *prefixes, base, env=env)
    scratch.unlink()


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
    for entry in git.names(folder, "ls-files", "--stage", "-z"):
        details, name = entry.split("\t", 1)
        mode, wanted, _ = details.split()
        source = repository / name
        if mode == _SUBMODULE_MODE and (source / ".git").exists() and git.commit_of(source, wanted):
            check_out(source, wanted, folder / name)
