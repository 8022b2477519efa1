"""Grouping, on real runs of projects with planted bugs, and causes in a baseline."""

import json
from pathlib import Path

import pytest

from support.planted import grade, run_googletest, run_pytest
from support.projects import write
from support.reports import case, failure, read, suite


@pytest.mark.slow
@pytest.mark.parametrize(
    ("project", "causes", "style"),
    [
        ("pytest", 57, "auto"),
        ("pytest", 57, "short"),
        ("pytest", 57, "native"),
        ("pytest-second", 26, "auto"),
    ],
)
def test_planted_pytest_causes_are_grouped_exactly(project, causes, style):
    planted, missed = grade(run_pytest(project, f"--tb={style}"))
    assert (len(planted), missed) == (causes, [])


@pytest.mark.slow
@pytest.mark.parametrize(("project", "causes"), [("googletest", 30), ("googletest-second", 17)])
def test_planted_googletest_causes_are_grouped_exactly(project, causes):
    planted, missed = grade(run_googletest(project))
    assert (len(planted), missed) == (causes, [])


def raised(error, line=3, statement="assert total() == 2"):
    trace = f"def test():\n>       {statement}\nE       {error}\n\ntests/test_a.py:{line}: Error"
    return suite(case(body=failure(error, trace)))


def expected(line, got, expression="Add(1, 1)"):
    said = (
        f"a.cc:{line}\nExpected equality of these values:\n  {expression}\n    Which is: {got}\n  2"
    )
    return suite(case(body=failure(said, said)), name="AllTests")


@pytest.mark.parametrize("saved_as", ["reports", "json", "json without fingerprints"])
@pytest.mark.parametrize(
    ("before", "now", "status"),
    [
        (raised("assert 1 == 2"), raised("assert 1 == 2"), "known"),
        (raised("assert 1 == 2"), raised("assert 7 == 2", line=30), "known"),
        (raised("assert 1 == 2"), raised("assert 5 == 2", 4, "assert size() == 2"), "new"),
        (raised("assert 1 == 2"), raised("ImportError: undefined symbol: add"), "new"),
        (raised("OSError: disk full"), raised("OSError: access denied"), "new"),
        (expected(3, 1), expected(9, 5), "known"),
        (expected(3, 1), expected(3, 1, "Sub(3, 1)"), "new"),
    ],
    ids=["same", "moved", "assertion", "type", "words", "gtest moved", "gtest assertion"],
)
def test_a_baseline_compares_the_cause(cli, saved_as, before, now, status):
    baseline = write("old", {"r.xml": before})
    if saved_as != "reports":
        document = json.loads(cli("report", "old", "--format", "json", status=1).stdout)
        if saved_as != "json":
            del document["groups"][0]["fingerprints"]
        (baseline := Path("old.json")).write_text(json.dumps(document))
    assert read(now, baseline=[baseline]).groups[0].status == status
