"""Installs locked components into this machine's cache."""

import threading
from collections import defaultdict
from pathlib import Path

from wheelyard.config.settings import Settings
from wheelyard.errors import InfraError
from wheelyard.system import documents, process, terminal
from wheelyard.system.files import write_whole
from wheelyard.system.units import format_size
from wheelyard.toolchain.locks import Locked, installer

_COMPLETE = ".wheelyard-complete"
_TIMEOUT_SECONDS = 3600
# The installer locks against other runs. These spare this run's targets a process each.
_guards: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def toolchains_folder(settings: Settings) -> Path:
    return settings.cache_dir / "toolchains"


def is_installed(component: Locked, settings: Settings) -> bool:
    return (toolchains_folder(settings) / component.key / _COMPLETE).exists()


def install(component: Locked, settings: Settings) -> Path:
    with _guards[component.key]:
        if not is_installed(component, settings):
            _download_and_link(component, settings)
    return toolchains_folder(settings) / component.key


def _download_and_link(component: Locked, settings: Settings) -> None:
    lock_file = settings.cache_dir / f"locks/{component.key}.json"
    write_whole(lock_file, documents.encode(component.lock))
    size = sum(package.size for package in component.lock.packages)
    label = f"installing {component.name} ({format_size(size)})"
    terminal.say(label)
    command = installer(settings.conda_channel, settings.cache_dir)
    complaints = []
    with terminal.activity(label, size) as advance:

        def follow(text: str) -> None:
            for line in text.splitlines():
                if line.startswith("downloaded "):
                    advance(int(line.split()[1]))
                else:
                    complaints.append(line)

        done = process.run(
            [*command, "install", toolchains_folder(settings), lock_file],
            sink=follow,
            timeout=_TIMEOUT_SECONDS,
        )
    if not done.ok:
        raise InfraError(
            f"installing {component.name} {done.ending}:\n" + "\n".join(complaints[-15:]).strip(),
            "Check the network and the free disk space, or set WY_CONDA_CHANNEL to a mirror.",
        )
