"""The shared compiler cache, replay, exec and bisect."""

from pathlib import Path

import pytest

from support.http import Reply, Server
from support.processes import free_port, is_listening, run, serving, wheelyard
from support.projects import commit, demo, git, setup_py, targets, tree, wheels, write
from support.tools import default_settings, program
from support.wheels import make_wheel
from wheelyard.system.files import sha256_of

pytestmark = pytest.mark.slow
PY = ("--python", "3.12")


@pytest.fixture
def redis(monkeypatch):
    port = free_port()
    with serving(
        [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""],
        lambda: is_listening(port),
    ):
        monkeypatch.setenv("WY_SHARED_CACHE_URL", f"redis://127.0.0.1:{port}")
        yield lambda: int(run(program("redis-cli"), "-p", port, "dbsize").stdout)


def hits_and_misses():
    target = targets()["cp312-x86_64"]
    return target["cache_hits"], target["cache_misses"]


def test_a_second_machine_is_served_by_redis(redis, tmp_path):
    files = {
        f"src/part{n}.cpp": (
            f"#include <Python.h>\n#include <vector>\nint part{n}() {{ return {n}; }}"
        )
        for n in range(4)
    }
    project = demo(
        {**files, "setup.py": setup_py().replace("['src/core.c']", str(["src/core.c", *files]))}
    )
    wheelyard("build", project, *PY, "-e", "cache_read", env={"WY_COMPILER_CACHE_DIR": "first"})
    assert redis() == 0
    wheelyard("build", project, *PY, "-e", "cache_push", env={"WY_COMPILER_CACHE_DIR": "first"})
    stored, digest = redis(), sha256_of(wheels()[0])
    git(".", "clone", project, "other/checkout")
    # The same toolchains at another path, as another machine would have them.
    (tmp_path / "other/cache").mkdir()
    (tmp_path / "other/cache/downloads").symlink_to(default_settings().cache_dir / "downloads")
    wheelyard(
        "build", "other/checkout", *PY, "-e", "cache_read", env={"WY_CACHE_DIR": "other/cache"}
    )
    assert (
        hits_and_misses() == (5, 0) and sha256_of(wheels()[0]) == digest and redis() == stored > 0
    )
    wheelyard(
        "run",
        "release",
        project,
        *PY,
        "-e",
        "cache_push",
        "--set",
        "WY_SDIST=0",
        env={"WY_COMPILER_CACHE_DIR": "third"},
    )
    assert hits_and_misses() == (0, 5)


class HttpCache(Server):
    def answer(self, request):
        return Reply(201 if request.method == "PUT" else 404)


def test_an_http_cache_and_a_dead_one():
    project = demo()
    with HttpCache().listening() as server:
        for env, writes in (("cache_read", False), ("cache_push", True)):
            wheelyard(
                "build",
                project,
                *PY,
                "-e",
                env,
                env={"WY_SHARED_CACHE_URL": server.url, "WY_COMPILER_CACHE_DIR": env},
            )
            assert server.requests and bool(server.writes) == writes
    done = wheelyard(
        "build", project, *PY, "-e", "cache_push", env={"WY_SHARED_CACHE_URL": server.url}
    )
    assert "does not answer" in done.stderr


def test_a_failure_replays_after_the_world_has_moved_on(links, gcs):
    make_wheel(links, "helper", "1", files={"helper.py": "VALUE = 'undeclared_one'"})
    script = setup_py("define_macros=[('VALUE', helper.VALUE)]", "import helper")
    project = demo({"setup.py": script, "envs/default": "WY_BUILD_REQUIRES=helper"})
    write(project, {"include/answer.h": "#define ANSWER VALUE\n"})
    wheelyard("build", project, *PY, status=1)
    make_wheel(links, "helper", "2", files={"helper.py": "VALUE = '2'"})
    commit(project, {"include/answer.h": "#define ANSWER 1\n", "envs/default": "exit 1"})
    before = tree(project)
    gcs.put("run.json", Path("build_output/run.json").read_bytes())
    for where in (
        "build_output/run.json",
        f"{gcs.uri}/run.json",
        f"{gcs.url}/{gcs.bucket}/run.json",
    ):
        done = wheelyard("replay", where, "-C", project, status=1)
        assert "the failure recurred, in build" in done.stdout and "undeclared_one" in done.stderr
    assert tree(project) == before


