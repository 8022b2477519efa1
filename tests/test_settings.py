import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from settings_reference import REFERENCE, declared, render
from support.processes import ROOT, WHEELYARD, run
from support.projects import write
from wheelyard.config import bash
from wheelyard.config.layers import Layers, carried_overrides, require_agreement
from wheelyard.config.settings import NAMES, RELEASE_NAMES
from wheelyard.errors import UsageError
from wheelyard.record.run import Value
from wheelyard.system import masking
from wheelyard.targets.target import Target


def resolve(text, **more):
    write("envs", {"default": text, **more})
    return Layers(Path.cwd(), Path("out").absolute()).resolve()


def test_the_defaults_declare_and_explain_every_setting():
    entries = [entry for section in declared().values() for entry in section]
    assert sorted(name for name, _, _ in entries) == sorted(NAMES)
    assert all(len(about) > 20 for _, _, about in entries)


def test_the_reference_is_current():
    assert REFERENCE.read_text() == render(), "run scripts/settings_reference.py"


def test_layers_apply_in_order(cli):
    names = ("default", "py312", "linux_aarch64", "nightly", "mine", "py313")
    write("envs", {name: f'WY_PASS_ENV="$WY_PASS_ENV {name}"\n' for name in names})
    write(".", {"elsewhere.env": '\nWY_PASS_ENV+=" path"'})
    done = cli(
        "env",
        "--json",
        "--python",
        "3.12",
        "--arch",
        "aarch64",
        "-e",
        "nightly,mine",
        "-e",
        "./elsewhere.env",
    )
    values = json.loads(done.stdout)
    assert values["WY_PASS_ENV"] == {
        "value": " default py312 linux_aarch64 nightly mine path",
        "origin": "elsewhere.env:2",
    }
    assert values["WY_NIGHTLY"] == {"value": "1", "origin": "(built-in) envs/nightly:2"}


def test_layers_see_overrides_and_cannot_change_them(cli, monkeypatch):
    write(
        "envs",
        {
            "default": (
                "WY_LOCAL_VERSION=env\nWY_MAIN_BRANCH=env\n"
                'WY_IMAGE="$WY_LOCAL_VERSION/$WY_MAIN_BRANCH"'
            )
        },
    )
    monkeypatch.setenv("WY_LOCAL_VERSION", "exported")
    monkeypatch.setenv("WY_MAIN_BRANCH", "exported")
    values = json.loads(cli("env", "--json", "--set", "WY_MAIN_BRANCH=given").stdout)
    assert values["WY_IMAGE"]["value"] == "exported/given"
    assert [values[name]["origin"] for name in ("WY_LOCAL_VERSION", "WY_MAIN_BRANCH")] == [
        "the environment",
        "--set",
    ]


RICH = """\
source common
. "$(dirname "${BASH_SOURCE[0]}")/other"
if [[ $(echo yes) =~ ^(y)es ]]; then WY_MAIN_BRANCH=${BASH_REMATCH[1]}; fi
case $WY_ARCH in
  *) declare WY_MAX_WHEEL_SIZE=2MB ;;
esac
WY_TEST_REQUIRES=(pytest "numpy >= 2"
  café)
WY_TEST_COMMAND='one
two'
if found=$(false); then exit 1; fi
maybe=$(false) || maybe=fallback
export CFLAGS="-D$maybe $(grep nothing /dev/null || true)"
[[ -n ${UNSET:-} ]] && WY_JOBS=3
"""
SIBLINGS = {"common": "WY_JOBS=7\n", "other": "set_it() { WY_BUILD_NUMBER=$1; }\nset_it 4\n"}


@pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda t: t.replace("\n", "\r\n"),
        lambda t: "\ufeff" + t,
        lambda t: "\ufeff" + t.replace("\n", "\r\n"),
    ],
    ids=["clean", "crlf", "bom", "both"],
)
def test_real_bash_however_the_file_was_saved(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "mon projét", {"x": ""}))
    config = resolve(saved(RICH), **{name: saved(text) for name, text in SIBLINGS.items()})
    settings = config.settings
    assert (settings.jobs, settings.build_number, settings.main_branch) == (7, "4", "y")
    assert settings.max_wheel_size == 2_000_000
    assert settings.test_requires == ("pytest", "numpy >= 2", "café")
    assert settings.test_command == "one\ntwo"
    assert config.exports == {"CFLAGS": "-Dfallback "}
    origins = [
        config.values[name].origin for name in ("WY_JOBS", "WY_MAX_WHEEL_SIZE", "WY_BUILD_NUMBER")
    ]
    assert origins == ["envs/common:1", "envs/default:5", "envs/other:1"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("""WY_WAIVE='a "b c"'; WY_WAIVE+=(d "e f")""", ("a", "b c", "d", "e f")),
        ("""WY_WAIVE=(a "b c"); WY_WAIVE="$WY_WAIVE d" """, ("a", "b c", "d")),
        ("""WY_WAIVE=(a b); WY_WAIVE+=" c" """, ("a", "b", "c")),
        ("WY_WAIVE=(a b); WY_WAIVE=c", ("c",)),
        ("""WY_WAIVE=(a "b c"); WY_WAIVE=(z "${WY_WAIVE[@]}")""", ("z", "a", "b c")),
        ("WY_WAIVE+=(a); WY_WAIVE=()", ()),
        ("WY_WAIVE=(); WY_WAIVE+=(a)", ("a",)),
    ],
)
def test_a_list_may_change_form(text, expected):
    assert resolve(text).settings.waive == expected


