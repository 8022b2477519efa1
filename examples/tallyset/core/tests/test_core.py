import unittest

import tallyset_core


class Counting(unittest.TestCase):
    def test_a_sentence(self):
        assert tallyset_core.numbers("12 eggs and 3 hens") == 2
