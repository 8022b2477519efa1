"""Trusted publishing and attestations, as far as they go without PyPI and Sigstore."""

from pathlib import Path

import pytest
from pypi_attestations import Attestation

from support.http import Reply
from support.releases import SET, dead_links_in, staged_plan, staged_set_of_three
from support.trusted import GITLAB, identity, require_valid
from support.wheels import make_sdist, make_wheel
from wheelyard.release.publishers import trusted
from wheelyard.system.credentials import without_credentials
from wheelyard.system.files import sha256_of

pytestmark = pytest.mark.slow

STORE = Path("build_output/store/final")


@pytest.fixture
def github(warehouse, monkeypatch):
    for name, value in warehouse.github_job.items():
        monkeypatch.setenv(name, value)
    return warehouse


@pytest.fixture
def gitlab(warehouse, monkeypatch):
    monkeypatch.setenv("GITLAB_CI", "true")
    for audience in ("testpypi", "sigstore"):
        monkeypatch.setenv(f"{audience.upper()}_ID_TOKEN", identity(audience, GITLAB))
    return warehouse


def sidecars():
    return sorted(STORE.rglob("*.attestation"))


def test_every_file_is_attested_before_the_first_write(cli, github):
    def watch(request, proceed):
        if "mint" in request.path:
            assert len(github.signer.signed) == 2 and not STORE.exists()
        return proceed()

    github.intercept, files = watch, [make_wheel(), make_sdist()]
    said = cli("publish", "--no-install", *files).all
    assert github.attested == github.uploaded == [each.name for each in files]
    for file, sidecar in zip(files, sidecars(), strict=True):
        assert sidecar == STORE / f"demo/1.0/{file.name}.publish.attestation"
        attestation = Attestation.model_validate_json(sidecar.read_bytes())
        require_valid(attestation, file.name, sha256_of(file))
    assert github.minted[0] not in said
    cli("publish", "--no-install", *files)
    assert (len(github.signer.signed), len(github.minted)) == (2, 1)


def test_a_sidecar_goes_when_its_file_is_pruned(cli, github):
    for day in (1, 2):
        cli("promote", "--plan", staged_set_of_three(f"1.0.dev2026010{day}"))
    cli("prune", "--keep", "1", "--name", ",".join(SET), "--yes")
    assert [each.parent.name for each in sidecars()] == ["1.0.dev20260102"] * 3
    assert not list(STORE.glob("*/1.0.dev20260101")) and not dead_links_in(STORE)


def test_a_rerun_attests_what_the_index_still_lacks(cli, github):
    github.intercept = lambda request, proceed: (
        Reply(400) if b"cp312" in request.body else proceed()
    )
    cli("promote", "--plan", plan := staged_plan("1.0"), status=1)
    github.intercept, before = None, [each.read_bytes() for each in sidecars()]
    cli("promote", "--plan", plan)
    assert len(github.attested) == 2 and len(github.signer.signed) == 3
    assert [each.read_bytes() for each in sidecars()] == before


def test_without_sigstore_nothing_is_written(cli, github):
    github.signer.failures = 100
    said = cli("promote", "--plan", plan := staged_plan("1.0"), status=3).stderr
    assert "the log is away" in said and "WY_ATTESTATIONS=0" in said
    assert github.writes == [] and not STORE.exists() and not list(Path().rglob("sealed.json"))
    github.signer.failures = 2
    cli("promote", "--plan", plan)
    assert len(github.attested) == 2


def test_neither_a_dry_run_nor_a_refusal_mints_or_signs(cli, gitlab):
    plan = staged_plan("1.0")
    assert "would make an attestation" in cli("promote", "--plan", plan, "--dry-run").stdout
    cli("promote", "--plan", plan, "--set", "WY_PYPI_QUOTA=1B", status=1)
    assert gitlab.writes == gitlab.signer.signed == []


def test_a_missing_publisher_is_found_before_the_first_write(cli, github):
    github.has_publisher = False
    assert (
        "Add a trusted publisher" in cli("promote", "--plan", staged_plan("1.0"), status=1).stderr
    )
    assert not STORE.exists()


def test_a_token_is_renewed_only_where_there_is_a_new_identity(cli, github, monkeypatch):
    monkeypatch.setattr(trusted, "_RENEW_AFTER_SECONDS", 0)
    cli("promote", "--plan", staged_plan("1.0"))
    assert len(github.minted) == 3


def test_gitlabs_one_token_is_minted_once_and_used_first(cli, gitlab, monkeypatch):
    monkeypatch.setattr(trusted, "_RENEW_AFTER_SECONDS", 0)
    lines = cli("promote", "--plan", staged_plan("1.0")).stdout.splitlines()
    assert len(gitlab.minted) == 1 and len(gitlab.attested) == 2 and "2 of 2 files" in lines[0]
    assert "Retry the job" in cli("promote", "--plan", staged_plan("1.1"), status=1).stderr


@pytest.mark.parametrize("audience", ["testpypi", "sigstore"])
def test_a_missing_identity_is_named_and_none_reaches_a_build(cli, gitlab, monkeypatch, audience):
    monkeypatch.delenv(variable := f"{audience.upper()}_ID_TOKEN")
    said = cli("promote", "--plan", staged_plan("1.0"), status=1).stderr
    assert f"{variable}: {{aud: {audience}}}" in said and gitlab.writes == []
    assert without_credentials({variable: "secret"}) == {}


def test_a_gitlab_that_sigstore_does_not_know_still_publishes(cli, gitlab, monkeypatch):
    monkeypatch.setenv("TESTPYPI_ID_TOKEN", identity("testpypi", "https://git.example.com"))
    assert "no attestations" in cli("promote", "--plan", staged_plan("1.0")).stderr
    assert len(gitlab.uploaded) == 2 and gitlab.attested == sidecars() == []


@pytest.mark.parametrize(("setting", "stored"), [("auto", 0), ("1", 2)])
def test_a_password_sends_no_attestation(cli, github, monkeypatch, setting, stored):
    monkeypatch.setenv("TWINE_PASSWORD", github.password)
    cli("promote", "--plan", staged_plan("1.0"), "--set", f"WY_ATTESTATIONS={setting}")
    assert (len(github.uploaded), github.attested, github.minted) == (2, [], [])
    assert len(sidecars()) == stored


def test_they_can_be_turned_off(cli, github):
    cli("promote", "--plan", staged_plan("1.0"), "--set", "WY_ATTESTATIONS=0")
    assert len(github.uploaded) == 2 and github.attested == sidecars() == []