def test_a_no_break_space_does_not_silently_join_a_lists_words(cli):
    said = cli("env", "--set", "WY_TEST_REQUIRES=pytest\xa0numpy", status=2).stderr
    assert "no-break space" in said


@given(st.lists(st.text("ab '\"\\$*é>;", min_size=1, max_size=6), max_size=4))
def test_an_array_keeps_its_words(words):
    assert resolve(f"WY_WAIVE=({shlex.join(words)})").settings.waive == tuple(words)


@pytest.mark.parametrize(
    ("line", "problem", "fix"),
    [
        ("WY_MAX_WEEL_SIZE=1MB", "is not a setting", "Did you mean WY_MAX_WHEEL_SIZE?"),
        ("WY_IMAGE=$NOWHERE", "NOWHERE is not defined", "${NOWHERE:-}"),
        ("export X=$(echo $WY_ARHC)", "WY_ARHC is not defined", "Did you mean WY_ARCH?"),
        ("false", "`false` failed", "|| true"),
        ("false | cat", "failed", "|| true"),
        ("export X=$(cat missing)", "No such file", "|| true"),
        ("export X=$(exit 3)", "failed", "|| true"),
        ('X="$(false)$(true)"', "failed", "|| true"),
        ("WY_MAX_WHEEL_SIZE=100", "cannot be '100'", "100MiB"),
        ("WY_DATE=20260230", "cannot be", "YYYYMMDD"),
        ("WY_RUNNER=(docker host)", "not an array", 'WY_RUNNER="..."'),
        ("WY_FINAL_URI=gs:///prefix", "cannot be", "gs://"),
        ("WY_JOBS = 1", "not an assignment", "WY_JOBS=1"),
        ("WY_JOBS= 1", "not an assignment", "WY_JOBS=1"),
        ("export WY_JOBS = 1", "not an assignment", "WY_JOBS=1"),
        ("WY_TEST_COMMAND=pytest tests_x", "failed", "quotes"),
        ("source default", "makes a loop", "third file"),
        ("source absent", "cannot source absent", "Paths start"),
        ('WY_IMAGE="open', "unexpected EOF", "unclosed quote"),
        ("fi", "syntax error", "Envs are bash"),
        ("exit 0", "ended the shell", "`return`"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_mistake_names_file_line_and_fix(cli, line, problem, fix, newline):
    write("envs", {"default": newline.join(["# first", "WY_JOBS=2", line, ""])})
    said = cli("env", status=2).stderr
    assert re.match(r"error: envs/default:3: ", said), said
    assert problem in said and fix in said


def test_other_mistakes(cli, monkeypatch):
    assert "Did you mean nightly?" in cli("env", "-e", "nightyl", status=2).stderr
    assert "Did you mean WY_JOBS?" in cli("env", "--set", "WY_JOB=1", status=2).stderr
    assert "Use one of the two" in cli("env", "-e", "nightly,release", status=2).stderr
    write("envs", {"wide": "WY_JOBS=1\n".encode("utf-16"), "hangs": "\nsleep 100\n"})
    assert "UTF-8" in cli("env", "-e", "wide", status=2).stderr
    monkeypatch.setattr(bash, "TIMEOUT_SECONDS", 1)
    assert "envs/hangs:2: `sleep 100` timed out" in cli("env", "-e", "hangs", status=2).stderr


def test_an_env_may_choose_the_target():
    config = resolve("WY_PYTHON=3.13", py313="WY_JOBS=13")
    assert (config.target.python, config.settings.jobs) == ("3.13", 13)


def test_the_compiler_cache_follows_the_cache(monkeypatch):
    assert (
        resolve("WY_CACHE_DIR=here").settings.compiler_cache_dir == Path("here/ccache").absolute()
    )


def test_destinations_must_agree():
    write("envs", {"py312": "WY_FINAL_URI=gs://other"})
    layers = Layers(Path.cwd(), Path.cwd())
    with pytest.raises(
        UsageError, match=r"WY_FINAL_URI is .* but 'gs://other' for cp312-x86_64 \(envs/py312:1\)"
    ):
        require_agreement([layers.resolve(Target(python, "x86_64")) for python in ("3.11", "3.12")])


def test_secrets_are_not_shown_and_envs_get_no_upload_token(cli, monkeypatch):
    monkeypatch.setenv("TWINE_PASSWORD", "upload-token")
    monkeypatch.setenv("MY_SECRET", "hunter2hunter2")
    text = (
        "WY_SHARED_CACHE_URL=redis://:letmein@cache\n"
        'WY_BEFORE_BUILD="x $MY_SECRET ${TWINE_PASSWORD:-unseen}"\n'
    )
    write("envs", {"default": text + "export API_TOKEN=written-here"})
    shown = cli("env").stdout + cli("env", "--json").stdout
    assert "x *** unseen" in shown and "redis://***@cache" in shown
    assert not re.search("letmein|hunter2|upload-token|written-here", shown)


@pytest.mark.parametrize(
    "text",
    [
        "export FAST=1",
        "export NOTE='not OTHER' FAST",
        'name=FAST; declare -x "$name=1"',
        "export $(echo FAST=1)",
        "set -a; FAST=1; set +a",
    ],
)
def test_an_export_arrives_when_the_caller_has_the_same_value(text, monkeypatch):
    monkeypatch.setenv("FAST", "1")
    monkeypatch.setenv("OTHER", "1")
    exports = resolve(f"OTHER=1 true\n{text}").exports
    assert exports["FAST"] == "1" and set(exports) <= {"FAST", "NOTE"}


def test_settings_need_no_room_on_disk():
    write("envs", {"default": "WY_WAIVE='a b'\r\nWY_WAIVE+=(c)\r\n"})
    limited = ("bash", "-c", 'ulimit -f 0; exec "$@"', "-", *WHEELYARD)
    assert "WY_WAIVE='a b c'" in run(*limited, "env").stdout


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *[(name, "default") for name in ("default.sh", "Default", "defaults", "defualt")],
        *[(name, "py312") for name in ("py3.12", "python312.env", "cp312")],
        *[(name, "linux_aarch64") for name in ("linux-aarch64", "linux_arm64", "aarch64")],
        ("release.sh", "release"),
        *[(name, None) for name in ("default~", "default_gpu", "py39", "cuda", "README.md")],
    ],
)
def test_a_near_miss_of_a_layer_is_pointed_out(cli, name, meant):
    write("envs", {name: ""})
    warning = f"warning: envs/{name} is not read. Did you mean to name it envs/{meant}?\n"
    assert cli("env").stderr == (warning if meant else "")


def test_a_clone_of_wheelyard_has_no_near_miss(cli):
    write(".", {"envs/defaults": (ROOT / "envs/defaults").read_text()})
    assert cli("env").stderr == ""


def test_a_file_that_is_read_is_no_near_miss(cli):
    write("envs", {"default": "source defaults.sh", "defaults.sh": "", "aarch64": ""})
    assert cli("env", "-e", "aarch64").stderr == ""


def test_a_withheld_value_is_marked_and_never_used(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "wheels")
    masking.known_secrets.cache_clear()
    text = "WY_FINAL_URI=/www/wheels; WY_TEST_COMMAND='test wheels'; WY_BEFORE_BUILD='echo ***'"
    recorded = resolve(text).masked_values
    monkeypatch.delenv("DB_PASSWORD")
    masking.known_secrets.cache_clear()
    assert recorded["WY_FINAL_URI"] == Value("/www/***", "envs/default:1", withheld=True)
    layers = Layers(Path.cwd(), Path.cwd(), recorded=recorded)
    with pytest.raises(UsageError, match="--set WY_FINAL_URI"):
        layers.resolve()
    given = layers.overriding("--set", WY_FINAL_URI="/www/wheels")
    with pytest.raises(UsageError, match="WY_TEST_COMMAND"):
        given.resolve()
    settings = replace(given, needs=RELEASE_NAMES).resolve().settings
    assert (settings.test_command, settings.before_build) == ("", "echo ***")
    assert replace(layers, envs=("default",)).resolve().settings.final_uri == "/www/wheels"


def test_an_unmarked_mask_counts_as_withheld():
    planned = {"WY_TEST_COMMAND": Value("test ***", "--set")}
    with pytest.raises(UsageError, match="withheld"):
        Layers(Path.cwd(), Path.cwd(), recorded=planned).resolve()
    with pytest.raises(UsageError, match="withheld"):
        carried_overrides(planned, {})
    own = {"WY_TEST_COMMAND": Value("test wheels", "--set")}
    assert carried_overrides(planned, own) == own
