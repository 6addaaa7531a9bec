# The demo's repository as it starts: each file, with its text.
.gitignore: |
  __pycache__/

README.md: |
  # textstats

  Counts what is in a text.

textstats/__init__.py: ""

textstats/words.py: |
  import re


  def words(text):
      return re.findall(r"[\w']+", text.lower())

tests/__init__.py: ""

tests/test_words.py: |
  import unittest

  from textstats.words import words


  class Words(unittest.TestCase):
      def test_punctuation_is_dropped(self):
          self.assertEqual(words("It's late, Ada."), ["it's", "late", "ada"])

plan.yaml: |
  name: Text statistics
  constraints:
    - Use only the standard library.
    - Test what you add, with unittest, under tests/.
  stages:
    - name: Measures
      steps:
        - id: sentences
          title: Split a text into sentences
          description: Add sentences(text). A sentence ends with a full stop, "!" or "?".
          files: [textstats/sentences.py, tests/test_sentences.py]
        - id: frequency
          title: Find the commonest words
          description: Add commonest(text, count), which gives (word, times) pairs.
          files: [textstats/frequency.py, tests/test_frequency.py]
        - id: median
          title: Measure the median word length
          description: Add median_length(text). With an even count, take the mean of the middle two.
          files: [textstats/median.py, tests/test_median.py]
    - name: Command
      depends_on: Measures
      steps:
        - id: command
          title: Add the command line
          description: "`python -m textstats FILE` prints every measure."
          files: [textstats/__main__.py, tests/test_command.py]
          completion_signals:
            - path_exists: textstats/__main__.py
        - id: manual
          title: Explain the command in the README
          role: docs
          description: Show how to run `python -m textstats FILE`.
          files: [README.md]
          completion_signals:
            - {type: file_contains, path: README.md, contains: python -m textstats}
