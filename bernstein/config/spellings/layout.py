"""Moves the top-level keys of other layouts to where the model has them."""

import re

from bernstein.config.model import Routing, top_level_fields
from bernstein.config.reader.editing import merge, nest, reworked
from bernstein.config.reader.node import Node, snake_case
from bernstein.config.reader.report import Report, quote
from bernstein.config.reader.suggest import near_miss
from bernstein.config.reader.values import parse_switch
from bernstein.config.spellings import permissions
from bernstein.config.spellings.agents import AGENT_NAMES, PROVIDER_AGENTS, roles_of
from bernstein.config.spellings.gates import gates_as_mapping
from bernstein.config.spellings.unsupported import SPENDING_LIMIT

MOVES = {
    **dict.fromkeys(("budget_limit", "budget_usd", "cost", "cost.budget", "cost.budget_limit"), "budget"),
    **dict.fromkeys(("cost.budget_usd", "cost.budget_limit_usd"), "budget"),
    **dict.fromkeys(("adapter", "default_cli", "default_adapter"), "cli"),
    **dict.fromkeys(("gates", "quality", "quality.gates"), "quality_gates"),
    **dict.fromkeys(("model_fallback.fallback_chain", "model_fallback"), "fallback"),
    **dict.fromkeys(("cost.daily_limit", "cost.daily_budget", "cost.daily_limit_usd"), "daily_budget"),
    **dict.fromkeys(("cost.per_task_limit", "cost.task_budget", "cost.max_cost_per_task"), "task_budget"),
    **dict.fromkeys(("cost.hard_limit", "cost.hard_budget"), "hard_budget"),
    "max_cost_per_agent": "agent_budget",
    "max_cost_usd": "budget",
    "approval": "approvals",
    "auto_merge": "approvals.landings",
    **dict.fromkeys(("permission_mode", "permission_profile"), "permissions.mode"),
    "max_workers": "max_agents",
    "default_model": "model",
    "default_effort": "effort",
    "judge_model": "review.model",
    "judge_provider": "review.provider",
    "internal_llm_model": "planner.model",
    "internal_llm_provider": "planner.provider",
}
ROLE_TABLES = ("roles", "role_model_policy", "role_config", "agents", "routing")
# Sections that the model lacks, and where the keys inside them belong.
SECTIONS = {
    "bernstein": "",
    "orchestration": "",
    "quality": "quality_gates.",
    **{name: f"{name}." for name in ("cost", "mcp", "model_fallback")},
}

Entries = list[tuple[str, Node]]


def rearrange(root: Node, report: Report) -> Node:
    entries = _without_overruled(_flatten(root, ""), report)
    settings = root.holding({})
    for path, node in entries:
        if path in ROLE_TABLES and not (path == "routing" and _is_about_the_router(node)):
            path, node = "roles", reworked(roles_of, node, report)
        elif path == "quality_gates" or MOVES.get(path) == "quality_gates":
            path, node = "quality_gates", reworked(gates_as_mapping, node, report)
        elif path in ("approval", "approvals"):
            node = reworked(permissions.approvals, node, report)
        elif path == "permissions" and node.word:
            path = "permissions.mode"
        elif path == "auto_merge":
            node = reworked(_unless_merging, node, report)
        elif path.startswith("judge_") and path in MOVES:
            settings = merge(settings, nest("review.signals_only", node.holding("true")), report)
        elif path.startswith("cost.") and path not in MOVES and re.search("budget|limit|cap|max", path):
            SPENDING_LIMIT.report(node, report)
            continue
        path = MOVES.get(path, path)
        section = path.partition(".")[0]
        placed = nest(path, node) if section in top_level_fields() else node.holding({path: node})
        settings = merge(settings, placed, report)
    return settings


def _unless_merging(node: Node, report: Report) -> Node:
    return node.holding(None if parse_switch((node.get("enabled") or node).text()) else "true")


def _is_about_the_router(node: Node) -> bool:
    """Otherwise `routing` is the original's table of roles."""
    if isinstance(node.value, dict):  # A mistyped key must not become a role. `model` is one agent's key.
        keys = set(map(snake_case, node.value)) - {"model"}
        return any(near_miss(key, Routing.model_fields) for key in keys)
    return isinstance(node.value, str)


def _flatten(mapping: Node, prefix: str) -> Entries:
    """Each top-level key by its dotted path, with the sections that the model lacks opened up."""
    found: Entries = []
    for key, node in mapping.entries().items():
        path = _path(prefix, key)
        if path in SECTIONS and isinstance(node.value, dict):
            found += _flatten(node, f"{path}.")
        elif not node.empty:
            found.append((path, node))
    return found


def _path(prefix: str, key: str) -> str:
    if key.startswith(("x-", ".", "$")):
        return key
    path = (prefix + snake_case(key)).removeprefix("bernstein.")
    section, dot, rest = path.partition(".")
    if dot and path not in MOVES and section in SECTIONS:
        return SECTIONS[section] + rest
    return path


def _without_overruled(entries: Entries, report: Report) -> Entries:
    """Drops the older keys for the reviewer and the planner where they cannot apply."""
    given = dict(entries)
    advice: dict[str, str] = {}
    provider = given.get("internal_llm_provider")
    if "review" in given:
        advice |= dict.fromkeys(("judge_model", "judge_provider"), "`review` chooses the reviewer.")
    if "planner" in given or (provider and provider.word not in (*AGENT_NAMES, *PROVIDER_AGENTS)):
        keys = ("internal_llm_provider", "internal_llm_model")
        advice |= dict.fromkeys(keys, "`planner` chooses the agent that plans.")
    for path, node in entries:
        if path in advice:
            report.warn(node.line, f"{quote(node.key)} has no effect.", advice[path])
    return [(path, node) for path, node in entries if path not in advice]
