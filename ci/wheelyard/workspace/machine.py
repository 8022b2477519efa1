"""What one run's targets share on this machine: cores, scratch space, toolchains and images."""

import math
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from wheelyard.config.settings import Settings
from wheelyard.errors import InfraError, UsageError
from wheelyard.runners import image as images
from wheelyard.runners.engine import Image
from wheelyard.system import terminal
from wheelyard.system.files import is_plain, locked, remove_tree
from wheelyard.targets.target import HOST_ARCH
from wheelyard.toolchain import catalog, ccache
from wheelyard.toolchain.locks import Locked, lock_for
from wheelyard.workspace.pins import Pins

_PREFIX = "wheelyard-run-"


def job_count(settings: Settings) -> int:
    if settings.jobs:
        return settings.jobs
    cores = len(os.sched_getaffinity(0))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    # A CI container often sees all the machine's cores, and may use few of them.
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    with suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return max(1, min(cores, memory // max(settings.job_memory, 1)))


@dataclass(frozen=True)
class Peers:
    """The targets that one image should serve."""

    here: Sequence[Settings] = ()
    whole_matrix: Sequence[Settings] = ()
    """Where this job builds part of a plan: the image for all of it may be there to pull."""


ALONE = Peers()


class Machine:
    def __init__(self, folder: Path, jobs: int, slots: int) -> None:
        self.folder, self.jobs, self._slots = folder, jobs, slots
        # Found before any thread starts: sysconfig is not safe to set up from two at once.
        self.uv = Path(find_uv_bin()).resolve()
        self.cores = threading.Semaphore(jobs)
        """Held by steps that compile nothing but fill a core, such as tests."""
        self._images: dict[tuple[str, ...], Image | InfraError] = {}
        self._reachable: dict[str, bool] = {}
        self._guard = threading.RLock()

    @property
    def shared(self) -> Path:
        return self.folder / "shared"

    def refill_slots(self) -> None:
        """Compilers that were killed outright never gave theirs back."""
        os.write(self._slots, b"+" * self.jobs)

    def lock(self, component: catalog.Component, settings: Settings, pins: Pins) -> Locked:
        if pinned := pins.locks.get(component.name):
            return Locked(component.name, pinned)
        return lock_for(component, settings)

    def components(self, settings: Settings, pins: Pins) -> dict[str, Locked]:
        if HOST_ARCH != "x86_64" and settings.arch != HOST_ARCH:
            raise UsageError(
                f"an {HOST_ARCH} machine cannot build or run {settings.arch} wheels",
                "Use an x86_64 machine, which can do both.",
            )
        return {
            role: self.lock(each, settings, pins)
            for role, each in catalog.for_target(settings).items()
        }

    def image(self, settings: Settings, pins: Pins, peers: Peers) -> Image:
        """One image serves all the run's targets that ask for the same kind."""
        kind = _image_kind(settings)

        def needs(targets: Sequence[Settings]) -> list[Locked]:
            alike = [each for each in targets if _image_kind(each) == kind and not each.image]
            return [part for each in alike for part in self.components(each, pins).values()]

        with self._guard:
            if kind not in self._images:
                try:
                    wanted = needs([settings, *peers.here])
                    self._images[kind] = images.obtain(settings, wanted, needs(peers.whole_matrix))
                except InfraError as error:
                    self._images[kind] = error
        if isinstance(found := self._images[kind], InfraError):
            raise found
        return found

    def shared_cache(self, settings: Settings) -> str:
        if not (remote := ccache.shared_cache(settings)):
            return ""
        url = settings.shared_cache_url
        with self._guard:
            if url not in self._reachable:
                # A container may reach names that the host cannot.
                self._reachable[url] = settings.runner != "host" or ccache.is_reachable(url)
                if not self._reachable[url]:
                    terminal.warn(f"the shared cache at {url} does not answer; building without it")
        return remote if self._reachable[url] else ""


def _image_kind(settings: Settings) -> tuple[str, ...]:
    return settings.runner, settings.image, settings.image_repository, settings.base_image


@contextmanager
def open_machine(settings: Settings) -> Iterator[Machine]:
    temporary = Path(tempfile.gettempdir()).resolve()
    root = Path(settings.work_dir or (temporary if is_plain(temporary) else "/tmp"))
    root.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(root)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=root))
    try:
        with locked(folder):
            (folder / "shared").mkdir()
            os.mkfifo(folder / "shared/slots")
            with open(folder / "shared/slots", "r+b", buffering=0) as slots:
                machine = Machine(folder, job_count(settings), slots.fileno())
                machine.refill_slots()
                yield machine
    finally:
        remove_tree(folder)


def _remove_abandoned(root: Path) -> None:
    """A run that was killed outright leaves its folder, but not its lock on it."""
    for folder in root.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.geteuid() and (folder / "shared/slots").is_fifo():
                with locked(folder, wait=False):
                    remove_tree(folder)
