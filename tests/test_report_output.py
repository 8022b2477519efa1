import os
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import html

from support.processes import wheelyard
from support.projects import demo, write
from support.reports import case, counts, failure, prose_of, read, suite, three_causes
from wheelyard.report.markdown import as_markdown
from wheelyard.report.render import as_junit

HOSTILE = (
    "</details><script>alert(1)</script><img src=x onerror=alert(1)> @everyone #1 [a](http://x)\n"
    "```\n/close\n````\n::error::fake\n  ::add-mask::x\nmid ##[error]fake\n"
    "<!-- wheelyard: report -->\n"
    "token-value-1234 https://me:hunter22@host/"
)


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
