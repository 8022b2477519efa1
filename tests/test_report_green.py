"""What is green, and what only looks it."""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.processes import ROOT, WHEELYARD, run
from support.projects import write
from support.reports import case, counts, failure, read, suite
from wheelyard.cli.results import show_run
from wheelyard.record.run import RunRecord
from wheelyard.report import xml_stream
from wheelyard.report.page import as_html
from wheelyard.report.summarise import summarise
from wheelyard.system import documents

MAY_FAIL = '<skipped message="TEST_CASE tagged with !mayfail"/>'


@pytest.mark.parametrize("empty", [suite(), "<testsuites/>", '<testsuite tests="0"/>'])
def test_reports_without_a_case_are_not_green(empty):
    assert "hold no test case" in read({"cp312/r.xml": empty}).problems[0]
    assert "cp312" in read({"cp313/r.xml": suite(case())}).problems[0]
    # One shard of a target may well have nothing to run.
    assert read({"cp312/other.xml": suite(case())}).is_green


@pytest.mark.parametrize("other", ["<Catch2TestRun/>", "<test/>", "{}", "1..1\nnot ok 1", ""])
@pytest.mark.parametrize("paths", [("ok.xml", "other.xml"), (".", "other.xml")])
def test_a_file_given_by_name_must_be_junit(cli, other, paths):
    write(".", {"ok.xml": suite(case()), "other.xml": other})
    assert "other.xml is " in cli("report", *paths, status=1).stdout


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        (suite(case(), attributes='errors="2"'), (2, 1, 0, 0)),
        (suite(case(), attributes='failures="1"'), (2, 1, 0, 0)),
        (suite(case()).replace("<testsuites>", '<testsuites errors="1">'), (2, 1, 0, 0)),
        (suite(case(body=failure()), attributes='failures="3"'), (1, 1, 0, 0)),
        (suite(case(body=failure(tag="flakyError")), attributes='errors="1"'), (1, 0, 0, 1)),
        (suite(case(attributes='status="error"')), (1, 1, 0, 0)),
        (suite(case(body=MAY_FAIL + failure())), (1, 0, 1, 0)),
        (suite(case(body=MAY_FAIL + failure()), attributes='errors="1"'), (2, 1, 1, 0)),
        (suite(case(body="<skipped/>" + failure(tag="error"))), (1, 1, 0, 0)),
    ],
)
def test_a_suite_is_as_green_as_its_runner_counts_it(xml, expected):
    summary = read(xml)
    assert counts(summary) == expected and summary.is_green == (not expected[1])


@pytest.mark.parametrize(
    ("end", "expected"),
    [
        ("", (1, 0, 0, 0)),
        ("<testcase na", (1, 0, 0, 0)),
        ('<testcase name="b"><system-out/>', (1, 0, 0, 0)),
        ('<testcase name="b"></testcase>', (2, 0, 0, 0)),
        ('<testcase name="b"><failure>OSErr', (2, 1, 0, 0)),
    ],
)
def test_a_case_that_is_cut_off_has_not_passed(end, expected):
    summary = read(f'<testsuite><testcase name="a"/>{end}')
    assert counts(summary) == expected and "cut off" in summary.problems[0]


@pytest.mark.slow
def test_real_expected_failures_are_green():
    write(".", {"test_it.py": "import pytest\n@pytest.mark.xfail\ndef test_it(): assert 0\n"})
    run(sys.executable, "-m", "pytest", "--junitxml=r.xml")
    assert summarise([Path("r.xml")]).is_green


CTEST = """
add_test(fine true)
add_test(expected false)
add_test(skipped sh -c "exit 77")
add_test(disabled true)
add_test(missing ./absent)
add_test(needs_file true)
add_test(setup false)
add_test(needs_setup true)
add_test(needs_configuration NOT_AVAILABLE)
set_tests_properties(expected PROPERTIES WILL_FAIL 1)
set_tests_properties(skipped PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(disabled PROPERTIES DISABLED 1)
set_tests_properties(needs_file PROPERTIES REQUIRED_FILES absent)
set_tests_properties(setup PROPERTIES FIXTURES_SETUP db)
set_tests_properties(needs_setup PROPERTIES FIXTURES_REQUIRED db)
"""


@pytest.mark.slow
def test_what_real_ctest_could_not_start_has_failed():
    write("project", {"CTestTestfile.cmake": CTEST, "setup.py": ""})
    report = Path("c.xml").absolute()
    done = run(
        *WHEELYARD, "exec", "-C", "project", "--", "ctest", "--output-junit", report, status=8
    )
    listed = done.stdout.partition("tests FAILED:\n")[2].splitlines()
    summary = summarise([report])
    assert counts(summary) == (9, 5, 2, 0)
    assert {test for group in summary.groups for test in group.tests} == {
        line.split()[2] for line in listed
    }


