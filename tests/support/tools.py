"""The programs that tests use, from conda-forge. Run as a script, it prints their prefix."""

import os
from functools import cache
from pathlib import Path

from wheelyard.config.layers import Layers, read_overrides
from wheelyard.record.lock import Lock
from wheelyard.system import documents
from wheelyard.toolchain import catalog
from wheelyard.toolchain.catalog import Component
from wheelyard.toolchain.install import install
from wheelyard.toolchain.locks import Locked, lock_for

LOCK = Path(__file__).with_name("test-tools.json")
COMPONENT = Component(
    "test-tools",
    "x86_64",
    ("actionlint", "bats-core", "bubblewrap", "gtest", "redis-server"),
    glibc="2.28",
)


@cache
def default_settings():
    overrides = {
        k: v for k, v in read_overrides(()).items() if k in ("WY_CACHE_DIR", "WY_CONDA_CHANNEL")
    }
    return Layers(Path(__file__).parent, Path(os.devnull), overrides=overrides).resolve().settings


@cache
def prefix():
    return install(Locked(COMPONENT.name, documents.load(LOCK, Lock)), default_settings())


def prefix_of(component):
    return install(lock_for(component, default_settings()), default_settings())


def compiler_prefix(arch="x86_64", manylinux="2_17"):
    return prefix_of(catalog.compiler(arch, manylinux))


def program(name):
    return prefix() / "bin" / name


if __name__ == "__main__":
    print(prefix())
