import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
import requests

from support import engines
from support.installs import NOBODY, as_nobody, installed, public_folder
from support.processes import (
    ROOT,
    WHEELYARD,
    free_port,
    is_compiling,
    is_listening,
    processes_mentioning,
    run,
    serving,
    wait_until,
    wheelyard,
)
from support.projects import MODULE, SLOW_C, answers, demo, example, targets, wheels, write
from support.tools import lock_of
from wheelyard.runners import image

pytestmark = pytest.mark.system
PY = ("--python", "3.12")
BOTH = (*PY, "--arch", "x86_64,aarch64")


@pytest.fixture(scope="module", params=["docker", "podman"])
def running(request):
    with getattr(engines, request.param)() as env:
        env["IMAGE"] = wheelyard(
            "image", "build", ROOT / "examples/tally", *BOTH, env=env
        ).stdout.strip()
        yield env


@pytest.fixture
def engine(running, monkeypatch, tmp_path):
    for name, value in {**running, "WY_COMPILER_CACHE_DIR": str(tmp_path / "ccache")}.items():
        monkeypatch.setenv(name, value)
    yield running["WY_RUNNER"]
    assert run(running["WY_RUNNER"], "ps", "--all", "--quiet").stdout == ""


def test_both_architectures_give_the_hosts_bytes(engine):
    project = example()
    options = (
        *BOTH,
        "--set",
        "WY_TEST_REQUIRES=",
        "--set",
        "WY_TEST_COMMAND=python -c 'import tally; assert tally.total(\"1\") == 1'",
    )
    wheelyard("build", project, *options)
    image_id = json.loads(run(engine, "image", "inspect", os.environ["IMAGE"]).stdout)[0]["Id"]
    assert all(target["image_id"].endswith(image_id) for target in targets().values())
    done = wheelyard(
        "replay",
        "build_output",
        "-C",
        project,
        "--runner",
        "host",
        env={"WY_COMPILER_CACHE_DIR": "empty"},
    )
    assert done.stdout.count("the hash matches") == 2


def test_a_build_sees_neither_the_home_folder_nor_a_token(engine, tmp_path):
    home = write("home", {".pypirc": "private-words"})
    look = (
        f"cat {home}/.pypirc ~/.pypirc /proc/*/environ {tmp_path}/project/setup.py | tr '\\0' "
        f"'\\n' || true; env; ln -s {home}/.pypirc stolen.txt"
    )
    env = {
        "HOME": str(home),
        "WY_CACHE_DIR": str(Path.home() / ".cache/wheelyard"),
        "TWINE_PASSWORD": "upload-token",
    }
    options = (
        "--set",
        f"WY_BEFORE_BUILD={look}",
        "--set",
        "WY_ARTIFACTS=stolen.txt",
        "--set",
        "WY_CONTAINER_ARGS=--network=host -e EXTRA=given",
    )
    assert (
        "is a link to outside the build"
        in wheelyard("build", demo(), *PY, *options, env=env, status=1).stderr
    )
    log = Path("build_output/logs/cp312-x86_64.log").read_text()
    assert (
        f"{home}/.pypirc: No such file" in log
        and "project/setup.py: No such file" in log
        and "EXTRA=given" in log
    )
    assert "private-words" not in log and "TWINE" not in log


def test_an_interrupt_leaves_nothing_and_the_next_run_works(engine):
    with public_folder() as folder:
        project = demo({"src/core.c": SLOW_C + MODULE}, folder / "project")
        work, argv = str(folder / "work"), WHEELYARD
        options = {"env": os.environ | {"WY_WORK_DIR": work}, "cwd": project}
        if engine == "docker":
            # As an ordinary user, where root's files would show.
            argv, socket = (
                [installed(folder, ROOT)],
                Path(os.environ["DOCKER_HOST"].removeprefix("unix://")),
            )
            socket.parent.chmod(0o755)
            os.chown(socket, NOBODY, -1)
            options |= as_nobody(folder, options["env"])
        child = subprocess.Popen([*argv, "build", *PY], stderr=subprocess.PIPE, **options)
        wait_until(lambda: is_compiling(work) or child.poll() is not None)
        child.send_signal(signal.SIGINT)
        assert child.communicate()[1].endswith(b"interrupted\n") and child.returncode == 130
        assert run(engine, "ps", "--all", "--quiet").stdout == ""
        assert processes_mentioning(work) == [] and os.listdir(work) == []
        write(project, {"src/core.c": MODULE})
        run(*argv, "build", *PY, *answers(42), **options)
        owners = {path.lstat().st_uid for path in folder.rglob("*")}
        assert owners == {NOBODY if engine == "docker" else 0}


