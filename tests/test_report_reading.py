import json
import re
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.planted import NEW_STRINGS
from support.processes import ROOT, WHEELYARD, peak_memory_mib, run
from support.projects import write
from support.reports import case, counts, failure, read, suite, three_causes
from support.tools import prefix, program
from wheelyard.report import junit, xml_stream
from wheelyard.report.excerpts import excerpt
from wheelyard.report.summarise import summarise

PUBLIC = ROOT.parent / "shared/junit"
# Where expected.json counts elements, these differ as tests: (cases, failed).
AS_TESTS = {
    "jenkins--suite-error-only.xml": (1, 1),
    "mikepenz--go-rerun.xml": (3, 1),
    "mikepenz--retries-classname-file.xml": (3, 1),
}


@pytest.fixture(params=["whole", "in pieces"])
def any_pieces(request, monkeypatch):
    def in_pieces(stream):
        data = b"".join(xml_stream.clean_chunks(stream))
        uncommented = re.sub(rb"(?s)<!--.*?-->", lambda found: bytes(len(found[0])), data)
        head = uncommented.find(b"<testsuite") + 40
        return iter([data[:head], *(data[n : n + 37] for n in range(head, len(data), 37))])

    if request.param == "in pieces":
        monkeypatch.setattr(junit, "clean_chunks", in_pieces)


if PUBLIC.is_dir():

    @pytest.mark.parametrize(
        ("name", "expected"), json.loads((PUBLIC / "expected.json").read_bytes()).items()
    )
    def test_public_reports(name, expected, any_pieces):
        summary = summarise([PUBLIC / name])
        tests, failed = AS_TESTS.get(name, (expected["cases"], expected["failed"]))
        assert counts(summary) == (tests, failed, expected["skipped"], expected["flaky"])
        assert [each[:11] for each in summary.problems] == ([] if tests else ["no test ran"])
        assert summary.is_green == (tests > 0 and not failed)


FAILED, ERROR = case(body=failure("first")), case(body=failure("second", tag="error"))
SUREFIRE = "<{0}><stackTrace>java.io.IOException: disk</stackTrace></{0}>"
SHAPES = {
    "root testsuite": (f"<testsuite>{FAILED}</testsuite>", (1, 1, 0, 0)),
    "nested, no names": (
        "<testsuites><testsuite><testsuite><testcase/></testsuite><testcase/></testsuite></testsuites>",
        (2, 0, 0, 0),
    ),
    "wrong counts": (suite(case(), attributes='tests="9" failures="0"'), (1, 0, 0, 0)),
    "error under a suite": (suite(failure("no class", tag="error"), case()), (2, 1, 0, 0)),
    "counts but no cases": (suite(attributes='tests="2" failures="2"'), (1, 1, 0, 0)),
    "several failures": (
        suite(case(body=failure("first") + failure("second", tag="error"))),
        (1, 1, 0, 0),
    ),
    "one name, two classes": (
        suite(case("get", failure(), "A"), case("get", "", "B")),
        (2, 1, 0, 0),
    ),
    "failure, error, pass": (suite(FAILED, ERROR, case()), (1, 1, 0, 0)),
    "two passes share a name": (suite(case(), case()), (2, 0, 0, 0)),
    "rerun to failure": (suite(case(), case(), FAILED, name="pytest"), (1, 1, 0, 0)),
    "rerun to success": (suite(case(), case(), name="pytest"), (1, 0, 0, 1)),
    "teardown error": (suite(FAILED, ERROR, name="pytest"), (1, 1, 0, 0)),
    **{
        tag: (suite(case(body=SUREFIRE.format(tag))), (1, 0, 0, 1))
        for tag in ("flakyFailure", "flakyError")
    },
    **{
        tag: (suite(case(body=failure() + SUREFIRE.format(tag))), (1, 1, 0, 0))
        for tag in ("rerunFailure", "rerunError")
    },
    **{
        mark: (suite(case(attributes=mark)), (1, 0, 1, 0))
        for mark in (
            'status="notrun"',
            'status="disabled"',
            'result="skipped"',
            'result="suppressed"',
        )
    },
    "odd times": (
        suite(
            *(case(t, attributes=f'time="{t}"') for t in ("2,503.1", "0,160", "1.7e-05", "-1", ""))
        ),
        (5, 0, 0, 0),
    ),
    "a namespace": (
        suite(FAILED).replace("<testsuites>", '<testsuites xmlns="urn:x">'),
        (1, 1, 0, 0),
    ),
}


