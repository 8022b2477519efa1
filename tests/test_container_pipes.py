"""The caller's side of the pipes that start a container's commands."""

from pathlib import Path

import pytest

from support.processes import run
from wheelyard.runners import pipes

pytestmark = pytest.mark.slow
# The caller asks whether the container is alive between the status's two digits.
IN_TWO_PARTS = """
: >"$0.out"; : >"$0.err"
printf 1 >"$0.status"
until [[ -e asked ]]; do sleep 0.1; done
echo 0 >"$0.status"
"""


def test_a_status_that_arrives_in_two_parts_is_read_whole():
    with pipes.folder_beside(Path("work").absolute()) as folder:
        caller = pipes.caller(folder, Path("command.sh"), ["touch", "asked"])
        both = f'({IN_TWO_PARTS}) & exec "$@"'
        run("bash", "-c", both, folder / "command", *caller, status=10)


def test_a_container_that_has_gone_ends_the_wait():
    with pipes.folder_beside(Path("work").absolute()) as folder:
        run(*pipes.caller(folder, Path("command.sh"), ["false"]), status=125)
