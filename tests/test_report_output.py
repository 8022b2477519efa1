import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import html
from markdown_it import MarkdownIt

from support.http import Reply, Server, json_reply
from support.processes import wheelyard
from support.projects import demo, write
from support.reports import case, counts, failure, read, suite, three_causes
from wheelyard.forges import api
from wheelyard.report.markdown import as_markdown
from wheelyard.report.render import as_junit

HOSTILE = (
    "</details><script>alert(1)</script><img src=x onerror=alert(1)> @everyone #1 [a](http://x)\n"
    "```\n/close\n````\n::error::fake\n  ::add-mask::x\nmid ##[error]fake\n"
    "<!-- wheelyard: report -->\n"
    "token-value-1234 https://me:hunter22@host/"
)


def prose_of(markdown):
    """What a forge would act on: everything that is not set as code."""
    tokens = MarkdownIt().parse(markdown)
    parts = [child for token in tokens for child in token.children or [token]]
    assert not any(part.type.startswith(("html", "link", "image")) for part in parts)
    assert markdown.count("```") == 2 * sum(part.type == "fence" for part in parts)
    return "".join(part.content for part in parts if part.type not in ("fence", "code_inline"))


def test_three_causes_fit_in_a_short_comment():
    text = as_markdown(read(three_causes()))
    assert len(text) < 5000 and text.count("#### ") == 3 and "Left out" not in text


def test_five_thousand_causes_fit_and_say_what_was_left_out():
    summary = read(
        suite(
            *(
                case(f"t{n}", failure(f"KeyError: 'clé{n}' {'💥' * 50}", "line\n" * 50))
                for n in range(5000)
            )
        )
    )
    text = as_markdown(summary)
    listed = text.count("#### ") + text.count("\n- ")
    assert len(text.encode()) < 65_536 and text.count("#### ") == 3 and listed > 100
    assert f"{5000 - listed:,} more causes" in prose_of(text)


@given(st.lists(st.text("`~@/<>#\n *_[]()\\|x", max_size=30), min_size=3, max_size=3))
def test_any_output_stays_text_in_markdown(texts):
    markdown = as_markdown(
        read(suite(case(f"Z{texts[0]}", failure(f"Z{texts[1]}", f"{texts[2]}Z"))))
    )
    assert not re.search("[Z@<]", prose_of(markdown)) and not re.search(r"(?m)^/", markdown)


@pytest.mark.parametrize("form", ["text", "markdown", "json", "html", "junit"])
def test_hostile_output_is_inert_in_every_format(cli, form, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "token-value-1234")
    write(".", {"r.xml": suite(case(HOSTILE, failure(HOSTILE, HOSTILE)))})
    shown = cli("report", "r.xml", "--format", form, status=1).all
    assert not re.search(r"(?m)^\s*::|##\[|token-value|hunter22", shown)
    if form == "html":
        page = html.fromstring(shown)
        assert len(page.findall(".//script")) == 1 and not page.findall(".//img")


def test_the_squashed_junit_has_one_case_for_each_cause():
    squashed = read({"../squashed/all.xml": as_junit(read(three_causes(60)))})
    from wheelyard.report.summarise import summarise

    assert squashed.totals.failed == 60 and counts(summarise([Path("squashed")])) == (3, 3, 0, 0)


