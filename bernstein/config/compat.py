"""Settings that were written for the original Bernstein. `upgrade` turns them into ours.

Its keys that we do not act on are listed here too. `ignored` gives one warning, and `refused`, which is for a
restriction, gives an error.
"""

import re
from dataclasses import replace
from functools import partial, reduce

from pydantic import BaseModel

from bernstein.config import model
from bernstein.config.fields import SWITCHES, Name, keyword, parse_switch
from bernstein.config.model import Routing, top_level_fields
from bernstein.config.reader.models import ValueReader
from bernstein.config.reader.node import Node, merge, snake_case
from bernstein.config.reader.problems import BadValue, Problems, quote
from bernstein.config.reader.suggest import near_miss
from bernstein.config.reader.syntax import OFF, FileSyntax, Unsupported, ignored, refused
from bernstein.config.short_forms import (
    AGENT_NAMES,
    PROVIDER_AGENTS,
    SHORT_FORMS,
    agent_choice,
    approvals,
    gates_as_mapping,
)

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
# Switches without a field, and the pipeline entry that each becomes.
_GATE_SWITCHES = {
    "complexity_check": "complexity_check",
    "dead_code_check": "dead_code",
    "import_cycle_check": "import_cycle",
    "merge_conflict_check": "merge_conflict",
    "flaky_detection": "flaky_detection",
    "benchmark": "benchmark",
}
_USUAL_ROLES = frozenset(
    """adversary analyst architect backend ci-fixer data devops docs frontend manager ml-engineer
    prompt-engineer qa resolver retrieval reviewer security visionary vp""".split()  # noqa: SIM905
)

_NOTHING = Node(None, 1)
_Entries = list[tuple[str, Node]]


def upgrade(document: Node, problems: Problems) -> Node:
    """The same settings with our keys. It reads nothing else, and changes nothing but `problems`."""
    settings = document.with_value({})
    for path, node in _without_overruled(_flatten(document, ""), problems):
        settings = merge(settings, node.read(partial(_moved, path), problems, _NOTHING), problems)
    entries = dict(settings.entries())
    if gates := entries.get("quality_gates"):
        entries["quality_gates"] = gates.read(_switches_into_pipeline, problems, _NOTHING)
    if allowlist := entries.pop("mcp_allowlist", None):
        entries["mcp_servers"] = _allowed_servers(entries.get("mcp_servers", _NOTHING), allowlist, problems)
    return document.with_value(entries)


def _moved(path: str, node: Node, problems: Problems) -> Node:
    """One top-level key, as a document that has it where it belongs."""
    ours = MOVES.get(path, path)
    if path in ROLE_TABLES and not (path == "routing" and _is_about_the_router(node)):
        return _roles(node, problems).under("roles")
    if ours == "quality_gates":
        node = gates_as_mapping(node, problems)
    elif ours == "approvals":
        node = approvals(node, problems)
    elif path == "permissions" and node.word:
        ours = "permissions.mode"
    elif path == "auto_merge":
        node = node.with_value(None if parse_switch((node.get("enabled") or node).text()) else "true")
    elif path == "team" and node.word == "auto":
        return _NOTHING
    elif path.startswith("judge_") and path in MOVES:
        return merge(node.with_value("true").under("review.signals_only"), node.under(ours), problems)
    elif path.startswith("cost.") and path not in MOVES and re.search("budget|limit|cap|max", path):
        _OTHER_BUDGETS.report(node, problems)
        return _NOTHING
    return node.under(ours) if ours.partition(".")[0] in top_level_fields() else node.with_value({ours: node})


def _is_about_the_router(node: Node) -> bool:
    """Otherwise `routing` is the original's table of roles."""
    if isinstance(node.value, dict):  # A mistyped key must not become a role. `model` is one agent's key.
        keys = set(map(snake_case, node.value)) - {"model"}
        return any(near_miss(key, Routing.model_fields) for key in keys)
    return isinstance(node.value, str)


def _flatten(mapping: Node, prefix: str) -> _Entries:
    """Each top-level key by its dotted path, with the sections that the model lacks opened up."""
    found: _Entries = []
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


def _without_overruled(entries: _Entries, problems: Problems) -> _Entries:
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
            problems.warn(node.line, f"{quote(node.key)} has no effect.", advice[path])
    return [(path, node) for path, node in entries if path not in advice]


