"""Whole builds, beside cibuildwheel. This needs root."""

import os
import shlex
import shutil
import statistics
import sys
import tempfile
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from corpus import unpack
from measure import BIN, measure, print_table, typical
from mirror import Mirror
from support import engines
from support.processes import run, wheelyard

PYTHONS = ("3.10", "3.11", "3.12", "3.13")
# Each includes Python.h, so every Python must compile it again.
EDITED = {
    "markupsafe": "src/markupsafe/_speedups.c",
    "ujson": "src/ujson/ujson.c",
    "kiwisolver": "py/src/strength.cpp",
    "brotli": "python/_brotli.c",
}
THEIR_IMAGE = "localhost/manylinux-layout"


@dataclass
class Bench:
    index: dict

    def wheelyard(self, project, name, ccache, runner="docker"):
        # The gate installs each wheel in a new venv and imports it.
        argv = (BIN / "wheelyard", "build", "--python", ",".join(PYTHONS), "-o", "../out")
        env = {"WY_RUNNER": runner, "WY_COMPILER_CACHE_DIR": str(ccache), **self.index}
        return measure(*argv, env=env, cwd=project)

    def wheelyard_on_the_host(self, project, name, ccache):
        return self.wheelyard(project, name, ccache, "host")

    def cibuildwheel(self, project, name, ccache, more=None):
        # In place of the project's own table, which would run its whole test suite.
        (project / "../empty.toml").write_text("[tool.cibuildwheel]")
        env = {
            "CIBW_BUILD": " ".join(f"cp{p.replace('.', '')}-manylinux_x86_64" for p in PYTHONS),
            "CIBW_MANYLINUX_X86_64_IMAGE": THEIR_IMAGE,
            "CIBW_CONTAINER_ENGINE": "docker; create_args: --network=host",
            "CIBW_ENVIRONMENT_PASS_LINUX": " ".join(self.index),
            "CIBW_TEST_COMMAND": f"python -c 'import {name}'",
            **self.index,
            **(more or {}),
        }
        argv = (BIN / "cibuildwheel", "--config-file", "../empty.toml", "--output-dir", "../out")
        return measure(*argv, env=env, cwd=project)

    def tuned_cibuildwheel(self, project, name, ccache):
        declared = tomllib.loads((project / "pyproject.toml").read_text())
        requires = shlex.join(declared["build-system"]["requires"])
        mounts = f"-v {ccache}:/ccache -v {Path('their-uv').absolute()}:/uv"
        tuning = {
            "CIBW_CONTAINER_ENGINE": f"docker; create_args: --network=host {mounts}",
            # An isolated build has headers at a random path, which would defeat the cache.
            "CIBW_BUILD_FRONTEND": "uv; args: --no-build-isolation",
            "CIBW_BEFORE_BUILD": f"uv pip install {requires}",
            "CIBW_ENVIRONMENT": "PATH=/opt/ccache:$PATH CCACHE_DIR=/ccache CCACHE_BASEDIR=/project "
            "CCACHE_NOHASHDIR=1 UV_CACHE_DIR=/uv UV_LINK_MODE=copy",
        }
        return self.cibuildwheel(project, name, ccache, tuning)


def _timed_build(contender, name, ccache, *, edit=False):
    """Always from a new path."""
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder:
        project = unpack(name, Path(folder))
        if edit:
            with (project / EDITED[name]).open("a") as source:
                source.write(f"\nint edited_{os.urandom(4).hex()}(void) {{ return 1; }}\n")
        cost = contender(project, name, ccache)
        assert len(list(Path(folder, "out").rglob("*.whl"))) == len(PYTHONS)
    print(f"{name}, {contender.__name__}, {'warm' if edit else 'cold'}: {cost}", file=sys.stderr)
    return cost


def _build_images(index):
    ours = wheelyard("image", "build", "--python", ",".join(PYTHONS)).stdout.strip()
    Path("context").mkdir()
    here = Path(__file__).parent
    for file in (here / "Dockerfile", here / "compiler", find_uv_bin()):
        shutil.copy(file, "context")
    arguments = (f"--build-arg=OURS={ours}", f"--build-arg=UV_INDEX_URL={index}")
    run("docker", "build", "--network=host", "--tag", THEIR_IMAGE, *arguments, "context")


def against_cibuildwheel(repeats):
    with engines.docker() as engine, Mirror().listening() as mirror:
        os.environ.update(engine)
        index = f"{mirror.url}/simple"
        _build_images(index)
        bench = Bench({"PIP_INDEX_URL": index, "UV_INDEX_URL": index})
        cached = (bench.tuned_cibuildwheel, bench.wheelyard, bench.wheelyard_on_the_host)
        costs = defaultdict(list)
        for name in EDITED:
            # Unmeasured: afterwards the mirror holds this project's build requirements.
            for contender in (bench.wheelyard, bench.wheelyard_on_the_host):
                _timed_build(contender, name, Path("warming-up").absolute())
            for _ in range(repeats):
                # It keeps nothing between runs, so it has one figure.
                plain = _timed_build(bench.cibuildwheel, name, None)
                for state in ("cold", "warm"):
                    costs[state, name, bench.cibuildwheel].append(plain)
                for contender in cached:
                    ccache = Path(tempfile.mkdtemp(dir=Path.cwd()))
                    for state in ("cold", "warm"):
                        cost = _timed_build(contender, name, ccache, edit=state == "warm")
                        costs[state, name, contender].append(cost)
        for name in engine:
            del os.environ[name]
    for state in ("cold", "warm"):
        _print_comparison(state, costs, (bench.cibuildwheel, *cached))


def _print_comparison(state, costs, contenders):
    medians = {name: [typical(costs[state, name, each]) for each in contenders] for name in EDITED}
    ratios = [
        statistics.geometric_mean(row[0].seconds / row[n].seconds for row in medians.values())
        for n in range(len(contenders))
    ]
    print_table(
        (f"{state.title()} cache", *(each.__name__.replace("_", " ") for each in contenders)),
        [
            *((name, *row) for name, row in medians.items()),
            ("Times as fast", *(f"{ratio:.1f}" for ratio in ratios)),
        ],
    )
