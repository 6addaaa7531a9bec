"""Real agents landing real changes through `bernstein run`."""

import pytest

from tests.real.lab import for_agents
from tests.real.mock_model.script import Run
from tests.real.scripts import FROM_THE_CATALOG, MAIN, OTHERS, RUNNERS, Pause, task

CODEX_MODEL = "gpt-6.3-astra"
KINDS = ("input", "output", "cache_read", "cache_write")
PRICES = {
    "claude": {"input": 2, "output": 10, "cache_read": 0.1, "cache_write": 2.5},  # it reports dollars itself
    "codex": {"input": 7, "output": 11, "cache_read": 2},
    "gemini": {"input": 1.25, "output": 10, "cache_read": 0.125},
}


@for_agents(*MAIN, *OTHERS, *FROM_THE_CATALOG, *RUNNERS)
def test_a_change_lands_and_no_litter_with_it(lab, agent):
    step, files = task(lab, agent, "greeting")
    gates = {"test_command": " && ".join(f"grep -qx hello {name}" for name in files)}

    status = lab.run(step, quality_gates=gates)

    assert status["state"] == "succeeded", status
    assert lab.landed() == files
    assert "Bernstein-Task: greeting" in lab.git("log", "-1")
    assert lab.git("status", "--short") == ""
    refs = lab.git("for-each-ref", "--format=%(refname)").split()
    assert [ref for ref in refs if "bernstein" not in ref] == ["refs/heads/main"]


@pytest.mark.real("claude", "codex", "gemini")
def test_one_plan_runs_across_three_clis_and_the_ledger_has_what_was_charged(lab):
    first, by_claude = task(lab, "claude", "first")
    second, by_codex = task(lab, "codex", "second", model=CODEX_MODEL)
    third, by_gemini = task(
        lab, "gemini", "third", Run("cat first-* second-* > seen.txt"), depends_on=["first", "second"]
    )

    prices = {CODEX_MODEL: PRICES["codex"], "gemini-2.5-pro": PRICES["gemini"]}

    status = lab.run(first, second, third, prices=prices)

    assert status["state"] == "succeeded", status
    assert lab.landed() == by_claude | by_codex | by_gemini | {"seen.txt"}
    assert lab.git("show", "main:seen.txt") == "hello\n" * 4
    ledger = lab.ledger()
    assert sorted(entry["role"] for entry in ledger) == [*["reviewer"] * 3, "role0", "role1", "role2"]
    assert {entry["model"] for entry in ledger} == set(lab.model.bills)
    for model, bill in lab.model.bills.items():
        for field in (f"{kind}_tokens" for kind in KINDS):
            assert sum(entry[field] for entry in ledger if entry["model"] == model) == getattr(bill, field)
    for entry in (it for it in ledger if it["role"] != "reviewer"):  # A reviewer may be another model.
        dollars = sum(entry[f"{kind}_tokens"] * rate for kind, rate in PRICES[entry["cli"]].items()) / 1e6
        assert entry["cost_usd"] == pytest.approx(dollars), entry
    assert status["cost_usd"] == pytest.approx(sum(entry["cost_usd"] for entry in ledger), abs=1e-4)


@for_agents("claude", "acp:gemini")
def test_an_agent_outlives_the_orchestrator_and_is_not_started_again(lab, agent):
    pause = Pause(lab.root)
    step, files = task(lab, agent, "greeting", pause.step)
    with lab.start(step) as orchestrator:
        pause.wait(orchestrator)
        orchestrator.kill()
    pause.end()

    status = lab.finish(lab.bernstein("resume", "--json-status"))

    assert status["state"] == "succeeded", status
    assert lab.landed() == files
    assert pause.times == 1
