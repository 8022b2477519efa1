import base64
import hashlib
import io
import os
import tarfile
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.processes import run
from support.projects import commit, demo, git, tree, write
from wheelyard.errors import UsageError, WorkError
from wheelyard.record.run import RunRecord
from wheelyard.reproduce.recorded_source import recorded_source
from wheelyard.source.gaps import require_whole
from wheelyard.source.location import locate
from wheelyard.source.plain_folder import source_files
from wheelyard.source.snapshot import take_snapshot
from wheelyard.system import documents
from wheelyard.wheel.dirty_mark import SDIST_MEMBER


def snapshot(source, **options):
    folder = Path(tempfile.mkdtemp(dir="."), "snapshot").absolute()
    with locate(Path(source)) as location:
        return take_snapshot(location, folder, [Path(source, "out").absolute()], **options)


def recorded(taken):
    """As it comes back from run.json."""
    record = RunRecord(1, "0", "build", "", "", taken.origin, diff=taken.diff)
    return documents.decode(documents.encode(record), RunRecord, "run.json")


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
    assert set(files(taken.project)) == set(
        git(project, "ls-files", "--recurse-submodules").split()
    )
    for command in (
        ["describe", "--dirty"],
        ["ls-files", "--recurse-submodules"],
        ["show", "-s"],
        ["status", "--short"],
    ):
        wanted = "" if command[0] == "status" else git(project, *command)
        assert git(taken.project, *command) == wanted
    assert b"c2VjcmV0" not in b"".join(tree(taken.project).values())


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
    got = files(taken.project)
    assert (got["src/core.c"], got["vendor/lib/lib.c"], got["new é.bin"]) == (
        b"edited\r\n",
        b"new",
        b"\0\1",
    )
    assert "gone.txt" not in got and taken.origin.dirty
    assert git(taken.project, "describe", "--dirty").endswith("-dirty")
    with recorded_source(recorded(taken), project) as again:
        assert files(again) == got
    assert snapshot(project, lazy=True).origin == taken.origin


def test_private_files_are_recorded_by_hash_and_replayed_from_the_checkout():
    names = [".env", "100%41 \udcff", "announced", "no longer tracked", "local.cfg"]
    commit("p", {"no longer tracked": "private", "local.cfg": "", "code": "old"})
    project = write("p", {**dict.fromkeys(names, "private"), "code": "public"})
    git(project, "add", "--intent-to-add", "announced")
    git(project, "rm", "--cached", "no longer tracked")
    git(project, "update-index", "--skip-worktree", "local.cfg")
    record = recorded(taken := snapshot(project))
    patch = base64.b64decode(record.diff)
    assert b"public" in patch and b"private" not in patch
    digest = hashlib.sha256(b"private").hexdigest()
    assert [each.sha256 for each in record.source.local_files] == [digest] * len(names)
    with recorded_source(record, project) as again:
        assert files(again) == files(taken.project)
        assert b"private" not in base64.b64decode(snapshot(again).diff)
    write(project, {".env": "other", "announced": None})
    refusal = pytest.raises(UsageError, match=r"\.env \(changed\), announced \(missing\)")
    with refusal, recorded_source(record, project):
        pass


def test_a_folder_that_has_become_a_link_is_not_read_through():
    commit("p", {"d/a": "old", ".gitignore": "d\n!d/"})
    run("bash", "-ec", "rm -r d; ln -s ../elsewhere d", cwd="p")
    write("elsewhere", {"a": "private"})
    taken = snapshot("p")
    assert list(files(taken.project)) == [".gitignore"]
    assert snapshot("p", lazy=True).origin == taken.origin


def test_an_older_record_holds_untracked_files_in_its_diff():
    commit("p", {"code": ""})
    record = recorded(snapshot("p"))
    patch = b"diff --git a/n b/n\nnew file mode 100644\n--- /dev/null\n+++ b/n\n@@ -0,0 +1 @@\n+x\n"
    record.diff = base64.b64encode(patch).decode()
    with recorded_source(record, Path("p")) as again:
        assert files(again) == {"code": b"", "n": b"x\n"}


