"""Real agents as a task's tester and its reviewer."""

import json

from tests.real.lab import for_agents
from tests.real.mock_model.script import Run, Say

SUITE = 'for test in tests/test_*.sh; do sh "$test" || exit 1; done'
ASKS_FOR_HELLO = "grep -qx hello greeting.txt"


def project(lab):
    lab.write(lab.repo / "tests/test_readme.sh", "test -e README.md\n")
    lab.write(lab.repo / "tests/test_old.py", "def test_old():\n    assert old() == 1\n")
    lab.git("add", "tests")
    return {"quality_gates": {"tests": True, "test_command": SUITE}}


@for_agents("claude", "codex", "gemini")
def test_a_tester_and_a_reviewer_prove_a_change_and_its_finding_is_accepted(lab, agent):
    cue = lab.model.script(
        Run("echo hello > greeting.txt; echo true > tests/test_greeting.sh; rm tests/test_old.py"),
        Say("Done, on my word."),
        tester=[Run(f"echo '{ASKS_FOR_HELLO}' > tests/test_greeting.sh"), Say("It fails for now.")],
        reviewer=[Run("touch scribble")],
    )
    step = {"id": "a", "title": "Greet, and drop old()", "description": cue, "agent": agent}

    status = lab.run(step, tests_first=True, **project(lab))

    assert status["state"] == "succeeded", status
    [task] = status["tasks"]
    assert task["proof"] == ["tests_first", "tests", "review"] and "test_old" in task["findings"][0]
    assert "Bernstein-Proof: tests_first, tests, review" in lab.git("log", "-1")
    assert lab.landed() == {"greeting.txt", "tests/test_greeting.sh", "tests/test_readme.sh"}
    assert lab.git("show", "main:tests/test_greeting.sh") == f"{ASKS_FOR_HELLO}\n"
    assert [entry["role"] for entry in lab.ledger()] == ["tester", "role0", "reviewer"]
    to_the_reviewer = json.dumps(lab.model.requests[-1])
    assert "+hello" in to_the_reviewer and "on my word" not in to_the_reviewer


@for_agents("claude", "codex", "gemini")
def test_a_pass_that_leaves_out_a_finding_lands_nothing(lab, agent):
    verdict = Say('Looks right.\n```json\n{"verdict": "pass", "reason": "Fine.", "accepts": []}\n```')
    cue = lab.model.script(Run("rm tests/test_old.py"), Say("Done."), reviewer=[verdict])

    [task] = lab.run({"id": "a", "title": cue, "agent": agent}, **project(lab))["tasks"]

    assert task["status"] == "failed" and "the reviewer did not accept" in task["reason"], task
    assert "tests/test_old.py" in lab.landed()
