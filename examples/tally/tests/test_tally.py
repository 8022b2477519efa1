from importlib.metadata import version

import pytest

import tally


def test_count_words():
    assert tally.count_words(" one two  three") == 3


def test_total():
    assert tally.total("1", "2", "39") == 42


def test_exception_crosses_shared_objects():
    with pytest.raises(ValueError, match="not a number: two"):
        tally.total("1", "two")


def test_version_agrees_with_the_wheel():
    assert tally.__version__ == version("tally")