@pytest.mark.parametrize(("xml", "expected"), SHAPES.values(), ids=SHAPES)
def test_shapes(xml, expected, any_pieces):
    summary = read(xml)
    assert counts(summary) == expected and summary.is_green == (not expected[1])


@pytest.mark.parametrize(
    ("shape", "shown"),
    [
        ("several failures", ["first", "second"]),
        ("teardown error", ["first", "second"]),
        ("rerunFailure", ["boom", "IOException: disk"]),
        ("error under a suite", ["no class"]),
    ],
)
def test_every_detail_is_shown(shape, shown):
    (group,) = read(SHAPES[shape][0]).groups
    assert all(text in group.excerpt for text in shown)
    assert group.tests == (["suite"] if "suite" in shape else ["A.test"])


@pytest.mark.parametrize(
    "body", ['<failure message="OSError: gone"/>', "<failure>OSError: gone</failure>"]
)
def test_detail_in_the_message_or_the_text(body):
    (group,) = read(suite(case(body=body))).groups
    assert group.cause == group.excerpt == "OSError: gone"


def test_retries_merge_only_when_asked():
    assert counts(read(SHAPES["failure, error, pass"][0], merge_retries=True)) == (1, 0, 0, 1)
    files = {"report.xml": None, "try9.xml": suite(FAILED), "try10.xml": suite(case())}
    assert (counts(read(files)), counts(read(files, merge_retries=True))) == (
        (2, 1, 0, 0),
        (1, 0, 0, 1),
    )


@pytest.mark.parametrize("merge", [False, True])
def test_failing_on_one_target_is_never_flaky(merge):
    summary = read(
        {"cp312-x86_64/r.xml": suite(case()), "cp312-aarch64/r.xml": suite(FAILED)},
        merge_retries=merge,
    )
    assert counts(summary) == (2, 1, 0, 0) and summary.where(summary.groups[0]) == "only aarch64"


ACCENTED = suite(case("é", failure("ValueError: café", "one\ntwo")))


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + ACCENTED.encode(),
        ACCENTED.replace("\n", "\r\n").encode(),
        ('<?xml version="1.0" encoding="UTF-16"?>' + ACCENTED).encode("utf-16"),
        ('<?xml version="1.0" encoding="ISO-8859-1"?>' + ACCENTED).encode("latin-1"),
        b'\n<?xml version="1.0"?>' + ACCENTED.encode(),
        ACCENTED.replace("one", "\x1b[31mone\x1b[0m").encode(),
        ACCENTED.replace("one", "&#27;[1;31mone&#x1b;[0m&#0;").encode(),
    ],
    ids=["bom", "crlf", "utf-16", "latin-1", "blank first line", "raw escape", "escaped escape"],
)
def test_saved_forms_read_as_the_clean_file(saved, any_pieces):
    assert read(saved) == read(ACCENTED)


def test_a_cut_off_or_empty_file_fails_and_keeps_its_cases():
    whole = suite(case("a"), case("b", failure()), case("c"))
    summary = read({"cut.xml": whole[: whole.index('name="c"') - 24], "empty.xml": ""})
    assert counts(summary) == (2, 1, 0, 0)
    assert (
        "cut.xml is cut off" in summary.problems[0] and "empty.xml is empty" in summary.problems[1]
    )


@given(st.integers(0, len(suite(case("a"), case("b"))) - 1))
def test_no_part_of_a_report_is_green(length):
    assert not read(suite(case("a"), case("b"))[:length]).is_green


def test_other_xml_is_passed_over_and_no_report_is_not_green(cli):
    assert (
        "no test report"
        in read({"pom.xml": "<?xml version='1.0'?><!-- <testsuite> --><project/>"}).problems[0]
    )
    assert read({"report.xml": suite(case())}).is_green
    assert "does not exist" in cli("report", "absent", status=2).stderr


