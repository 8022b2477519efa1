"""Targets read the project's Python source in threads of their own."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from wheelyard.source.project import parse_python
from wheelyard.wheel.modules import Modules

READERS = {
    "setup.py": parse_python,
    "a wheel's module": lambda code: Modules(["m.py"], lambda member: code).tree("m"),
}


@pytest.fixture
def collections_switch_threads():
    def let_others_run(phase, info):
        time.sleep(0.001)

    gc.callbacks.append(let_others_run)
    yield
    gc.callbacks.remove(let_others_run)


@pytest.mark.usefixtures("collections_switch_threads")
@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_source_is_parsed_beside_other_threads_that_parse(read):
    code = b"f(g(h([1, 2, (3, 4)])))\n" * 500
    with ThreadPoolExecutor(4) as pool:
        trees = [pool.submit(read, code) for _ in range(8)]
    assert [len(tree.result().body) for tree in trees] == [500] * 8


@pytest.mark.parametrize(
    "code", [b"print 'old'", b"\0", b"(" * 10_000, b"-" * 100_000 + b"1"], ids=len
)
def test_what_cannot_be_parsed_says_nothing(code):
    assert parse_python(code).body == [] and gc.isenabled()
