# Stands in for a coding agent in docs/tutorial.md. Like a real one, it gets its prompt on standard input,
# edits the current folder, and says what it did.
prompt=$(cat)

case "$BERNSTEIN_ROLE $BERNSTEIN_TASK_ID $BERNSTEIN_ATTEMPT" in
reviewer*)
    if printf '%s\n' "$prompt" | grep -q '^+.*# TODO'; then
        echo '{"verdict": "fail", "reason": "commonest() is only a TODO."}'
    else
        echo '{"verdict": "pass", "reason": "It does what was asked."}'
    fi
    ;;

*" median 1")
    cat >median.py <<'END'
from words import words


def median_length(text):
    lengths = sorted(map(len, words(text)))
    return lengths[len(lengths) // 2]
END
    cat >test_median.py <<'END'
import unittest

from median import median_length


class Median(unittest.TestCase):
    def test_even_count(self):
        self.assertEqual(median_length("an apple"), 3.5)
END
    echo 'Done. All tests pass.'
    ;;

*" median "*)
    cat >median.py <<'END'
from statistics import median

from words import words


def median_length(text):
    return median(map(len, words(text)))
END
    echo 'An even count now takes the mean of the middle two.'
    ;;

*" frequency 1")
    printf 'def commonest(text, count):\n    pass  # TODO\n' >frequency.py
    echo 'Done.'
    ;;

*" frequency "*)
    cat >frequency.py <<'END'
from collections import Counter

from words import words


def commonest(text, count):
    return Counter(words(text)).most_common(count)
END
    echo 'commonest() now counts the words.'
    ;;

*" longest "*)
    sleep 60
    cat >longest.py <<'END'
from words import words


def longest(text):
    return max(words(text), key=len)
END
    echo 'Added longest().'
    echo 'Caveat: It fails on an empty text.'
    ;;

*" readme "*)
    case $prompt in
    *"Use the MIT licence"*)
        printf '# textstats\n\nMeasures a text. MIT licence.\n' >README.md
        echo 'Wrote the README.'
        ;;
    *) echo 'BERNSTEIN:QUESTION Which licence should it name?' ;;
    esac
    ;;
esac
