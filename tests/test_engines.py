"""The container runner by itself, on an image with no toolchain."""

import json
import os
from pathlib import Path

import pytest

from support import engines
from support.processes import run
from support.projects import write
from wheelyard.runners import engine as engine_module
from wheelyard.runners.base import Command
from wheelyard.runners.container import start_container
from wheelyard.runners.engine import Engine
from wheelyard.system.files import remove_tree


@pytest.fixture(scope="module")
def daemon():
    with engines.docker() as env:
        yield env


@pytest.fixture
def unseen(daemon, monkeypatch, tmp_path):
    for name, value in daemon.items():
        monkeypatch.setenv(name, value)
    (folder := Path(daemon["UNSEEN_BY_ENGINE"], tmp_path.name)).mkdir()
    yield folder
    assert run("docker", "ps", "--all", "--quiet").stdout == ""


def bash(runner, work, script, **env):
    done = runner.run(Command(["bash", "-ec", script], work, env, [], capture=True), len)
    assert done.ok, done.output
    return done.text


@pytest.mark.system
def test_both_sides_see_one_folder_when_the_daemon_shares_none(unseen):
    work = write(unseen / "work", {"-a b\né": "1", "gone/x": "", "turns/x": "", "same": "old"})
    lent = write(unseen / "lent", {"lib/note": "lent"})
    private = write(unseen / "private", {"key": "mine"})
    mounts = {work: "rw", lent: "ro", unseen / "shared": "rw"}
    slots = {unseen / "shared/slots": 2}
    with start_container(
        Engine("docker"), engines.BASE_IMAGE, work, mounts, ["--network=none"], slots
    ) as runner:
        script = f"""cat ./-a* {lent}/lib/note; head -c 2 <>{unseen}/shared/slots
            rm -r gone turns; ln -s {private} turns; printf new > same; ln same twin; mkfifo pipe
            mkdir -p made/deep; echo x > made/deep/--tool; chmod 755 made/deep/--tool"""
        assert bash(runner, work, script) == "1lent++"
        assert (work / "same").read_text() == (work / "twin").read_text() == "new"
        assert os.access(work / "made/deep/--tool", os.X_OK) and not (work / "gone").exists()
        assert (work / "turns").readlink() == private

        (work / "twin").unlink()
        (work / "same").write_text("our")
        script = "cat same; [ ! -e twin ]; rm turns; mkdir turns; echo theirs > turns/key"
        assert bash(runner, work, script) == "our"
    assert (work / "turns/key").read_text() == "theirs\n"
    assert (private / "key").read_text() == "mine"


@pytest.mark.system
def test_a_read_only_folder_is_removed_on_both_sides(unseen):
    work = write(unseen / "work", {"src/kept": ""})
    as_any_user = ["--network=none", "--cap-drop=DAC_OVERRIDE"]
    with start_container(
        Engine("docker"), engines.BASE_IMAGE, work, {work: "rw"}, as_any_user
    ) as runner:
        bash(runner, work, "mkdir -p src/a/b; touch src/a/b/file; chmod -R a-w src")
        remove_tree(work / "src")
        assert bash(runner, work, "[ -e src ] || echo gone") == "gone"


@pytest.mark.system
def test_an_images_own_pkg_config_path_stays(unseen, tmp_path):
    options = ["--network=none", "--env=PKG_CONFIG_PATH=/usr/local/lib/pkgconfig"]
    with start_container(
        Engine("docker"), engines.BASE_IMAGE, tmp_path, {tmp_path: "rw"}, options
    ) as runner:
        seen = bash(runner, tmp_path, "printenv PKG_CONFIG_PATH", PKG_CONFIG_PATH="/our s")
    assert seen == "/our s:/usr/local/lib/pkgconfig"


@pytest.mark.parametrize(
    ("info", "is_podman", "user"),
    [
        ({"host": {"security": {"rootless": True}}}, True, "0:0"),
        ({"host": {"security": {"rootless": False}}}, True, "7:8"),
        ({"SecurityOptions": ["name=seccomp", "name=rootless"]}, False, "0:0"),
        ({"SecurityOptions": None}, False, "7:8"),
    ],
)
def test_what_answers_to_the_name_docker(info, is_podman, user, monkeypatch):
    script = f"#!/bin/sh\necho Emulate Docker CLI using podman.\necho '{json.dumps(info)}'"
    (program := write("bin", {"docker": script}).resolve() / "docker").chmod(0o755)
    monkeypatch.setattr(engine_module.os, "geteuid", lambda: 7)
    monkeypatch.setattr(engine_module.os, "getegid", lambda: 8)
    engine = Engine(str(program))
    assert (engine.is_podman, engine.user) == (is_podman, user)
