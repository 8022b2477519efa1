"""Whole builds, beside a tuned cibuildwheel. This needs root."""

import os
import re
import statistics
import sys
import tempfile
import tomllib
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import corpus
import corpus_wide
import peer
from accounting import cpu_by_program
from measure import BIN, measure, print_table, typical
from mirror import Mirror
from support import engines
from support.processes import wheelyard
from support.projects import PYPROJECT, demo

PYTHONS = ("3.12", "3.13", "3.14", "3.15")
CORES = len(os.sched_getaffinity(0))
EDITS = {
    ".c": "int edited_{}(void) {{ return 1; }}",
    ".cpp": "int edited_{}(void) {{ return 1; }}",
    ".pyx": "def edited_{}(): return 1",
    ".rs": "pub fn edited_{}() -> i32 {{ 1 }}",
}
# By the first 15 letters of a thread's name. gcc's driver goes by its triplet.
PROGRAMS = {
    "compilers": r"\w+-conda-|cc1|lto1|as$|ld|collect2|rustc|ctrl-c|coordinator|(opt|lto) ",
    "Python": r"python|ThreadPool",
    "wheelyard": r"wheelyard",
    "the rest": r"",
}


@dataclass(frozen=True)
class Project:
    name: str
    kind: str
    edited: str
    """It depends on the Python, so each must compile it again."""
    module: str = ""
    asks_for: tuple[str, ...] = ()
    """What its backend adds to the build requirements."""

    def unpack(self, folder):
        return corpus.unpack(self.name, Path(folder), corpus_wide.PINS | corpus.PINS)


PROJECTS = (
    Project("markupsafe", "C", "src/markupsafe/_speedups.c"),
    Project("ujson", "C, C++", "src/ujson/ujson.c"),
    Project("kiwisolver", "C++", "py/src/strength.cpp"),
    Project("brotli", "C", "python/_brotli.c"),
    Project("frozenlist", "Cython", "frozenlist/_frozenlist.pyx", asks_for=("Cython",)),
    Project("mapbox-earcut", "CMake", "src/main.cpp", "mapbox_earcut"),
    Project("contourpy", "Meson", "src/util.cpp"),
    Project("rpds-py", "Rust", "src/lib.rs", "rpds"),
)


def _declared(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())


@dataclass
class Bench:
    peer: peer.Peer

    def tuned_cibuildwheel(self, project, folder, cache):
        requires = [*_declared(folder)["build-system"]["requires"], *project.asks_for]
        return self.peer.build(folder, project.module or project.name, requires, cache)

    def wheelyard(self, project, folder, cache, runner="host"):
        # The gate installs each wheel in a new venv and imports it.
        targets = ("--python", ",".join(self.peer.pythons), "--arch", self.peer.arch)
        env = {"WY_RUNNER": runner, "WY_COMPILER_CACHE_DIR": str(cache), **self.peer.index}
        return measure(BIN / "wheelyard", "build", *targets, "-o", "../out", env=env, cwd=folder)

    def wheelyard_in_docker(self, project, folder, cache):
        return self.wheelyard(project, folder, cache, "docker")

    @property
    def contenders(self):
        return self.tuned_cibuildwheel, self.wheelyard, self.wheelyard_in_docker

    def fetch_requirements(self, projects):
        """Unmeasured, and compiles next to nothing. Each tool then has all that it downloads."""
        Path("stopped").write_text("export CC=false CXX=false CARGO_BUILD_RUSTC_WRAPPER=false")
        building, running = [], []
        for project in projects:
            folder = project.unpack(f"fetched-{project.name}")
            building += [*_declared(folder)["build-system"]["requires"], *project.asks_for]
            running += _declared(folder).get("project", {}).get("dependencies", [])
            for runner in ("host", "docker"):
                env = {"WY_RUNNER": runner, **self.peer.index}
                options = ("--python", ",".join(PYTHONS), "-e", Path("stopped").absolute())
                wheelyard("build", folder, *options, env=env, status=None)
                if project.kind == "Rust":
                    wheelyard("exec", "-C", folder, "--", "cargo", "fetch", env=env)
        folder = demo({"pyproject.toml": f"{PYPROJECT}dependencies = {running}"}, "fetched/demo")
        for contender in self.contenders:
            contender(Project("demo", "C", "", asks_for=building), folder, new_cache())


def new_cache():
    return Path(tempfile.mkdtemp(dir=Path.cwd()))


def timed_build(contender, project, cache, state):
    """Always from a new path. Returns the cost, and the CPU time of each kind of program."""
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as parent:
        folder = project.unpack(parent)
        if state == "warm":
            with (edited := folder / project.edited).open("a") as source:
                source.write(f"\n{EDITS[edited.suffix].format(os.urandom(4).hex())}\n")
        with cpu_by_program() as seconds:
            cost = contender(project, folder, cache)
        assert len(list(Path(parent, "out").rglob("*.whl"))) == len(PYTHONS)
    profile = Counter()
    for name, each in seconds.items():
        profile[next(kind for kind, names in PROGRAMS.items() if re.match(names, name))] += each
    busiest = ", ".join(f"{name} {each:.1f}" for name, each in seconds.most_common(9))
    print(f"{project.name}, {contender.__name__}, {state}: {cost}; {busiest}", file=sys.stderr)
    return cost, profile


def against_cibuildwheel(repeats, projects=PROJECTS):
    with engines.docker() as engine, Mirror().listening() as mirror:
        os.environ.update(engine)
        peer.build_image(PYTHONS, mirror.variables["UV_INDEX_URL"])
        rust = peer.lend_rust(PROJECTS[-1].unpack("rust"))
        bench = Bench(peer.Peer(PYTHONS, mirror.variables, rust))
        bench.fetch_requirements(projects)
        runs = defaultdict(list)
        for project in projects:
            for contender in bench.contenders * repeats:
                cache = new_cache()
                for state in ("cold", "warm"):
                    timed = timed_build(contender, project, cache, state)
                    runs[state, project, contender].append(timed)
        for name in engine:
            del os.environ[name]
    for state in ("cold", "warm"):
        _print_comparison(
            state, {p: [runs[state, p, c] for c in bench.contenders] for p in projects}
        )


def _print_comparison(state, runs):
    """The bound is what a tool would reach if nothing but the compilers took time."""
    rows, profiles, ratios = [], [], []
    for project, each in runs.items():
        theirs, ours, docker = costs = [typical([cost for cost, _ in one]) for one in each]
        cpu = [statistics.median(profile[kind] for _, profile in each[1]) for kind in PROGRAMS]
        floor = cpu[0] / CORES
        ratios.append(
            (theirs.seconds / ours.seconds, theirs.seconds / floor, docker.seconds / ours.seconds)
        )
        rows.append((f"{project.name} ({project.kind})", *costs, *_rounded(ratios[-1])))
        profiles.append((project.name, *(f"{s:.1f} s" for s in cpu), f"{ours.seconds / floor:.2f}"))
    means = _rounded(map(statistics.geometric_mean, zip(*ratios, strict=True)))
    tools = ("tuned cibuildwheel", "wheelyard", "in Docker")
    print_table(
        (state.title(), *tools, "Times as fast", "Bound", "Docker ÷ host"),
        [*rows, ("Geometric mean", "", "", "", *means)],
    )
    print_table((f"{state.title()}: CPU time of", *PROGRAMS, "Wall ÷ compilers per core"), profiles)


def _rounded(ratios):
    return [f"{each:.2f}" for each in ratios]