def _roles(table: Node, problems: Problems) -> Node:
    """A map of roles, or a list or map of named agents, as a map from role to agent."""
    if isinstance(table.value, dict) and not any(map(table.get, ("adapter", "role", "cli", "name"))):
        agents = [(name, node) for name, node in table.value.items() if not node.empty]
    else:
        agents = [("", node) for node in table.items()]
    roles = table.with_value({})
    for name, node in agents:
        roles = merge(roles, node.read(partial(_by_role, name, table), problems, _NOTHING), problems)
    return roles


def _by_role(name: str, table: Node, agent: Node, problems: Problems) -> Node:
    if not name and not isinstance(agent.value, dict):
        raise BadValue("This does not say which role gets which agent.", "Write it like `backend: claude`.")
    taken, rest = agent_choice(agent, problems).split("name", "role")
    name = keyword(taken["name"].text() if "name" in taken else name)
    roles = [keyword(role.text()) for role in taken["role"].items()] if "role" in taken else []
    if roles and name in AGENT_NAMES and not any(map(agent.get, ("cli", "adapter", "provider"))):
        rest["cli"] = agent.with_value(name)
    if not (roles or name):
        raise BadValue("This agent has no role.", "Add one, such as `role: backend`.")
    if not roles and table.key.lower() == "agents" and name not in _USUAL_ROLES:
        cause = f"This agent has no `role`, so it gets only the tasks whose role is {quote(name)}."
        problems.warn(agent.line, cause, "Add one.")
    return agent.with_value({role: agent.with_value(rest) for role in roles or [name]})


def _switches_into_pipeline(gates: Node, problems: Problems) -> Node:
    added = []
    for switch, name in _GATE_SWITCHES.items():
        taken, rest = gates.split(switch, f"{switch}_command", f"{name}_command")
        on = taken.pop(switch, None)
        if on and not SWITCHES.get(on.word, True):
            gates = gates.with_value(rest)
        elif taken:
            command = reduce(partial(merge, problems=problems), taken.values())
            added.append(command.with_value({"name": command.with_value(name), "command": command}))
            gates = gates.with_value(rest)
    if not added:
        return gates
    listed, rest = gates.split("pipeline")
    pipeline = listed.get("pipeline") or added[0].with_value([])
    return gates.with_value(rest | {"pipeline": pipeline.with_value(pipeline.items() + added)})


def _allowed_servers(servers: Node, allowlist: Node, problems: Problems) -> Node:
    allowed = allowlist.read(ValueReader(tuple[Name, ...], {}).read, problems)
    if not isinstance(servers.value, dict):
        return servers
    for name in sorted(servers.value.keys() - set(allowed)):
        problems.warn(allowlist.line, f"The server {quote(name)} is not in `mcp_allowlist`, and is not used.")
    return servers.with_value({name: it for name, it in servers.value.items() if name in allowed})


_LIMITS = "budget|cost|usd|approval|max_turns|max_tokens|runaway"
_ON = ("true", "yes", "on", "1", "enabled")


def _each(keys: str, entry: Unsupported) -> dict[str, Unsupported]:
    return dict.fromkeys(keys.split(), entry)


_OTHER_BUDGETS = refused("Use `budget`, `hard_budget`, `task_budget`, `daily_budget` or `agent_budget`.")

