import ast
import textwrap
from pathlib import Path

import pytest

from bernstein.core.verdicts import GateStatus
from bernstein.gates.mutation import mutants
from tests.gates.support import run_detected

ADULT = "def adult(âge):\n    return âge >= 18\n"


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ("app.adult(18) and not app.adult(17)", GateStatus.PASSED),
        ("app.adult", GateStatus.FAILED),
        ("0", GateStatus.SKIPPED),
    ],
)
def test_the_built_in_mutator_tells_good_tests_from_empty_ones(check, status):
    command = f"python -c 'import app; assert {check}'"
    result = run_detected("mutation", {}, {"app.py": ADULT}, mutation_testing=True, test_command=command)
    assert result.status is status
    assert ("app.py:2: `âge >= 18` became `âge < 18`" in result.output) == (status is GateStatus.FAILED)


def test_a_mutation_command_is_told_the_changed_files():
    command = 'test "$BERNSTEIN_CHANGED_FILES" = "a b.py"'
    result = run_detected("mutation", {}, {"a b.py": ADULT}, mutation_testing_command=command)
    assert result.status is GateStatus.PASSED


def test_only_changed_lines_are_mutated():
    assert mutants("a.py", ADULT.encode(), {1}) == mutants("a.py", b"def (", {1}) == []


def test_mutants_of_real_code_are_valid_and_different():
    source = Path(textwrap.__file__).read_bytes()
    found, original = mutants("a.py", source, range(1000)), ast.dump(ast.parse(source))
    assert len(found) > 50
    assert all(ast.dump(ast.parse(mutant.source)) != original for mutant in found[::3])
