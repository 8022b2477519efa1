"""What an index has is known before anything is uploaded to it."""

import hashlib
from pathlib import Path

import pytest
import requests

from support.http import Reply
from support.services import DEVPI_PASSWORD, devpi, password_of
from support.wheels import make_wheel

pytestmark = pytest.mark.slow


def publish(cli, *arguments, status=0):
    return cli("publish", "--no-install", *arguments, status=status)


@pytest.mark.system
def test_devpi_keeps_its_file_although_it_would_let_us_replace_it(cli, tmp_path, monkeypatch):
    first = make_wheel("first", version="1.0.dev1")
    second = make_wheel("second", version="1.0.dev1", files={"demo/__init__.py": "other = 1"})
    with devpi(tmp_path / "devpi") as url:
        given = {"WY_PYPI_ENABLE": "1", "WY_PYPI_UPLOAD_URL": url}
        for name, value in (
            given | {"TWINE_USERNAME": "team", "TWINE_PASSWORD": DEVPI_PASSWORD}
        ).items():
            monkeypatch.setenv(name, value)
        assert "1 of 1 file" in publish(cli, first).stdout
        assert "uploading" not in publish(cli, first, "-o", "again").stderr
        said = publish(cli, second, "-o", "other", status=1).stderr
        assert f"{url} has {second.name} with other bytes" in said
        wrong = f"WY_PYPI_INDEX_URL={url}simple/"
        assert "no listing" in publish(cli, second, "-o", "other", "--set", wrong, status=1).stderr
        page = requests.get(f"{url}+simple/demo/", timeout=60).text
    assert (
        hashlib.sha256(first.read_bytes()).hexdigest() in page and not Path("other/store").exists()
    )


@pytest.mark.parametrize(
    "answer",
    [
        Reply(404),
        Reply(200, b"<html><div id=app></div>", {"Content-Type": "text/html"}),
        Reply(200, b'<form></form><a href="/help">Help</a>', {"Content-Type": "text/html"}),
        Reply(302, headers={"Location": "http://localhost:9/simple/"}),
    ],
    ids=["nothing", "a front page", "a login form", "sent elsewhere"],
)
def test_a_listing_that_is_not_found_is_not_empty(cli, pypi, answer):
    pypi.intercept = lambda request, proceed: answer if request.method == "GET" else proceed()
    said = publish(cli, wheel := make_wheel(), status=1).stderr
    assert "WY_NEW_ON_INDEX=demo" in said and pypi.writes == []
    publish(cli, wheel, "--set", "WY_NEW_ON_INDEX=Demo")
    assert pypi.uploaded == [wheel.name]


def test_a_project_that_is_hidden_from_strangers_is_found(cli, pypi):
    make_wheel(pypi.folder, files={"demo/__init__.py": "other = 1"})
    pypi.intercept = lambda request, proceed: (
        Reply(404) if "demo" in request.path and not password_of(request) else proceed()
    )
    assert "with other bytes" in publish(cli, make_wheel(), status=1).stderr


def test_a_file_that_comes_after_the_checks_is_not_replaced(cli, pypi):
    def overtake(request, proceed):
        if Path("build_output/store/final/index.html").exists():
            make_wheel(pypi.folder, files={"demo/__init__.py": "other = 1"})
        return proceed()

    pypi.intercept = overtake
    assert "with other bytes" in publish(cli, make_wheel(), status=1).stderr and pypi.writes == []


def test_a_release_that_pypi_has_closed_is_refused_before_the_store_changes(cli, pypi):
    old, pypi.upload_time = make_wheel(pypi.folder), "2020-02-03T04:05:06.123456Z"
    said = publish(cli, rebuilt := make_wheel(build="1"), status=1).stderr
    assert "demo 1.0 since 2020-02-03" in said and not Path("build_output/store").exists()
    publish(cli, old)
    publish(cli, make_wheel(version="1.1"))
    publish(cli, rebuilt, "--set", "WY_PYPI_RULES=0")
