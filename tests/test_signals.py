"""Ctrl-C, kill -9 and closed pipes."""

import os
import subprocess
import sys

import pytest

from support.processes import WHEELYARD, processes_mentioning, run, wait_until
from support.projects import write

pytestmark = pytest.mark.slow


def test_children_do_not_outlive_a_killed_run(tmp_path):
    script = f"set -m; export MARK={tmp_path}; trap '' TERM; sleep 100 & touch ready; sleep 100"
    write("envs", {"default": script})
    bystander = subprocess.Popen(["sleep", "100"])
    child = subprocess.Popen([*WHEELYARD, "env"])
    wait_until((tmp_path / "ready").exists)
    assert processes_mentioning(f"MARK={tmp_path}")
    child.kill()
    child.wait()
    wait_until(lambda: not processes_mentioning(f"MARK={tmp_path}"), 20)
    assert bystander.poll() is None
    bystander.kill()
    bystander.wait()


@pytest.mark.parametrize(
    "body",
    [
        "try: signal.raise_signal(signal.SIGINT)\n    except BaseException: raise ImportError",
        "threading.Thread(target=time.sleep, args=[100]).start(); signal.raise_signal(15)",
        "try: signal.raise_signal(signal.SIGTERM)\n    finally: time.sleep(100)",
    ],
    ids=["turned into another error", "a blocked thread", "a clean-up that hangs"],
)
def test_an_interrupt_always_ends_the_command_quietly(body):
    program = (
        "import signal, threading, time; from wheelyard.cli import main\n"
        f"def run(_):\n    {body}\nmain.run = run; main.main()"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert done.returncode == 130 and b"Traceback" not in done.stderr


@pytest.mark.parametrize(("args", "status"), [(["--help"], 0), (["env"], 0), (["nonsense"], 2)])
def test_a_closed_pipe_changes_nothing(args, status):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*WHEELYARD, *args], stdout=writing, stderr=writing)
    os.close(writing)
    assert done.returncode == status


def test_an_interrupt_wakes_a_thread_that_waits_for_a_quiet_command():
    script = """if True:
        import os
        from concurrent.futures import ThreadPoolExecutor
        from wheelyard.system import interrupts, process
        process._POLL_SECONDS = 3600
        interrupts.CLEAN_UP_SECONDS = 30
        interrupts.listen()
        quiet = ["sh", "-c", f"sleep 0.1; kill -INT {os.getpid()}; exec sleep 3600"]
        waiting = ThreadPoolExecutor().submit(process.run, quiet)
        try:
            waiting.result()
        except KeyboardInterrupt:
            print(type(waiting.exception()).__name__)
    """
    assert run(sys.executable, "-c", script).stdout == "Cancelled\n"
