"""A release is held to the last one at its destination."""

import json
import random
import re
import shlex
from pathlib import Path

import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from support.http import Reply, Server
from support.processes import wheelyard
from support.projects import MODULE, PYPROJECT, commit, demo, git, record, setup_py, tree
from support.wheels import make_wheel
from wheelyard.config.values import acknowledgement
from wheelyard.jobs.comparing import _promised
from wheelyard.jobs.definitions import Job, Matrix
from wheelyard.record.comparison import Comparison, Difference
from wheelyard.record.run import Artifact
from wheelyard.release.comparison.differences import Terms, differences
from wheelyard.release.comparison.last import Choice
from wheelyard.release.comparison.slots import Wheel
from wheelyard.release.publishers.remote_zip import save, zip_listing
from wheelyard.report.markdown import as_markdown
from wheelyard.report.model import Summary
from wheelyard.targets.target import HOST_TARGET
from wheelyard.wheel.module_names import extension_modules
from wheelyard.wheel.name import WheelName

X86, ARM = "manylinux_2_17_x86_64", "manylinux_2_17_aarch64"
MIB = 2**20


def wheel(python="cp312", platform=X86, *, size=MIB, modules=("demo._fast",), needs="", label=""):
    tag = python if "-" in python else f"{python.rstrip('t')}-{python}"
    name = WheelName.parse(f"demo-1.0{label}-{tag}-{platform}.whl")
    return Wheel(name, lambda: size, lambda: modules, needs)


def refused(old, new, acknowledged=()):
    terms = Terms("size:demo@1.0", acknowledged, lambda *_: False)
    found = differences(old, new, new[0].requires_python, terms)
    return sorted({each.word for each in found if each.is_refused})


BOTH = [wheel(python, platform) for python in ("cp311", "cp312") for platform in (X86, ARM)]
CASES = {
    "nothing": (BOTH, BOTH, []),
    "more": (BOTH[:1], BOTH, []),
    "a platform": (BOTH, BOTH[::2], ["platform:manylinux-aarch64"]),
    "a Python": (BOTH, BOTH[2:], ["python:3.11"]),
    "a Python on one platform": (BOTH, BOTH[1:], ["python:3.11@manylinux-x86_64"]),
    "a dropped Python": (BOTH[::2], [wheel(needs=">=3.12")], []),
    "a platform of dropped Pythons": ([wheel("cp38", "win32")], [wheel(needs=">=3.9")], []),
    "free threading": ([wheel("cp314"), wheel("cp314t")], [wheel("cp314")], ["python:3.14t"]),
    "PyPy": ([wheel(), wheel("pp311-pypy311_pp73")], [wheel()], ["python:pypy3.11"]),
    "to abi3": (BOTH[::2], [wheel("cp311-abi3")], []),
    "from abi3": ([wheel("cp314-abi3")], [wheel("cp314")], ["python:3.15"]),
    "a later abi3": ([wheel("cp310-abi3")], [wheel("cp311-abi3")], ["python:3.10"]),
    "only a pure fallback": (
        [wheel(), wheel("py3-none", "any", modules=())],
        [wheel("py3-none", "any", modules=())],
        ["platform:manylinux-x86_64"],
    ),
    "an old spelling": ([wheel(platform="manylinux2014_x86_64")], [wheel()], []),
    "glibc": ([wheel()], [wheel(platform="manylinux_2_28_x86_64")], ["floor:manylinux_2_28"]),
    "a second floor": ([wheel()], [wheel(), wheel(platform="manylinux_2_28_x86_64")], []),
    "macOS": (
        [wheel(platform="macosx_10_9_x86_64")],
        [wheel(platform="macosx_10_13_x86_64")],
        ["floor:macos_10_13"],
    ),
    "universal2 split in two": (
        [wheel(platform="macosx_10_9_universal2", size=3 * MIB)],
        [wheel(platform="macosx_10_9_x86_64"), wheel(platform="macosx_11_0_arm64")],
        [],
    ),
    "a module": ([wheel()], [wheel(modules=())], ["module:demo._fast"]),
    "a module on one platform": (
        BOTH[2:],
        [wheel(), wheel(platform=ARM, modules=())],
        ["module:demo._fast@manylinux-aarch64"],
    ),
    "a module on a new Python": (
        [wheel()],
        [wheel(), wheel("cp315", modules=())],
        ["module:demo._fast@cp315"],
    ),
    "a module of another system": ([wheel()], [wheel(), wheel(platform="win32", modules=())], []),
    "a module of another variant": (
        [wheel(label="+cpu", modules=()), wheel(label="+gpu", size=9 * MIB)],
        [wheel(label="+gpu", size=9 * MIB), wheel(label="+cpu", modules=())],
        [],
    ),
    "a platform of one variant": (
        [wheel(platform=each, label=label) for each in (X86, ARM) for label in ("+cpu", "+gpu")],
        [wheel(label="+cpu"), wheel(platform=ARM, label="+cpu"), wheel(label="+gpu")],
        ["platform:manylinux-aarch64"],
    ),
    "growth": ([wheel()], [wheel(size=2 * MIB)], ["size:demo@1.0"]),
    "shrinking": ([wheel(size=3 * MIB)], [wheel()], ["size:demo@1.0"]),
    "slow growth": ([wheel(size=50 * MIB)], [wheel(size=60 * MIB)], []),
    "a small wheel's growth": ([wheel(size=9000)], [wheel(size=90_000)], []),
}


