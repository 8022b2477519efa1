"""What one run's targets share on this machine: cores, scratch space, toolchains and images."""

import math
import os
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from uv import find_uv_bin

from wheelyard.config.settings import Settings, ToolchainSettings
from wheelyard.errors import InfraError
from wheelyard.system.files import is_plain, locked, remove_tree, scratch_in

_PREFIX = "wheelyard-run-"

Made = TypeVar("Made")


def job_count(settings: ToolchainSettings) -> int:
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
    def __init__(self, folder: Path, jobs: int, slots: int, stack: ExitStack) -> None:
        self.folder, self.jobs, self._slots = folder, jobs, slots
        self.stack = stack
        """Holds what must last until the run ends."""
        # Found before any thread starts: sysconfig is not safe to set up from two at once.
        self.uv = Path(find_uv_bin()).resolve()
        self.cores = threading.Semaphore(jobs)
        """Held by steps that compile nothing but fill a core, such as tests."""
        self._made: dict[Hashable, Any] = {}
        self._guards: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._removing = stack.enter_context(ThreadPoolExecutor())

    @property
    def shared(self) -> Path:
        """Every target's commands can write here, in containers too."""
        return self.folder / "shared"

    def refill_slots(self) -> None:
        """Compilers that were killed outright never gave theirs back."""
        os.write(self._slots, b"+" * self.jobs)

    def discard(self, path: Path) -> None:
        """The name is gone at once. Deleting waits on the disk, so it goes on beside other work."""
        try:
            aside = path.rename(scratch_in(self.folder))
        except OSError:
            remove_tree(path)
        else:
            self._removing.submit(remove_tree, aside)

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """The first target to ask makes it. A failure is not waited for a second time either."""
        with self._guards[key]:
            if key not in self._made:
                try:
                    self._made[key] = make()
                except InfraError as error:
                    self._made[key] = error
        made: Made = self._made[key]
        if isinstance(made, InfraError):
            raise made
        return made


@contextmanager
def open_machine(settings: ToolchainSettings) -> Iterator[Machine]:
    temporary = Path(tempfile.gettempdir()).resolve()
    root = Path(settings.work_dir or (temporary if is_plain(temporary) else "/tmp"))
    root.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(root)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=root))
    with ExitStack() as stack:
        stack.callback(remove_tree, folder)
        stack.enter_context(locked(folder))
        (folder / "shared").mkdir()
        os.mkfifo(folder / "shared/slots")
        slots = stack.enter_context(open(folder / "shared/slots", "r+b", buffering=0))
        machine = Machine(folder, job_count(settings), slots.fileno(), stack)
        machine.refill_slots()
        yield machine


def _remove_abandoned(root: Path) -> None:
    """A run that was killed outright leaves its folder, but not its lock on it."""
    for folder in root.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.geteuid() and (folder / "shared/slots").is_fifo():
                with locked(folder, wait=False):
                    remove_tree(folder)
