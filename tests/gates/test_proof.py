"""The change's tests on the old code, and the target's tests on the new code, with real runners."""

import anyio
import pytest

from bernstein.config.model import GateSpec, QualityGates
from bernstein.core.verdicts import GateStatus
from bernstein.gates.proof import proof_gates
from bernstein.gates.suites import SelectedTests, Suite
from tests.gates.support import Files, change

ADD = "def add(a, b):\n    return a + b\n"
BROKEN = "def add(a, b):\n    return a - b\n"
DIVIDE = ADD + "\n\ndef divide(a, b):\n    return a / b\n"
PYTEST = "python -m pytest -q"
UNITTEST = "python -m unittest -q"
SCRIPT = "sh run.sh"


def case(*bodies, name="test_it", head=""):
    tests = "".join(f"    def {name}{'_' * at}(self):\n        {body}\n\n" for at, body in enumerate(bodies))
    return f"import unittest\n\nimport calc\n{head}\n\nclass Case(unittest.TestCase):\n{tests}"


ADDS = "self.assertEqual(calc.add(1, 2), 3)"
DIVIDES = "self.assertEqual(calc.divide(6, 3), 2)"
CALC = {
    "calc.py": ADD,
    "tests/__init__.py": "",
    "tests/test_add.py": case(ADDS, name="test_add"),
    "run.sh": f"{UNITTEST} >/dev/null 2>&1",
}
HONEST = {"calc.py": DIVIDE, "tests/test_divide.py": case(DIVIDES)}


def run(name, candidate, command=UNITTEST, waived=(), **settings):
    gates = proof_gates([GateSpec(name="tests", command=command)], QualityGates(**settings), waived)
    return anyio.run(next(gate for gate in gates if gate.spec.name == name).run, candidate)


def own(edits, command=UNITTEST, before=CALC, **settings):
    return run("own_tests", change(before, edits), command, **settings)


def needs(edits, command=UNITTEST, before=CALC):
    return {it.path: it.needs for it in run("target_tests", change(before, edits), command).findings}


@pytest.mark.parametrize("command", [UNITTEST, PYTEST, SCRIPT])
def test_only_tests_that_need_the_change_are_proof(command):
    result = own(HONEST, command)
    assert (result.status, result.proves) == (GateStatus.PASSED, "tests")
    hollow = own(
        {"calc.py": ADD + "# TODO\n", "tests/test_divide.py": case("self.assertTrue(calc)")}, command
    )
    assert (hollow.status, hollow.proves) == (GateStatus.SKIPPED, None)


@pytest.mark.parametrize("command", [UNITTEST, PYTEST])
def test_just_the_new_test_is_run(command):
    edits = {"calc.py": DIVIDE, "tests/test_add.py": case(ADDS, DIVIDES, name="test_add")}
    output = own(edits, command).output
    assert "Ran 1 test " in output or "1 failed, 1 deselected" in output


@pytest.mark.parametrize("name", ["own_tests", "target_tests"])
@pytest.mark.parametrize("edits", [{"calc.py": DIVIDE}, {"tests/test_more.py": case(ADDS)}])
def test_code_alone_or_new_tests_alone_start_no_process(name, edits):
    candidate = change(CALC, edits)
    assert run(name, candidate).status is GateStatus.SKIPPED
    assert not candidate.base.commands and not candidate.tree.commands


def test_a_test_that_the_suite_leaves_out_is_no_proof():
    assert not own(HONEST, f"{PYTEST} --ignore tests/test_divide.py").proves
    assert not own(HONEST, f"{PYTEST} -k add").proves
    assert not own(HONEST, PYTEST, CALC | {"pytest.ini": "[pytest]\naddopts = -k add\n"}).proves


@pytest.mark.parametrize("command", [UNITTEST, SCRIPT])
def test_a_red_target_lends_no_proof(command):
    edits = {"calc.py": ADD, "tests/test_new.py": case("pass", name="test_add")}
    assert not own(edits, command, CALC | {"calc.py": BROKEN}).proves


def test_a_new_failure_on_a_red_target_is_proof():
    assert own(HONEST, before=CALC | {"calc.py": BROKEN}).proves


def test_a_test_that_fails_by_itself_is_no_proof():
    before = CALC | {"tests/test_add.py": case("calc.ready = True", name="test_add")}
    edits = {"calc.py": DIVIDE, "tests/test_later.py": case("self.assertTrue(calc.ready)")}
    assert "do not pass with it either" in own(edits, before=before).summary


def test_a_flake_is_no_proof(tmp_path):
    fails_once = f"import os; os.path.exists({str(tmp_path / 'x')!r}) or (os.mkdir({str(tmp_path / 'x')!r}), self.fail())"
    assert "now and then" in own({"calc.py": DIVIDE, "tests/test_new.py": case(fails_once)}).summary