def test_entities_are_never_loaded(any_pieces):
    secret = write(".", {"secret": "classified"}) / "secret"
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    doctype = (
        f'<!DOCTYPE x SYSTEM "{secret}" [<!ENTITY file SYSTEM "{secret.as_uri()}"><!ENTITY e0 '
        f'"ha">{laughs}]>'
    )
    for entity in ("file", "e9"):
        summary = read(doctype + suite(case(body=f"<failure>start &{entity}; end</failure>")))
        assert (
            "classified" not in repr(summary)
            and len(repr(summary)) < 10_000
            and not summary.is_green
        )


def bazel_crash(name, log=""):
    output = (
        f"<system-out>Generated test.log:\nExecuting tests from //{name}\n{log}</system-out>"
        if log
        else ""
    )
    return suite(
        case(name, failure("exited with error code 1", tag="error"), ""), output, name=name
    )


def test_bazel_testlogs():
    logs = write(
        "cache/k8-opt/testlogs",
        {
            "pkg/a/test.xml": bazel_crash("pkg/a", "ImportError: no module x"),
            "pkg/b/test.xml": bazel_crash("pkg/b"),
            "pkg/b/test.log": "Executing tests from //pkg:b\nImportError: no module x",
            "pkg/c/test.xml": bazel_crash("pkg/c", "F0101 main.cc:7] Check failed: size == 2"),
            "pkg/d/test.xml": bazel_crash("pkg/d"),
            "pkg/e/test.xml": bazel_crash("pkg/e"),
            "pkg/sharded/shard_1_of_2/test_attempts/attempt_1.xml": suite(FAILED, case("steady")),
            "pkg/sharded/shard_1_of_2/test.xml": suite(case(), case("steady")),
            "pkg/sharded/shard_2_of_2/test.xml": suite(case("other")),
            "pkg/runs/run_1_of_2/test.xml": suite(case("twice", failure("now and then"))),
            "pkg/runs/run_2_of_2/test.xml": suite(case("twice")),
        },
    )
    (logs / "pkg/loop").symlink_to(logs)
    Path("workspace").mkdir()
    Path("workspace/bazel-testlogs").symlink_to(logs)
    summary = summarise([Path("workspace")])
    assert counts(summary) == (9, 6, 0, 1)
    assert sorted(group.tests for group in summary.groups) == [
        ["A.twice"],
        ["pkg/a", "pkg/b"],
        ["pkg/c"],
        ["pkg/d"],
        ["pkg/e"],
    ]
    assert (summary.groups[0].cause, summary.groups[0].reproduce) == (
        "ImportError: no module x",
        "bazel test //pkg:a",
    )


def test_five_thousand_failures_have_three_causes():
    summary = read(three_causes())
    assert summary.totals.failed == 5000
    where = {group.cause.partition(":")[0]: summary.where(group) for group in summary.groups}
    assert where == {
        "RuntimeError": "all 6 targets",
        "TimeoutError": "all 6 targets",
        "ImportError": "only aarch64",
    }
    assert len(summary.groups) == 3 and summary.groups[0].file == "demo/core.py"


CRASH = """Fatal Python error: Segmentation fault

Current thread 0x00007f0000000000 (most recent call first):
  File "%s", line 10 in work
  File "runpy.py", line 198 in _run_module_as_main"""


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (failure("assert 1 == 2"), failure("assert 1 == 3")),
        (failure("KeyError: 'a'"), failure("KeyError: 'b'")),
        (failure("OSError: exit code 1"), failure("OSError: exit code 137")),
        (
            failure("assert False", "t.py:1: AssertionError"),
            failure("assert False", "t.py:9: AssertionError"),
        ),
        (
            failure("KeyError: 0", "pkg/a.py:1: KeyError"),
            failure("KeyError: 0", "pkg/b.py:1: KeyError"),
        ),
        (failure("no /tmp/x1/model.bin"), failure("no /tmp/x2/vocab.txt")),
        (failure("AssertionError: \nShapes differ"), failure("AssertionError: \nTypes differ")),
        (failure("Failed", "E   TypeError: a"), failure("Failed", "E   ValueError: a")),
        (failure("Failed"), failure("Failed")),
        (failure("driver error 0xC0000005"), failure("driver error 0x80070002")),
        (failure("unsupported type id 7"), failure("unsupported type id 12")),
        (failure("no /tmp/x1/config"), failure("no /tmp/x2/weights")),
        (
            failure("IndexError", 'File "pkg/a.py", line 1, in first'),
            failure("IndexError", 'File "pkg/a.py", line 9, in second'),
        ),
        (failure("", CRASH % "conv.py"), failure("", CRASH % "io.py")),
    ],
)
def test_different_causes_are_never_merged(one, other):
    assert len(read(suite(case("a", one), case("b", other))).groups) == 2


