"""Ends wheelyard's children if wheelyard itself is killed outright.

One bash process reads a pipe, which the kernel closes however wheelyard ends. It then kills the
sessions that it was told of and that have not been seen to end. A session's id cannot be reused
while it has a member, so these are provably ours.
"""

import os
import shutil
import subprocess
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
    # In the background, so that it is no child of ours to wait for.
    argv = ["bash", "--norc", "-c", f"{{ {_SCRIPT} }} <&0 &", "wheelyard-watchdog"]
    try:
        subprocess.run(
            argv,
            executable=shutil.which("bash"),
            env={},
            stdin=reading,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    finally:
        os.close(reading)
    return writing