@pytest.mark.parametrize(("old", "new", "words"), CASES.values(), ids=CASES)
def test_what_is_gone_needs_its_word(old, new, words):
    assert refused(old, new) == words


releases = st.lists(
    st.builds(
        wheel,
        st.sampled_from(["cp311", "cp312", "cp314t", "cp312-abi3", "py3-none"]),
        st.sampled_from([X86, ARM, "manylinux_2_28_x86_64", "win32", "macosx_11_0_universal2"]),
        size=st.sampled_from([MIB, 5 * MIB]),
        modules=st.sets(st.sampled_from("ab")),
    ),
    min_size=1,
    max_size=4,
    unique_by=lambda each: each.name,
)


@settings(max_examples=25)
@given(releases, releases)
def test_the_words_of_a_refusal_lift_it_and_no_fewer_do(old, new):
    words = refused(old, new)
    assert refused(old, new, list(map(acknowledgement, words))) == []
    assert not words or refused(old, new, words[1:])
    assert refused(old, old) == []


@pytest.mark.parametrize(
    ("version", "last"),
    [
        ("2.1", "2.0"),
        ("1.2.5", "1.2.4"),
        ("2.0", "1.2.4"),
        ("2.0.post1", "2.0"),
        ("2.1.dev20260131", "2.0.dev20250101"),
        ("1.2.5.dev1", "1.2.4"),
        ("1.2.4", "1.0rc1"),
        ("0.9", None),
    ],
)
def test_the_last_release_is_the_one_below_of_the_same_kind(version, last):
    there = [Version(each) for each in ("1.0rc1", "1.2.4", "2.0.dev20250101", "2.0rc1", "2.0")]
    assert next(iter(Choice.below(version).ranked(there)), None) == (last and Version(last))


def test_a_part_of_a_job_has_lost_only_what_the_whole_job_lacks():
    matrix = Matrix(("3.11", "3.12"), ("manylinux", "macos"), ("x86_64",))
    job = Job("release", matrix=matrix, expect=("*-win32.whl",))
    built = Artifact(str(wheel().name), "wheel", MIB, "", "demo", "1.0")
    promised = _promised(job, matrix.targets(HOST_TARGET), [built])
    old = [*BOTH, wheel("cp310"), wheel(platform="macosx_11_0_x86_64"), wheel(platform="win32")]
    found = differences(old, [wheel()], "", Terms("", (), promised))
    assert [d.word for d in found if d.word] == ["platform:manylinux-aarch64", "python:3.10"]


def test_modules_are_known_by_name_on_every_system():
    members = [
        *("a/_c.cpython-312-x86_64-linux-gnu.so", "a/_d.abi3.so", "a/_e.cp312-win_amd64.pyd"),
        *("a/f/__init__.pyd", "a-1.data/platlib/g.so", "a/libh.cpython-312-darwin.so"),
        *(
            "a/libplain.so",
            "a.libs/libz-1234abcd.so",
            "a/f00d__mypyc.abi3.so",
            "a/x.1.so",
            "a/b.py",
        ),
    ]
    assert extension_modules(members) == ("a._c", "a._d", "a._e", "a.f", "a.libh", "g")


def publish(cli, version, tags, *options, modules=("_fast",), status=0):
    files = {"demo/__init__.py": "", **{f"demo/{name}.pyd": "" for name in modules}}
    paths = [make_wheel(version, version=version, tag=f"py3-none-{t}", files=files) for t in tags]
    return cli("publish", "--no-install", *paths, *options, status=status)


def line_in(text):
    return re.search(r"WY_ACKNOWLEDGE\+=\(.*\)", text)[0]


def test_a_store_refuses_until_the_line_is_added(cli, monkeypatch):
    monkeypatch.setenv("WY_FINAL_URI", "store")
    publish(cli, "1.0", ["win32", "win_amd64"])
    before = tree("store")
    said = publish(cli, "1.1", ["win_amd64"], modules=(), status=1).stderr
    assert "platform windows-i686 is gone" in said and "module demo._fast is gone" in said
    assert tree("store") == before
    Path("envs").mkdir()
    Path("envs/default").write_text(line_in(said))
    publish(cli, "1.1", ["win_amd64"], modules=())


def test_files_that_join_a_version_owe_it_no_platform(cli, monkeypatch):
    monkeypatch.setenv("WY_FINAL_URI", "store")
    publish(cli, "1.0", ["win32", "win_amd64"])
    publish(cli, "1.1", ["win32"], "--set", "WY_ACKNOWLEDGE=platform:*")
    assert "is gone" in publish(cli, "1.1", ["win_amd64"], modules=(), status=1).stderr
    publish(cli, "1.1", ["win_amd64"])