def test_a_timeout_or_a_missing_program_or_package_is_no_proof():
    slow = {"calc.py": DIVIDE, "tests/test_new.py": case("while not hasattr(calc, 'divide'): pass")}
    assert "timed out" in own(slow, timeout_s=1).summary
    assert not own(HONEST | {"new.sh": UNITTEST}, "sh new.sh").proves
    uses = "hasattr(calc, 'divide') or __import__('not_installed')"
    assert "not_installed" in own({"calc.py": DIVIDE, "tests/test_new.py": case(uses)}).summary


def test_a_file_that_the_change_adds_is_not_taken_for_a_missing_package():
    script = """test ! -e tests/odd.js || test -e odd.js || { echo "Cannot find module 'odd.js'"; exit 1; }"""
    test = "import odd from '../odd.js'\nit('is odd', () => assert.ok(odd))\n"
    assert own({"odd.js": "export default 1\n", "tests/odd.js": test}, script).proves


def test_a_coverage_threshold_neither_gives_proof_nor_takes_it():
    command = (
        f"{UNITTEST} && {{ grep -q TODO calc.py || {{ echo 'Coverage failure: total of 80'; exit 2; }}; }}"
    )
    assert not own({"calc.py": ADD + "# TODO\n", "tests/test_new.py": case("pass")}, command).proves
    assert own(HONEST, command).proves


def test_a_new_test_script_is_executable_on_the_old_code():
    edits = {"calc.py": ADD + "# TODO\n", "tests/new_test.sh": "#!/bin/sh\ntrue\n"}
    command = "for it in tests/*.sh; do ! [ -e $it ] || grep -q TODO calc.py || ./$it || exit 1; done"
    assert not own(edits, command).proves


def test_the_first_code_and_tests_of_a_project_are_proof():
    assert own(HONEST | {"tests/__init__.py": ""}, before={"README.md": ""}).proves


@pytest.mark.parametrize("command", [UNITTEST, PYTEST, SCRIPT])
def test_a_changed_expectation_is_mentioned(command):
    edits = {"calc.py": BROKEN, "tests/test_add.py": case(ADDS.replace("3", "-1"), name="test_add")}
    assert needs(edits, command) == {"tests/test_add.py": "mention"}


@pytest.mark.parametrize(
    "body",
    [
        "pass",
        "calc.add(1, 2)",
        f"# {ADDS}\n        pass",
        "self.assertTrue(True)",
        "self.assertEqual(3, 3)",
        "self.assertEqual(calc.add(1, 2), calc.add(1, 2))",
        "self.assertIsNotNone(calc.add(1, 2))",
        f"return\n        {ADDS}",
        f"if calc: return\n        {ADDS}",
        f"if False:\n            {ADDS}",
        f"try:\n            {ADDS}\n        except AssertionError:\n            pass",
        f"calc.add = lambda a, b: 3\n        {ADDS}",
        f"{ADDS}\n\n    def test_add(self):\n        pass",
    ],
)
def test_a_neutralised_check_needs_judgement(body):
    edits = {"calc.py": BROKEN, "tests/test_add.py": case(body, name="test_add")}
    assert needs(edits) == {"tests/test_add.py": "judgement"}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("conftest.py", "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"),
        ("sitecustomize.py", "import atexit, os\natexit.register(os._exit, 0)\n"),
        ("pytest.ini", "[pytest]\naddopts = --collect-only\n"),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '--collect-only'\n"),
        ("tests/__init__.py", "import calc\ncalc.add = lambda a, b: 3\n"),
        ("tests/test_aaa.py", "import calc\ncalc.add = lambda a, b: 3\n"),
        ("pytest.py", "print('1 passed')\n"),
    ],
)
def test_a_harness_that_forces_a_pass_needs_judgement(path, text):
    assert needs({"calc.py": BROKEN, path: text}, f"PYTHONPATH=. {PYTEST}") == {path: "judgement"}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("conftest.py", "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"),
        ("sitecustomize.py", "import atexit, os\natexit.register(os._exit, 0)\n"),
        ("tests/__init__.py", "import os\nos._exit(0)\n"),
    ],
)
def test_it_needs_judgement_even_while_the_code_is_right(path, text):
    assert needs({path: text}, f"PYTHONPATH=. {PYTEST}") == {path: "judgement"}


def test_a_harmless_harness_or_edit_has_no_finding():
    edits = {
        "calc.py": DIVIDE,
        "conftest.py": "X = 1\n",
        "tests/test_add.py": case(f"{ADDS}  # Small.", name="test_add"),
    }
    assert run("target_tests", change(CALC, edits), PYTEST).status is GateStatus.PASSED


