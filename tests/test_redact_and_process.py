from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.processes import processes_mentioning
from wheelyard.errors import InfraError
from wheelyard.system import masking, process

SECRET = "s3cr&t/välue-123"


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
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
    assert [name for name in secret + public if masking.is_secret_name(name)] == secret