_UNSUPPORTED_AT_THE_TOP = {
    **_each("cost_policy cost_autopilot", _OTHER_BUDGETS),
    "tls": refused("Pass --tls-cert and --tls-key to `bernstein serve`, and remove this."),
    "rate_limit": refused("Pass --rate-limit to `bernstein serve`, and remove this."),
    "dashboard_auth": refused(
        "The dashboard takes tokens, not a password. Remove it.", harmless=(*OFF, *_ON)
    ),
    "key_rotation": refused("Keys are not rotated. Remove it."),
    "remote": refused("Agents would run on this machine. Use the `ssh` sandbox or `cluster`, or remove it."),
    "mcp_sandbox": refused("MCP servers run in their agent's sandbox. Set `sandbox`, and remove this."),
    # Here `none` is the strictest value and not the lack of one.
    "network": refused("Use `sandbox.network` and `sandbox.allow_hosts`.", harmless=("host",)),
    **_each("admission compliance data_class org_policies security sovereign tenants", refused()),
    **_each("arch_conformance formal_verification", refused("Add its command to `quality_gates.pipeline`.")),
    **_each("repos workspace", refused("A run works in the repository where it starts. Remove it.")),
    "mcp.signing_mode": refused("Signatures are not checked. Remove it.", harmless=(*OFF, "warn")),
    "config_version": ignored("The format is named by `version`."),
    "session": ignored("An interrupted run is resumed unless you pass --fresh."),
    "local_endpoints": ignored("Set `base_url` and `api_key_env` under `roles`."),
    "tuning": ignored("Time limits are under `timeouts`.", unless_it_has=_LIMITS),
    **_each("model_fallback.strike_limit model_fallback.include_timeouts", ignored()),
    "model_fallback.trigger_codes": ignored(),
    **_each(
        """agency agent_catalog auto_decompose autofix batch bridges catalogs cells cors
        cost_tags deployment_strategy embedding evolution_enabled
        gate_repair_enabled github keybindings mcp_compositions metrics mouse plan plugins
        provider_availability server_port smtp storage team_manifest
        test_agent tier_adapters visual warm_pool""",
        ignored(harmless=OFF),
    ),
}

UNSUPPORTED: dict[type[BaseModel], dict[str, Unsupported]] = {
    model.Settings: _UNSUPPORTED_AT_THE_TOP,
    model.RolePolicy: {
        **_each("escalation_budget_usd budget", _OTHER_BUDGETS),
        **_each(
            "permissions allowed_tools denied_tools",
            refused("Rules under `permissions` hold for every role.", harmless=()),
        ),
        **_each(
            "fallback_model ladder tier_models",
            ignored("List other agents under `routing.candidates` or `fallback`."),
        ),
        "endpoint": refused("Set `base_url`, or the work would go to the agent's usual provider."),
        "max_tokens": refused("Set `max_tokens_per_agent` at the top level."),
        "council": ignored(),
    },
    model.QualityGates: {
        "base_ref": ignored("Changes are compared with the target branch."),
        "allow_bypass": ignored("Gates cannot be skipped.", harmless=OFF),
        "dlp_scan": ignored("Every change is scanned for secrets.", harmless=_ON),
        "merge_conflict_check": ignored("Every change is checked for conflicts.", harmless=_ON),
        **_each("auto_format auto_format_command", ignored("Gates do not edit the work.", harmless=OFF)),
        **{
            switch: refused(f"Give it a `{switch}_command`.")
            for switch in ("complexity_check", "dead_code_check", "import_cycle_check", "benchmark")
        },
        **_each(
            """agent_test_mutation behavior_probe comment_quality dead_code import_cycle integration_test_gen
            migration_reversibility run_config test_expansion""",
            refused("Add a command for it to `pipeline`, or remove it."),
        ),
        **_each("intent_verification review_rubric", refused("Set `review`, and remove this.")),
        "flaky_detection": ignored(),
    },
    model.McpServer: _each("type transport", ignored(harmless=("stdio", "http"))),
}

UNSUPPORTED_IN_CLUSTER = {
    **_each(
        "enabled topology node_heartbeat_interval_s node_timeout_s server_url bind_host",
        ignored("Cluster mode runs on Temporal: set `address` and `git_remote`.", harmless=OFF),
    ),
    "auth_token": refused("Cluster mode runs on Temporal, whose TLS settings admit workers. Remove it."),
}
UNSUPPORTED_IN_NOTIFY = {"desktop": ignored("List a desktop address under `apprise`.", harmless=OFF)}

_UPGRADED_KEYS: dict[type[BaseModel], tuple[str, ...]] = {
    model.Settings: (*MOVES, *ROLE_TABLES, *SECTIONS, "mcp_allowlist"),
    model.QualityGates: tuple(sorted({f"{it}_command" for pair in _GATE_SWITCHES.items() for it in pair})),
}


def _with_old_keys(section: type[BaseModel]) -> FileSyntax:
    """The reader needs them to tell a near miss of one, and for the JSON Schema."""
    syntax = SHORT_FORMS.get(section) or FileSyntax()
    other_keys = (*syntax.other_keys, *_UPGRADED_KEYS.get(section, ()))
    return replace(syntax, other_keys=other_keys, unsupported=UNSUPPORTED[section])


SYNTAXES = SHORT_FORMS | {section: _with_old_keys(section) for section in UNSUPPORTED}
