"""The programs that tests use, from conda-forge.

Run as a script, it prints their prefix. That takes `python -P`, or http.py here hides Python's own.
"""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from wheelyard.config.layers import Layers, read_overrides
from wheelyard.record.lock import Lock
from wheelyard.system import documents
from wheelyard.toolchain.component import Component, FromConda, Locked
from wheelyard.toolchain.install import installed
from wheelyard.toolchain.locks import lock_for
from wheelyard.workspace.needs import components_for

LOCKS = Path(__file__).with_name("locked")
_SPECS = {
    "test-tools": ("actionlint", "bats-core", "bubblewrap", "gtest", "redis-server", "shellcheck"),
    "s3-server": ("minio-server",),
    # The oldest C++ runtime that each floor allows.
    "cxx-2_17": ("libgcc=4.8.5",),
    "cxx-2_28": ("libstdcxx-ng=7.3.0",),
}
COMPONENTS = {
    name: Component(name, (FromConda("linux-64", specs, "2.28"),)) for name, specs in _SPECS.items()
}


@cache
def default_settings():
    overrides = {
        k: v for k, v in read_overrides(()).items() if k in ("WY_CACHE_DIR", "WY_CONDA_CHANNEL")
    }
    return Layers(Path(__file__).parent, Path(os.devnull), overrides=overrides).resolve().settings


@cache
def prefix(name="test-tools"):
    return install(Locked(COMPONENTS[name], documents.load(LOCKS / f"{name}.json", Lock)))


def install(locked):
    with installed(locked, default_settings()) as folder:
        return folder


def lock_of(role, **settings):
    """One component of the target that these settings describe."""
    component = components_for(replace(default_settings(), **settings))[role]
    return lock_for(component, default_settings(), default_settings().cache_dir / "solutions")


def prefix_of(role, **settings):
    return install(lock_of(role, **settings))


def compiler_prefix(arch="x86_64", manylinux="2_17"):
    return prefix_of("compiler", arch=arch, manylinux=manylinux)


def program(name):
    return prefix() / "bin" / name


if __name__ == "__main__":
    print(prefix())
