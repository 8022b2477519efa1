"""Reading the CI that a repository already has."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.projects import write
from wheelyard.onboarding.existing import github, gitlab
from wheelyard.onboarding.existing.expressions import UNKNOWN, Partial, expand, may_hold

CONTEXTS = {
    "matrix": {"os": "Ubuntu-24.04", "pair": ["a", "b"], "deep": {"x-y": "1"}, "off": False},
    "github": Partial(event_name="push"),
}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("matrix.pair[1]", "b"),
        ("matrix.deep.x-y == 1", True),
        ("matrix.none || 'it''s }} so'", "it's }} so"),
        ("startsWith(matrix.os, 'ubuntu') && !matrix.off && 'yes' || 'no'", "yes"),
        ("format('{0}-{{x}}', join(matrix.pair, '+'))", "a+b-{x}"),
        ("contains(fromJSON('[\"PUSH\"]'), github.event_name)", True),
        ("github.ref", UNKNOWN),
        ("needs.a.outputs.b || 'default'", "default"),
        ("secrets.A && matrix.off", False),
        ("(matrix.os", UNKNOWN),
    ],
)
def test_expressions(source, value):
    assert expand(f"${{{{ {source} }}}}", CONTEXTS) == value


def test_a_condition_that_cannot_be_known_may_hold():
    assert may_hold("github.repository == 'a/b' || matrix.off", CONTEXTS)
    assert not may_hold("${{ github.event_name == 'schedule' && github.ref }}", CONTEXTS)


@given(st.lists(st.sampled_from([*"()[].,!*'<1", "&&", "||", "matrix", "pair", "join", "format"])))
def test_no_expression_raises(tokens):
    assert isinstance(expand(f"a ${{{{ {' '.join(tokens)} }}}}", CONTEXTS), str)


def test_a_matrix_follows_githubs_rules():
    matrix = {
        "os": ["a", "b"],
        "py": ["1", "2"],
        "exclude": [{"os": "b", "py": "1"}],
        "include": [{"x": "all"}, {"os": "a", "x": "own"}, {"os": "c"}],
    }
    assert github.combinations(matrix) == [
        {"os": "a", "py": "1", "x": "own"},
        {"os": "a", "py": "2", "x": "own"},
        {"os": "b", "py": "2", "x": "all"},
        {"os": "c"},
    ]


CALLER = """\
on: {release: {types: [published]}}
jobs:
  wheels:
    strategy: {matrix: {python: [3.10]}}
    uses: ./.github/workflows/called.yml
    with: {variables: "CIBW_SKIP=pp* ${{ matrix.python }}"}
"""
CALLED = """\
on:
  workflow_call:
    inputs: {variables: {type: string}, os: {type: string, default: macos-14}}
jobs:
  build:
    runs-on: ${{ inputs.os }}
    steps:
      - run: echo "$GIVEN" >> "$GITHUB_ENV"
        env: {GIVEN: "${{ inputs.variables }}"}
      - run: pip install cibuildwheel==3.1.0 && cibuildwheel --print-build-identifiers
      - if: runner.os == 'Linux'
        run: cibuildwheel
      - run: |
          export CIBW_BUILD="cp3*"
          cd python
          CIBW_ENABLE=pypy pipx run cibuildwheel --archs=universal2 \\
            --config-file x.toml . 2>&1 | tee log
"""


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_call_is_followed_through_inputs_and_scripts(saved):
    write(".github/workflows", {"caller.yml": saved(CALLER), "called.yml": saved(CALLED)})
    (call,) = github.read(Path()).calls
    assert call.env == {
        "CIBW_SKIP": "pp* 3.10",
        "CIBW_BUILD": "cp3*",
        "CIBW_ENABLE": "pypy",
        "CIBW_ARCHS": "universal2",
    }
    assert (call.labels, call.folder, call.config_file) == (("macos-14",), "python", "x.toml")
    assert call.on_release and call.version == "3.1.0"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: [", "expected"),
        ("#" * 2**20, "over the limit"),
        ("on: push\njobs: {a: {strategy: {matrix: {a: &a [1,2,3,4,5,6,7], b: *a, c: *a}}}}", "256"),
    ],
    ids=["broken", "large", "wide"],
)
def test_a_workflow_that_cannot_be_read_is_named(text, said):
    write(".github/workflows", {"w.yml": f"# cibuildwheel\n{text}"})
    (problem,) = github.read(Path()).unread
    assert problem.startswith(".github/workflows/w.yml: ") and said in problem


def test_gitlab():
    text = """\
variables: {CIBW_SKIP: "*musl*"}
.base:
  script: [!reference [.a, script], cibuildwheel --output-dir out]
  variables: {CIBW_ARCHS: $CPU}
wheels:
  extends: .base
  tags: [saas-windows-medium-amd64]
  parallel: {matrix: [{CPU: [AMD64, x86]}]}
"""
    write(".", {".gitlab-ci.yml": text})
    calls = gitlab.read(Path()).calls
    assert [(c.env["CIBW_ARCHS"], c.env["CIBW_SKIP"], c.package) for c in calls] == [
        ("AMD64", "*musl*", "."),
        ("x86", "*musl*", "."),
    ]


@pytest.mark.parametrize(
    "step",
    [
        r"""{run: 'cmd //c "set_up.cmd && python.exe -m cibuildwheel --enable pypy"'}""",
        "{run: make wheels, env: {CIBW_ENABLE: pypy}}",
    ],
)
def test_a_call_inside_another_command(step):
    write(".github/workflows", {"w.yml": f"on: push\njobs: {{a: {{steps: [{step}]}}}}"})
    assert [call.env for call in github.read(Path()).calls] == [{"CIBW_ENABLE": "pypy"}]
