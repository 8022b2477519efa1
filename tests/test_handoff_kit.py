"""What handoff.pyz gives cibuildwheel, as cibuildwheel's own code reads it."""

import base64
import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from cibuildwheel.options import CommandLineArguments, Options
from cibuildwheel.platforms import ALL_PLATFORM_MODULES, get_build_identifiers

from support.processes import ROOT, run
from support.projects import PYPROJECT, commit, demo, git, setup_py, write
from support.wheels import make_wheel
from wheelyard.builders.handoff.choice import pinned_version
from wheelyard.builders.handoff.inside.commands import FOLDER, REPORT_MARK
from wheelyard.builders.handoff.inside.main import MANIFEST, Batch

KIT = Path("build_output/handoff.pyz")
MATRIX = "matrix: {python: [3.12, 3.13], platform: [macos, windows]}"
OURS = """
WY_TEST_COMMAND='pytest "$WY_PROJECT_DIR/tests"'
WY_TEST_REQUIRES=(pytest -r tests/needs.txt)
WY_BEFORE_BUILD='echo "$WY_TARGET" > before.txt'
WY_CONFIG_SETTINGS=("setup-args=-Da=b c" setup-args=-Dd)
WY_BUILD_REQUIRES=cython
WY_EXCLUDE_LIBRARIES='nvcuda.dll'
export AWKWARD='it'\\''s "$HOME" `id` \\x' DATA="$WY_PROJECT_DIR/data" CFLAGS=-ours
"""
THEIRS = """
[tool.cibuildwheel]
skip = "*"
test-command = "python {package}/tests/check.py {wheel} #{project}"
test-skip = "cp313-win*"
environment = {CFLAGS = "$CFLAGS -theirs"}
[tool.cibuildwheel.macos]
before-build = "brew install gsl"
"""


class Opened:
    """One target's batch, unpacked as on its machine."""

    def __init__(self, target):
        self.top = Path(f"on {target}").absolute()
        with zipfile.ZipFile(KIT) as kit:
            manifest = json.loads(kit.read(MANIFEST))
            self.batch = next(each for each in manifest["batches"] if target in each["targets"])
            batch = Batch(kit, manifest, self.batch, Path())
            batch.unpack(self.top)
            config = kit.extract(self.batch["config"], "config")
        self.identifier = self.batch["targets"][target]["identifier"]
        self.project = self.top / self.batch["package"]
        self.env = batch.environment({"CIBW_TEST_COMMAND": "stray", "MINE": "1"}, self.top)
        arguments = CommandLineArguments.defaults()
        arguments.config_file, arguments.package_dir = config, self.project
        self.whole = Options(self.batch["platform"], arguments, self.env)
        self.options = self.whole.build_options(self.identifier)
        self.variables = self.options.environment.as_dictionary(self.env)

    def command(self, step, *args, python=sys.executable, **options):
        script = self.top / FOLDER / "commands.py"
        return run(python, script, step, self.identifier, *args, **options)


@pytest.mark.slow
def test_our_settings_are_translated(cli):
    files = {"wheelyard.yaml": MATRIX, "envs/default": OURS}
    project = demo(files, "repository/sub folder")
    shutil.rmtree(project / ".git")
    commit("repository")
    cli("plan", "nightly", project, "--set", "WY_DATE=20270102")
    windows = Opened("cp313-windows-x86_64")
    options, chosen = windows.options, windows.whole.globals
    assert get_build_identifiers(
        ALL_PLATFORM_MODULES["windows"], chosen.build_selector, chosen.architectures
    ) == ["cp312-win_amd64", "cp313-win_amd64"]
    prepared = (windows.project / "pyproject.toml").read_text()
    assert 'version = "1.3.0.dev20270102"' in prepared and '"setuptools", "cython"' in prepared
    assert git(windows.top, "status", "--porcelain") == ""
    assert options.test_requires == ["pytest", "-rsub folder/tests/needs.txt"]
    assert "-Da=b c" in str(options.config_settings) and "-Dd" in str(options.config_settings)
    assert '--exclude "nvcuda.dll"' in options.repair_command
    assert windows.variables["AWKWARD"] == 'it\'s "$HOME" `id` \\x'
    assert windows.variables["DATA"] == f"{windows.project}/data"
    assert windows.variables["SETUPTOOLS_SCM_PRETEND_VERSION_FOR_DEMO"] == "1.3.0.dev20270102"
    assert options.before_build.endswith("before-build cp313-win_amd64")
    windows.command("before-build")
    assert (windows.project / "before.txt").read_text() == "cp313-windows-x86_64\n"


