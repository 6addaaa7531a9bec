from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bernstein.config.model import GateSpec, QualityGates
from bernstein.core.verdicts import GateStatus
from bernstein.gates.command import judge
from bernstein.gates.contract import ShellResult
from bernstein.gates.failed_tests import failed_tests
from tests.gates.runners import SUITES
from tests.gates.support import change, run_gate

OUTPUTS = {path.stem: path.read_text() for path in sorted(Path(__file__).with_name("outputs").iterdir())}
PYTEST = {
    "test_a.py": (
        "import pytest\ndef test_ok(): pass\n@pytest.mark.parametrize('x', ['a - b'])\n"
        "def test_one(x): assert 0\ndef test_two(absent): pass\n"
    )
}
UNITTEST = {"test_a.py": "import unittest\nclass A(unittest.TestCase):\n  def test_one(self): self.fail()\n"}


def run(command, files=None, **spec):
    return run_gate("tests", change({}, files or {}), specs=[GateSpec(name="tests", command=command, **spec)])


@pytest.mark.parametrize(
    ("command", "status", "summary"),
    [
        ("true", GateStatus.PASSED, "passed"),
        ("echo start; echo it broke; exit 1", GateStatus.FAILED, "exit 1: it broke"),
        ("echo '2 problems (2 errors)'; echo 1 error fixable; exit 1", GateStatus.FAILED, "2 problems"),
        ("echo --- FAIL: TestA; echo panic: a; echo FAIL; exit 1", GateStatus.FAILED, "FAIL: TestA"),
        ("echo a.go:1:2: undefined: b; echo FAIL; exit 1", GateStatus.FAILED, "undefined: b"),
        ("echo 'error[E0425]: no b'; echo error: due to 1 error; exit 1", GateStatus.FAILED, "no b"),
        (
            """echo "# Error: Cannot find package 'b'"; echo ERR_TEST_FAILURE; exit 1""",
            GateStatus.FAILED,
            "'b'",
        ),
        (
            """echo "# Error: Cannot find module 'b'"; echo not ok 1 - a.js; exit 1""",
            GateStatus.FAILED,
            "'b'",
        ),
        (
            "echo not ok 1 adds; seq -f 'ok %g throws an Error' 2 2000; echo 'not ok 2001 # TODO'; exit 1",
            GateStatus.FAILED,
            "not ok 1 adds",
        ),
        ("echo 'a.c:(.text): undefined reference to b'; echo error: ld; exit 1", GateStatus.FAILED, "to b"),
        ("echo '  a_test.go:3: got 2'; echo FAIL; exit 1", GateStatus.FAILED, "got 2"),
        ("no-such-program", GateStatus.COULD_NOT_RUN, "not found"),
        ("python -m no_such_module", GateStatus.COULD_NOT_RUN, "No module named"),
        ("python -c 'import no_such_module'", GateStatus.FAILED, "ModuleNotFoundError"),
        ("python -m pytest", GateStatus.PASSED, "no tests"),
        ("python -m pytest && false", GateStatus.FAILED, "exit 5"),
        ("exit 5", GateStatus.FAILED, "exit 5"),
    ],
)
def test_outcomes(command, status, summary):
    result = run(command)
    assert result.status is status and summary in result.summary


@pytest.mark.parametrize(
    ("output", "status", "summary"),
    [
        (
            "make: pytest: No such file or directory\nmake: *** [Makefile:2: test] Error 127",
            GateStatus.COULD_NOT_RUN,
            "pytest",
        ),
        (
            "python: No module named pytest\nmake: *** [Makefile:2: test] Error 1",
            GateStatus.COULD_NOT_RUN,
            "pytest",
        ),
        ("error: 'cargo-fmt' is not installed for the toolchain 'a'", GateStatus.COULD_NOT_RUN, "cargo-fmt"),
        (
            "stderr:\n    fatal: unable to access 'a': refused\nCheck the log",
            GateStatus.COULD_NOT_RUN,
            "download",
        ),
        ("fatal: unable to access 'a'\n1 failed in 1s", GateStatus.FAILED, "1 failed"),
        ("a.c:1:2: error: no\nmake: *** [Makefile:2: test] Error 1", GateStatus.FAILED, "a.c:1:2"),
        ("make: *** [Makefile:2: test] Error 1", GateStatus.FAILED, "Makefile:2"),
    ],
)
def test_what_a_runner_passes_on(output, status, summary):
    result = judge(GateSpec(name="tests", command="make test"), QualityGates(), ShellResult(2, output))
    assert result.status is status and summary in result.summary


