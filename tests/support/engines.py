"""A private Docker daemon and a private Podman, with a base image that needs no registry."""

import os
import resource
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.processes import run, serving
from wheelyard.system.files import locked

BASE_IMAGE = "localhost/test-base:bookworm"
SETTINGS = {"WY_BASE_IMAGE": BASE_IMAGE, "WY_CONTAINER_ARGS": "--network=host"}


def base_tarball(packages=""):
    more = [f"--include={packages}"] if packages else []
    path = Path(tempfile.gettempdir(), f"wheelyard-test-base-{os.geteuid()}{packages}.tar")
    with locked(path.with_suffix(".lock")):
        if not path.exists():
            scratch = path.with_suffix(".partial.tar")
            run("mmdebstrap", "--quiet", "--variant=apt", *more, "bookworm", scratch)
            scratch.replace(path)
    return path


@contextmanager
def _folder():
    folder = Path(tempfile.mkdtemp(prefix="wy-engine-"))
    try:
        yield folder
    finally:
        mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()]
        for mount in sorted((m for m in mounts if m.startswith(f"{folder}/")), reverse=True):
            run("umount", "--lazy", mount, status=None)
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def docker():
    """Yields the variables that make wheelyard use it."""
    with _folder() as folder:
        (folder / "daemon.json").write_text("{}")
        env = {
            "DOCKER_HOST": f"unix://{folder}/docker.sock",
            "DOCKER_CONFIG": str(folder / "client"),
        }
        env |= {"DOCKER_BUILDKIT": "0", "WY_RUNNER": "docker", **SETTINGS}
        argv = ["dockerd", "--host", env["DOCKER_HOST"], "--config-file", folder / "daemon.json"]
        argv += [
            "--data-root",
            folder / "data",
            "--exec-root",
            folder / "run",
            "--pidfile",
            folder / "pid",
        ]
        argv += ["--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"]
        # For the daemon, this folder is another: as if it ran on a different machine.
        env["UNSEEN_BY_ENGINE"] = unseen = str(folder / "unseen")
        os.mkdir(unseen)
        hide = 'mount -t tmpfs none "$0" && exec "$@"'
        argv = ["unshare", "--mount", "sh", "-c", hide, unseen, *argv]
        with serving(
            argv, lambda: not run("docker", "ps", env=env, status=None).returncode, folder / "log"
        ):
            run("docker", "import", base_tarball(), BASE_IMAGE, env=env)
            yield env


@contextmanager
def podman():
    with _folder() as folder:
        limits = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
        highest = {name: resource.getrlimit(limit)[1] for name, limit in limits.items()}
        # Podman lowers its own limit on processes to this, and a container cannot exceed it.
        most = int(Path("/proc/sys/kernel/pid_max").read_text())
        ulimits = [f"{name}={min(n, most)}:{min(n, most)}" for name, n in highest.items() if n > 0]
        (folder / "containers.conf").write_text(
            f"[containers]\ndefault_ulimits = {ulimits}\n"
            f'[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n'
            f'tmp_dir = "{folder}/tmp"\n'
        )
        (folder / "storage.conf").write_text(
            f'[storage]\ndriver = "overlay"\ngraphroot = "{folder}/data"\n'
            f'runroot = "{folder}/run"\n'
        )
        env = {
            "CONTAINERS_CONF": str(folder / "containers.conf"),
            "WY_RUNNER": "podman",
            **SETTINGS,
        }
        env["CONTAINERS_STORAGE_CONF"] = str(folder / "storage.conf")
        run("podman", "import", base_tarball(), BASE_IMAGE, env=env)
        yield env
