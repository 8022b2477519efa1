"""CPU time by program, as the kernel's scheduler books it. It sees into containers, and needs root.

Process accounting and taskstats both report before a process has ended, and so read short.
"""

import os
import re
import tempfile
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support.processes import run

_KIB_FOR_EACH_CPU = 2**16
_BOOKED = re.compile(rb": comm=(.*) pid=(\d+) runtime=(\d+)")


@contextmanager
def _tracer():
    """In a mount of its own, as not every machine has one."""
    folder = tempfile.mkdtemp()
    with ExitStack() as undo:
        undo.callback(os.rmdir, folder)
        run("mount", "--types", "tracefs", "none", folder)
        undo.callback(run, "umount", folder)
        (tracer := Path(folder, f"instances/wheelyard-{os.getpid()}")).mkdir()
        undo.callback(tracer.rmdir)
        yield tracer


@contextmanager
def cpu_by_program():
    """Yields a Counter, which is filled at the end, by the names of all other threads."""
    seconds = Counter()
    with _tracer() as tracer:
        (tracer / "buffer_size_kb").write_text(str(_KIB_FOR_EACH_CPU))
        (switch := tracer / "events/sched/sched_stat_runtime/enable").write_text("1")
        yield seconds
        switch.write_text("0")
        for statistics in tracer.glob("per_cpu/*/stats"):
            assert "\noverrun: 0\n" in statistics.read_text(), "the kernel's buffer was too small"
        own = set(os.listdir(b"/proc/self/task"))
        for name, thread, nanoseconds in _BOOKED.findall((tracer / "trace").read_bytes()):
            if thread not in own:
                seconds[os.fsdecode(name)] += int(nanoseconds) / 1e9
