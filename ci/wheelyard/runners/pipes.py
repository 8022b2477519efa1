"""Starts a container's commands through named pipes, which costs far less than the engine's exec.

The container sees their folder read-only, so a build cannot put anything else in their place.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# $0 is the pipes' folder. Each request is a command's script, and the stem of its own pipes.
# Without job control, commands in the background would ignore SIGINT.
LISTENER = """\
set -m
[[ ! -p $0/requests ]] || {
  set -m
  while IFS= read -r -d '' script && IFS= read -r -d '' stem; do
    (setsid -w bash "$script" </dev/null >"$stem.out" 2>"$stem.err"; echo $? >"$stem.status") &
  done <>"$0/requests"
} &>/dev/null &
"""
# It ends with the command, and not with what that has left running. The status is read with no
# time limit, since one that ran out in the middle of the line would lose its first digits.
_CALLER = """\
exec 3<>"$2.status" 4<>"$0/requests"
cat "$2.out" & out=$!
cat "$2.err" >&2 & err=$!
printf '%s\\0' "$1" "$2" >&4
(while sleep 5; do "${@:3}" || { echo 125 >&3; exit; }; done) >/dev/null 2>&1 & watching=$!
read -r status <&3
kill $watching 2>/dev/null
(sleep 2; kill $out $err) >/dev/null 2>&1 &
wait $out $err
exit "$status"
"""


@contextmanager
def folder_beside(work: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="pipes-", dir=work.parent) as folder:
        os.mkfifo(Path(folder, "requests"))
        yield Path(folder)


def caller(folder: Path, script: Path, is_alive: list[str]) -> list[str | Path]:
    """A command for this machine that stands for the script. `is_alive` fails once it cannot."""
    for kind in ("out", "err", "status"):
        os.mkfifo(folder / f"{script.stem}.{kind}")
    return ["bash", "-c", _CALLER, folder, script, folder / script.stem, *is_alive]