def test_a_pass_replays_to_the_same_hash_or_names_what_differs():
    project = demo()
    wheelyard("run", "nightly", project, *PY, "--set", "WY_DATE=20260102")
    commit(project, {"include/answer.h": "#define ANSWER 1\n"})
    git(project, "tag", "v1.3.0", "HEAD~")
    assert (
        "the hash matches"
        in wheelyard("replay", Path("build_output/run.json").absolute(), cwd=project).stdout
    )
    assert sha256_of(wheels(project / "build_output/replay")[0]) == sha256_of(wheels()[0])
    wheelyard("build", project, *PY, "--set", "WY_BEFORE_BUILD=date +'#%N' > demo/now.py")
    assert (
        "these members differ: demo/now.py"
        in wheelyard("replay", "build_output", "-C", project).stdout
    )


def test_a_masked_setting_is_asked_for_and_never_run(cli, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter2word")
    setting = ("--set", "WY_BEFORE_BUILD=echo hunter2word; false")
    cli("build", project := demo(), *PY, *setting, status=1)
    again = ("replay", "build_output", "-C", project)
    assert "--set WY_BEFORE_BUILD=" in cli(*again, status=2).stderr
    assert "the failure recurred" in cli(*again, *setting, status=1).stdout


def test_bisect_finds_the_planted_commit_and_nothing_is_uploaded(redis, gcs, pypi, monkeypatch):
    env = (
        f"WY_FINAL_URI={gcs.uri}\nWY_SHARED_CACHE_MODE=push\n"
        "WY_TEST_COMMAND='python -c \"import demo; assert demo.answer() < 11\"'\n"
    )
    project = demo(
        {
            "envs/default": env,
            "include/answer.h": "#define ANSWER 0\n",
            "wheelyard.yaml": "matrix: {python: 3.12}",
        }
    )
    commits = [git(project, "rev-parse", "HEAD")]
    for number in range(1, 17):
        # At the first commit that it will try, the infrastructure is down.
        outage = "WY_RUNNER=docker" if number == 8 else ""
        commits.append(
            commit(
                project,
                {"include/answer.h": f"#define ANSWER {number}\n", "envs/default": env + outage},
                f"number {number}",
            )
        )
    write(project, {"unfinished": "work"})
    monkeypatch.setenv("DOCKER_HOST", "unix:///nonexistent")
    monkeypatch.setenv("WY_COMPILER_CACHE_DIR", "ccache")
    before = tree(project)
    done = wheelyard("bisect", "-C", project, "--good", commits[0], "--job", "nightly")
    assert (
        done.stdout == f"first bad commit: {commits[11]} number 11\n"
        and f"skip: {commits[8]}" in done.stderr
    )
    wheelyard("exec", "-C", project, *PY, "--", "gcc", "-c", "-xc", "include/answer.h")
    wheelyard("shell", project, *PY, input="echo 'int x;' > x.c; gcc -c x.c; exit 7", status=7)
    wheelyard(
        "replay",
        f"build_output/bisect/{commits[0][:12]}",
        "-C",
        project,
        "-e",
        "cache_push",
        env={"WY_COMPILER_CACHE_DIR": "new"},
    )
    assert redis() == 0 and gcs.writes == pypi.writes == [] and tree(project) == before


def test_bisect_with_a_command_checks_both_ends():
    commits = [commit("project", {"number": str(number)}) for number in range(6)]

    def bisect(script, status):
        return wheelyard(
            "bisect",
            "-C",
            "project",
            "--good",
            commits[0],
            "--",
            "bash",
            "-c",
            script,
            status=status,
        ).all

    assert f"first bad commit: {commits[4]}" in bisect(
        "[ $(cat number) -lt 4 ] && [ $WY_NO_UPLOAD = 1 ]", 0
    )
    assert "the good end is bad" in bisect("false", 1) and "the bad end is good" in bisect(
        "true", 1
    )
    among = bisect("[ $(cat number) != 3 ] || exit 125; [ $(cat number) -lt 4 ]", 3).partition(
        "among"
    )[2]
    assert [each in among for each in commits] == [False, False, False, True, True, False]