class Forge(Server):
    """The comment APIs of GitHub and GitLab, as their documentation gives them."""

    def __init__(self):
        super().__init__()
        self.comments, self.read_only = [], False

    def add(self, author, body):
        self.comments.append({"id": len(self.comments) + 1, "body": body, "by": author})
        return self.comments[-1]

    def answer(self, request):
        gitlab = request.path.startswith("/api/v4/")
        me = "project-bot" if gitlab else "github-actions[bot]"
        if (
            request.headers.get("PRIVATE-TOKEN" if gitlab else "Authorization")
            != ("" if gitlab else "Bearer ") + "forge-token"
        ):
            return Reply(401)
        if request.path.endswith("/user") and gitlab:
            return json_reply({"username": me})
        if request.path.endswith("/user") or (self.read_only and request.method != "GET"):
            return json_reply({"message": "Resource not accessible by integration"}, 403)
        listing = (
            "/api/v4/projects/5/merge_requests/7/notes"
            if gitlab
            else "/api/v3/repos/team/demo/issues/7/comments"
        )
        if request.method == "GET":
            assert request.path in (listing, "/api/v3/repositories/1/issues/7/comments")
            page, size = (
                int(request.query.get("page", 1)),
                min(int(request.query.get("per_page", 30)), 100),
            )
            link = {
                "Link": (
                    f"<{self.url}/api/v3/repositories/1/issues/7/comments?per_page={size}&page="
                    f'{page + 1}>; rel="next"'
                )
            }
            more = (
                ({"X-Next-Page": page + 1} if gitlab else link)
                if page * size < len(self.comments)
                else {}
            )
            who, name = ("author", "username") if gitlab else ("user", "login")
            shown = self.comments[:: -1 if gitlab else 1][(page - 1) * size : page * size]
            return json_reply([{**each, who: {name: each["by"]}} for each in shown], headers=more)
        body = json.loads(request.body)["body"]
        if len(body) > 65_536:
            return Reply(422)
        if request.method == "POST":
            assert request.path == listing
            return json_reply(self.add(me, body), 201)
        where, _, number = request.path.rpartition("/")
        assert (request.method, where) == (
            ("PUT", listing) if gitlab else ("PATCH", "/api/v3/repos/team/demo/issues/comments")
        )
        self.comments[int(number) - 1]["body"] = body
        return json_reply({})


@pytest.fixture
def server(request, monkeypatch):
    with Forge().listening() as running:
        write(".", {"event.json": '{"pull_request": {"number": 7}}', "green/r.xml": suite(case())})
        write("red", three_causes(60))
        variables = {
            "github": {
                "GITHUB_REPOSITORY": "team/demo",
                "GITHUB_API_URL": f"{running.url}/api/v3",
                "GITHUB_EVENT_PATH": "event.json",
                "GITHUB_TOKEN": "forge-token",
                "GITHUB_STEP_SUMMARY": "summary.md",
            },
            "gitlab": {
                "CI_PROJECT_ID": "5",
                "CI_MERGE_REQUEST_IID": "7",
                "CI_API_V4_URL": f"{running.url}/api/v4",
                "GITLAB_TOKEN": "forge-token",
            },
        }
        for name, value in variables[getattr(request, "param", "github")].items():
            monkeypatch.setenv(name, value)
        running.waits = []
        monkeypatch.setattr(api.process, "pause", running.waits.append)
        yield running


@pytest.mark.parametrize("server", ["github", "gitlab"], indirect=True)
def test_one_comment_is_kept_up_to_date(cli, server):
    def chatter():
        for _ in range(150):
            server.add("someone", "<!-- wheelyard: report -->\nnot ours")

    chatter()
    cli("report", "green", "--comment")
    assert server.writes == []
    cli("report", "red", "--comment", status=1)
    chatter()
    cli("report", "red", "--comment", status=1)
    assert "❌ 60 failed with 3 causes" in server.comments[150]["body"] and len(server.writes) == 1
    cli("report", "green", "--comment")
    assert "✅ 1 passed" in server.comments[150]["body"]
    assert (
        sum(each["body"].endswith("not ours") for each in server.comments)
        == 300
        == len(server.comments) - 1
    )


