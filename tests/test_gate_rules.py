"""What holds for every rule, and for every file of rules."""

import json
from typing import get_args

import pytest

from support.broken import EXAMPLES
from support.processes import ROOT
from support.tools import default_settings
from wheelyard.gate import rules
from wheelyard.gate.static import inspect


def cases():
    for rule in rules.RULES:
        examples = [each for each in EXAMPLES if each.rule == rule]
        for example in examples or [None]:
            marks = [pytest.mark.slow] if example and example.slow else []
            yield pytest.param(rule, example, id=rule, marks=marks)


def findings_of(example, cli):
    arguments = example.arguments()
    if example.source_version:
        found = inspect(*arguments, default_settings(), source_version=example.source_version)
        return [
            (f.rule, f.severity, f.message) for f in found.findings(default_settings(), "error")
        ]
    options = [] if example.installs else ["--no-install"]
    status = int(rules.RULES[example.rule].severity == "error")
    files = json.loads(cli("check", "--json", *options, *arguments, status=status).stdout)["files"]
    return [(f["rule"], f["severity"], f["message"]) for file in files for f in file["findings"]]


@pytest.mark.parametrize(("rule", "example"), list(cases()))
def test_every_rule_is_broken_by_its_examples(cli, rule, example):
    assert example, f"tests/support/broken.py has nothing that breaks {rule}"
    found = findings_of(example, cli)
    expected = (rule, rules.RULES[rule].severity)
    assert any(each[:2] == expected and example.detail in each[2] for each in found), found


def test_each_rule_is_declared_once_and_is_in_the_manual():
    declared = [name for subject in rules.subjects() for name in subject.RULES]
    assert sorted(declared) == sorted({example.rule for example in EXAMPLES})
    manual = (ROOT / "docs/rules.md").read_text()
    assert [name for name in declared if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("subject", rules.subjects(), ids=lambda subject: subject.__name__)
def test_no_check_goes_uncalled_for_a_slip_in_its_name(subject):
    checks = {name for name in vars(subject) if name.endswith("_faults") and name[0] != "_"}
    # The repair step asks for these before the wheel has its tag.
    assert checks - {"policy_faults"} <= set(get_args(rules.Hook))