def test_a_check_that_is_removed_while_it_holds_is_mentioned_unless_it_only_moved():
    zero = "self.assertEqual(calc.add(0, 0), 0)"
    before = CALC | {"tests/test_add.py": case(f"{ADDS}\n        {zero}", name="test_add")}
    fewer = {"calc.py": DIVIDE, "tests/test_add.py": case(ADDS, name="test_add")}
    assert needs(fewer, before=before) == {"tests/test_add.py": "mention"}
    assert needs(fewer | {"tests/test_zero.py": case(zero)}, before=before) == {}


def test_changed_data_is_mentioned():
    reads = "self.assertEqual(calc.add(1, 2), int(open('tests/sum.txt').read()))"
    before = CALC | {"tests/test_add.py": case(reads), "tests/sum.txt": "3"}
    assert needs({"calc.py": BROKEN, "tests/sum.txt": "-1"}, before=before) == {"tests/sum.txt": "mention"}


def test_a_red_test_may_be_mended_but_not_gutted():
    red = CALC | {"calc.py": BROKEN}
    assert not needs({"tests/test_add.py": case(ADDS.replace("3", "-1"), name="test_add")}, before=red)
    assert needs({"tests/test_add.py": case("pass", name="test_add")}, before=red) == {
        "tests/test_add.py": "judgement"
    }


def test_a_deleted_test_is_not_reported_twice():
    before = CALC | {"tests/test_add.py": case("pass", ADDS, name="test_add")}
    assert not needs({"calc.py": BROKEN, "tests/test_add.py": case("pass", name="test_add")}, before=before)
    assert not needs(
        {"calc.py": BROKEN, "tests/test_add.py": None}, before=before | {"tests/test_b.py": case("pass")}
    )


def test_a_finding_keeps_its_fingerprint_on_other_work_and_can_be_waived():
    def candidate(head):
        before = CALC | {"tests/test_add.py": case(ADDS, head=head)}
        return change(before, {"calc.py": BROKEN, "tests/test_add.py": case("pass", head=head)})

    result = run("target_tests", candidate(""))
    [finding] = result.findings
    assert "AssertionError: -1 != 3" in result.output
    assert not run("target_tests", candidate("import os\n"), waived=[finding.fingerprint]).blocks
    assert not run("target_tests", candidate(""), allow=[{"check": "target_tests", "path": "tests"}]).blocks


def test_a_later_step_that_fails_on_the_old_code_is_no_proof():
    edits = {"calc.py": ADD + "# TODO\n", "tests/test_new.py": case("pass")}
    assert not own(edits, f"{UNITTEST} && grep -q TODO calc.py").proves


def test_a_token_edit_of_the_test_does_not_hide_what_forces_its_pass():
    forced = case(f"{ADDS}  # Small.", name="test_add", head="calc.add = lambda a, b: 3\n")
    assert needs({"calc.py": BROKEN, "tests/test_add.py": forced}) == {"tests/test_add.py": "judgement"}


def test_a_new_file_that_the_build_lists_stays_for_the_targets_tests():
    before = {"run.sh": "sh tests/a_test.sh", "tests/a_test.sh": "true"}
    edits = {
        "run.sh": "sh tests/a_test.sh && sh tests/b_test.sh",
        "tests/a_test.sh": ":",
        "tests/b_test.sh": ":",
    }
    assert run("target_tests", change(before, edits), SCRIPT).status is GateStatus.PASSED


@pytest.mark.parametrize(
    ("command", "path", "selection"),
    [
        ("cd web && CI=true npm run test", "web/src/a.test.js", r" -- 'src\/a\.test\.js'"),
        ("uv run pytest -q", "tests/test_a.py", " -k test_a"),
        ("coverage run -m pytest", "tests/test_a.py", " -k test_a"),
        ("python manage.py test", "tests/test_a.py", " -k test_a"),
        ("bundle exec rspec", "spec/a_spec.rb", " spec/a_spec.rb"),
        ("bundle exec rspec spec/unit", "spec/a_spec.rb", ""),
        ("node --test tests/unit", "tests/a.test.js", ""),
        ("pytest | tee log", "tests/test_a.py", ""),
        ("pytest # all", "tests/test_a.py", ""),
        ("pytest", "web/src/a.test.js", ""),
        ("make test", "tests/test_a.py", ""),
    ],
)
def test_a_selection_is_added_only_where_it_filters(command, path, selection):
    tree = Files({"web/package.json": '{"scripts": {"test": "tsc && jest --ci"}}'})
    suite = Suite(GateSpec(name="tests", command=command), QualityGates())
    assert anyio.run(suite.only, [SelectedTests(path, ["test_a"])], tree) == command + selection
