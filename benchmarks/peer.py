"""cibuildwheel as an expert would tune it, on wheelyard's own compilers and Pythons."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from measure import BIN, measure
from support.processes import run, wheelyard

IMAGE = "localhost/manylinux-layout"
# Cargo's folder is kept for each Python, and starts as a copy of the last one's.
_CARGO_FOLDER = (
    'own=/cache/cargo-$(python -c "import sys; print(sys.version_info[1])"); '
    "[ -d $own ] || cp -a /cache/cargo/ $own || mkdir $own; ln -sfn $own /cache/cargo"
)


def build_image(pythons, index):
    ours = wheelyard("image", "build", "--python", ",".join(pythons)).stdout.strip()
    Path("context").mkdir()
    here = Path(__file__).parent
    for file in (here / "Dockerfile", here / "compiler", find_uv_bin()):
        shutil.copy(file, "context")
    arguments = (f"--build-arg=OURS={ours}", f"--build-arg=UV_INDEX_URL={index}")
    run("docker", "build", "--network=host", "--tag", IMAGE, *arguments, "context")


def lend_rust(project):
    """Returns wheelyard's Rust, and copies the crates that the project needs."""
    script = 'cargo fetch -q && cp -a "$CARGO_HOME" "$0" && rustc --print sysroot'
    command = ("sh", "-c", script, Path("their-cargo").absolute())
    done = wheelyard("exec", "-C", project, "--set", "WY_RUNNER=host", "--", *command)
    return done.stdout.strip()


@dataclass(frozen=True)
class Peer:
    pythons: tuple[str, ...]
    index: dict
    rust: str = ""
    arch: str = "x86_64"
    engine: str = "docker"
    inside: tuple = ()
    """A command that runs cibuildwheel's."""

    def build(self, project, module, requires, cache):
        """Builds, repairs, installs and imports each wheel."""
        # In place of the project's own table, which would run its whole test suite.
        (project / "../empty.toml").write_text("[tool.cibuildwheel]")
        (uv := Path("their-uv").absolute()).mkdir(exist_ok=True)
        mounts = f"-v {cache}:/cache -v {uv}:/uv"
        if self.rust:
            mounts += f" -v {Path.cwd()}/their-cargo:/cargo -v {self.rust}:{self.rust}:ro"
        before = [f"uv pip install {shlex.join(requires)}"]
        before += [_CARGO_FOLDER] if (project / "Cargo.toml").exists() else []
        pythons = (python.replace(".", "") for python in self.pythons)
        env = {
            "CIBW_BUILD": " ".join(f"cp{python}-manylinux_{self.arch}" for python in pythons),
            "CIBW_ARCHS": self.arch,
            f"CIBW_MANYLINUX_{self.arch.upper()}_IMAGE": IMAGE,
            "CIBW_CONTAINER_ENGINE": f"{self.engine}; create_args: --network=host {mounts}",
            "CIBW_ENVIRONMENT_PASS_LINUX": " ".join(self.index),
            "CIBW_TEST_COMMAND": f"python -c 'import {module}'",
            # An isolated build has headers at a random path, which would defeat the cache.
            "CIBW_BUILD_FRONTEND": "uv; args: --no-build-isolation",
            "CIBW_BEFORE_BUILD": "; ".join(before),
            "CIBW_ENVIRONMENT": f"PATH=/opt/ccache:$PATH:{self.rust}/bin CCACHE_DIR=/cache/ccache "
            "CCACHE_BASEDIR=/project CCACHE_NOHASHDIR=1 UV_CACHE_DIR=/uv UV_LINK_MODE=copy "
            "CARGO_HOME=/cargo CARGO_TARGET_DIR=/cache/cargo CARGO_NET_OFFLINE=true "
            "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=gcc",
            **self.index,
        }
        argv = (BIN / "cibuildwheel", "--config-file", "../empty.toml", "--output-dir", "../out")
        return measure(*self.inside, *argv, env=env, cwd=project)
