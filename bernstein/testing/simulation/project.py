"""What the simulated project's files mean: which tasks they have done, and whether their tests pass."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from bernstein.config.model import GateSpec
from bernstein.testing.simulation.scenario import SHARED_FILES, Hazard, Scenario, own_command, own_file

Files = Mapping[str, str]

BUG = "a bug\n"
RIVAL = "takes the only port\n"
"""One file may say so. Two changes that each do are green apart and red together."""
PLACEHOLDER = "TODO\n"
"""It breaks nothing, and does nothing."""
_NEW_LIMIT = "limit 2\n"


def first_files(scenario: Scenario) -> Files:
    files = dict.fromkeys(("README.md", *SHARED_FILES), "start\n")
    files |= {own_file(task): "done long ago\n" for task in scenario.already_done}
    if Hazard.FINDING in scenario.hazards:
        files |= {old_test(task.id): expecting(task.id, 1) for task in scenario.plan.tasks}
    return files


def old_test(task: str) -> str:
    return f"tests/test_limit_{task}.py"


def new_test(task: str) -> str:
    return f"tests/test_{task}.py"


def paths_of(task: str) -> tuple[str, ...]:
    """No other task writes to these."""
    return own_file(task), old_test(task), new_test(task)


def expecting(task: str, limit: int) -> str:
    setup = "    server = start_server(port=free_port())\n    server.wait_until_ready()\n"
    return f"def test_limit_of_{task}():\n{setup}    assert server.limit('{task}') == {limit}\n"


def limit_expected(task: str, files: Files) -> str:
    """The line that the task's own file needs, for its old test to pass as it stands."""
    return _NEW_LIMIT if files.get(old_test(task)) == expecting(task, 2) else ""


def test_of(task: str, writer: str, *, is_hollow: bool) -> str:
    return f"def test_it():\n    assert {'named' if is_hollow else 'works'}('{task}'), 'by {writer}'\n"


def is_done(task: str, files: Files) -> bool:
    return PLACEHOLDER not in files.get(own_file(task), PLACEHOLDER)


def holds(command: str, files: Files) -> bool:
    """Of any command but the test suite's."""
    task = command.removeprefix(own_command(""))
    return task == command or is_done(task, files)


def read_by(gate: GateSpec, files: Files) -> Files:
    """The files that the gate's inputs name."""
    return {
        path: text
        for path, text in files.items()
        if any(fnmatchcase(path, f"{it}*") for it in gate.inputs or [""])
    }


def is_green(files: Files) -> bool:
    whole = "".join(files.values())
    limits = re.findall(r"limit\('(.+)'\) == (\d)", whole)
    return (
        BUG not in whole
        and sum(RIVAL in it for it in files.values()) < 2
        and all(is_done(task, files) for task in re.findall(r"works\('(.+?)'\)", whole))
        and all((_NEW_LIMIT in files.get(own_file(task), "")) == (limit == "2") for task, limit in limits)
    )