def test_a_masked_tag_is_not_acted_on():
    commit("p", {"a": ""})
    git("p", "tag", "wheels-1.0")
    masked = documents.encode(recorded(snapshot("p"))).replace(b"wheels-", b"***-")
    record = documents.decode(masked, RunRecord, "run.json")
    with pytest.raises(UsageError, match="masked"), recorded_source(record, Path("p")):
        pass


@pytest.mark.parametrize(
    "script",
    [
        "git update-index --assume-unchanged a; echo new > a",
        "git update-index --assume-unchanged a; rm a",
        "git update-index --skip-worktree a; echo new > a",
        "git config core.trustctime false; git config core.checkStat minimal;"
        "touch -d 2001-01-01 a; git add a; echo new > a; touch -d 2001-01-01 a",
        "git config filter.hide.clean 'grep -v mine'; echo 'a filter=hide' > .git/info/attributes;"
        "echo mine >> a; git add a",
        "git config filter.declared.clean 'grep -v mine'; echo mine >> b; git add b",
        "git config core.symlinks false; rm link; git checkout link",
        "old=$(git rev-parse HEAD); echo new > a; "
        "git -c user.name=t -c user.email=t@t commit -am b;"
        "git replace $old HEAD; git reset --soft $old",
    ],
)
def test_an_edit_that_git_status_hides_is_an_edit(script):
    (write("p", {"a": "old\n", "b": "old\n"}) / "link").symlink_to("a")
    commit("p", {".gitattributes": "b filter=declared\n"})
    run("bash", "-ec", script, cwd="p")
    assert git("p", "status", "--short") == "" and snapshot("p").origin.dirty


def test_conversions_and_flags_alone_are_not_edits():
    git(write("p", {"flagged": "same"}), "init")
    for direction in ("clean", "smudge"):
        git("p", "config", f"filter.turn.{direction}", "tr a-z n-za-m")
    pointer = lfs_pointer(b"data")
    attributes = "*.bat eol=crlf\nturned filter=turn\n*.bin filter=lfs\n"
    commit(
        "p", {".gitattributes": attributes, "é \n.bat": "a\r\n", "turned": "abc", "x.bin": pointer}
    )
    git("p", "config", "filter.lfs.clean", "cat > /dev/null; git show HEAD:x.bin")
    git(write("p", {"x.bin": "data"}), "add", "x.bin")
    git("p", "update-index", "--skip-worktree", "flagged")
    git("p", "config", "core.fileMode", "false")
    Path("p/turned").chmod(0o755)
    taken = snapshot("p")
    assert (taken.origin.dirty, taken.origin.gaps) == (False, ())
    assert files(taken.project) == files("p") and not os.access(taken.project / "turned", os.X_OK)


def lfs_pointer(data):
    digest = hashlib.sha256(data).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(data)}\n"


@pytest.mark.slow
def test_what_a_checkout_lacks_is_named(project):
    pointer = lfs_pointer(b"data")
    commit(project, {"d/.gitattributes": "*.bin filter=lfs", "d/a.bin": pointer, "sample": pointer})
    git(".", "clone", project, "clone")
    git("clone", "sparse-checkout", "set", "d", "vendor", "include", "demo")
    origin = snapshot("clone").origin
    submodule, sparse, lfs = origin.gaps
    assert ": vendor/lib. " in submodule and "out src/core.c. " in sparse and "for d/a.bin. " in lfs
    assert not origin.dirty and snapshot("clone", lazy=True).origin == origin
    with pytest.raises(WorkError, match="not the whole commit"):
        require_whole(origin)


SCM = {"pyproject.toml": "[tool.setuptools_scm]"}


@pytest.mark.parametrize(
    ("given_files", "depth", "is_refused"),
    [
        (SCM, 1, True),
        (SCM, 2, False),
        ({"setup.py": "from tools.v import v", "tools/v.py": "run(['git', 'describe'])"}, 1, True),
        ({"pyproject.toml": "[project]\nversion = '1'\n[tool.setuptools_scm]"}, 1, False),
        ({"pyproject.toml": "[build-system]\nrequires = ['setuptools-scm']"}, 1, False),
    ],
)
def test_a_shallow_clone_has_a_gap_only_if_it_cannot_give_the_version(
    given_files, depth, is_refused
):
    commit("p", given_files)
    commit("p")
    git("p", "tag", "v2.3.0")
    commit("p")
    git("p", "tag", "nightly")
    git(".", "clone", f"--depth={depth}", Path("p").absolute().as_uri(), "clone")
    assert bool(snapshot("clone", lazy=True).origin.gaps) == is_refused
    assert not snapshot("clone", lazy=True, version_is_set=True).origin.gaps


