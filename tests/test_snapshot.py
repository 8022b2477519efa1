import base64
import io
import os
import tarfile
from pathlib import Path

import pytest

from support.processes import run
from support.projects import commit, demo, git, tree, write
from wheelyard.errors import UsageError
from wheelyard.source.checkout import check_out
from wheelyard.source.snapshot import locate, take_snapshot


def snapshot(source, name="snapshot"):
    with locate(Path(source)) as location:
        return take_snapshot(location, Path(name).absolute(), [Path(source, "out").absolute()])


def files(folder):
    return {name: data for name, data in tree(folder).items() if ".git/" not in name}


@pytest.fixture
def project():
    commit("library", {"lib.c": "old", "other.c": "same"})
    folder = demo({".gitignore": "*.log\n", "gone.txt": "x"})
    git(folder, "submodule", "add", "../library", "vendor/lib")
    commit(folder)
    git(folder, "tag", "-a", "v1.2.0", "-m", "release")
    commit(folder)
    git(folder, "config", "http.extraheader", "AUTHORIZATION: basic c2VjcmV0")
    return folder


def test_a_clean_checkout(project):
    write(project, {"a.log": "", "gha-creds-1f.json": "key", "out/x": ""})
    os.utime(project / "setup.py", (1, 1))
    before = tree(project)
    taken = snapshot(project)
    assert tree(project) == before
    assert not taken.origin.dirty and taken.origin.tags == ("v1.2.0",)
    assert set(files(taken.tree)) == set(git(project, "ls-files", "--recurse-submodules").split())
    for command in (
        ["describe", "--dirty"],
        ["ls-files", "--recurse-submodules"],
        ["show", "-s"],
        ["status", "--short"],
    ):
        wanted = "" if command[0] == "status" else git(project, *command)
        assert git(taken.tree, *command) == wanted
    assert b"c2VjcmV0" not in b"".join(tree(taken.tree).values())


def test_uncommitted_work_is_built_and_can_be_replayed(project):
    write(
        project,
        {
            "src/core.c": "edited\r\n",
            "new é.bin": b"\0\1",
            "gone.txt": None,
            "vendor/lib/lib.c": "new",
            "staged": "s",
        },
    )
    git(project, "add", "staged")
    (project / "link").symlink_to("setup.py")
    taken = snapshot(project)
    got = files(taken.tree)
    assert (got["src/core.c"], got["vendor/lib/lib.c"], got["new é.bin"]) == (
        b"edited\r\n",
        b"new",
        b"\0\1",
    )
    assert "gone.txt" not in got and taken.origin.dirty
    assert git(taken.tree, "describe", "--dirty").endswith("-dirty")
    check_out(project, taken.origin.commit, again := Path("again").absolute())
    run("git", "apply", cwd=again, input=base64.b64decode(taken.diff).decode())
    assert files(again) == got


def test_a_diff_that_holds_a_secret_is_not_recorded(project, monkeypatch):
    from wheelyard.system import masking

    monkeypatch.setenv("SOME_TOKEN", "very-secret-value")
    masking.known_secrets.cache_clear()
    write(project, {"notes": "very-secret-value"})
    assert snapshot(project).diff is None


def test_a_linked_worktree_and_a_shallow_clone(project):
    git(project, "worktree", "add", "--detach", "../linked", "v1.2.0")
    assert git(snapshot("linked").tree, "describe") == "v1.2.0"
    git(".", "clone", "--depth=1", project.as_uri(), "shallow")
    assert git(snapshot("shallow", "second").tree, "rev-list", "--count", "HEAD") == "1"


def test_a_project_in_a_subfolder_sees_its_neighbours():
    commit("repo", {"python/setup.py": "", "c/lib.c": "c"})
    assert (snapshot("repo/python").project / "../c/lib.c").read_text() == "c"


def test_a_plain_folder_leaves_out_what_earlier_builds_left():
    names = [
        "setup.py",
        "build/script.sh",
        "build/lib.linux/x.so",
        "env/pyvenv.cfg",
        "gha-creds-a.json",
        "out/x",
    ]
    taken = snapshot(write("plain", dict.fromkeys(names, "")))
    assert sorted(files(taken.tree)) == ["build/script.sh", "setup.py"] and taken.origin.dirty


def test_bad_sdists():
    with tarfile.open("climbs.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../../outside"), io.BytesIO())
    write(".", {"text.tar.gz": "hello", "cut.tar.gz": Path("climbs.tar.gz").read_bytes()[:30]})
    for name in ("climbs", "text", "cut"):
        with pytest.raises(UsageError, match="cannot unpack"):
            snapshot(f"{name}.tar.gz")
