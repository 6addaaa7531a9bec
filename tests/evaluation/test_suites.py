from pathlib import Path

import pytest

from bernstein.config.model import GateSpec, QualityGates, Settings
from bernstein.errors import InputError
from bernstein.extras.measure.evaluation.suites import load_suite, narrowed
from bernstein.extras.measure.evaluation.swebench import load_instances

CASE = "cases:\n  - id: a\n    title: A\n    test_command: sh t\n"
INSTANCE = '{"instance_id": "a", "repo": "o/n", "base_commit": "abc", "problem_statement": "Mend"}'


def read(tmp_path, text):
    (tmp_path / "suite.yaml").write_bytes(text.encode())
    return load_suite(str(tmp_path / "suite.yaml"))


def test_a_case_adds_to_what_the_suite_says_for_all(tmp_path):
    own = "    start: {./b//c: '2', empty: }\n    timeout: 2m\n    colour: {}\n"
    suite = read(tmp_path, f"\ufeffstart: {{a: 1, b/c: 1}}\nrole: QA\n{CASE}{own}".replace("\n", "\r\n"))
    (case,) = suite.cases
    assert (case.start, case.role, case.timeout_s) == ({"a": "1", "b/c": "2", "empty": ""}, "qa", 120)
    assert "colour" in suite.warnings[0]
    with pytest.raises(InputError, match="Did you mean 'hidden'"):
        read(tmp_path, f"{CASE}    hiden: {{}}\n")
    with pytest.raises(InputError, match="no case 'b'"):
        narrowed(suite, ["a*", "b"])


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "has 0 cases"),
        ("- a", "list under `cases`"),
        ("version: 2\n" + CASE, ":1: This is format version 2"),
        ("cases: [a]", "Expected keys with values"),
        ("cases: [{title: A}]", "'id' is missing"),
        ("cases: [{id: a, title: A}]", "no `test_command`"),
        (CASE + CASE.removeprefix("cases:\n"), ":5: The id 'a' is on line 2 too"),
        (CASE + "    hidden: {../x: a}", ":5: hidden: The path '../x' leaves the repository"),
        (CASE + "    start: {.GIT/config: a}", "outside .git"),
        (CASE + "    start: {a: [b]}", "A list is not allowed"),
        (CASE + "    repository: .", "no `commit`"),
        (CASE + "    repository: .\n    commit: --all", "odd `commit`"),
        ("timeout: soon\n" + CASE, ":1: timeout: 'soon' is not a length of time"),
    ],
)
def test_a_bad_suite_is_explained(tmp_path, text, error):
    with pytest.raises(InputError) as raised:
        read(tmp_path, text)
    assert error in str(raised.value)


def test_a_cases_gate_replaces_the_commands_of_another_project(tmp_path):
    gates = QualityGates(lint_command="make lint", pipeline=(GateSpec(name="x", command="x"),), max_file_mb=1)
    (case,) = read(tmp_path, "gate: sh g\n" + CASE).cases
    adapted = case.adapt(Settings(quality_gates=gates)).quality_gates
    assert (adapted.lint_command, adapted.pipeline) == (None, ())
    assert (adapted.test_command, adapted.max_file_mb) == ("sh g", 1)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (f"{INSTANCE}\n\n{{", ":3: This is not JSON"),
        (f"[{INSTANCE}, {INSTANCE}]", "Instance 2: 'a' is there twice"),
        (INSTANCE.replace("o/n", "../n"), "not valid"),
        (INSTANCE.replace('"abc"', "7"), "`base_commit` is missing, or is not text"),
    ],
)
def test_bad_instances_are_explained(tmp_path, text, error):
    (tmp_path / "some.jsonl").write_text(text)
    with pytest.raises(InputError) as raised:
        load_instances(str(tmp_path / "some.jsonl"), Path(), None)
    assert error in str(raised.value)
