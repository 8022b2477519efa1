"""Makes one prefix from a recipe: locked packages, and a finishing step."""

import fcntl
import shutil
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

from .sources import Mirrors, Package, source_named

_PARALLEL_DOWNLOADS = 6


def install(recipe: Any, prefix: Path, mirrors: Mirrors, downloads: Path) -> None:
    def fetch(package: Package) -> Path:
        return source_named(package["source"]).fetch(package, mirrors, downloads)

    prefix.parent.mkdir(parents=True, exist_ok=True)
    # Only an installer that has outlived its run can be in the way here.
    with prefix.with_name(f"{prefix.name}.installing").open("w") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        packages = recipe["packages"]
        with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
            archives = list(zip(packages, pool.map(fetch, packages), strict=True))
        shutil.rmtree(prefix, ignore_errors=True)
        prefix.mkdir()
        for name in dict.fromkeys(package["source"] for package in packages):
            source_named(name).unpack([a for a in archives if a[0]["source"] == name], prefix)
        if step := recipe["finish"]:
            import_module(f".finish.{step}", __package__).finish(prefix, **recipe["options"])