@pytest.mark.parametrize(
    ("message", "text", "cause"),
    [
        ("", "Error: connect ECONNREFUSED", "Error: connect ECONNREFUSED"),
        ("", "ERROR: test_{n}\nTraceback:\nImportError: no x", "ImportError: no x"),
        ("assert {n} == 0", "tests/test_a.py:3: AssertionError", "assert 1 == 0"),
        ("Failed", "=== RUN Test{n}\n a.go:1: no db\n--- FAIL: Test{n} (0.00s)", "a.go:1: no db"),
    ],
)
def test_one_cause_is_not_split(message, text, cause):
    cases = (case(f"t[{n}]", failure(message.format(n=n), text.format(n=n))) for n in (1, 2))
    assert [group.cause for group in read(suite(*cases)).groups] == [cause]


def test_an_interrupted_pytest_is_not_green():
    summary = read(suite(case(), '<testcase time="0.000"/>', name="pytest"))
    assert counts(summary) == (1, 0, 0, 0) and "interrupted" in summary.problems[0]


def test_failing_on_another_target_than_before_is_new():
    write("old", {"x86_64/r.xml": suite(case()), "aarch64/r.xml": suite(FAILED)})
    for struck, other, status in (("x86_64", "aarch64", "new"), ("aarch64", "x86_64", "known")):
        files = {f"{struck}/r.xml": suite(FAILED), f"{other}/r.xml": suite(case())}
        assert read(files, baseline=[Path("old")]).groups[0].status == status


def test_a_baseline_tells_new_known_and_fixed(cli):
    write(
        ".",
        {
            "old/r.xml": suite(
                *(case(name, failure(name)) for name in ("known", "fixed", "deleted"))
            )
        },
    )
    write(
        ".",
        {
            "new/r.xml": suite(
                case("known", failure("known")), case("fixed"), case("new", failure("new"))
            )
        },
    )
    Path("old.json").write_text(cli("report", "old", "--format", "json", "--exit-zero").stdout)
    for baseline in ("old", "old.json"):
        found = json.loads(
            cli("report", "new", "--baseline", baseline, "--format", "json", status=1).stdout
        )
        assert [(group["tests"], group["status"]) for group in found["groups"]] == [
            (["A.new"], "new"),
            (["A.known"], "known"),
        ]
        assert found["fixed"] == ["A.fixed"]


def test_many_files_are_read_in_parallel_to_the_same_result():
    write(
        "many",
        {
            f"{n}.xml": suite(case("a"), case(f"b{n}", failure(f"cause {n % 2}")))
            for n in range(250)
        },
    )
    found = json.loads(run(*WHEELYARD, "report", "many", "--format", "json", status=1).stdout)
    assert (found["tests"], [group["count"] for group in found["groups"]]) == (500, [125, 125])


@pytest.mark.slow
@pytest.mark.parametrize(
    "template",
    [
        "<failure>{}\nValueError: the end</failure>",
        "<failure>ValueError: the end</failure><system-out><![CDATA[{}]]></system-out>",
        '<failure message="ValueError: the end {}"/>',
    ],
    ids=["text", "cdata", "attribute"],
)
def test_one_huge_output(template):
    line = "<tag> é & more\n" if "CDATA" in template else "&lt;tag&gt; é more\n"
    write(".", {"r.xml": suite(case("a", template.format(line * 5_500_000)), case("b"))})
    assert peak_memory_mib(*WHEELYARD, "report", "r.xml", status=1) < 100
    summary = summarise([Path("r.xml")])
    assert (
        counts(summary) == (2, 1, 0, 0)
        and not summary.problems
        and "ValueError: the end" in summary.groups[0].cause
    )


PYTEST_FILE = """
import pathlib, pytest

@pytest.mark.flaky(reruns=2)
def test_flaky():
    mark = pathlib.Path("tried")
    first = not mark.exists()
    mark.touch()
    assert not first

@pytest.mark.flaky(reruns=2)
def test_always(): raise OSError("never works")

@pytest.fixture
def messy():
    yield
    raise RuntimeError("in teardown")

class TestGroup:
    def test_both(self, messy): assert 1 + 1 == 3

@pytest.mark.parametrize("n", range(4))
def test_same_cause(n, tmp_path): raise ValueError(f"{object()} in {tmp_path}/out.txt")

@pytest.mark.skip
def test_skipped(): pass

def test_fine(): pass
"""


