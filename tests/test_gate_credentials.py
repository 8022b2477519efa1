import json
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.broken import token
from support.tools import default_settings
from support.wheels import make_sdist, make_wheel
from wheelyard.gate.static import inspect

GITHUB = token("ghp_", 36)
AWS_NAME = token("AKIA", 16, string.ascii_uppercase)
TOKENS = [
    GITHUB,
    token("ghs_", 36),
    token("github_pat_", 82),
    token("pypi-Ag", 150),
    token("glpat-", 20),
    token("xoxb-" + "8642097531-", 40),
    token("sk_live_", 24),
    token("npm_", 36),
    f"{AWS_NAME} {token('', 40)}",
]
LABEL = "PRIVATE KEY"
KEY = f"-----BEGIN {LABEL}-----\n{token('MII', 61)}\n-----END {LABEL}-----\n"
ERROR, WARNING, NOTHING = {False}, {True}, set()


def harmless(path):
    faults = inspect(path, default_settings()).faults
    assert all(fault.rule.startswith("credential-") for fault in faults)
    return {fault.harmless for fault in faults}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({".env": "# ours\nexport STRIPE='hunter2'\n"}, ERROR),
        ({"conf/.env.production": "DATABASE_URL=postgres://app:hunter2@db/app"}, ERROR),
        ({".pypirc": "[pypi]\r\nusername: me\r\npassword: hunter2\r\n"}, ERROR),
        ({".pypirc": "[pypi]\rpassword = hunter2\r"}, ERROR),
        ({".netrc": "machine example.com login me password hunter2"}, ERROR),
        ({".git-credentials": "https://me:hunter2@example.com"}, ERROR),
        ({"web/.npmrc": "//example.com/:_authToken=hunter2"}, ERROR),
        ({".aws/credentials": "[default]\naws_secret_access_key = hunter2"}, ERROR),
        ({"id_ed25519": KEY}, ERROR),
        ({"account.json": json.dumps({"type": "service_account", "private_key": KEY})}, ERROR),
        ({"tests/.env": f"TOKEN={GITHUB}"}, ERROR),
        ({"latest/contest.py": GITHUB}, ERROR),
        ({".env": "PYTHONPATH=src\nDEBUG=1"}, WARNING),
        ({"proxy/ca.key": KEY, "proxy/ca.crt": ""}, WARNING),
        ({"tests/data.py": GITHUB}, WARNING),
        ({"links.txt": f"https://example.com/a?Credential={AWS_NAME}%2F"}, WARNING),
        ({".env": "# nothing\nTOKEN=\nKEY=${KEY}\n"}, NOTHING),
        ({".env.example": "TOKEN=fill-this-in"}, NOTHING),
        ({".pypirc": "[pypi]\nusername = __token__\n"}, NOTHING),
        ({".npmrc": "//example.com/:_authToken=${NPM_TOKEN}"}, NOTHING),
        ({"tests/apps/.env": "SECRET=hunter2", "test/a.key": KEY, "SelfTest/b.pem": KEY}, NOTHING),
        ({"keys.py": f'"""Reads keys such as\n{KEY}"""'}, NOTHING),
        ({"help.py": f"ghp_{'x' * 36} ghp_{'ab' * 18} AKIA{'IOSFODNN7'}EXAMPLE"}, NOTHING),
        ({"blob.txt": f"QUJD{AWS_NAME}REVG"}, NOTHING),
    ],
)
def test_what_counts_as_a_credential_in_wheels_and_sdists(files, expected):
    assert harmless(make_sdist(files=files)) == expected
    assert harmless(make_wheel(files={f"demo/{k}": v for k, v in files.items()})) == expected


def test_a_project_named_like_a_fixture_is_not_one():
    assert harmless(make_wheel(name="mock", files={"mock/.env": "KEY=hunter2"})) == ERROR
    assert harmless(make_sdist(name="mock", files={"src/mock/.env": "KEY=hunter2"})) == ERROR


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(encoding):
    assert harmless(make_wheel(files={".env": "KEY=hunter2\r\n".encode(encoding)})) == ERROR


def test_a_token_far_into_a_large_file_is_found_with_its_line():
    wheel = make_wheel(files={"bundle.js": "var a;\n" * 200_000 + f"key='{GITHUB}'"})
    (fault,) = inspect(wheel, default_settings()).faults
    assert fault.message == "line 200001 has a GitHub token"


@given(st.sampled_from(TOKENS), st.text(" \n\"'=:(é"), st.text(" \n\"',)é"))
def test_a_token_is_found_whatever_surrounds_it(secret, before, after):
    assert harmless(make_wheel(files={"demo/a.py": before + secret + after})) == ERROR


@pytest.mark.parametrize("form", ["text", "json", "junit"])
def test_no_part_of_a_secret_is_shown(cli, form):
    files = {".env": "KEY=hunter2", "id_rsa": KEY, "a.py": "\n".join(TOKENS)}
    said = cli("check", "--no-install", "--format", form, make_wheel(files=files), status=1).all
    assert all(name in said for name in files)
    assert not any(secret[-12:] in said for secret in (*TOKENS, "hunter2", KEY.split()[3]))
