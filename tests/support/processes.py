"""Running wheelyard, and servers that listen on 127.0.0.1."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
WHEELYARD = [sys.executable, "-P", "-m", "wheelyard"]


def run(*argv, status=0, env=None, **options):
    done = subprocess.run(
        list(map(str, argv)),
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        **options,
    )
    assert status is None or done.returncode == status, f"{argv}\n{done.stdout}\n{done.stderr}"
    done.all = done.stdout + done.stderr
    return done


def wheelyard(*args, **options):
    done = run(*WHEELYARD, *args, **options)
    assert 'wheelyard/cli/main.py", line' not in done.stderr, done.stderr
    return done


def peak_memory_mib(*argv, status=0, env=None):
    """Measured by a small parent: a child's peak starts from its parent's size at the fork."""
    probe = (
        "import resource, subprocess, sys; done = subprocess.run(sys.argv[1:], stdout=sys.stderr);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10); "
        "sys.exit(done.returncode)"
    )
    return int(run(sys.executable, "-S", "-c", probe, *argv, status=status, env=env).stdout)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(0.05)
    return result


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


@contextmanager
def serving(argv, ready, log=os.devnull):
    with open(log, "wb") as output:
        server = subprocess.Popen(list(map(str, argv)), stdout=output, stderr=output)
    try:
        wait_until(lambda: server.poll() is not None or ready())
        assert server.poll() is None, f"{argv[0]} did not start: see {log}"
        yield server
    finally:
        server.terminate()
        server.wait(60)


def processes_mentioning(text):
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if text.encode() in (entry / "cmdline").read_bytes() + (entry / "environ").read_bytes():
                found.append(int(entry.name))
    return found


def is_compiling(work_folder):
    return bool(set(processes_mentioning(work_folder)) & set(processes_mentioning("/cc1\0")))
