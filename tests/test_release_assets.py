"""One set of tests for each forge's releases, and then what is particular to GitHub."""

from pathlib import Path

import pytest

from support.assets import TOKEN, GitHub, GitLab
from support.http import Reply
from support.releases import LIBRARY, staged_plan, staged_set_of_three
from support.wheels import make_wheel

pytestmark = pytest.mark.slow

only_github = pytest.mark.parametrize("forge", [GitHub], indirect=True)


@pytest.fixture(params=[GitHub, GitLab])
def forge(request, monkeypatch):
    with request.param().listening() as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("WY_RELEASE_ASSETS", request.param.__name__.lower())
        yield server


def made():
    return {path.name: path.read_bytes() for path in Path("made").iterdir()}


def publish(cli, *arguments, status=0):
    return cli("publish", "--no-install", *arguments, status=status)


def test_a_set_goes_to_its_tag_once(cli, forge):
    forge.tags = {"py/REL_1_0"}
    plan = staged_set_of_three("1.0", tags=("nightly", "py/REL_1_0"))
    assert cli("promote", "--plan", plan, "--dry-run").stdout.count("would upload") == 4
    assert forge.writes == []
    said = cli("promote", "--plan", plan).all
    assert forge.state() == made() and LIBRARY in made() and "4 of 4 files" in said
    assert forge.releases[0]["tag_name"] == "py/REL_1_0" and TOKEN not in said
    forge.requests.clear()
    cli("promote", "--plan", plan)
    assert forge.writes == []


def test_other_bytes_a_missing_tag_and_no_token_are_refused_first(cli, forge, monkeypatch):
    publish(cli, make_wheel(version="1.0+cpu"))
    forge.requests.clear()
    other = make_wheel(version="1.0+cpu", files={"demo/__init__.py": "other = 1"})
    assert "with other bytes" in publish(cli, other, "-o", "new", status=1).stderr
    assert "no tag v2" in publish(cli, make_wheel(version="2"), "-o", "new", status=1).stderr
    assert "turned off" in publish(cli, other, "-o", "new", "-e", "no_upload", status=1).stderr
    for name in ("GITHUB_TOKEN", "CI_JOB_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    assert "no credentials" in publish(cli, other, "-o", "new", status=1).stderr
    assert forge.writes == [] and not Path("new/store").exists()


def test_a_nightly_goes_nowhere(cli, forge):
    assert "a nightly has no tag" in publish(cli, make_wheel(version="1.0.dev1")).stderr
    assert forge.requests == []


@pytest.mark.parametrize("fault", ["reply lost", "outage"])
def test_a_fault_at_any_write_ends_as_a_clean_run_does(cli, forge, fault):
    cli("promote", "--plan", plan := staged_plan("1.0", tags=("v1.0",)))
    for point in range(1, len(forge.writes) + 1):
        forge.reset()

        def intercept(request, proceed, point=point):
            if fault == "outage":
                return Reply(502) if len(forge.writes) >= point else proceed()
            reply = proceed()
            return None if request.method != "GET" and len(forge.writes) == point else reply

        forge.intercept = intercept
        cli("promote", "--plan", plan, status=3 if fault == "outage" else 0)
        forge.intercept = None
        cli("promote", "--plan", plan)
        assert forge.state() == made(), point
    assert point >= 4


@only_github
def test_a_persons_draft_is_filled_and_stays_a_draft(cli, forge):
    forge.add_release(tag_name="v1.0", draft=True, body="Notes")
    forge.gives_digests, wheel = False, make_wheel()
    for number in range(120):
        forge.add_asset(f"notes-{number}.txt")
    forge.add_asset(wheel.name, state="starter")
    for _ in range(2):
        publish(cli, wheel)
    assert [each.method for each in forge.writes] == ["DELETE", "POST"]
    assert forge.releases[0]["draft"] and forge.files == {wheel.name: wheel.read_bytes()}


@only_github
def test_an_immutable_release_is_refused_first_and_a_candidate_is_marked(cli, forge):
    forge.tags = {"v1.0rc1"}
    publish(cli, make_wheel(version="1.0rc1"))
    assert forge.releases[0]["prerelease"]
    rebuilt = make_wheel(version="1.0rc1", build="1")
    assert "immutable" in publish(cli, rebuilt, "-o", "new", status=1).stderr