@pytest.mark.slow
def test_the_projects_own_options_go_first(cli):
    exports = "export CIBW_BEFORE_ALL=vcpkg CIBW_BEFORE_ALL_MACOS=brew CIBW_BUILD='*'"
    files = {"wheelyard.yaml": MATRIX, "envs/default": OURS, "envs/py313": exports}
    project = demo(
        files | {"pyproject.toml": "\ufeff" + (PYPROJECT + THEIRS).replace("\n", "\r\n")}
    )
    cli("plan", "continuous", project)
    mac, windows = Opened("cp312-macos-x86_64"), Opened("cp313-windows-x86_64")
    assert (mac.options.before_all, mac.options.before_build) == ("", "brew install gsl")
    assert mac.variables["CFLAGS"] == "-ours -theirs" and mac.options.test_requires == []
    assert mac.whole.build_options("cp313-macosx_x86_64").before_all == "brew"
    assert (windows.options.before_all, windows.options.test_command) == ("vcpkg", "")
    assert [each["has_tests"] for each in windows.batch["targets"].values()] == [True, False]


@pytest.mark.slow
def test_a_container_gets_the_floor_the_engine_and_what_is_passed(cli):
    env = "WY_BUILDER=cibuildwheel WY_PASS_ENV='MI*' WY_CONTAINER_ARGS='--gpus all'\n" + OURS
    env += "export CIBW_MANYLINUX_X86_64_IMAGE=mine CIBW_MY_OWN=1"
    cli("plan", "continuous", demo({"envs/default": env}), "--python", "3.12", "--arch", "s390x")
    linux = Opened("cp312-s390x")
    assert "manylinux2014_s390x" in linux.options.manylinux_images["s390x"]
    assert linux.options.manylinux_images["x86_64"] == "mine" and linux.env["CIBW_MY_OWN"] == "1"
    assert linux.options.container_engine.create_args == ("--gpus", "all")
    inside = linux.options.environment.as_dictionary({})
    assert (inside["MINE"], inside["DATA"]) == ("1", "/project/data")


@pytest.mark.slow
def test_no_secret_is_stored(cli, monkeypatch):
    monkeypatch.setenv("SDK_TOKEN", secret := "s3cr3t-of-the-planner")
    project = demo({"wheelyard.yaml": MATRIX, "envs/default": 'export MY_TOKEN="$SDK_TOKEN"'})
    assert "MY_TOKEN is not carried over" in cli("plan", "continuous", project).stderr
    assert secret.encode() not in KIT.read_bytes()
    said = cli("plan", "continuous", project, "--set", f"WY_BEFORE_BUILD=get {secret}", status=2)
    assert "WY_BEFORE_BUILD holds a secret" in said.stderr


