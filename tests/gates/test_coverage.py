import pytest

from bernstein.core.verdicts import GateStatus
from bernstein.gates.coverage import total_coverage
from tests.gates.support import run_detected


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
