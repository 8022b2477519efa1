"""The order in which the compiler wrapper hands out cores."""

import pytest

from support.processes import wheelyard
from support.projects import demo

pytestmark = pytest.mark.slow

# This shell stands for a target that has had one slow file, and is waiting for a core.
IN_STEP = r"""
set -eu
eval "$(grep -E '^(work|slots)=' "$CC")"
echo 'int one;' >one.c
exec 5>>"$slots-1"
flock --shared 5
for tally in + +++ ++.; do
  printf $tally >"$work/tally"
  $CC -c one.c -o level.o
done
printf +.+ >"$work/tally"
$CC -c one.c -o ahead.o 5>&- &
until grep -q -e "-> FLOCK .*:$(stat -c %i "$slots-1") " /proc/locks; do
  kill -0 $!
  sleep 0.01
done
[[ ! -e ahead.o ]]
exec 5>&-
wait $!
ls ahead.o level.o
"""


def test_only_a_target_that_is_one_slow_file_ahead_waits():
    done = wheelyard("exec", "-C", demo(), "--python", "3.12", "--", "bash", "-c", IN_STEP)
    assert done.stdout.split() == ["ahead.o", "level.o"]


def test_a_slow_file_is_counted_and_the_status_is_the_compilers():
    slow = '#!/bin/sh\nsleep 0.3\nexec "$@"\n'
    script = """chmod +x slow; echo 'int one;' >one.c; echo no >bad.c
    CCACHE_RECACHE=1 $CC -wrapper ./slow -c one.c; echo $?
    $CC -c bad.c; echo $?; cat ../tally; echo
    rm ../tally; mkdir ../tally; $CC -wrapper ./slow -c one.c; echo $?"""
    done = wheelyard("exec", "-C", demo({"slow": slow}), "--", "bash", "-c", script)
    assert done.stdout.split() == ["0", "1", "+", "0"]