@pytest.mark.slow
def test_each_package_of_a_set_has_its_own_folder_and_version(cli):
    second = PYPROJECT.replace("demo", "extra").replace("1.3.0", "2.1.0")
    files = {"core/pyproject.toml": PYPROJECT, "extra/pyproject.toml": second}
    files |= {f"{name}/setup.py": setup_py() for name in ("core", "extra")}
    jobs = "packages: [core, extra]\nmatrix: {python: [3.12], platform: [windows]}"
    commit("set", files | {"wheelyard.yaml": jobs, "extra/envs/default": "WY_TEST_COMMAND=true"})
    cli("plan", "nightly", "set", "--set", "WY_DATE=20270102")
    for name, version in (("core", "1.3.0"), ("extra", "2.1.0")):
        opened = Opened(f"{name}.cp312-windows-x86_64")
        assert f'"{version}.dev20270102"' in (opened.project / "pyproject.toml").read_text()
        assert (opened.project.name, bool(opened.options.test_command)) == (name, name == "extra")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"cibuildwheel.toml": "[tool.cibuildwheel]\ntest-comand = 'x'"}, "meant 'test-command'"),
        ({"cibuildwheel.toml": "[tool.cibuildwheel]\noverrides = 3"}, "must be a list"),
        ({".cibuildwheel.toml": "test-command = 'x'"}, "has no [tool.cibuildwheel]"),
        ({"envs/macos": "WY_CIBUILDWHEEL_CONFIG=ci/absent.toml"}, "ci/absent.toml cannot be read"),
        ({"envs/default": "WY_BUILD_COMMAND=make"}, "cannot run WY_BUILD_COMMAND"),
    ],
)
def test_options_that_cannot_work_stop_the_plan(cli, files, said):
    project = demo({"wheelyard.yaml": MATRIX, **files})
    assert said in cli("plan", "continuous", project, "--python", "3.12", status=2).stderr
    assert not Path("build_output/plan.json").exists()


def test_the_kit_stands_alone_and_goes_with_its_plan(cli):
    project = demo({"wheelyard.yaml": MATRIX})
    cli("plan", "continuous", project, "--python", "3.12")
    said = run(sys.executable, "-I", "-S", KIT, "--target", "cp27", status=2).stderr
    assert "must name some of: cp312-macos-x86_64, cp312-windows-x86_64" in said
    cli("plan", "continuous", project, "--python", "3.12", "--platform", "manylinux")
    assert not KIT.exists()


def test_the_lock_is_for_the_release_whose_code_reads_the_options():
    lock = (ROOT / "ci/wheelyard/builders/handoff/inside/requirements.txt").read_text()
    assert f"cibuildwheel=={pinned_version()} " in lock


@pytest.mark.slow
@pytest.mark.parametrize("pyproject", [PYPROJECT, PYPROJECT + THEIRS], ids=["ours", "theirs"])
def test_tests_run_against_the_wheel_and_their_reports_come_out(cli, pyproject):
    files = {
        "wheelyard.yaml": MATRIX,
        "envs/default": "WY_TEST_COMMAND='python -m pytest -q tests'",
        "pyproject.toml": pyproject,
        "tests/test_it.py": "import demo\ndef test_it(): assert demo.WHERE == 'the source'\n",
        "tests/check.py": "import os, pytest, sys\nprint(sys.argv[1:])\n"
        "sys.exit(pytest.main([os.environ['WY_PROJECT_DIR'] + '/tests']))",
    }
    cli("plan", "continuous", demo(files), "--python", "3.12")
    mac = Opened("cp312-macos-x86_64")
    shutil.move(mac.top, top := Path("plain").absolute())
    mac.top = top
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    site = next(Path("venv/lib").glob("*/site-packages"))
    pytests = Path(pytest.__file__).parents[1]
    write(site, {"demo/__init__.py": "WHERE = 'the wheel'", "pytest.pth": str(pytests)})
    env = {"PATH": f"{Path('venv/bin').absolute()}:{os.environ['PATH']}"}
    env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    done = mac.command("test", wheel := make_wheel(), python="venv/bin/python", env=env, status=1)
    pieces = (line for line in done.stdout.splitlines() if line.startswith(REPORT_MARK))
    report = b"".join(base64.b64decode(json.loads(p.removeprefix(REPORT_MARK))[2]) for p in pieces)
    assert b"assert 'the wheel' == 'the source'" in report
    assert pyproject == PYPROJECT or f"['{wheel}', '{{project}}']" in done.stdout
