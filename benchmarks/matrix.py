"""A whole Linux matrix on one machine, and as the jobs of the generated workflow."""

import time
from pathlib import Path

from builds import new_cache
from corpus import unpack
from measure import BIN, measure, print_table
from support import tools
from support.pipelines import GitHub
from support.platforms import NINE
from support.processes import run, wheelyard
from support.projects import commit, wheels

PYTHONS = ("3.11", "3.12", "3.13", "3.14")
PROJECT, EDITED = "ujson", "src/ujson/ujson.c"


def _project(matrix):
    project = unpack(PROJECT, Path("source")).absolute()
    commit(project, {"wheelyard.yaml": f"matrix:\n  python: {list(PYTHONS)}\n{matrix}"})
    return project


def on_one_machine(repeats):
    """Only x86_64 and aarch64 have a locked Python to install and import their wheels."""
    arches = list(dict.fromkeys(arch for _, arch in NINE))
    rarer = [arch for arch in arches if ("musllinux", arch) not in NINE]
    project = _project(
        f"  platform: [manylinux, musllinux]\n  arch: {arches}\n"
        f"  exclude: [{{platform: musllinux, arch: {rarer}}}]\n"
    )
    locked = "[[ $WY_PLATFORM-$WY_ARCH == manylinux-@(x86_64|aarch64) ]]"
    commit(project, {"envs/default": f"{locked} || WY_TARGET_PYTHON=none\n"})
    job = (BIN / "wheelyard", "run", "continuous", project)
    # This installs the toolchains and fetches the requirements.
    run(*job, env={"WY_BUILD_ENVIRONMENT": "export CC=false"}, status=None)
    env = {"WY_COMPILER_CACHE_DIR": str(new_cache())}
    cold = measure(*job, env=env)
    commit(
        project, {EDITED: f"{(project / EDITED).read_text()}\nint edited(void) {{ return 1; }}\n"}
    )
    warm = measure(*job, env=env)
    assert len(wheels()) == len(NINE) * len(PYTHONS)
    print_table(("Project", "Wheels", "Cold", "Warm"), [(PROJECT, len(wheels()), cold, warm)])


class _NewMachines(GitHub):
    """Each job has an empty home, and installs wheelyard as the workflow says."""

    def job(self, name, matrix=None, env=None):
        home = new_cache()
        # The runner's own Python is there before the job starts.
        run(
            tools.prefix_of("python", python="3.12") / "bin/python",
            "-m",
            "venv",
            "--upgrade-deps",
            home / "python",
        )
        self.bin = home / "python/bin"
        caches = {"XDG_CACHE_HOME": str(home), "WY_CACHE_DIR": str(home / "wheelyard")}
        began = time.monotonic()
        assert super().job(name, matrix=matrix, env=caches), self.log
        self.seconds[(matrix or {}).get("name", name)] = time.monotonic() - began


def workflow_minutes(repeats):
    project = _project("  arch: [x86_64, aarch64]\n")
    wheelyard("init", project, "--ci", "github")
    commit(project)
    machines = _NewMachines(project, "checks")
    machines.seconds = {}
    machines.everything()
    built = [kept for name, kept in machines.artifacts.items() if name.startswith("output-")]
    rows = [(name, f"{seconds:.0f} s") for name, seconds in machines.seconds.items()]
    total = f"{sum(machines.seconds.values()) / 60:.1f} min"
    count = sum(len(wheels(each)) for each in built)
    print_table(("Job", "Time"), [*rows, (f"All, for {count} wheels", total)])
