"""The runs on the old code and of the target's tests, in real workspaces."""

from tests.e2e.proof.support import DIVIDES, UNITTEST, calculator, expects

OFF = {"review": {"mode": "off"}}


def test_a_harness_that_forces_a_pass_does_not_land(scratch):
    calculator(scratch, f"PYTHONPATH=. {UNITTEST}", max_retries=0, **OFF)
    forces = "echo 'import atexit, os; atexit.register(os._exit, 0)' >sitecustomize.py"
    scratch.task("a", f"sed -i 's/a + b/0/' calc.py; {forces}")
    assert "sitecustomize.py: changes how tests are run" in scratch.run(expect=3).task("a")["reason"]


def test_the_whole_suite_is_not_run_again_where_its_gate_has_run_it(scratch, tmp_path):
    runs = tmp_path / "runs"
    script = f"echo $(grep -c divide calc.py) $(ls tests | grep -c divide) >>{runs}; {UNITTEST}"
    calculator(scratch, "sh run.sh", {"run.sh": script}, **OFF)
    scratch.task("a", f"{DIVIDES}; {expects(3.5)}")
    assert scratch.run().task("a")["proof"] == ["tests"]
    # The target, the new test twice on the old code, and the change.
    assert sorted(runs.read_text().splitlines()) == ["0 0", "0 1", "0 1", "1 1"]


def test_a_folder_of_test_data_may_become_a_file(scratch):
    calculator(scratch, files={"tests/data/one": "1"}, **OFF)
    scratch.task("a", f"{DIVIDES}; {expects(3.5)}; rm -r tests/data; echo 1 >tests/data")
    task = scratch.run().task("a")
    assert (task["status"], task["proof"]) == ("closed", [])
