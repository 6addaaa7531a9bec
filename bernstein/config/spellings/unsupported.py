"""The settings that we know but do not act on, by the section that they are written in.

`ignored` gives one warning. `refused` is for a restriction, and gives an error.
"""

from pydantic import BaseModel

from bernstein.config import model
from bernstein.config.reader.unsupported import OFF, Unsupported, ignored, refused

_LIMITS = "budget|cost|usd|approval|max_turns|max_tokens|runaway"
_ON = ("true", "yes", "on", "1", "enabled")


def _each(keys: str, entry: Unsupported) -> dict[str, Unsupported]:
    return dict.fromkeys(keys.split(), entry)


_OTHER_BUDGETS = refused("Use `budget`, `hard_budget`, `task_budget`, `daily_budget` or `agent_budget`.")

_SETTINGS = {
    **_each("cost_policy cost_autopilot", _OTHER_BUDGETS),
    "tls": refused("Pass --tls-cert and --tls-key to `bernstein serve`, and remove this."),
    "rate_limit": refused("Pass --rate-limit to `bernstein serve`, and remove this."),
    "dashboard_auth": refused(
        "The dashboard takes tokens, not a password. Remove it.", harmless=(*OFF, *_ON)
    ),
    "secrets": refused("Keys come from the environment or from `bernstein connect`. Remove it."),
    "key_rotation": refused("Keys are not rotated. Remove it."),
    "remote": refused("Agents would run on this machine. Set `cluster`, or remove it."),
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
        """agency agent_catalog auto_decompose autofix batch bridges catalogs cells chat cors
        cost_tags deployment_strategy embedding evolution_enabled evolve
        gate_repair_enabled github keybindings mcp_compositions metrics mouse plan plugins
        preview provider_availability server_port smtp storage team_manifest
        test_agent tier_adapters visual warm_pool""",
        ignored(harmless=OFF),
    ),
}

UNSUPPORTED: dict[type[BaseModel] | str, dict[str, Unsupported]] = {
    model.Settings: _SETTINGS,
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
    "Cluster": {
        **_each(
            "enabled topology node_heartbeat_interval_s node_timeout_s server_url bind_host",
            ignored("Cluster mode runs on Temporal: set `address` and `git_remote`.", harmless=OFF),
        ),
        "auth_token": refused("Cluster mode runs on Temporal, whose TLS settings admit workers. Remove it."),
    },
    model.McpServer: _each("type transport", ignored(harmless=("stdio", "http"))),
    "Notify": {"desktop": ignored("List a desktop address under `apprise`.", harmless=OFF)},
}

SPENDING_LIMIT = _OTHER_BUDGETS
"""For any other key under `cost` that sounds like a cap."""