@pytest.mark.parametrize(
    ("started", "seconds", "green"),
    [("1970-01-01", "0", False), ("2026-05-01", "0", True), ("1970-01-01", "0.", True)],
    ids=["1.12, its suite failed to start", "1.12, GTEST_SKIP", "later, a skipped suite"],
)
def test_googletest_skips_what_it_could_not_start(started, seconds, green):
    facts = f'status="run" result="skipped" time="{seconds}" timestamp="{started}T00:00:00.000"'
    skipped = case(body='<skipped message="t.cc:3"/>', attributes=facts)
    xml = suite(skipped).replace("<testsuites>", '<testsuites name="AllTests" failures="0">')
    assert read(xml).is_green == green


@pytest.fixture
def passed_run():
    """Writes a stored record with some changes, as that of a run in which all passed."""
    record = json.loads((ROOT / "tests/data/format-1/run.json").read_bytes())

    def save(status="passed", steps=("build",), command="", reports=None):
        target = record["targets"][0] | {"status": "passed", "findings": []}
        target["steps"] = [
            {"name": n, "status": "passed", "started": 0, "seconds": 1} for n in steps
        ]
        target["settings"] = {"WY_TEST_COMMAND": {"value": command, "origin": "envs/default:1"}}
        wheel = {
            "name": "a.whl",
            "kind": "wheel",
            "size": 1,
            "sha256": "",
            "project": "a",
            "version": "1",
        }
        target["artifacts"] = [wheel]
        changed = record | {"status": status, "error": "", "targets": [target]}
        shutil.rmtree("out", ignore_errors=True)
        junit = {f"junit/{target['id']}/r.xml": reports} if reports else {}
        return write("out", {"run.json": json.dumps(changed), **junit}) / "run.json"

    return save


@pytest.mark.parametrize("status", ["running", "interrupted", "failed", "broken"])
def test_a_run_that_did_not_end_well_is_never_green(passed_run, status):
    assert not summarise([passed_run(status, reports=suite(case()))]).is_green


@pytest.mark.parametrize("form", ["text", "markdown", "html", "junit"])
@pytest.mark.parametrize(
    ("run_options", "said"),
    [
        ({}, "no tests are set"),
        ({"command": "pytest"}, "the tests were not run"),
        ({"command": "true", "steps": ["test"]}, "wrote no report"),
        ({"steps": ["test"], "reports": suite(case("a"), case("b"))}, "2 passed"),
        ({"steps": ["lint"], "reports": suite()}, "Nothing failed"),
    ],
)
def test_a_passing_run_counts_its_tests_or_says_why_not(cli, passed_run, form, run_options, said):
    assert said in cli("report", passed_run(**run_options), "--format", form).stdout


@pytest.mark.parametrize(
    ("run_options", "said"),
    [({}, "no tests are set"), ({"steps": ["test"], "reports": suite(case())}, "1 passed")],
)
def test_the_table_and_the_page_of_a_run_say_so_too(capfd, passed_run, run_options, said):
    path = passed_run(**run_options)
    record = documents.load(path, RunRecord)
    assert show_run(SimpleNamespace(record=record, output=path.parent, errors=[])) == 0
    assert capfd.readouterr().out.splitlines()[1].endswith(said)
    assert f"<span>{said}</span>" in as_html(summarise([path]), record)


BODIES = ["", "", "", "<skipped/>", failure("OSError: x"), failure(tag="flakyFailure")]
CASES = st.builds(
    case,
    st.sampled_from("abcdefgh"),
    st.sampled_from(BODIES),
    st.sampled_from("AB"),
    st.sampled_from(["", "", 'status="notrun"']),
)


@given(st.lists(CASES, max_size=12), st.sampled_from(["pytest", "other"]), st.integers(30, 300))
def test_where_a_file_is_split_changes_no_count(monkeypatch, cases, runner, size):
    xml = suite(*cases[:6], "<testsuite>", *cases[6:9], "</testsuite>", *cases[9:], name=runner)
    whole = read(xml)
    with monkeypatch.context() as patch:
        patch.setattr(xml_stream, "_CHUNK", size)
        in_pieces = read(xml)
    assert (counts(in_pieces), in_pieces.problems) == (counts(whole), whole.problems)
