"""Flags win over the plan, and the plan over the settings file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bernstein.config.load import Config
from bernstein.config.model import Overrides


def effective(
    config: Config,
    plan_settings: Mapping[str, object],
    overrides: Overrides,
    *,
    plan_source: str = "the plan",
) -> Config:
    """The settings of one run. `cli: auto` defers, and the lower of two files' budgets holds."""
    merged = _Merged(config)
    _apply_plan(merged, plan_settings, plan_source)
    _apply_flags(merged, overrides)
    return replace(config, settings=merged.settings, sources=merged.sources)


class _Merged:
    def __init__(self, config: Config) -> None:
        self.settings = config.settings
        self.sources = dict(config.sources)

    def set(self, path: str, value: object, source: str) -> None:
        self.settings = _with(self.settings, path.split("."), value)
        self.sources[path] = source

    def switch_agent(self, cli: str, source: str, *, every_role: bool) -> None:
        """A model or endpoint that was chosen for another agent would not work with this one."""
        before = self.settings
        for name, role in before.roles.items():
            if role.cli not in (None, "auto"):
                if not every_role:
                    continue
                self.set(f"roles.{name}.cli", cli, source)
            if (role.cli or before.cli) not in ("auto", cli):
                for key in ("model", "base_url", "api_key_env"):
                    if getattr(role, key) is not None:
                        self.set(f"roles.{name}.{key}", None, source)
        if before.model is not None and before.cli not in ("auto", cli):
            self.set("model", None, source)
        self.set("cli", cli, source)


def _with(holder: Any, path: list[str], value: object) -> Any:
    if not path:
        return value
    key, *rest = path
    if isinstance(holder, dict):
        return holder | {key: _with(holder[key], rest, value)}
    return holder.model_copy(update={key: _with(getattr(holder, key), rest, value)})


def _apply_plan(merged: _Merged, plan: Mapping[str, Any], source: str) -> None:
    if plan.get("cli") not in (None, "auto"):
        merged.switch_agent(plan["cli"], source, every_role=False)
    if plan.get("model"):
        merged.set("model", plan["model"], source)
    if plan.get("max_agents"):
        merged.set("max_agents", plan["max_agents"], source)
    cap = merged.settings.budget
    if plan.get("budget") and (not cap or plan["budget"] < cap):
        merged.set("budget", float(plan["budget"]), source)
    for key in ("constraints", "context_files"):
        if plan.get(key):
            both = tuple(dict.fromkeys((*getattr(merged.settings, key), *plan[key])))
            merged.set(key, both, f"{merged.sources[key]} and {source}" if key in merged.sources else source)


def _apply_flags(merged: _Merged, flags: Overrides) -> None:
    if (cli := (flags.cli or "auto").strip().lower()) != "auto":
        merged.switch_agent(cli, "--cli", every_role=True)
    if flags.model:
        merged.set("model", flags.model, "--model")
        for name in merged.settings.roles:
            merged.set(f"roles.{name}.model", flags.model, "--model")
    if flags.max_agents is not None:
        merged.set("max_agents", flags.max_agents, "--max-agents")
    if flags.budget is not None:
        merged.set("budget", flags.budget or None, "--budget")
    if flags.hard_budget is not None:
        merged.set("hard_budget", flags.hard_budget or None, "--hard-budget")
    if flags.routing:
        merged.set("routing.mode", flags.routing, "--routing")
    if flags.sandbox:
        merged.set("sandbox.backend", flags.sandbox, "--sandbox")
        merged.set("sandbox.roles", {}, "--sandbox")
        merged.set("sandbox.gates", None, "--sandbox")
    if flags.remote is not None:
        merged.set("cluster.address", flags.remote or None, "--remote")
    if flags.profile:
        merged.set("sandbox.airgap", True, "--profile")
    if flags.allow_network:
        hosts = (*merged.settings.sandbox.allow_hosts, *flags.allow_network)
        merged.set("sandbox.allow_hosts", hosts, "--allow-network")
        merged.set("sandbox.network", "allowlist", "--allow-network")
    if flags.merge:
        merged.set("merge_strategy", flags.merge, "--merge")
    if flags.deterministic is not None:
        merged.set("merge_queue.deterministic", flags.deterministic, "--deterministic")
