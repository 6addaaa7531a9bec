import ast
import textwrap
from pathlib import Path

import pytest

from bernstein.core.verdicts import GateStatus
from bernstein.gates.coverage import total_coverage
from bernstein.gates.mutants import mutants
from tests.gates.support import run_detected

ADULT = "def adult(âge):\n    return âge >= 18\n"


@pytest.mark.parametrize(
    ("output", "total"),
    [
        ("a.py  4  1  75%\nTOTAL  8  1  87.50%\n", 87.5),
        ("All files |   66.66 |  100 |\n a.js | 10 |\n", 66.66),
        ("ok a coverage: 10.0% of statements\ntotal:\t\t(statements)\t50.0%\n", 50),
        ("Total coverage: 91%", 91),
        ("done\n42.5\n", 42.5),
        ("test_a.py ..  [100%]\n", None),
    ],
)
def test_totals(output, total):
    assert total_coverage(output) == total


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ("80%", "79.9%", GateStatus.PASSED),
        ("80%", "79%", GateStatus.FAILED),
        ("", "10%", GateStatus.PASSED),
        ("80%", "", GateStatus.COULD_NOT_RUN),
    ],
)
def test_coverage_is_compared_with_the_base(before, after, status):
    result = run_detected("coverage", {"total": before}, {"total": after}, coverage_delta_command="cat total")
    assert result.status is status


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
