import re
import shutil
import sys
from pathlib import Path

import pytest

from support.installs import as_nobody, installed, public_folder
from support.processes import ROOT, run, wheelyard
from support.projects import commit, example, git, wheels
from wheelyard.system.files import sha256_of

JOB = ("run", "nightly", "--python", "3.12")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_installed_outside_the_checkout(kind, tmp_path):
    for name in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (ROOT / name).exists():
            Path("copy", name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, Path("copy", name))
    commit("copy")
    requirement = f"git+{(tmp_path / 'copy').as_uri()}"
    if kind != "git":
        run(sys.executable, "-m", "uv", "build", f"--{kind}", "copy", "--out-dir", "dist")
        (requirement,) = Path("dist").glob("wheelyard*")
    command = installed(tmp_path, requirement, sys.executable)
    shutil.rmtree("copy")
    run(command, *JOB, project := example())
    assert b"tally-1.3.0.dev" in Path("build_output/store/final/index.html").read_bytes()
    run(command, "init", project)
    assert tmp_path.as_uri() in (project / ".github/workflows/wheelyard-checks.yml").read_text()


@pytest.mark.system
def test_an_ordinary_user_with_no_compiler_and_awkward_paths_gets_the_same_wheel():
    with public_folder() as folder:
        project = example(folder / "mon projét")
        wheelyard(*JOB, project, "--set", "WY_DATE=20260102")
        (folder / "bin").mkdir()
        for path in Path("/usr/bin").iterdir():
            if not re.search(
                r"(^|-)(g?cc|[gc]\+\+|cpp|clang.*|c[89]9|as|ld.*|ar|strip|c?make|python.*|pkg-?conf.*)(-\d+)?$",
                path.name,
            ):
                (folder / "bin" / path.name).symlink_to(path)
        (folder / "tëmp dir").mkdir()
        command = installed(folder, ROOT)
        options = as_nobody(folder, {"TMPDIR": str(folder / "tëmp dir"), "TZ": "Asia/Tokyo"})
        options["env"]["PATH"] = str(folder / "bin")
        run(command, *JOB, "--set", "WY_DATE=20260102", cwd=project, umask=0o027, **options)
        assert sha256_of(wheels(project / "build_output")[0]) == sha256_of(wheels()[0])
