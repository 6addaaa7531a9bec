import pytest

from bernstein.gates.rerun import command_for_failed
from tests.gates.runners import SUITES

SCRIPTS = '{"scripts": {"test": "vitest run", "all": "make check"}}'


@pytest.mark.parametrize(
    ("command", "failed", "more"),
    [
        (
            "python -m pytest tests",
            ["t/a.py::Cart::test_a[x::y]", "b.py::test_b #2"],
            "-k 'test_a or test_b'",
        ),
        ("python -m unittest discover", ["test_a (t.Cart.test_a) (n=1)"], "-k test_a"),
        ("jest", SUITES["jest"][2], r"'a\.test\.js'"),
        ("cd web && CI=true npm run test", SUITES["vitest"][2], "-- a.test.js"),
        ("go test ./...", ["example.com/shop.TestA", "example.com/shop.TestA/b.Test"], "-run '^(TestA)$'"),
        ("cargo test --no-fail-fast", SUITES["cargo"][2], "-- removes rounds"),
        ("cargo test --no-fail-fast", ["Doc-tests shop: src/lib.rs - add"], None),
        ("pytest -k fast", ["a.py::test_a"], None),
        ("pytest", ["a.py::$(reboot)"], None),
        ("pytest", None, None),
        ("jest", ["--watch a.test.js › b"], None),
        ("npm run all", ["a.py::test_a"], None),
        ("mocha", SUITES["mocha"][2], None),
    ],
)
def test_the_command_for_the_failed_tests(command, failed, more):
    assert command_for_failed(command, failed, SCRIPTS) == (more and f"{command} {more}")
