"""Sixty targets stay easy to read on the terminal, on the page and in the comment."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import html

from support.projects import write
from support.reports import case, failure, suite
from wheelyard.cli.results import show_run
from wheelyard.jobs.recording import new_record, recording_in
from wheelyard.record.origin import Origin
from wheelyard.record.run import Artifact, Step, TargetRecord
from wheelyard.report.markdown import as_markdown
from wheelyard.report.matrix import grid_of, in_few_words
from wheelyard.report.summarise import summarise

PYTHONS = ("cp39", "cp310", "cp311", "cp312", "cp313", "cp313t")
PLACES = (
    *("x86_64", "aarch64", "ppc64le", "s390x", "riscv64", "armv7l"),
    *("musllinux-x86_64", "musllinux-aarch64", "macos-aarch64", "windows-x86_64"),
)
IDS = [f"{python}-{place}" for place in PLACES for python in PYTHONS]


def entry(name):
    """s390x does not compile, a test fails on free-threaded musllinux, and riscv64 is not run."""
    target = TargetRecord(name, "3.12", "x86_64", status="passed", log=f"logs/{name}.log")
    if "s390x" in name:
        target.status, target.reason = (
            "failed",
            "the build exited with status 1:\na.c:1:1: error: x",
        )
        target.steps = [Step("build", "failed", 0, 1, target.reason)]
        return target
    is_run, fails = "riscv64" not in name, name.startswith("cp313t-musllinux")
    target.steps = [Step("build", "passed", 0, 1)]
    if is_run:
        write(f"out/junit/{name}", {"a.xml": suite(case("a"), case("b", failure() * fails))})
        target.steps.append(Step("test", "failed" if fails else "passed", 1, 1))
    if fails:
        target.status = "failed"
    else:
        target.artifacts = [Artifact(name, "wheel", 2048, "", "demo", "1", not_run=not is_run)]
    return target


@pytest.fixture
def recorder():
    record = new_record("nightly", "20260101", Origin("folder", ".", 0), ())
    with recording_in(Path("out").absolute(), (), lambda: record) as recorder:
        record.targets = [*map(entry, IDS), TargetRecord("sdist", "", "", status="passed")]
    return recorder


def test_the_terminal_has_a_row_for_each_platform_and_each_cause_once(recorder, capsys):
    show_run(recorder)
    shown, said = capsys.readouterr()
    rows = {line.split()[0]: line.split()[1:] for line in shown.splitlines() if line}
    assert rows["cp39"] == [*PYTHONS[1:], "largest"]
    assert rows["musllinux-aarch64"] == ["passed"] * 5 + ["test", "failed", "2.0", "KiB"]
    assert rows["riscv64"][:2] == ["not", "run"] and rows["sdist:"] == ["passed"]
    assert "Targets: 53 passed, 8 failed" in shown
    assert said.count("error: x") == 1 and "6 targets failed this way: s390x" in said


def test_the_page_has_a_cell_for_each_target(recorder):
    page = html.parse("out/index.html").getroot()
    cells = {each.get("data-search"): each.text for each in page.find_class("card")}
    assert list(cells) == [*IDS, "sdist"] and cells["cp39-s390x"] == "build failed"
    assert len(page.find_class("matrix")[0].findall("tr")) == 1 + len(PLACES) + 1


def test_the_comment_names_targets_by_what_they_share(recorder):
    comment = as_markdown(summarise([Path("out")]))
    assert "`only s390x`" in comment and "`only cp313t musllinux`" in comment
    assert "**Built, not run:** `riscv64 (6 in all)`" in comment


@given(st.sets(st.sampled_from((*PYTHONS, *PLACES, *IDS)), min_size=1, max_size=3))
def test_few_words_stand_for_exactly_the_chosen_targets(wanted):
    def parts(name):
        return {name, *name.split("-"), *["manylinux"] * (name.count("-") == 1)}

    chosen = {name for name in IDS if wanted & {name, *name.split("-", 1)}}
    said = in_few_words(chosen, IDS)
    families = [set(each.split()) for each in said.partition(" and ")[0].split(", ")]
    meant = {name for name in IDS if any(family <= parts(name) for family in families)}
    assert meant <= chosen and (meant == chosen or said.endswith(" more"))


def test_a_short_run_has_no_grid():
    assert grid_of(IDS[:12]) is None and grid_of([f"job{n}" for n in range(40)]) is None


@pytest.mark.parametrize("word", ["tally", "tally-io", "cp312", "aarch64"])
def test_a_package_is_one_word_whatever_its_name_holds(word):
    every = {
        f"{package}.{python}-{arch}": (package, python, arch)
        for package in ("tally", "tally-io")
        for python in PYTHONS
        for arch in PLACES[:2]
    }
    assert in_few_words([name for name, parts in every.items() if word in parts], every) == word