def test_a_store_of_the_first_release_has_its_wheels_read(cli, monkeypatch):
    monkeypatch.setenv("WY_FINAL_URI", "store")
    publish(cli, "1.0", ["win32"])
    manifest = json.loads((path := Path("store/demo/1.0/manifest.json")).read_text())
    del manifest["files"][0]["artifact"]["modules"]
    path.write_text(json.dumps(manifest))
    assert "module:demo._fast" in publish(cli, "1.1", ["win32"], modules=(), status=1).stderr


def test_a_yanked_or_damaged_release_is_passed_over(cli, monkeypatch):
    monkeypatch.setenv("WY_FINAL_URI", "store")
    publish(cli, "1.0", ["win32"])
    publish(cli, "1.1", ["win32"], modules=("_fast", "_mistake"))
    cli("yank", "1.1", "--name", "demo")
    publish(cli, "1.2", ["win32"])
    Path("store/demo/1.2/manifest.json").write_text("{")
    assert "differs from 1.0" in publish(cli, "1.3", ["win32"], modules=(), status=1).stderr


def test_an_index_is_compared_with_too(cli, pypi):
    publish(cli, "1.0", ["win32"], "--set", "WY_FINAL_URI=first")
    written = len(pypi.writes)
    said = publish(cli, "1.1", ["win32"], "--set", "WY_FINAL_URI=second", modules=(), status=1)
    assert f"demo differs from 1.0 at {pypi.url}" in said.stderr and len(pypi.writes) == written


@pytest.mark.parametrize("sends_ranges", [True, False])
def test_a_remote_wheel_is_listed_from_its_tail(sends_ranges):
    files = {f"demo/{n:0>200}.py": "" for n in range(1500)}
    data = make_wheel(files={"demo/big": random.Random(0).randbytes(8 * MIB), **files}).read_bytes()
    sent = []

    class Files(Server):
        def answer(self, request):
            start, end = map(int, re.findall(r"\d+", request.headers["Range"]))
            sent.append(body := data[start : end + 1] if sends_ranges else data)
            where = {"Content-Range": f"bytes {start}-{end}/{len(data)}"}
            return Reply(206, body, where) if sends_ranges else Reply(200, body)

    with Files().listening() as server, requests.Session() as session:
        session.trust_env = False
        found = zip_listing(
            lambda part, copy: save(session.get(server.url, headers={"Range": part}), copy)
        )
    assert found.size == len(data) and set(files) < set(found.names)
    assert sum(map(len, sent)) < (len(data) / 3 if sends_ranges else len(data) + 1)


def test_the_table_is_short_and_keeps_a_records_text_as_text():
    sizes = [Difference("size", f"place{n}", "1 B", "1 B (+0%)") for n in range(50)]
    lost = Difference("module a|b`\n/close", "", "present", "gone", "module:$(x)")
    jobs = [Comparison("demo", "1.0", each, (*sizes, lost)) for each in ("store", "index")]
    text = as_markdown(Summary(comparisons=jobs))
    rows = [line for line in text.splitlines() if line.startswith("|")]
    assert len(rows) == 14 and {row.count("|") for row in rows} == {6}
    assert "**refused**" in rows[2] and "And 39 more rows." in text and "\n/close" not in text
    assert shlex.split(line_in(text).partition("(")[2][:-1]) == ["module:$(x)"]


@pytest.mark.slow
def test_a_build_that_silently_loses_an_optional_extension_is_stopped(tmp_path, links):
    script = setup_py().replace("[core]", "[core, Extension('demo._fast', ['f.c'], optional=True)]")
    files = {
        "setup.py": script,
        "f.c": MODULE.replace("_core", "_fast").replace('#include "answer.h"', "#define ANSWER 1"),
        "wheelyard.yaml": "matrix: {python: 3.12}",
        "envs/release": f"WY_FINAL_URI={tmp_path}/store\nWY_SDIST=0",
    }
    git(project := demo(files), "tag", "v1.3.0")
    wheelyard("run", "release", project, "--upload")
    before = tree("store")
    commit(project, {"f.c": "#error", "pyproject.toml": PYPROJECT.replace("1.3.0", "1.4.0")})

    on_gitlab = {"GITLAB_CI": "true", "CI_MERGE_REQUEST_IID": "7"}
    wheelyard("run", "presubmit", project, env=on_gitlab)
    table = wheelyard("report", "build_output", "--format", "markdown").stdout
    assert "| `demo 1.3.0` | `module demo._fast` | `present` | `gone` | **refused** |" in table
    assert "`size on manylinux-x86_64`" in table

    git(project, "tag", "v1.4.0")
    for options in ([], ["--upload"]):
        said = wheelyard("run", "release", project, *options, status=1).stderr
        assert line_in(said) == "WY_ACKNOWLEDGE+=(module:demo._fast)"
    assert record()["targets"][0]["status"] == "passed" and tree("store") == before
    wheelyard("promote", "--plan", "build_output/plan.json", "--set", "WY_ACKNOWLEDGE=module:*")
    assert list(Path("store/demo/1.4.0").glob("*.whl"))
