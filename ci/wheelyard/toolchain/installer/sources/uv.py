"""Pythons from uv's list: python-build-standalone's, and PyPy's own. uv checks their hashes."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from . import Mirrors, Package, Unsolvable


def solve(want: Any, mirrors: Mirrors, downloads: Path) -> list[Package]:
    everything = ("--only-downloads", "--all-platforms", "--all-arches", "--all-versions")
    (request,) = want["specs"]
    for build in json.loads(_uv("list", *everything, "--output-format=json", request)):
        if "{os}-{arch}-{libc}".format(**build) == want["platform"]:
            package = {"name": build["key"], "version": build["version"], "build": want["listing"]}
            unknown = {"extension": "", "size": 0, "sha256": ""}
            return [package | unknown | {"subdir": want["platform"], "source": "uv"}]
    raise Unsolvable("uv lists no such Python")


def fetch(package: Package, mirrors: Mirrors, downloads: Path) -> Path:
    """uv downloads as it unpacks."""
    return downloads


def unpack(archives: Sequence[tuple[Package, Path]], prefix: Path) -> None:
    ((package, _),) = archives
    with tempfile.TemporaryDirectory(dir=prefix) as folder:
        _uv("install", "--no-bin", "--install-dir", folder, package["name"])
        for path in Path(folder, package["name"]).iterdir():
            shutil.move(path, prefix)


def _uv(*arguments: str) -> str:
    argv = [find_uv_bin(), "python", *arguments]
    if (done := subprocess.run(argv, capture_output=True, text=True)).returncode:
        raise OSError(done.stderr.strip())
    return done.stdout
