"""Indexes, the machine's programs and libraries, and the source: only what a build is told."""

import os
import re
from pathlib import Path

import pytest

from support.processes import wheelyard
from support.projects import MODULE, answers, demo, setup_py, write
from support.wheels import make_wheel
from wheelyard.errors import UsageError
from wheelyard.runners.host_programs import is_hidden, stand_ins
from wheelyard.runners.indexes import indexes_for

PY = ("--python", "3.12")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    for name in ("PIP_CONFIG_FILE", "UV_CONFIG_FILE", "UV_NO_CONFIG"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


def test_which_index_wins(home):
    def default(**given):
        found = indexes_for(given, home / "project")
        own = [each["url"] for each in found.uv_settings.get("index", ()) if each.get("default")]
        for_uv = found.variables.get("UV_INDEX_URL") or own[0]
        assert found.variables["PIP_INDEX_URL"] == for_uv
        return for_uv

    conf = "\ufeff[global]\r\nindex_url = http://pip/%2f\r\nextra-index-url =\r\n http://a\r\n http://b\r\n"
    write(home, {"config/pip/pip.conf": conf})
    assert default() == "http://pip/%2f"
    assert indexes_for({}, home).variables["UV_EXTRA_INDEX_URL"] == "http://a http://b"
    write(home, {"config/uv/uv.toml": '[[index]]\nurl = "http://user"\ndefault = true'})
    assert default() == "http://user"
    write(home, {"project/pyproject.toml": '[[tool.uv.index]]\nurl = "own"\ndefault = true'})
    assert default() == str(home / "project/own")
    assert default(PIP_INDEX_URL="http://variable") == "http://variable"


@pytest.mark.parametrize(
    "files", [{"config/pip/pip.conf": "index-url = x"}, {"uv.toml": "index = [{name = 'x'}]"}]
)
def test_a_broken_configuration_is_named(home, files):
    with pytest.raises(UsageError, match=f"{next(iter(files))} cannot be read"):
        indexes_for({}, write(home, files))


def test_which_programs_are_hidden(tmp_path):
    hidden = "gcc cc c++ g++-12 x86_64-linux-gnu-gcc-12 clang++ cargo rustc go nvcc gfortran h5cc"
    hidden += " pg_config xml2-config llvm-config-14 python3.11-config pkgconf ld.gold"
    assert all(is_hidden(name, ()) for name in hidden.split())
    shown = "git perl bash ldconfig ldd cat sed awk m4 patch gzip gio cargo-x base64 ccache gpg"
    assert not any(is_hidden(name, ()) for name in shown.split())
    write(".", {"a/cargo": "", "a/pg_config": "", "a/git": "", "b/perl": ""})
    found = stand_ins(f"{tmp_path}/a:{tmp_path}/b:/no/such", ["pg_*"], tmp_path / "links")
    assert [sorted(os.listdir(each)) for each in found.values()] == [["git", "pg_config"], ["perl"]]


@pytest.mark.slow
def test_programs_libraries_and_the_projects_own_index(links, tmp_path, monkeypatch):
    make_wheel(Path("project/vendor"), "helper", "1")
    script = "#!/bin/sh\necho $LD_LIBRARY_PATH\n"
    for program in write("bin", {"a-config": script, "b-config": script}).iterdir():
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    env = """WY_HOST_PROGRAMS=b-config WY_BUILD_REQUIRES=helper
export LD_LIBRARY_PATH=/the/users
WY_BEFORE_BUILD='echo "int n(void) { return 42; }" |
  $CC -shared -fPIC -xc - -o $WY_PREFIX/lib/libn.so
  echo "int n(void); int main(void) { return n() - 42; }" | $CC -xc - -ln -o probe && ./probe
  ! type a-config gfortran && test "$(b-config)" = /the/users && python -c "import helper"'"""
    files = {
        "envs/default": env,
        "uv.toml": 'find-links = ["vendor"]',
        "setup.py": setup_py("libraries=['n']"),
        "include/answer.h": "int n(void);\n#define ANSWER n()",
    }
    said = wheelyard("build", demo(files), *PY, *answers(42)).stderr
    assert "libn.so is bundled with no licence text" in said


@pytest.mark.slow
def test_tests_cannot_import_what_the_wheel_left_out(links):
    tests = """
import importlib, demo, helpers
def error(action):
    try: action()
    except ModuleNotFoundError as error: return str(error)
assert "not in the wheel" in error(demo.later)
assert "not in the wheel" in error(lambda: importlib.import_module("in_src"))
assert demo.plugin("more_helpers")
"""
    package = "import importlib\ndef later(): import forgotten\n"
    package += "plugin = lambda n: importlib.import_module(n)"
    files = dict.fromkeys(("helpers.py", "more_helpers.py", "forgotten/a.py", "src/in_src.py"), "")
    files |= {"demo/__init__.py": package, "run.py": tests}
    wheelyard("build", demo(files), *PY, "--set", "WY_TEST_COMMAND=PYTHONPATH=src python run.py")


@pytest.mark.slow
def test_a_package_that_comes_after_another_and_scripts_that_fail_to_load(links, cli):
    make_wheel(links, "host", "1", files={"host/__init__.py": "import builtins; builtins.HOST = 1"})
    scripts = "[console_scripts]\ngood = demo:f\nlazy = demo.cli:main\nplain = demo:value\n"
    files = {
        "demo/__init__.py": "value = HOST\ndef f(): pass",
        "demo/cli.py": "import demo.absent\ndef main(): pass",
        "demo-1.0.dist-info/entry_points.txt": scripts,
    }
    wheel = make_wheel(Path(), "demo", "1.0", files=files)
    assert "[import] demo" in cli("check", wheel, *PY, status=1).stdout
    options = ("--set", "WY_CHECK_REQUIRES=host", "--set", "WY_CHECK_AFTER=host")
    said = cli("check", wheel, *PY, *options, status=1).stdout
    assert re.findall(r"error \[(\S+)\] (\w+)", said) == [
        ("entry-point-target", "lazy"),
        ("entry-point-target", "plain"),
    ]


@pytest.mark.slow
def test_a_version_that_is_compiled_in_must_follow_a_nightly(links):
    source = MODULE.replace("PyLong_FromLong(ANSWER)", 'PyUnicode_FromFormat("1.%d.0", 3)')
    package = "from demo._core import answer\n__version__ = answer()"
    project = demo({"src/core.c": source, "demo/__init__.py": package})
    said = wheelyard("run", "nightly", project, *PY, status=1).stderr
    assert "[version-stale] demo/__init__.py: at run time" in said


@pytest.mark.slow
@pytest.mark.parametrize("place", ["os.getcwd()", "sys.prefix"])
def test_a_wheel_that_needs_a_folder_of_its_build_fails_the_gate(place):
    bakes = f"import os, sys\nprint(f'import os; os.listdir({{{place}!r}})', file=open(INIT, 'a'))"
    project = demo({"setup.py": setup_py(before=f"INIT = 'demo/__init__.py'\n{bakes}")})
    done = wheelyard("build", project, "--python", "3.12", status=1)
    assert "fails the gate" in done.stderr and "FileNotFoundError" in done.stderr
