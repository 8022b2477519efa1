from importlib.metadata import version

import pytest
import squares


def test_square():
    assert squares.square(12) == 144


def test_a_number_past_the_table_is_refused():
    with pytest.raises(ValueError, match="100 is not in the table"):
        squares.square(100)


def test_only_the_variant_has_cuda():
    assert squares.has_cuda() == ("+cu" in version("squares"))