def test_rate_limits_are_obeyed(cli, server):
    limits = [
        Reply(429, headers={"Retry-After": "17"}),
        Reply(
            403, headers={"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + 500}
        ),
        Reply(403, b'{"message": "You have exceeded a secondary rate limit"}'),
    ]
    server.intercept = lambda request, proceed: (
        limits.pop(0) if limits and request.body else proceed()
    )
    cli("report", "red", "--comment", status=1)
    assert server.waits == [17, pytest.approx(500, abs=100), 240] and len(server.comments) == 1


def test_a_lost_reply_makes_no_second_comment(cli, server):
    server.intercept = lambda request, proceed: (
        proceed() and Reply(502) if request.method == "POST" else proceed()
    )
    cli("report", "red", "--comment", status=1)
    assert len(server.comments) == 1


def test_a_fork_gets_the_step_summary_and_annotations(cli, server):
    server.read_only = True
    write(
        "red", {"more.xml": suite(case(body=failure("50%: a,b", 'File "a,b.py", line 3\nsecond')))}
    )
    done = cli("report", "red", "--comment", "--exit-zero", "--format", "json")
    assert (
        "cannot comment" in done.stderr
        and len(server.writes) == 1
        and json.loads(done.stdout)["failed"] == 61
    )
    assert "61 failed" in Path("summary.md").read_text()
    assert (
        "::error file=a%2Cb.py,line=3,title=1 failure%3A 50%25%3A a%2Cb::50%25: a,b%0AFile"
        in done.stderr
    )


@pytest.fixture(scope="module")
def browser():
    from selenium import webdriver

    # Without a driver's path, Selenium would go and download one.
    assert shutil.which("chromium") and shutil.which("chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = ("background-networking", "component-update", "sync", "quic", "gpu")
    for flag in (
        "headless",
        "no-first-run",
        "window-size=1200,900",
        *(f"disable-{each}" for each in quiet),
    ):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def visit(browser, page):
    browser.get(Path(page).absolute().as_uri())
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []
    return lambda selector: [
        each for each in browser.find_elements("css selector", selector) if each.is_displayed()
    ]


@pytest.mark.system
def test_the_summary_page_in_a_browser(cli, browser):
    write(
        "red",
        three_causes(600) | {"cp312-x86_64/odd.xml": suite(case("odd", failure(HOSTILE, HOSTILE)))},
    )
    Path("page.html").write_text(cli("report", "red", "--format", "html", status=1).stdout)
    visible = visit(browser, "page.html")
    assert (len(visible(".card")), len(visible(".group")), len(visible("img"))) == (6, 4, 0)
    folded = visible(".group")[-1]
    assert "/close" not in folded.text.partition("\n")[2]
    folded.find_element("css selector", "summary").click()
    assert "<script>alert(1)</script>" in folded.text.partition("\n")[2]
    visible("#search")[0].send_keys("undefined VDOT")
    assert ["only aarch64" in group.text for group in visible(".group")] == [True]
    visible("[data-search=cp311-x86_64]")[0].click()
    assert len(visible(".group")) == 2


@pytest.mark.system
def test_the_run_page_in_a_browser(browser):
    project = demo({"envs/py313": "WY_BEFORE_BUILD='echo \"<b>broken</b>\"; exit 1'"})
    env = {
        "GITHUB_REPOSITORY": "team/demo",
        "GITHUB_RUN_ID": "9",
        "GITHUB_REF": "refs/pull/7/merge",
    }
    wheelyard("build", project, "--python", "3.12,3.13", env=env, status=1)
    visible = visit(browser, "build_output/index.html")
    assert [link.get_attribute("href").split("/")[5] for link in visible(".facts a")] == [
        "commit",
        "pull",
        "actions",
    ]
    assert (
        "from the cache" in visible(".card.passed")[0].text
        and "failed in build" in visible(".card.failed")[0].text
    )
    assert "of 100.0 MiB" in visible("#files")[0].text and visible("#timeline .step.build.failed")
    assert (
        "<b>broken</b>" in visible(".group")[0].text
        and "wheelyard replay" in visible(".group")[0].text
    )
    browser.execute_script("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert re.search(r"WY_BEFORE_BUILD .* envs/py313:1", visible(".target")[1].text)
    assert "=== build" in visible(".target")[1].text
