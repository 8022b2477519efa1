"""Markup, URLs with tokens and secrets that are ordinary words, through every output format."""

import json
import os
import random
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from support.forges import Forge, job_variables
from support.projects import demo, write
from support.reports import case, failure, prose_of, suite
from support.wheels import make_wheel

TOKEN = "t0ken4c9f1e"
MARKUP = [
    *("<b>", "</pre>", "</script>", "<!--", "]]>", "&amp;", "&", '"', "'", "\\", "`", "```"),
    *("{", "}", ": ", "# ", "@all", "[a](b)", "\n", "\n::error::x", "##[error]x", "é💥", "\u2028"),
]
URLS = [
    f'"https://example.test/v1?key={TOKEN}"',
    f" https://example.test/?a=1&token={TOKEN}",
    f"<https://me:{TOKEN}@example.test/>",
]
# Each is also part of some format's own syntax or vocabulary.
WORDS = ["failure", "testcase", "summary", "format", "script", "message", "target", "passed"]
TEXTS = st.lists(st.sampled_from([*MARKUP, *URLS, "{secret}"]), min_size=1, max_size=8).map("".join)


class Page(HTMLParser):
    """Fails on a tag that is not closed in order, or that the templates do not have."""

    def __init__(self, text):
        super().__init__()
        self.open, self.scripts = [], 0
        self.feed(text)
        self.close()
        assert (self.open, self.scripts) == ([], 1)

    def handle_starttag(self, tag, attributes):
        self.scripts += tag == "script"
        if tag not in ("meta", "input"):
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag


def parse_markdown(text):
    assert not re.search("[@<]", prose_of(text))


PARSERS = {
    "text": str,
    "markdown": parse_markdown,
    "json": json.loads,
    "html": Page,
    "junit": lambda text: etree.fromstring(text.encode()),
    "yaml": yaml.safe_load,
}


def parsed(form, text, secret):
    """The tests put the secret between « and », to tell it from the format's own words."""
    assert TOKEN not in text and f"«{secret}»" not in text
    assert not re.search(r"(?m)^\s*::|##\[", text)
    return PARSERS[form](text)


@pytest.fixture
def forge(monkeypatch):
    with Forge().listening() as server:
        for name, value in job_variables("gitlab", server.url).items():
            monkeypatch.setenv(name, value)
        yield server


@settings(max_examples=25)
@given(st.sampled_from(WORDS), st.lists(TEXTS, min_size=4, max_size=4))
@pytest.mark.slow
def test_a_report_and_its_comment(cli, forge, monkeypatch, secret, texts):
    monkeypatch.setenv("DB_PASSWORD", secret)
    folder, name, message, trace = (text.replace("{secret}", f"«{secret}»") for text in texts)
    target = re.sub(r"https:\S*|/", "", folder)[:50]
    files = [f"r/a{target}/r.xml", "r/b/r.xml"]
    write(".", dict.fromkeys(files, suite(case(name, failure(f"OSError: {message}", trace)))))
    shown = {
        form: parsed(form, cli("report", *files, "--format", form, status=1).stdout, secret)
        for form in ("text", "markdown", "json", "html", "junit")
    }
    assert (shown["json"]["format"], shown["json"]["failed"]) == (1, 2)
    assert len(shown["junit"].findall(".//testcase/failure[@message]")) == 1
    cli("report", *files, "--comment", status=1)
    (comment,) = forge.comments
    parsed("markdown", comment["body"].partition("\n")[2], secret)


def hostile(seed, monkeypatch):
    """A secret, and all the pieces in an order of the seed's."""
    chance = random.Random(seed)
    secret = WORDS[seed]
    monkeypatch.setenv("DB_PASSWORD", secret)
    pieces = [*MARKUP, *URLS, f" «{secret}» "]
    return secret, "".join(chance.sample(pieces, len(pieces)))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(len(WORDS)))
def test_check_env_and_plan(cli, monkeypatch, seed):
    secret, text = hostile(seed, monkeypatch)
    wheel = make_wheel(after={f"demo/{text}": "not in RECORD"})
    check = ("check", "--no-install", wheel, "--format")
    found = parsed("json", cli(*check, "json", status=1).stdout, secret)
    assert found["passed"] is False and "example.test" in str(found["files"])
    assert parsed("junit", cli(*check, "junit", status=1).stdout, secret).findall(".//failure")

    project, setting = demo(), ("--set", f"WY_BEFORE_BUILD={text}")
    values = parsed("json", cli("env", "--json", project, *setting).stdout, secret)
    assert "WY_BEFORE_BUILD" in values
    plan = ("plan", "nightly", project, *setting, "--format")
    assert parsed("json", cli(*plan, "json").stdout, secret)["targets"]
    assert parsed("json", cli(*plan, "github").stdout, secret)["include"][0]["target"]
    jobs = parsed("yaml", cli(*plan, "gitlab").stdout, secret)
    assert any("--format junit" in line for line in jobs["report"]["script"])


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 3])
def test_a_run_record_and_its_page(cli, monkeypatch, seed):
    secret, text = hostile(seed, monkeypatch)
    Path("said").write_text(text)
    project = demo({"envs/default": f"WY_BEFORE_BUILD='cat {os.getcwd()}/said; exit 1'"})
    done = cli("build", project, "--python", "3.12", "--set", f"WY_TEST_COMMAND={text}", status=1)
    parsed("text", done.all, secret)
    record = Path("build_output/run.json").read_text()
    assert TOKEN not in record and f"«{secret}»" not in record
    assert "example.test" in json.loads(record)["targets"][0]["reason"]
    page = Path("build_output/index.html").read_text()
    assert TOKEN not in page and f"«{secret}»" not in page and Page(page)
    for form in ("markdown", "json", "html", "junit"):
        parsed(form, cli("report", "build_output", "--format", form, status=1).stdout, secret)
