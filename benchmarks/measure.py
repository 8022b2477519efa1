"""Wall time and peak memory of a command, and tables of them."""

import os
import re
import statistics
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

from support.processes import run, wheelyard

BIN = Path(sys.executable).parent
# A child's peak starts from its parent's size at the fork, so a small parent starts it.
_PARENT = """
import os, sys, time
began = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ,
                        file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - began, usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float

    def __str__(self):
        return f"{self.seconds:.3g} s, {self.mebibytes:,.0f} MiB"


def _anonymous_kibibytes():
    return int(re.search(r"AnonPages: +(\d+)", Path("/proc/meminfo").read_text())[1])


def measure(*argv, status=0, env=None, cwd=None):
    """Memory is the largest process's, or the machine's rise if that is more.

    The rise counts workers and containers, which are not the command's children.
    """
    os.sync()
    before = peak = _anonymous_kibibytes()
    ended = threading.Event()

    def watch():
        nonlocal peak
        while not ended.wait(0.05):
            peak = max(peak, _anonymous_kibibytes())

    threading.Thread(target=watch).start()
    try:
        done = run(sys.executable, "-S", "-c", _PARENT, *argv, status=status, env=env, cwd=cwd)
    finally:
        ended.set()
    seconds, largest = map(float, done.stdout.split())
    return Cost(seconds, max(largest, peak - before) / 1024)


def cpu_seconds(*arguments, **options):
    """Of one wheelyard command, with its children."""
    before = sum(os.times()[2:4])
    wheelyard(*arguments, **options)
    return sum(os.times()[2:4]) - before


def typical(costs):
    """The median time, and the highest peak."""
    return Cost(statistics.median(c.seconds for c in costs), max(c.mebibytes for c in costs))


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def side_by_side(contenders, repeats):
    """Each contender is a function that returns a Cost. They take turns; the first is ours."""
    rounds = [{name: once() for name, once in contenders.items()} for _ in range(repeats)]
    costs = {name: typical([each[name] for each in rounds]) for name in contenders}
    ours = next(iter(costs.values()))
    print_table(
        ("Command", "Time, peak memory", "Times as long"),
        [(name, cost, f"{cost.seconds / ours.seconds:.1f}") for name, cost in costs.items()],
    )
