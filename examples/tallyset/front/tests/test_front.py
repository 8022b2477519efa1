import unittest

import tallyset


class Counting(unittest.TestCase):
    def test_a_sentence(self):
        assert tallyset.tally("12 eggs and 3 hens") == {"numbers": 2, "words": 5}
