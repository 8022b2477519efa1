import unittest

import tallyset_words


class Counting(unittest.TestCase):
    def test_a_sentence(self):
        assert tallyset_words.words("12 eggs and 3 hens") == 5
