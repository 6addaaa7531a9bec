import pytest

from bernstein.gates.shell import needs_missing_tests, runs_own_tests

TRACKED = {"calc.py", "tests/test_old.py", "tests/unit/test_x.py"}


@pytest.mark.parametrize(
    ("command", "missing", "own"),
    [
        ("pytest tests/test_new.py::test_it", True, True),
        ("uv run python -m pytest -q tests/test_old.py", False, False),
        ("cd tests && pytest test_old.py", False, False),
        ("pytest tests/unit", False, True),
        ("python3 -Bm unittest -k divide", False, True),
        ("go test ./...", False, True),
        ("npm run test", False, True),
        ("sh tests/check.sh", True, True),
        ("python3 -c 'import calc; assert calc.divide(6, 3) == 2'", False, False),
        ("grep -q pytest pyproject.toml", False, False),
    ],
)
def test_tests_that_the_author_would_write_are_told_from_those_that_are_there(command, missing, own):
    assert (needs_missing_tests(command, TRACKED), runs_own_tests(command, TRACKED)) == (missing, own)
