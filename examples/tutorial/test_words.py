import unittest

from words import words


class Words(unittest.TestCase):
    def test_punctuation_is_dropped(self):
        self.assertEqual(words("It's late, Ada."), ["it's", "late", "ada"])