@pytest.mark.parametrize("options", [[], ["-n", "2"]], ids=["plain", "xdist"])
def test_real_pytest(options):
    write(".", {"checks/test_it.py": PYTEST_FILE, "pytest.ini": ""})
    run(sys.executable, "-m", "pytest", "--junitxml=r.xml", *options, status=1)
    summary = summarise([Path("r.xml")])
    assert counts(summary) == (9, 6, 1, 1) and [len(group.tests) for group in summary.groups] == [
        4,
        1,
        1,
    ]
    both = next(group for group in summary.groups if "assert" in group.cause)
    assert "in teardown" in both.excerpt and both.place == "checks/test_it.py:20"
    assert both.reproduce == "pytest checks/test_it.py::TestGroup::test_both"


@pytest.mark.slow
def test_real_bats():
    write(
        ".",
        {
            "it.bats": (
                '@test "fine" { true; }\n'
                '@test "red" { printf "\\033[31mno\\033[0m\\n"; false; }\n'
                '@test "later" { skip; }\n'
            )
        },
    )
    run(program("bats"), "--report-formatter", "junit", "it.bats", status=1)
    summary = summarise([Path("report.xml")])
    (group,) = summary.groups
    assert (
        counts(summary) == (3, 1, 1, 0)
        and group.excerpt.endswith("\nno")
        and group.place == "it.bats:2"
    )
    assert group.reproduce == "bats it.bats --filter red"


@pytest.mark.slow
def test_real_ctest_and_googletest():
    source = """#include <gtest/gtest.h>
TEST(Sums, Fine) { EXPECT_EQ(2, 1 + 1); }
TEST(Sums, Wrong) { EXPECT_EQ(3, 1 + 1); EXPECT_TRUE(false); }
TEST(Sums, DISABLED_Later) {}
TEST(Sums, Skipped) { GTEST_SKIP(); }
"""
    tests = (
        'add_test(fine true)\nadd_test(loud sh -c "echo error: no disk; exit 1")\n'
        'add_test(crash sh -c "kill -SEGV $$")\n'
    )
    write("project", {"t.cc": source, "CTestTestfile.cmake": tests, "setup.py": ""})
    script = (
        f"$CXX -O0 t.cc -I'{prefix()}/include' -L'{prefix()}/lib' "
        f"-Wl,-rpath,'{prefix()}/lib' -lgtest -lgtest_main"
        " -l:libstdc++.so.6 -pthread -Wl,--allow-shlib-undefined -o t; "
        f"./t --gtest_output='xml:{Path.cwd()}/g.xml'; "
        f"ctest --output-junit '{Path.cwd()}/c.xml'"
    )
    run(*WHEELYARD, "exec", "-C", "project", *NEW_STRINGS, "--", "bash", "-c", script, status=8)
    google, ctest = summarise([Path("g.xml")]), summarise([Path("c.xml")])
    assert counts(google) == (4, 1, 2, 0) and google.groups[0].place == "t.cc:3"
    assert (
        google.groups[0].reproduce == "--gtest_filter=Sums.Wrong"
        and "Value of: false" in google.groups[0].excerpt
    )
    assert counts(ctest) == (3, 2, 0, 0)
    assert {group.reproduce: group.cause for group in ctest.groups}[
        "ctest -R '^loud$'"
    ] == "error: no disk"


def test_a_linters_excerpt_starts_at_its_first_finding():
    finding = "I001 [*] Import block is un-sorted\n --> tests/test_it.py:1:1\n"
    source = "".join(f"{n} | import module{n}\n" for n in range(30))
    assert excerpt(f"{finding}{source}Found 1 error.").startswith(finding)


@pytest.mark.parametrize("time", ["2026-05-01 12:00:13", "2026-05-01T12:00:13.5Z", "[0:00:13]"])
def test_a_time_of_day_is_no_linters_finding(time):
    log = "".join(f"{time} INFO case {n} ok\n" for n in range(39))
    assert excerpt(f"{log}expected 4, got 5").endswith("expected 4, got 5")
