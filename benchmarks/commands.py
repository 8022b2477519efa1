"""--help, stamp, check and report, each beside the usual tool."""

import shutil
import sys
from pathlib import Path

from corpus import download
from measure import BIN, cpu_seconds, measure, print_table, side_by_side
from support.reports import case, failure, suite

WHEELYARD = BIN / "wheelyard"
LARGE_WHEEL = "tensorflow-cpu:wheel"
FIND_FAILURES = """
import pathlib, sys, junitparser
reports = (junitparser.JUnitXml.fromfile(str(p)) for p in pathlib.Path(sys.argv[1]).rglob("*.xml"))
failed = [case.name for report in reports for suite in report for case in suite if case.result]
assert len(failed) == 5000
"""


def help_text(repeats):
    side_by_side(
        {
            f"`{name} --help`": lambda name=name: measure(BIN / name, "--help")
            for name in ("wheelyard", "cibuildwheel")
        },
        repeats * 7,
    )


def stamp(repeats):
    wheel = download(LARGE_WHEEL)

    def into_empty_folder(*argv):
        Path("out").mkdir()
        cost = measure(*argv)
        assert len(list(Path("out").glob("*.whl"))) == 1
        shutil.rmtree("out")
        return cost

    repack = '"$0" unpack "$1" -d out/tree && "$0" pack out/tree/* -d out'
    side_by_side(
        {
            "`wheelyard stamp --nightly`": lambda: into_empty_folder(
                WHEELYARD, "stamp", wheel, "--nightly", "-o", "out"
            ),
            "`wheel unpack`, `wheel pack`": lambda: into_empty_folder(
                "sh", "-c", repack, BIN / "wheel", wheel
            ),
        },
        repeats,
    )


def check(repeats):
    wheel = download(LARGE_WHEEL)
    side_by_side(
        {
            "`wheelyard check --no-install`": lambda: measure(
                WHEELYARD, "check", "--no-install", "--max-size", "none", wheel
            ),
            "`auditwheel show`": lambda: measure(BIN / "auditwheel", "show", wheel),
        },
        repeats,
    )


def _cases(file):
    """500 cases, of which one in 200 fails."""
    for number in range(file * 500, (file + 1) * 500):
        message = f"ValueError: shape {number % 7} at 0x7f{number:010x}"
        trace = f'  File "tests/test_{file}.py", line {number % 500}, in test\n    run()\n'
        body = "" if number % 200 else failure(message, trace * 5 + message)
        yield case(f"test_{number}", body, f"tests.test_{file}.Case", 'time="0.012"')


def report(repeats):
    for file in range(2000):
        path = Path(f"many/target-{file % 10}/results-{file}.xml")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(suite(*_cases(file)))
    side_by_side(
        {
            "`wheelyard report`": lambda: measure(WHEELYARD, "report", "many", status=1),
            "junitparser, finding the failures": lambda: measure(
                sys.executable, "-c", FIND_FAILURES, "many"
            ),
        },
        repeats,
    )
    Path("one.xml").write_text(suite(*(each for file in range(2000) for each in _cases(file))))
    many, one = (cpu_seconds("report", name, status=1) for name in ("many", "one.xml"))
    print_table(
        ("CPU time for 2,000 files", "For the same cases in one", "Times as much"),
        [(f"{many:.2f} s", f"{one:.2f} s", f"{one / many:.2f}")],
    )
    output = f"<system-out>{'a line that the test printed' * 30}\n</system-out></testcase>"
    with open("large.xml", "w") as stream:
        stream.write('<testsuite name="large">')
        for file in range(2200):
            stream.writelines(each.replace("</testcase>", output) for each in _cases(file))
        stream.write("</testsuite>")
    noise = f"<system-out>{('x' * 99 + chr(10)) * 10**6}</system-out>"
    Path("loud.xml").write_text(suite(case("loud", failure() + noise)))
    print_table(
        ("`wheelyard report` on", "Time, peak memory"),
        [
            (
                f"{what} ({Path(name).stat().st_size / 10**6:,.0f} MB)",
                measure(WHEELYARD, "report", name, status=1),
            )
            for what, name in (("one file", "large.xml"), ("one loud case", "loud.xml"))
        ],
    )
