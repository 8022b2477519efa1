"""Plays the generated publish workflow, with one target really built by cibuildwheel."""

from pathlib import Path

import pytest

from support import engines, manylinux
from support.pipelines import AFTER_MIDNIGHT, BEFORE_MIDNIGHT, GitHub
from support.processes import wheelyard
from support.projects import commit, demo
from support.releases import links
from support.wheels import contents

pytestmark = pytest.mark.system
THEIRS = "cp311-x86_64"
VERSION = "1.3.0.dev20260331"
TESTS = f"""\
import os
import demo

def test_the_wheel_is_tested_and_knows_its_version():
    assert (demo.answer(), demo.__version__) == (42, "{VERSION}")

def test_the_builder():
    assert ("CIBUILDWHEEL" in os.environ) == (os.environ["WY_TARGET"] == "{THEIRS}")
    assert not os.environ.get("OUTAGE"), "the container is unwell"
"""


def project_for(gcs):
    default = f"""
WY_STAGING_URI={gcs.uri}/staging
WY_FINAL_URI={gcs.uri}/final
WY_TEST_REQUIRES=pytest
WY_TEST_COMMAND='python -m pytest tests'
"""
    theirs = f"""
WY_BUILDER=cibuildwheel
WY_IMAGE={manylinux.IMAGE}
WY_CONTAINER_ARGS=--network=host
WY_PASS_ENV='OUTAGE PIP_INDEX_URL'
"""
    files = {
        "wheelyard.yaml": f"matrix: {{python: [{manylinux.PYTHON}, 3.12, 3.13]}}",
        "envs/default": default,
        "envs/py311": theirs,
        "demo/__init__.py": "from demo._core import answer\n__version__ = '1.3.0'\n",
        "tests/test_demo.py": TESTS,
    }
    wheelyard("init", project := demo(files))
    commit(project)
    return project


def test_a_nightly_from_two_builders_is_promoted_whole_or_not_at_all(gcs):
    github = GitHub(project_for(gcs))
    assert github.job("plan", BEFORE_MIDNIGHT), github.log
    jobs = {each["target"]: each for each in github.matrix()}
    assert {name: each["handoff"] for name, each in jobs.items()} == {
        THEIRS: True,
        "cp312-x86_64,cp313-x86_64": False,
    }
    theirs = jobs.pop(THEIRS)
    assert github.job("build", AFTER_MIDNIGHT, *jobs.values()), github.log

    with engines.docker() as engine:
        manylinux.build_image(engine)
        engine = {name: value for name, value in engine.items() if name.startswith("DOCKER_")}
        assert not github.job("build", matrix=theirs, env=engine | {"OUTAGE": "1"})
        assert github.starts("report") and not github.job("report")
        assert "the container is unwell" in github.log and "5 passed" in github.log, github.log
        assert not github.starts("promote")
        # Even a workflow that went on would publish nothing.
        assert not github.job("promote")
        assert not [name for name in gcs.names() if name.startswith("final/")]

        assert github.job("build", matrix=theirs, env=engine), github.log
    assert github.job("report") and "6 passed" in github.log, github.log
    assert github.starts("promote") and github.job("promote"), github.log

    published = sorted(links(gcs.read("final/index.html")))
    assert [link.split("/")[2].split("-")[1:3] for link in published] == [
        [VERSION, python] for python in ("cp311", "cp312", "cp313")
    ]
    for link in published:
        Path("got.whl").write_bytes(gcs.read(f"final/{link.partition('#')[0]}"))
        assert VERSION.encode() in contents("got.whl")["demo/__init__.py"]
