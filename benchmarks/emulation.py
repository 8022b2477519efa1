"""Wheels for aarch64, beside a tuned cibuildwheel that runs in an emulated container."""

import shutil
import sys
import tempfile
from pathlib import Path

import other_machine
import peer
from builds import PROJECTS, Bench, new_cache, timed_build
from matrix import PROJECT, PYTHONS
from measure import print_table
from mirror import Mirror
from support import tools
from support.processes import run
from support.projects import write
from wheelyard.toolchain.component import Component, FromDebian

PACKAGES = (
    *("bash", "dash", "coreutils", "debianutils", "findutils", "grep", "sed", "tar", "ccache"),
    *("g++-12", "gcc-12", "cpp-12", "binutils-aarch64-linux-gnu", "linux-libc-dev"),
)
# The emulator is registered for a user namespace of its own, and not for the machine.
ENTER = r"""
mount -t binfmt_misc none "$1"
echo ":aarch64:M:18:\xb7\x00::$0:F" >"$1/register"
exec "${@:2}"
"""


def _image_folder():
    """Debian's compiler and wheelyard's Pythons, in the manylinux layout."""
    debian = Component("test-emulated-peer", (FromDebian("arm64", PACKAGES, "bookworm", True),))
    root = Path(shutil.copytree(other_machine.installed(debian), "image", symlinks=True))
    links = {f"opt/ccache/{name}": "/usr/bin/ccache" for name in ("gcc", "g++")}
    links |= {f"usr/local/bin/{name}": f"/usr/bin/{name}-12" for name in ("gcc", "g++")}
    links |= {f"usr/bin/{name}": f"aarch64-linux-gnu-{name}" for name in ("as", "ld", "strip")}
    links["usr/bin/which"] = "which.debianutils"
    links |= {f"usr/local/bin/{name}": f"/opt/site/bin/{name}" for name in ("uv", "patchelf")}
    for python in PYTHONS:
        prefix = tools.prefix_of("python", python=python, arch="aarch64")
        abi = python.replace(".", "")
        copy = shutil.copytree(prefix, f"image{prefix}", symlinks=True)
        native = tools.prefix_of("python", python=python) / "bin/python"
        run(native, "-m", "compileall", "-q", f"{copy}/lib/python{python}", status=None)
        links[f"opt/python/cp{abi}-cp{abi}"] = prefix
    links["opt/python/cp39-cp39"] = "cp311-cp311"
    for name, target in links.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).unlink(missing_ok=True)
        (root / name).symlink_to(target)
    (root / "tmp").mkdir()
    platform = ("--python-platform=aarch64-manylinux_2_36", "--python-version=3.11")
    uv = (sys.executable, "-m", "uv", "pip", "install", "--compile-bytecode", *platform)
    native = tools.prefix_of("python", python="3.11") / "bin/python"
    run(*uv, "--python", native, "--target=image/opt/site", "uv", "auditwheel", "patchelf")
    script = (
        '#!/bin/sh\nPYTHONPATH=/opt/site exec /opt/python/cp311-cp311/bin/python -m auditwheel "$@"'
    )
    (write(root, {"usr/local/bin/auditwheel": script}) / "usr/local/bin/auditwheel").chmod(0o755)
    return root


def _podman(folder):
    """Returns the command that runs another where Podman can start the image."""
    files = {
        "containers.conf": '[containers]\ndefault_ulimits = []\n[engine]\nruntime = "runc"\n'
        f'cgroup_manager = "cgroupfs"\nevents_logger = "none"\ntmp_dir = "{folder}/tmp"\n',
        "storage.conf": f'[storage]\ndriver = "overlay"\ngraphroot = "{folder}/data"\n'
        f'runroot = "{folder}/run"\n',
        "binfmt/.keep": "",
    }
    write(folder, files)
    return (
        *("env", f"CONTAINERS_CONF={folder}/containers.conf", f"XDG_RUNTIME_DIR={folder}"),
        *(f"CONTAINERS_STORAGE_CONF={folder}/storage.conf", "_CONTAINERS_USERNS_CONFIGURED=done"),
        *("_CONTAINERS_ROOTLESS_UID=0", "unshare", "--user", "--map-root-user", "--mount"),
        *("bash", "-ec", ENTER, other_machine.emulator(), folder / "binfmt"),
    )


def against_emulation(repeats):
    """One run, as it takes long."""
    (project,) = (each for each in PROJECTS if each.name == PROJECT)
    with tempfile.TemporaryDirectory() as folder, Mirror().listening() as mirror:
        inside = _podman(Path(folder))
        run("tar", "--owner=0", "--group=0", "-cf", "image.tar", "-C", _image_folder(), ".")
        variables = ("PATH=/usr/local/bin:/usr/bin:/bin", "AUDITWHEEL_PLAT=manylinux_2_36_aarch64")
        changes = (f"--change=ENV {each}" for each in variables)
        run(*inside, "podman", "import", "--arch=arm64", *changes, "image.tar", peer.IMAGE)
        bench = Bench(peer.Peer(PYTHONS, mirror.variables, "", "aarch64", "podman", inside))
        # Unmeasured: afterwards the mirror holds the build requirements.
        timed_build(bench.wheelyard, project, new_cache(), "cold")
        caches = {each: new_cache() for each in (bench.tuned_cibuildwheel, bench.wheelyard)}
        rows = []
        for state in ("cold", "warm"):
            theirs, ours = (timed_build(by, project, at, state)[0] for by, at in caches.items())
            rows.append((state, theirs, ours, f"{theirs.seconds / ours.seconds:.1f}"))
    print_table(
        (f"{PROJECT} for aarch64", "tuned cibuildwheel", "wheelyard", "Times as fast"), rows
    )