def test_a_module_of_the_project_that_the_change_broke_is_a_failure():
    assert run("python -m app.check", {"app/__init__.py": ""}).status is GateStatus.FAILED


def test_finding_no_tests_passes_only_where_there_are_none():
    hidden = PYTEST | {"conftest.py": "def pytest_collection_modifyitems(items):\n    items.clear()\n"}
    result = run("pytest -q", hidden)
    assert result.status is GateStatus.FAILED and "test_a.py" in result.summary
    elsewhere = PYTEST | {
        "new/test_b.py": "",
        "new/examples/test_c.py": "def test_c(): ...",
        "new/pytest.ini": "",
    }
    assert run("cd new && pytest -q --ignore=examples", elsewhere).status is GateStatus.PASSED


def test_a_collection_error_names_the_file():
    assert run("pytest -q", {"test_b.py": "1 / 0"}).summary.startswith("exit 2: ERROR test_b.py")
    assert run("pytest -q", {"test_b.py": "import nope"}).summary.endswith("No module named 'nope'")


def test_a_timeout_fails_and_names_the_setting():
    result = run("sleep 60", timeout_s=0.05)
    assert (
        result.status is GateStatus.FAILED and "timed out" in result.summary and "timeout_s" in result.summary
    )


@pytest.mark.parametrize(
    ("command", "files", "names"),
    [
        ("pytest --color=yes", PYTEST, ("test_a.py::test_one[a - b]", "test_a.py::test_two")),
        ("cd . && pytest -q", PYTEST, ("test_a.py::test_one[a - b]", "test_a.py::test_two")),
        ("pytest -x", PYTEST, None),
        ("pytest -rN", PYTEST, None),
        ("pytest && mypy", PYTEST, None),
        ("pytest --continue-on-collection-errors", PYTEST | {"test_b.py": "import nope"}, None),
        ("python -m unittest", UNITTEST, ("test_one (test_a.A.test_one)",)),
        ("python -m unittest -f", UNITTEST, None),
        ("python -m unittest", UNITTEST | {"test_b.py": "import nope"}, None),
    ],
)
def test_python_failures_are_named_only_when_that_is_the_whole_story(command, files, names):
    result = run(command, files)
    assert (result.status, result.failed_tests) == (GateStatus.FAILED, names)


@pytest.mark.parametrize("suite", SUITES)
def test_recorded_output_of_other_runners(suite):
    assert failed_tests(OUTPUTS[suite]) == SUITES[suite][2]


@pytest.mark.parametrize(
    "line",
    [
        "FAIL Required test coverage of 90% not reached. Total coverage: 41.00%",
        'Jest: "global" coverage threshold for lines (90%) not met: 41%',
        "ERROR: Coverage for lines (41%) does not meet global threshold (90%)",
        "Segmentation fault (core dumped)",
        "Killed",
    ],
)
def test_a_failure_beside_the_tests_gives_no_names(line):
    assert failed_tests(OUTPUTS["jest"]) and failed_tests(f"{OUTPUTS['jest']}\n{line}\n") is None


def test_output_that_lost_its_middle_gives_no_names():
    assert failed_tests("[... 70000 bytes left out ...]\n" + OUTPUTS["go"]) is None


@given(st.sampled_from([name for name in SUITES if name.split("-")[0] != "go"]), st.data())
def test_output_that_lost_its_end_never_gives_fewer_names(suite, data):
    output, expected = OUTPUTS[suite], SUITES[suite][2]
    names = failed_tests(output[: data.draw(st.integers(0, len(output)))])
    assert names is None or expected is None or names == expected


@given(st.lists(st.sampled_from("\n".join(OUTPUTS.values()).splitlines()) | st.text()), st.integers(1, 255))
def test_no_output_turns_a_failure_into_a_pass_or_a_long_summary(lines, code):
    result = judge(GateSpec(name="a", command="x"), QualityGates(), ShellResult(code, "\n".join(lines)))
    assert result.blocks and "\n" not in result.summary and len(result.summary) < 250
