import pytest
import rusty


def test_total():
    assert rusty.total("1 2 39") == 42


def test_a_word_is_refused():
    with pytest.raises(ValueError, match="not a number: two"):
        rusty.total("1 two")
