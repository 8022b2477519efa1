"""Breaks a promotion at each of its requests in turn."""

import hashlib
import json
import multiprocessing
import os
import signal
import threading

import pytest

from support.child import run_wheelyard
from support.http import Reply
from support.releases import links, staged_plan

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def children():
    context = multiprocessing.get_context("forkserver")
    modules = ("cli.main", "cli.promote", "release.stores.gs", "release.publishers.package_index")
    context.set_forkserver_preload([f"wheelyard.{name}" for name in modules])
    return context


def dead_links(gcs):
    names = set(gcs.names())
    wanted = {f"final/{link}" for link in links(gcs.read("final/index.html"))}
    for name in (each for each in names if each.endswith("manifest.json")):
        files = json.loads(gcs.read(name))["files"]
        wanted |= {name.replace("manifest.json", each["artifact"]["name"]) for each in files}
    return wanted - names


@pytest.mark.parametrize("fault", ["5xx", "429", "dropped", "reply lost", "killed"])
def test_a_rerun_always_ends_as_a_clean_run_does(fault, children, cli, gcs, pypi, monkeypatch):
    def point_at_the_bucket():
        for name in ("staging", "final"):
            monkeypatch.setenv(f"WY_{name.upper()}_URI", f"{gcs.uri}/{name}")

    point_at_the_bucket()
    cli("promote", "--plan", staged_plan("1.0.dev20260101", pythons=("3.11",), library=True))
    plan = staged_plan("1.0.dev20260102", library=True)
    bucket_seed, index_seed = gcs.state(), pypi.state()
    guard, seen_dead = threading.Lock(), []

    def promote(break_at=None):
        child = children.Process(
            target=run_wheelyard,
            args=(["promote", "--plan", str(plan)], dict(os.environ), os.getcwd()),
        )
        count = 0

        def intercept(request, proceed):
            nonlocal count
            with guard:
                count += 1
                broken = count == break_at
            if broken and fault in ("5xx", "429"):
                return Reply(503 if fault == "5xx" else 429)
            if broken and fault == "dropped":
                return None
            reply = proceed()
            if request.method != "GET":
                seen_dead.extend(dead_links(gcs))
            if broken and fault == "killed":
                os.kill(child.pid, signal.SIGKILL)
            return None if broken else reply

        gcs.intercept = pypi.intercept = intercept
        child.start()
        child.join(120)
        with gcs.guard, pypi.guard:
            return child.exitcode, count

    def start_again():
        gcs.reset()
        pypi.reset()
        point_at_the_bucket()
        for name, data in bucket_seed.items():
            gcs.put(name, data)
        for name, data in index_seed.items():
            (pypi.folder / name).write_bytes(data)

    def state():
        return {
            name: hashlib.sha256(data).hexdigest()
            for name, data in (gcs.state() | pypi.state()).items()
        }

    start_again()
    status, points = promote()
    clean = state()
    assert status == 0 and points > 40
    print(f"{points} fault points")
    for point in range(1, points + 1):
        start_again()
        status, _ = promote(break_at=point)
        # One passing fault is retried at once. Only a kill needs the rerun.
        assert status == (-signal.SIGKILL if fault == "killed" else 0), point
        assert promote()[0] == 0, point
        assert state() == clean and seen_dead == [], point
