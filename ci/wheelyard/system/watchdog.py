"""Ends wheelyard's children if wheelyard itself is killed outright.

One bash process reads a pipe, which the kernel closes however wheelyard ends. It then kills the
sessions that it was told of and that have not been seen to end. A session's id cannot be reused
while it has a member, so these are provably ours.
"""

import os
import threading
from contextlib import suppress
from functools import cache

_SCRIPT = r"""
declare -A open
while read -r change session; do
  if [[ $change == + ]]; then open[$session]=1; else unset "open[$session]"; fi
done
# Again until none is left, as a member may fork while the others are being killed.
for ((found = ${#open[@]}, round = 0; found && round < 100; round++)); do
  found=0
  for entry in /proc/[0-9]*; do
    line=""
    read -r -d '' line <"$entry/stat"
    set -- ${line##*) }
    [[ $1 != Z && ${open[${4:-none}]} ]] && kill -KILL "${entry#/proc/}" && found=1
  done
done
"""
_starting = threading.Lock()


def watch(session: int) -> None:
    _tell(f"+ {session}\n")


def forget(session: int) -> None:
    _tell(f"- {session}\n")


def _tell(line: str) -> None:
    # Without bash there is no watchdog, and `doctor` must still run to say so.
    with _starting, suppress(OSError):
        os.write(_pipe(), line.encode())


@cache
def _pipe() -> int:
    reading, writing = os.pipe()
    streams = [
        (os.POSIX_SPAWN_DUP2, reading, 0),
        (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
        (os.POSIX_SPAWN_DUP2, 1, 2),
    ]
    argv = ["bash", "--norc", "-c", _SCRIPT, "wheelyard-watchdog"]
    try:
        os.posix_spawnp("bash", argv, {}, file_actions=streams, setsid=True)
    finally:
        os.close(reading)
    return writing
