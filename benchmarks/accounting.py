"""CPU time by program, as the kernel's scheduler books it. It sees into containers, and needs root.

Process accounting and taskstats both report before a process has ended, and so read short.
"""

import os
import re
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

_INSTANCES = Path("/sys/kernel/tracing/instances")
_KIB_FOR_EACH_CPU = 2**16
_BOOKED = re.compile(rb": comm=(.*) pid=(\d+) runtime=(\d+)")


@contextmanager
def cpu_by_program():
    """Yields a Counter, which is filled at the end, by the names of all other threads."""
    seconds = Counter()
    (tracer := _INSTANCES / f"wheelyard-{os.getpid()}").mkdir()
    try:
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
    finally:
        tracer.rmdir()
