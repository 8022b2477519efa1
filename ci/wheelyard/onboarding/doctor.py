"""What this machine can do, and what it lacks."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from wheelyard.config.settings import Config, Settings
from wheelyard.errors import WheelyardError
from wheelyard.runners.engine import Engine
from wheelyard.system import process
from wheelyard.system.units import counted, format_size
from wheelyard.targets.cpus import HOST_ARCH
from wheelyard.toolchain import ccache, locks
from wheelyard.toolchain.install import is_installed
from wheelyard.workspace.machine import job_count
from wheelyard.workspace.needs import buildable_platforms, components_for

_ROOM_FOR_A_TOOLCHAIN = 3 * 2**30
_OLDEST_BASH = (4, 4)


class Fact(NamedTuple):
    state: Literal["ok", "note", "missing"]
    """`missing` stops the job that the settings describe. `note` does not."""
    subject: str
    detail: str


def basics() -> Iterator[Fact]:
    """What is needed before settings can even be read."""
    if arches := [each.cpu.name for each in buildable_platforms()]:
        yield Fact("ok", "machine", f"{HOST_ARCH}: builds {', '.join(dict.fromkeys(arches))}")
    else:
        yield Fact("missing", "machine", f"there is no toolchain that runs on {HOST_ARCH}")
    for program in ("bash", "git", "find", "tar"):
        if not shutil.which(program):
            yield Fact("missing", program, "install it")
        elif program == "bash":
            found = process.run(
                ["bash", "-c", "echo ${BASH_VERSINFO[@]:0:2}"], capture=True
            ).text.split()
            recent = tuple(map(int, found)) >= _OLDEST_BASH
            yield Fact(
                "ok" if recent else "missing",
                "bash",
                ".".join(found) + ("" if recent else ": 4.4 is needed"),
            )
        elif program == "git":
            yield Fact("ok", "git", process.run(["git", "--version"], capture=True).text)
    if not shutil.which("flock"):
        yield Fact("note", "flock", "without it, two Pythons may compile one file at the same time")


def for_settings(config: Config) -> Iterator[Fact]:
    settings = config.settings
    yield Fact("ok", "cores", f"{counted(job_count(settings), 'compiler')} at once")
    existing = next(
        path for path in (settings.cache_dir, *settings.cache_dir.parents) if path.exists()
    )
    free = shutil.disk_usage(existing).free
    if not os.access(existing, os.W_OK):
        yield Fact("missing", "cache", f"{existing} is not writable: set WY_CACHE_DIR")
    else:
        yield Fact(
            "ok" if free > _ROOM_FOR_A_TOOLCHAIN else "note",
            "cache",
            f"{settings.cache_dir}, {format_size(free)} free",
        )
    for component in dict.fromkeys(components_for(settings).values()):
        if not (locked := locks.shipped_lock(component)):
            yield Fact("note", component.name, "no lock is shipped; it is solved on first use")
        elif is_installed(locked, settings):
            yield Fact("ok", component.name, "installed")
        else:
            size = format_size(locked.size)
            yield Fact("note", component.name, f"downloads on first use ({size})")
    for program in ("docker", "podman"):
        try:
            Engine(program).require()
            yield Fact("ok", program, "answers")
        except WheelyardError as error:
            yield Fact(
                "missing" if settings.runner == program else "note",
                program,
                error.message.splitlines()[0],
            )
    if url := settings.shared_cache_url:
        reachable = ccache.is_reachable(url)
        yield Fact(
            "ok" if reachable else "note",
            "shared cache",
            f"{url} {'answers' if reachable else 'does not answer'}",
        )
    yield from _credentials(settings)


def _credentials(settings: Settings) -> Iterator[Fact]:
    """Only looks at variables and files. `promote --dry-run` really tries them."""
    if any(uri.startswith("gs://") for uri in (settings.staging_uri, settings.final_uri)):
        default = Path.home() / ".config/gcloud/application_default_credentials.json"
        found = Path(os.environ.get("GOOGLE_APPLICATION_CREDENTIALS", default)).is_file()
        yield Fact(
            "ok" if found else "note",
            "Google credentials",
            "a file is there" if found else "no file; uploads need one, or a Google VM",
        )
    if settings.pypi_enable:
        names = ("TWINE_PASSWORD", "ACTIONS_ID_TOKEN_REQUEST_URL", "PYPI_ID_TOKEN")
        name = next((name for name in names if os.environ.get(name)), "")
        yield Fact(
            "ok" if name else "note",
            "PyPI credentials",
            f"{name} is set" if name else "uploads need TWINE_PASSWORD, or trusted publishing",
        )
