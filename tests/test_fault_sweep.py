"""Breaks the promotion of a set of three packages, with attestations, to a bucket and an index.

The links in every page and manifest are checked after every write.
"""

import multiprocessing
import os
import re
import signal
import threading
from pathlib import Path

import pytest

from support.child import run_wheelyard
from support.http import Reply
from support.releases import SET, dead_links, staged_set_of_three

pytestmark = pytest.mark.slow

PASSING_FAULTS = {
    "5xx": lambda proceed: Reply(503),
    "429": lambda proceed: Reply(429),
    "dropped": lambda proceed: None,
    "reply lost": lambda proceed: proceed() and None,
}


class Sweep:
    def __init__(self, children, bucket, index):
        self.children, self.bucket, self.index = children, bucket, index
        self.seeds = bucket.state(), index.state()
        self.guard, self.documents = threading.Lock(), {}

    def start_again(self):
        self.bucket.reset()
        self.index.reset()
        for name, data in self.seeds[0].items():
            self.bucket.put(name, data)
        for name, data in self.seeds[1].items():
            (self.index.folder / name).write_bytes(data)

    def run(self, arguments, fault=lambda request, proceed: proceed()):
        """Returns the exit status. `fault` stands before both servers."""
        stores = {f"WY_{n.upper()}_URI": f"{self.bucket.uri}/{n}" for n in ("staging", "final")}
        self.child = self.children.Process(
            target=run_wheelyard, args=(list(map(str, arguments)), os.environ | stores, os.getcwd())
        )
        wrong = []

        def intercept(request, proceed):
            with self.guard:
                reply = fault(request, proceed)
                if is_write(request):
                    wrong.extend(self.dead_links() | self.out_of_order())
            return reply

        self.bucket.intercept = self.index.intercept = intercept
        self.child.start()
        self.child.join(120)
        with self.bucket.guard, self.index.guard:
            assert wrong == []
            return self.child.exitcode

    def dead_links(self):
        hashes = self.bucket.hashes()

        def read(name):
            if hashes[name] not in self.documents:
                self.documents[hashes[name]] = self.bucket.read(name)
            return self.documents[hashes[name]]

        return dead_links(hashes, read)

    def out_of_order(self):
        names = [name.split("-")[0].replace("_", "-") for name in self.index.uploaded]
        return set() if names == list(SET[: len(names)]) else {f"uploaded as {names}"}

    def state(self):
        """A signature is new each time, so only its presence counts."""
        hashes = self.bucket.hashes().items()
        stored = {name: name.endswith(".attestation") or digest for name, digest in hashes}
        return stored, self.index.state(), self.index.attested

    def clean_run(self, arguments):
        """Returns how many writes it made, and what it left."""
        self.start_again()
        assert self.run(arguments) == 0
        return len(self.bucket.writes + self.index.writes), self.state()

    def at_write(self, number, fault):
        def once(request, proceed):
            nonlocal number
            number -= is_write(request)
            return fault(proceed) if is_write(request) and number == 0 else proceed()

        return once

    def kill(self, proceed):
        proceed()
        os.kill(self.child.pid, signal.SIGKILL)


def is_write(request):
    return request.method not in ("GET", "HEAD")


@pytest.fixture(scope="module")
def children():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["support.child"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent))
        first = context.Process(target=int)
        first.start()
        first.join()
    return context


@pytest.fixture(params=["gcs", "s3"])
def bucket(request, warehouse, cli, monkeypatch):
    """It holds last night's set."""
    server = request.getfixturevalue(request.param)
    stores = {f"WY_{n.upper()}_URI": f"{server.uri}/{n}" for n in ("staging", "final")}
    for name, value in (stores | warehouse.github_job).items():
        monkeypatch.setenv(name, value)
    cli("promote", "--plan", staged_set_of_three("1.0.dev20260101"))
    return server


@pytest.fixture
def promote(bucket):
    return ["promote", "--plan", staged_set_of_three("1.0.dev20260102")]


@pytest.fixture
def sweep(children, bucket, warehouse, promote):
    return Sweep(children, bucket, warehouse)


def test_a_passing_fault_at_every_request_changes_nothing(sweep, promote):
    _, clean = sweep.clean_run(promote)
    assert len(clean[2]) == len(SET)
    for kind, fault in PASSING_FAULTS.items():
        retrying, broken = set(), []

        def first_attempts(request, proceed, fault=fault, retrying=retrying, broken=broken):
            name = re.search(rb'"name": "[^"]+"|filename="[^"]+"|$', request.body)[0]
            retrying ^= {key := (request.method, request.target, name)}
            if key not in retrying:
                return proceed()
            broken.append(key)
            return fault(proceed)

        sweep.start_again()
        assert sweep.run(promote, first_attempts) == 0, kind
        assert sweep.state() == clean and len(broken) > 100, kind
        print(f"{len(broken)} fault points: {kind}")


@pytest.mark.system
def test_a_rerun_after_a_kill_ends_as_a_clean_run_does(sweep, promote):
    """A kill after a read leaves what a kill after the write before it does."""
    writes, clean = sweep.clean_run(promote)
    for point in range(1, writes + 1):
        sweep.start_again()
        assert sweep.run(promote, sweep.at_write(point, sweep.kill)) == -signal.SIGKILL, point
        assert sweep.run(promote) == 0, point
        assert sweep.state() == clean, point
    assert writes > 30
    print(f"{writes} fault points: killed")


@pytest.mark.system
def test_a_lost_reply_to_one_write_alone_changes_nothing(sweep, promote):
    writes, clean = sweep.clean_run(promote)
    for point in range(1, writes + 1):
        sweep.start_again()
        assert sweep.run(promote, sweep.at_write(point, PASSING_FAULTS["reply lost"])) == 0, point
        assert sweep.state() == clean, point
    print(f"{writes} fault points: one reply lost")


@pytest.mark.system
def test_a_killed_prune_is_finished_by_the_next(children, bucket, warehouse, promote, cli):
    cli(*promote)
    sweep = Sweep(children, bucket, warehouse)
    prune = ["prune", "--keep", "1", "--name", ",".join(SET), "--yes"]
    writes, (clean, *_) = sweep.clean_run(prune)
    assert not any(re.match(r"final/.*20260101", name) for name in clean)
    for point in range(1, writes + 1):
        sweep.start_again()
        assert sweep.run(prune, sweep.at_write(point, sweep.kill)) == -signal.SIGKILL, point
        assert sweep.run(prune) == 0 and bucket.names() == sorted(clean), point
    print(f"{writes} fault points: prune killed")