@pytest.mark.parametrize("running", ["docker"], indirect=True)
def test_a_build_where_the_daemon_does_not_share_our_files(engine):
    wheelyard(
        "build", demo(), *PY, *answers(42), env={"WY_WORK_DIR": os.environ["UNSEEN_BY_ENGINE"]}
    )
    assert [step["name"] for step in targets()["cp312-x86_64"]["steps"]][-1] == "check"


def test_a_timeout_ends_the_command_inside(engine):
    options = ("--set", "WY_TEST_COMMAND=sleep 987", "--set", "WY_TEST_TIMEOUT=2s")
    assert "timed out" in wheelyard("build", demo(), *PY, *options, status=1).stdout
    assert processes_mentioning("sleep\x00987") == []


@pytest.fixture
def registry(tmp_path):
    port = free_port()
    config = {
        "version": 0.1,
        "storage": {"filesystem": {"rootdirectory": str(tmp_path / "registry")}},
        "http": {"addr": f"127.0.0.1:{port}"},
    }
    write(
        ".",
        {
            "registry.yml": json.dumps(config),
            "registries.conf": f'[[registry]]\nlocation = "127.0.0.1:{port}"\ninsecure = true\n',
        },
    )
    with serving(["docker-registry", "serve", "registry.yml"], lambda: is_listening(port)):
        yield f"127.0.0.1:{port}"


def test_push_and_pull(engine, registry, monkeypatch):
    monkeypatch.setenv("WY_IMAGE_REPOSITORY", f"{registry}/builder")
    monkeypatch.setenv("CONTAINERS_REGISTRIES_CONF", str(Path("registries.conf").absolute()))
    project, tag = demo(), os.environ["IMAGE"].rpartition(":")[2]
    assert (
        "turned off"
        in wheelyard("image", "push", project, *BOTH, "-e", "no_upload", status=2).stderr
    )
    pushed = wheelyard("image", "push", project, *BOTH).stdout.split()
    pushed += wheelyard(
        "image",
        "push",
        project,
        *BOTH,
        env={"GITHUB_REPOSITORY": "a/b", "GITHUB_REF": "refs/pull/7/merge"},
    ).stdout.split()
    assert set(
        requests.get(f"http://{registry}/v2/builder/tags/list", timeout=60).json()["tags"]
    ) == {tag, "latest", "pr-7"}
    run(engine, "rmi", *set(pushed))
    said = wheelyard("build", project, *BOTH).stderr
    assert f"pulling {registry}/builder:{tag}" in said and "building the image" not in said


def test_somebody_elses_manylinux_image(engine):
    python, compiler = (
        image.TOOLCHAINS / lock_of(role, python="3.12").key for role in ("python", "compiler")
    )
    recipe = f"""FROM {os.environ["IMAGE"]} AS ours
FROM {engines.BASE_IMAGE}
COPY --from=ours {python}/ /opt/python/cp312-cp312/
COPY --from=ours {compiler}/ /opt/theirs/
WORKDIR /opt/theirs
RUN printf '#!/bin/sh\\nexec %s -DANSWER=7 "$@"\\n' $PWD/bin/*-gnu-gcc > gcc && chmod +x gcc
ENV PATH=/opt/theirs:$PATH
"""
    run(
        engine,
        "build",
        "--network=none",
        "--tag",
        "localhost/theirs",
        write("context", {"Dockerfile": recipe}),
    )
    project = demo({"include/answer.h": "", "envs/default": "WY_IMAGE=localhost/theirs"})
    wheelyard("build", project, *PY, *answers(7))
    assert (
        "brings its own compilers"
        in wheelyard("build", project, *PY, "--arch", "aarch64", status=2).stderr
    )


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [("rusty", (), 1), ("squares", ("-e", "cuda"), 1), ("tallyset", (), 3)],
)
def test_the_other_examples_build_and_pass_their_tests(engine, name, options, count):
    wheelyard("build", ROOT / "examples" / name, *PY, *options)
    assert len(wheels()) == count
    assert all(each["image"] and each["steps"][-1]["name"] == "test" for each in targets().values())
