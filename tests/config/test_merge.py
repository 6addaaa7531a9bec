import pytest

from bernstein.config.merge import effective
from bernstein.config.model import Overrides

ROLES = "cli: claude\nmodel: opus\nroles: {qa: {cli: gemini, model: flash, effort: low}, docs: haiku}"


def test_flags_beat_the_plan_and_the_plan_beats_the_file(load):
    config = load("cli: claude\nmax_agents: 2\nconstraints: [a, b]")
    plan = {"cli": "auto", "model": "m", "max_agents": 3, "constraints": ("b", "c"), "context_files": ()}
    merged = effective(config, plan, Overrides(max_agents=4, deterministic=True), plan_source="p.yaml")
    settings = merged.settings
    assert (settings.cli, settings.model, settings.max_agents) == ("claude", "m", 4)
    assert settings.constraints == ("a", "b", "c") and settings.merge_queue.deterministic
    assert merged.sources == {
        "cli": "bernstein.yaml:1",
        "model": "p.yaml",
        "max_agents": "--max-agents",
        "constraints": "bernstein.yaml:3 and p.yaml",
        "merge_queue.deterministic": "--deterministic",
    }
    assert effective(config, {}, Overrides()) == config


@pytest.mark.parametrize(
    ("file", "plan", "flag", "expected"),
    [(5, 9, None, 5), (9, 5, None, 5), (0, 5, None, 5), (5, 0, None, 5), (5, 5, 9, 9), (5, 5, 0, None)],
)
def test_budgets(load, file, plan, flag, expected):
    merged = effective(load(f"budget: {file}"), {"budget": plan}, Overrides(budget=flag))
    assert merged.settings.budget == expected


def pins(config):
    settings = config.settings
    return [(choice.cli, choice.model) for choice in (settings, *settings.roles.values())]


@pytest.mark.parametrize(
    ("plan", "flags", "expected"),
    [
        ({}, {"cli": "claude"}, [("claude", "opus"), ("claude", None), (None, "haiku")]),
        ({}, {"cli": "codex"}, [("codex", None), ("codex", None), (None, None)]),
        ({}, {"model": "m"}, [("claude", "m"), ("gemini", "m"), (None, "m")]),
        ({"cli": "codex"}, {}, [("codex", None), ("gemini", "flash"), (None, None)]),
    ],
)
def test_another_agent_does_not_inherit_a_model(load, plan, flags, expected):
    merged = effective(load(ROLES), plan, Overrides(**flags))
    assert pins(merged) == expected and merged.settings.roles["qa"].effort == "low"
