from itertools import pairwise
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.processes import processes_mentioning
from wheelyard.errors import InfraError
from wheelyard.system import masking, process
from wheelyard.system.credentials import without_credentials

SECRET = "s3cr&t/välue-123"


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    masking.known_secrets.cache_clear()
    yield
    masking.known_secrets.cache_clear()


@given(st.lists(st.integers(0, 60)))
def test_a_secret_split_across_writes_is_masked(cuts):
    data, masker = f"a {SECRET} b\nhttps://me:pw@host/{SECRET}".encode(), masking.LineMasker()
    edges = [0, *sorted(cuts), len(data)]
    text = "".join(masker.feed(data[a:b]) for a, b in pairwise(edges)) + masker.finish()
    assert text == "a *** b\nhttps://***@host/***\n"


def test_a_secret_is_masked_in_an_endless_line():
    masker = masking.LineMasker()
    parts = [b"x" * 2**20 + SECRET[:5].encode(), SECRET[5:].encode()]
    assert ("".join(map(masker.feed, parts)) + masker.finish()).endswith("x***\n")


def test_a_secret_is_masked_in_a_copied_report(tmp_path):
    (tmp_path / "a").write_bytes(b"x" * (2**20 - 4) + SECRET.replace("&", "&amp;").encode())
    masking.copy_masked(tmp_path / "a", tmp_path / "b")
    assert (tmp_path / "b").read_bytes() == b"x" * (2**20 - 4) + b"***"


@given(st.text(":#[ \n\r\t\x1b\x85amx"))
def test_no_text_stays_a_workflow_command(text):
    shown = masking.inert(text)
    assert "##[" not in shown and not any(
        line.lstrip().startswith("::") for line in shown.splitlines()
    )


@pytest.mark.parametrize(
    "script", ["set -m; trap '' TERM; sleep 100 & sleep 100", "sleep 100 & echo done"]
)
@pytest.mark.slow
def test_no_child_outlives_its_command(script, tmp_path):
    done = process.run(
        ["bash", "-c", script], env={"MARK": str(tmp_path), "PATH": "/usr/bin:/bin"}, timeout=1
    )
    assert done.timed_out == ("trap" in script)
    assert not processes_mentioning(f"MARK={tmp_path}")


def test_endings():
    assert process.run(["bash", "-c", "kill -SEGV $$"]).ending == "was killed by SIGSEGV"
    assert process.run(["bash", "-c", "exit 3"]).ending == "exited with status 3"
    with pytest.raises(InfraError, match="no-such-program was not found"):
        process.run(["no-such-program"])


def test_which_names_hold_secrets():
    secret = ["PGPASSWORD", "MYSQL_PWD", "DB_PASS", "GH_PAT", "AZURE_STORAGE_KEY", "NPM_TOKEN"]
    public = ["PWD", "OLDPWD", "PATH", "WY_PASS_ENV", "TOKEN_FILE", "TOKENIZERS_PARALLELISM"]
    secret += ["STRIPE_KEY", "NPM_AUTH", "HTTP_AUTHORIZATION", "DOCKER_AUTH_CONFIG", "SENTRY_DSN"]
    secret += ["SLACK_WEBHOOK_URL", "AZURE_CONNECTION_STRING", "ConnectionStrings__Main"]
    public += ["SSH_AUTH_SOCK", "GIT_AUTHOR_EMAIL", "XAUTHORITY", "SSH_KEY_PATH", "KEYBOARD"]
    assert [name for name in secret + public if masking.is_secret_name(name)] == secret


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("> Authorization: Bearer abc", "> Authorization: Bearer ***"),
        ("{'authorization': 'Basic dTpw=='}", "{'authorization': 'Basic ***'}"),
        ("sent bearer eyJhbGciOi.J9x-y", "sent bearer ***"),
        ("the bearer of bad news", "the bearer of bad news"),
        ("https://tok3n@host/x ssh://git@host", "https://***@host/x ssh://git@host"),
        ("url-token-123456 and db-pass-1", "*** and ***"),
    ],
)
def test_what_is_masked(text, shown, monkeypatch):
    monkeypatch.setenv("SOME_INDEX", "https://url-token-123456@host/simple")
    monkeypatch.setenv("DB_CONNECTION_STRING", "Server=db;Password=db-pass-1;")
    assert masking.mask(text) == shown


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1", "us-ascii"])
@pytest.mark.parametrize("word", ["failure", "testcase", "message", "skipped", "encoding"])
def test_a_copied_report_keeps_its_markup_and_verdicts(tmp_path, monkeypatch, encoding, word):
    monkeypatch.setenv("DB_PASSWORD", word)
    said = f'é <\'"{word}"> {SECRET}\nhttps://t0ken@h/?a=1&token=t0ken Authorization: Bearer t0ken'
    case = ElementTree.Element("testcase", result="skipped")
    ElementTree.SubElement(case, "failure", message=said).text = said
    ElementTree.ElementTree(case).write(tmp_path / "a", encoding, xml_declaration=True)
    masking.copy_masked(tmp_path / "a", tmp_path / "b")
    copy = ElementTree.parse(tmp_path / "b").getroot()
    shown = 'é <\'"***"> ***\nhttps://***@h/?a=1&token=*** Authorization: Bearer ***'
    assert (copy.tag, copy.get("result")) == ("testcase", "skipped")
    assert [(e.tag, e.get("message"), e.text) for e in copy] == [("failure", shown, shown)]


def test_cdata_is_masked_as_it_stands(tmp_path):
    (tmp_path / "a").write_text(f"<a><![CDATA[<b {SECRET} http://h?token=x]]></a>", "utf-8")
    masking.copy_masked(tmp_path / "a", tmp_path / "b")
    assert ElementTree.parse(tmp_path / "b").getroot().text == "<b *** http://h?token=***"


def test_logic_reads_raw_output_and_people_see_it_masked():
    logged = []
    done = process.run(["bash", "-c", 'echo "$DEPLOY_TOKEN"; kill -9 $$'], sink=logged.append)
    assert (done.output, done.outcome) == (f"{SECRET}\n", process.Outcome.KILLED)
    assert (done.shown, done.last_lines(), logged) == ("***\n", "***", ["***\n"])


def test_forge_and_aws_tokens_are_upload_credentials():
    kept = ["AWS_REGION", "GITHUB_SHA", "CI_JOB_ID", "DEPS_TOKEN"]
    dropped = ["GITHUB_TOKEN", "GH_TOKEN", "GITLAB_TOKEN", "CI_JOB_TOKEN", "AWS_SESSION_TOKEN"]
    dropped += ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_WEB_IDENTITY_TOKEN_FILE"]
    assert list(without_credentials(dict.fromkeys(kept + dropped, ""))) == kept