def test_a_lazy_snapshot_copies_nothing_and_takes_no_later_edit_for_the_commit():
    commit("p", {"a": "old"})
    first, second = snapshot("p", lazy=True), snapshot("p", lazy=True)
    assert not list(Path().glob("*/snapshot")) and not first.origin.dirty
    assert files(first.copy_to(Path("copy"))) == {"a": b"old"}
    commit("p", {"a": "new"})
    assert files(first.copy_to(Path("copy"))) == {"a": b"old"}
    with pytest.raises(UsageError, match="changed during the run"):
        second.copy_to(Path("copy"))


def test_an_sdist_stands_in_for_its_snapshot():
    commit("repo", {"python/setup.py": "", "python/left out": ""})
    write("demo-1", {"setup.py": "", SDIST_MEMBER: ""})
    run("tar", "czf", "demo-1.tar.gz", "demo-1")
    taken = snapshot("repo/python")
    again = taken.of_sdist(Path("demo-1.tar.gz"), Path("unpacked"))
    assert again.origin == taken.origin and files(again.copy_to(Path("copy"))) == files("demo-1")
    assert "dirty tree" in snapshot("demo-1.tar.gz").origin.gaps[0]


def test_a_diff_that_holds_a_secret_is_not_recorded(project, monkeypatch):
    from wheelyard.system import masking

    monkeypatch.setenv("SOME_TOKEN", "very-secret-value")
    masking.known_secrets.cache_clear()
    write(project, {"gone.txt": "very-secret-value"})
    assert snapshot(project).diff is None


def test_a_linked_worktree_and_a_shallow_clone(project):
    git(project, "worktree", "add", "--detach", "../linked", "v1.2.0")
    assert git(snapshot("linked").project, "describe") == "v1.2.0"
    git(".", "clone", "--depth=1", project.as_uri(), "shallow")
    assert git(snapshot("shallow").project, "rev-list", "--count", "HEAD") == "1"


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
    assert sorted(files(taken.project)) == ["build/script.sh", "setup.py"] and taken.origin.dirty


PATTERNS = [
    "a",
    "a/",
    "/a",
    "*.o",
    "b/*",
    "b/**",
    "**/a",
    "a/b",
    "*",
    "*/",
    "b/",
    "a/**/x.o",
    "[ab]",
]
IGNORES = st.lists(st.sampled_from([*PATTERNS, *(f"!{each}" for each in PATTERNS)]), max_size=4)


@given(IGNORES, IGNORES, st.sampled_from(["\n", "\r\n"]))
def test_a_plain_folder_ignores_what_git_would(outer, inner, newline):
    names = ["x.o", "y", "a/x.o", "a/y", "a/b/x.o", "a/b/a", "b/y", "b/a/y", "b/a/x.o", "b/b/y"]
    ignores = {".gitignore": newline.join(outer), "b/.gitignore": "\ufeff" + newline.join(inner)}
    folder = write("plain", dict.fromkeys(names, "") | ignores)
    if not (folder / ".git").exists():
        git(folder, "init")
    assert source_files(folder) == git(folder, "ls-files", "--others", "--exclude-standard").split()


def test_an_unpacked_sdist_keeps_its_generated_files():
    folder = write("plain", {"PKG-INFO": "", ".gitignore": "*.c", "made.c": ""})
    assert "made.c" in source_files(folder)


def test_bad_sdists():
    with tarfile.open("climbs.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../../outside"), io.BytesIO())
    write(".", {"text.tar.gz": "hello", "cut.tar.gz": Path("climbs.tar.gz").read_bytes()[:30]})
    for name in ("climbs", "text", "cut"):
        with pytest.raises(UsageError, match="cannot unpack"):
            snapshot(f"{name}.tar.gz")
