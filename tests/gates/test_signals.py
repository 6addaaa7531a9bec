import pytest

from bernstein.config.model import QualityGates
from bernstein.core.verdicts import GateStatus
from bernstein.gates.contract import Judges
from bernstein.gates.pipeline import gates_for
from bernstein.plan.model import Signal, Task
from tests.gates.support import change, run_gate

FILES = {"src/app/main.py": "def café(): ...\n", ".gitignore": "dist/\n"}


@pytest.mark.parametrize(
    ("kind", "value", "contains", "problem"),
    [
        ("path_exists", "./src/app/main.py", None, None),
        ("path_exists", "src/app/", None, None),
        ("path_exists", "src/ap", None, "does not exist"),
        ("path_exists", "src/app/mian.py", None, "the change adds src/app/main.py"),
        ("path_exists", "web/dist/a.js", None, "'dist/' in .gitignore"),
        ("path_exists", "../outside", None, "outside the repository"),
        ("glob_exists", "src/**/*.py", None, None),
        ("glob_exists", "src/*.py", None, "nothing matches"),
        ("file_contains", "src/app/main.py", "café()", None),
        ("file_contains", "src/app/main.py", "tea", "does not contain 'tea'"),
        ("file_contains", "absent", "tea", "does not exist"),
        ("test_passes", "test -f src/app/main.py", None, None),
        ("test_passes", "./not-written-yet.sh", None, "exit 127"),
        ("test_passes", "python -m pytest", None, "exit 5"),
    ],
)
def test_signals(kind, value, contains, problem):
    task = {"signals": (Signal(type=kind, value=value, contains=contains),)}
    result = run_gate("signal:", change({}, FILES), task=task)
    assert result.status is (GateStatus.FAILED if problem else GateStatus.PASSED)
    assert (problem or "") in result.summary


def test_every_tasks_signals_become_gates_with_names_of_their_own():
    shared = Signal(type="test_passes", value="true")
    first, second = (Signal(type="file_contains", value="a", contains=text) for text in "xy")
    tasks = [
        Task(id="a", title="A", signals=(shared, first, Signal(type="llm_review", value="Good?"))),
        Task(id="b", title="B", signals=(shared, second)),
    ]
    gates = {gate.spec.name: gate.judges for gate in gates_for((), QualityGates(), tasks)}
    signals = [judges for name, judges in gates.items() if name.startswith("signal:")]
    assert signals == [Judges.CHANGE, Judges.DIFF, Judges.DIFF]
