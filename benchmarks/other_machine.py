"""wheelyard itself on an aarch64 machine: Debian's, under QEMU, in namespaces of its own."""

import json
import os
import shutil
import sys
from pathlib import Path

from support import tools
from support.processes import ROOT, run
from support.projects import example
from wheelyard.toolchain import locks
from wheelyard.toolchain.component import Component, FromDebian
from wheelyard.toolchain.installer.sources import source_named

PACKAGES = (
    *("python3.11-minimal", "libpython3.11-stdlib", "libstdc++6", "libc-bin", "git"),
    *("bash", "dash", "coreutils", "findutils", "grep", "sed", "tar", "util-linux"),
)
NEEDED = (
    *("tools-aarch64", "gcc-aarch64-2_17-on-aarch64"),
    *("python-3.12-aarch64", "system-manylinux-aarch64"),
)
# The kernel keeps a table of emulators for each user namespace, since Linux 6.7.
ENTER = r"""
mkdir -p binfmt machine/{proc,dev,tmp,root} && mount -t binfmt_misc none binfmt
echo ":aarch64:M:18:\xb7\x00::$0:F" >binfmt/register
for folder in proc dev etc; do mount --rbind "/$folder" "machine/$folder"; done
exec chroot machine /usr/bin/env PATH=/usr/bin:/bin HOME=/root PYTHONPATH=/site "$@"
"""


def installed(component):
    settings = tools.default_settings()
    return tools.install(locks.lock_for(component, settings, settings.cache_dir / "solutions"))


def emulator():
    want = FromDebian("amd64", ("qemu-user",), "trixie")
    qemu = Component("test-qemu", (want,), "debian_qemu", {"names": ["aarch64"]})
    return installed(qemu) / "bin/qemu-aarch64"


def native_build():
    debian = Component("test-machine", (FromDebian("arm64", PACKAGES, "bookworm", True),))
    shutil.copytree(installed(debian), "machine", symlinks=True)
    platform = ("--python-platform=aarch64-manylinux_2_36", "--python-version=3.11")
    uv = (sys.executable, "-m", "uv", "pip", "install", "--compile-bytecode")
    run(*uv, *platform, "--python", sys.executable, "--target=machine/site", ROOT)
    run(sys.executable, "-m", "compileall", "-q", "machine/usr/lib/python3.11", status=None)
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT"):
        if path := os.environ.get(name):
            Path(f"machine{path}").parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, f"machine{path}")
    # Emulated TLS is slow enough for a server to give up on it.
    mirrors = json.loads(locks.mirrors(tools.default_settings()))
    for path in locks.SHIPPED.glob("*aarch64.json"):
        for package in json.loads(path.read_bytes())["packages"] if path.stem in NEEDED else ():
            source = source_named(package.get("source", "conda"))
            source.fetch(package, mirrors, Path("machine/root/.cache/wheelyard/downloads"))
    example("machine/tally")
    build = ("python3.11", "-m", "wheelyard", "build", "/tally", "--python", "3.12")
    namespaces = ("unshare", "--user", "--map-root-user", "--mount")
    done = run(*namespaces, "bash", "-ec", ENTER, emulator(), *build)
    assert "gcc-aarch64-2_17-on-aarch64" in done.stderr and "4 passed" in done.stdout
    print(done.stdout)
