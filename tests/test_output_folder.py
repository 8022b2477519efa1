"""wheelyard deletes and overwrites only what it wrote and noted."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support.processes import ROOT, wheelyard
from support.projects import commit, demo, git, record, tree, wheels, write
from wheelyard.errors import UsageError, WorkError
from wheelyard.record.output import open_output
from wheelyard.system import files

PY = ("--python", "3.12")
RESULTS = ("wheels/a.whl", "junit/t/r.xml", "rejected/b.whl", "index.html")


@pytest.fixture
def out(tmp_path):
    with open_output(tmp_path / "out") as folder:
        for name in RESULTS:
            folder.write(name, b"ours")
        with folder.log("t") as (_, stream):
            stream.write(b"ours")
    return tmp_path / "out"


def cleared(path, spared=()):
    with open_output(path, spared) as folder:
        folder.clear()
    return {name for name in tree(path) if not name.startswith(".")}


def test_only_our_files_are_cleared(out):
    theirs = {"wheels/vendor.whl", "logs/server.log", "junit/t/notes.txt", "artifacts/final/a.whl"}
    write(out, dict.fromkeys(theirs, "theirs"))
    assert cleared(out) == theirs and not (out / "rejected").exists()


@pytest.mark.parametrize("name", [*RESULTS, "logs/t.log"])
def test_a_file_that_was_replaced_is_no_longer_ours(out, name):
    write(out, {name: "theirs"})
    assert cleared(out) == {name}
    with open_output(out) as folder, pytest.raises(UsageError, match="in the way"):
        folder.write(name, b"new")
    assert (out / name).read_text() == "theirs"


def test_a_log_steps_aside(out):
    write(out, {"logs/t.log": "theirs"})
    with open_output(out) as folder, folder.log("t") as (name, _):
        assert name == "logs/t.1.log"


def test_an_input_stays_for_the_run_that_reads_it(out):
    given = out / "wheels/a.whl"
    assert cleared(out, [given]) == {"wheels/a.whl"}
    with open_output(out, [given]) as folder:
        folder.write("wheels/a.whl", b"ours")
        with pytest.raises(UsageError, match="input"):
            folder.write("wheels/a.whl", b"other")
    assert cleared(out) == set()


def test_links_are_not_followed(out, tmp_path):
    elsewhere = write(tmp_path / "elsewhere", {"r.xml": "ours"})
    shutil.rmtree(out / "junit/t")
    (out / "junit/t").symlink_to(elsewhere)
    with open_output(out) as folder:
        folder.clear()
        with pytest.raises(WorkError, match="is a link"):
            folder.write("junit/t/new.xml", b"")
    (out / "logs").symlink_to(elsewhere)
    with pytest.raises(UsageError, match="is a link"):
        cleared(out)
    files.remove_tree(out / "logs")
    assert tree(elsewhere) == {"r.xml": b"ours"} and not os.path.lexists(out / "logs")


def test_notes_cannot_name_files_elsewhere(out, tmp_path):
    write(tmp_path, {"precious": "", "out/notes.txt": ""})
    names = ("../precious", "logs/../../precious", str(tmp_path / "precious"), "notes.txt")
    with (out / ".wheelyard").open("a") as notes:
        notes.writelines("\n" + json.dumps({"name": name, "sha256": ""}) for name in names)
    assert cleared(out) == {"notes.txt"} and (tmp_path / "precious").exists()


def test_what_a_killed_run_left_is_cleared(out):
    write(out, {".0123456789abcdef.partial": "", ".mine.partial": "", "logs/u.log": "half"})
    with (out / ".wheelyard").open("a") as notes:
        notes.write('\n{"name":"logs/u.log","sha256":""}\n{"name":"whe')
    assert cleared(out) == set()
    assert [path.name for path in out.glob(".*.partial")] == [".mine.partial"]


@pytest.mark.parametrize("mark", [{}, {".wheelyard": ""}], ids=["downloaded", "in place"])
def test_a_folder_of_format_1_is_cleared_by_its_record(tmp_path, mark):
    old = json.loads((ROOT / "tests/data/format-1/run.json").read_bytes())
    target = old["targets"][0]
    target["log"] = f"logs/{target['id']}.log"
    target["steps"] = [{"name": "test", "status": "passed", "started": 0, "seconds": 1}]
    wheel = target["artifacts"][0] | {"path": "wheels/old.whl"}
    ours = ("wheels/old.whl", target["log"], f"junit/{target['id']}/own-name.xml", "index.html")
    out = write(tmp_path / "out", dict.fromkeys(ours, old["started"]) | mark)
    target["artifacts"] = [wheel | {"sha256": files.sha256_of(out / "wheels/old.whl")}]
    write(out, {"run.json": json.dumps(old), "wheels/vendor.whl": "", "logs/server.log": ""})
    assert cleared(out) == {"run.json", "wheels/vendor.whl", "logs/server.log"}


@pytest.mark.parametrize("name", ["plan.json", "run.json"])
def test_a_file_with_one_of_our_names_is_not_replaced(cli, name):
    theirs = write("infra", {name: '{"terraform_version": "1.9.0"}'})
    before = tree(theirs)
    assert name in cli("plan", "continuous", demo(), *PY, "-o", theirs, status=2).stderr
    assert tree(theirs) == before


def test_two_runs_cannot_share_a_folder(out):
    with open_output(out), pytest.raises(UsageError, match="another run"):
        cleared(out)


@pytest.mark.slow
def test_a_release_is_built_from_its_sdist_and_survives_refusals_and_being_an_input():
    project = demo({"MANIFEST.in": "", "wheelyard.yaml": "matrix: {python: ['3.12']}"})
    git(project, "tag", "v1.3.0")
    said = wheelyard("run", "release", project, status=1).stderr
    assert "which lacks include/answer.h" in said and "WY_FROM_SDIST=0" in said
    assert "failure recurred" in wheelyard("replay", "build_output", "-C", project, status=1).all

    wheelyard("plan", "release", project, "-o", "plan")
    part = ("run", "release", project, "--plan", "plan/plan.json", "--target", "cp312-x86_64")
    assert "which lacks include/answer.h" in wheelyard(*part, status=1).stderr
    wheelyard(*part, "--set", "WY_FROM_SDIST=0")

    commit(project, {"MANIFEST.in": "include include/*.h"})
    git(project, "tag", "--force", "v1.3.0")
    wheelyard("run", "release", project)
    before = tree("build_output")
    wheelyard("run", "release", project, "--set", "WY_VERSION=1.3.0.dev1", status=1)
    assert tree("build_output") == before

    (sdist,) = Path("build_output/artifacts").iterdir()
    write("build_output", {"index.html": "theirs"})
    assert "has no page" in wheelyard("build", sdist, *PY).stderr
    assert sdist.exists() and wheels() and record()["source"]["kind"] == "sdist"
    assert Path("build_output/index.html").read_text() == "theirs"
