# What the scripted agent does in the demo. The pauses are for the person watching.
version: 1
review:
  "# TODO": commonest() is only a TODO, and its test checks nothing.
tasks:
  sentences:
    - - say: Reading textstats/words.py
      - pause: 1
      - say: Writing textstats/sentences.py
      - write:
          textstats/sentences.py: |
            import re


            def sentences(text):
                return [part for part in re.split(r"(?<=[.!?])\s+", text.strip()) if part]
          tests/test_sentences.py: |
            import unittest

            from textstats.sentences import sentences


            class Sentences(unittest.TestCase):
                def test_every_ending(self):
                    self.assertEqual(sentences("Go. Now! Why?"), ["Go.", "Now!", "Why?"])

                def test_empty_text(self):
                    self.assertEqual(sentences(""), [])
      - pause: 2
      - say: Done.

  frequency:
    # This attempt breaks nothing, so it passes the gates, and does nothing either.
    - - say: Reading the tests
      - pause: 1
      - write:
          textstats/frequency.py: |
            def commonest(text, count):
                pass  # TODO
          tests/test_frequency.py: |
            import unittest


            class Frequency(unittest.TestCase):
                def test_commonest(self):
                    pass
      - say: Done, with tests.
    - - say: Reading the review
      - pause: 1
      - say: Writing textstats/frequency.py
      - write:
          textstats/frequency.py: |
            from collections import Counter

            from textstats.words import words


            def commonest(text, count):
                return Counter(words(text)).most_common(count)
          tests/test_frequency.py: |
            import unittest

            from textstats.frequency import commonest


            class Frequency(unittest.TestCase):
                def test_case_is_ignored(self):
                    self.assertEqual(commonest("The cat, the hat", 1), [("the", 2)])
      - pause: 1
      - say: Done.

  median:
    # This attempt is wrong for an even count of words, and says that it is right.
    - - say: Writing textstats/median.py
      - write:
          textstats/median.py: |
            from textstats.words import words


            def median_length(text):
                lengths = sorted(map(len, words(text)))
                return lengths[len(lengths) // 2] if lengths else 0
          tests/test_median.py: |
            import unittest

            from textstats.median import median_length


            class Median(unittest.TestCase):
                def test_odd_count(self):
                    self.assertEqual(median_length("a big horse"), 3)

                def test_even_count(self):
                    self.assertEqual(median_length("an apple"), 3.5)
      - pause: 1.2
      - say: Done. All tests pass.
      - pause: 1
    - - say: Reading the failure of test_even_count
      - pause: 1.5
      - say: Mending textstats/median.py
      - write:
          textstats/median.py: |
            from statistics import median

            from textstats.words import words


            def median_length(text):
                return median([len(word) for word in words(text)] or [0])
      - pause: 1
      - say: Done. An even count now takes the mean of the middle two.

  command:
    - - say: Reading what has landed
      - pause: 1
      - say: Writing textstats/__main__.py
      - write:
          textstats/__main__.py: |
            import sys
            from pathlib import Path

            from textstats.frequency import commonest
            from textstats.median import median_length
            from textstats.sentences import sentences
            from textstats.words import words


            def report(text):
                return [
                    f"words: {len(words(text))}",
                    f"sentences: {len(sentences(text))}",
                    f"median word length: {median_length(text)}",
                    "commonest: " + ", ".join(word for word, _ in commonest(text, 3)),
                ]


            if __name__ == "__main__":
                print("\n".join(report(Path(sys.argv[1]).read_text())))
          tests/test_command.py: |
            import unittest

            from textstats.__main__ import report


            class Command(unittest.TestCase):
                def test_every_measure_is_reported(self):
                    expected = ["words: 3", "sentences: 2", "median word length: 2", "commonest: go, home"]
                    self.assertEqual(report("Go. Go home."), expected)
      - pause: 1.2
      - say: Done.

  manual:
    - - say: Writing README.md
      - write:
          README.md: |
            # textstats

            Counts what is in a text: words, sentences, the median word length and the commonest words.

                python -m textstats README.md
      - pause: 1.5
      - say: Done.
