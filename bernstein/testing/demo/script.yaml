# What the scripted agent does in the demo. The pauses are for the person watching.
- role: reviewer
  commands: |
    if grep -q '^+.*# TODO'; then
      echo '{"verdict": "fail", "reason": "commonest() is only a TODO, and its test checks nothing."}'
    else
      echo '{"verdict": "pass", "reason": "It does what was asked."}'
    fi

- task: sentences
  commands: |
    echo 'Reading textstats/words.py'
    sleep 1
    echo 'Writing textstats/sentences.py'
    cat >textstats/sentences.py <<'END'
    import re


    def sentences(text):
        return [part for part in re.split(r"(?<=[.!?])\s+", text.strip()) if part]
    END
    cat >tests/test_sentences.py <<'END'
    import unittest

    from textstats.sentences import sentences


    class Sentences(unittest.TestCase):
        def test_every_ending(self):
            self.assertEqual(sentences("Go. Now! Why?"), ["Go.", "Now!", "Why?"])

        def test_empty_text(self):
            self.assertEqual(sentences(""), [])
    END
    sleep 2
    echo Done.

# This attempt breaks nothing, so it passes the gates, and does nothing either.
- task: frequency
  attempt: 1
  commands: |
    echo 'Reading the tests'
    sleep 1
    cat >textstats/frequency.py <<'END'
    def commonest(text, count):
        pass  # TODO
    END
    cat >tests/test_frequency.py <<'END'
    import unittest


    class Frequency(unittest.TestCase):
        def test_commonest(self):
            pass
    END
    echo 'Done, with tests.'

- task: frequency
  commands: |
    echo 'Reading the review'
    sleep 1
    echo 'Writing textstats/frequency.py'
    cat >textstats/frequency.py <<'END'
    from collections import Counter

    from textstats.words import words


    def commonest(text, count):
        return Counter(words(text)).most_common(count)
    END
    cat >tests/test_frequency.py <<'END'
    import unittest

    from textstats.frequency import commonest


    class Frequency(unittest.TestCase):
        def test_case_is_ignored(self):
            self.assertEqual(commonest("The cat, the hat", 1), [("the", 2)])
    END
    sleep 1
    echo Done.

# This attempt is wrong for an even count of words, and says that it is right.
- task: median
  attempt: 1
  commands: |
    echo 'Writing textstats/median.py'
    cat >textstats/median.py <<'END'
    from textstats.words import words


    def median_length(text):
        lengths = sorted(map(len, words(text)))
        return lengths[len(lengths) // 2] if lengths else 0
    END
    cat >tests/test_median.py <<'END'
    import unittest

    from textstats.median import median_length


    class Median(unittest.TestCase):
        def test_odd_count(self):
            self.assertEqual(median_length("a big horse"), 3)

        def test_even_count(self):
            self.assertEqual(median_length("an apple"), 3.5)
    END
    sleep 1.2
    echo 'Done. All tests pass.'
    sleep 1

- task: median
  commands: |
    echo 'Reading the failure of test_even_count'
    sleep 1.5
    echo 'Mending textstats/median.py'
    cat >textstats/median.py <<'END'
    from statistics import median

    from textstats.words import words


    def median_length(text):
        return median([len(word) for word in words(text)] or [0])
    END
    sleep 1
    echo 'Done. An even count now takes the mean of the middle two.'

- task: command
  commands: |
    echo 'Reading what has landed'
    sleep 1
    echo 'Writing textstats/__main__.py'
    cat >textstats/__main__.py <<'END'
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
    END
    cat >tests/test_command.py <<'END'
    import unittest

    from textstats.__main__ import report


    class Command(unittest.TestCase):
        def test_every_measure_is_reported(self):
            expected = ["words: 3", "sentences: 2", "median word length: 2", "commonest: go, home"]
            self.assertEqual(report("Go. Go home."), expected)
    END
    sleep 1.2
    echo Done.

- task: manual
  commands: |
    echo 'Writing README.md'
    cat >README.md <<'END'
    # textstats

    Counts what is in a text: words, sentences, the median word length and the commonest words.

        python -m textstats README.md
    END
    sleep 1.5
    echo Done.
