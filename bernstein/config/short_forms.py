"""The short ways to write each section of the settings, such as `review: yes` and `lint: ruff check .`."""

import re
import shlex

from pydantic import BaseModel

from bernstein.config import model
from bernstein.config.fields import SWITCHES, parse_switch
from bernstein.config.permissions import ApprovalSettings, Permissions
from bernstein.config.reader.node import Node, merge, snake_case
from bernstein.config.reader.problems import BadValue, Problems, quote
from bernstein.config.reader.syntax import OFF, FileSyntax, Values, need_one_of
from bernstein.config.sandbox import SandboxSettings

# Where one word stands for an agent, these are CLIs and anything else is a model. A test holds the list to
# the adapters, which lie in a layer above.
AGENT_NAMES = frozenset(
    """acp acp:gemini acp:generic acp:opencode agy aichat aider amazon-q amp antigravity ao auggie auto
    autohand charm claude claude-code cline cn code-puppy codebuddy codebuff codex cody composio continue copilot
    crush cursor cursor-agent devin devin-terminal droid forge gemini gemini-cli generic github-copilot
    goose gptme grok hermes junie kilo kilocode kimi kiro letta letta-code mini mini-swe-agent mistral
    muse nanocoder ollama openai-agents openai-compatible opencode openhands pi plandex q-dev qoder qodo
    qwen qwen-code ralphex roo rovo vibe""".split()  # noqa: SIM905
)
PROVIDER_AGENTS = {"anthropic": "claude", "openai": "codex", "google": "gemini"}

_GATE_ALIASES = {"typecheck": "type_check", "types": "type_check", "test": "tests", "linting": "lint"}
_CONTAINER_KEYS = (
    "image network_mode cpu_cores memory_mb disk_mb pids_limit drop_capabilities read_only_rootfs"
)
_NETWORKS = {"host": "open", "bridge": "open", "none": "none", "off": "none", "false": "none"}
_ROUTING_MODES = {"bandit_shadow": "shadow", "false": "off", "no": "off", "none": "off"}
_PERMISSION_MODES = {
    "bypass_permissions": "bypass",
    **dict.fromkeys(("accept_edits", "builder"), "auto"),
    **dict.fromkeys(("read_only", "reviewer"), "plan"),
}
_SENSITIVE = dict.fromkeys(("sensitive_files", "sensitive_paths"), "sensitive")
_RULE_LISTS = ("allow", "ask", "deny")


def agent_choice(node: Node, problems: Problems) -> Node:
    """One word is an agent or a model, and `provider` stands for that provider's agent."""
    if isinstance(node.value, str):
        if node.word in SWITCHES or node.word == "none":
            raise BadValue(f"{quote(node.value)} is not an agent or a model.", "Name one, or remove the key.")
        if tier := re.fullmatch(r"claude-(haiku|sonnet|opus)", node.word):
            return node.with_value({"cli": node.with_value("claude"), "model": node.with_value(tier[1])})
        node = node.with_value(
            {"provider" if node.word in (*AGENT_NAMES, *PROVIDER_AGENTS) else "model": node}
        )
    taken, rest = node.split("provider")
    if provider := taken.get("provider"):
        agent = provider.with_value(PROVIDER_AGENTS.get(provider.word, provider.text()))
        chosen = node.get("cli") or node.get("adapter")
        if chosen is None:
            rest = node.split("provider", "cli")[1] | {"cli": agent}
        elif chosen.word != agent.word:
            problems.warn(provider.line, "'provider' has no effect beside `cli`.", "Name it in `model`.")
    return node.with_value(rest)


def _review(node: Node, problems: Problems) -> Node:
    """A switch is short for `mode`, and one reviewer or a list of them for `reviewers`. An empty list is off."""
    if node.word in ("auto", "always"):
        return node.under("mode")
    if SWITCHES.get(node.word):
        return node.with_value({"reviewers": node.with_value([node.with_value({})])})
    if node.word in SWITCHES or node.word == "none" or node.value == []:
        return node.with_value("off").under("mode")
    if not isinstance(node.value, dict):
        return node.under("reviewers")
    reviewer, rest = node.split("cli", "adapter", "provider", "model", "effort", "base_url", "api_key_env")
    shortened = node.with_value(
        {"reviewers": node.with_value([node.with_value(reviewer)])} if reviewer else {}
    )
    if "reviewers" in rest and rest["reviewers"].value == [] and not reviewer and "mode" not in rest:
        rest["mode"] = node.with_value("off")
    return merge(node.with_value(rest), shortened, problems)


def _command(node: Node, problems: Problems) -> Node:
    """A command, or its words, is short for `command`."""
    if not isinstance(node.value, dict):
        node = node.under("command")
    taken, rest = node.split("command")
    if (words := taken.get("command")) and isinstance(words.value, list):
        joined = shlex.join(word.text() for word in words.value if word.value is not None)
        return node.with_value(rest | {"command": words.with_value(joined)})
    return node


def _command_key(switch: str) -> str:
    return "test_command" if switch == "tests" else f"{switch}_command"


def _switch_name(key: str) -> str | None:
    name = _GATE_ALIASES.get(snake_case(key), snake_case(key))
    return name if _command_key(name) in model.QualityGates.model_fields else None


def gates_as_mapping(node: Node, problems: Problems) -> Node:
    """One switch for all gates, or a list of gates, as the keys of `quality_gates`."""
    if isinstance(node.value, dict):
        return node
    if node.word in SWITCHES or node.word == "none":
        return node.with_value(str(SWITCHES.get(node.word, False))).under("enabled")
    if isinstance(node.value, str):
        node = node.with_value([node.with_value(part) for part in node.value.split(",")])
    gates, pipeline = node.with_value({}), []
    for item in node.items():
        if name := _switch_name(item.word):
            gates = merge(gates, item.with_value({name: item.with_value("true")}), problems)
        elif isinstance(item.value, dict) and item.value and all(map(_switch_name, item.value)):
            gates = merge(gates, item, problems)
        else:
            pipeline.append(item)
    return merge(
        gates, node.with_value({"pipeline": node.with_value(pipeline)} if pipeline else {}), problems
    )


def _quality_gates(node: Node, problems: Problems) -> Node:
    gates = node.with_value({})
    for key, entry in node.entries().items():
        name = _switch_name(key)
        expanded = _with_command(name, entry, problems) if name else {key: entry}
        gates = merge(gates, entry.with_value(expanded), problems)
    return gates


def _with_command(switch: str, entry: Node, problems: Problems) -> dict[str, Node]:
    """`lint: ruff check .` and `lint: {command: ...}` set the switch and its command together."""
    if " " in entry.word or "/" in entry.word:  # A single word is more likely a mistyped `true`.
        return {switch: entry.with_value("true"), _command_key(switch): entry}
    if not isinstance(entry.value, dict):
        return {switch: entry}
    taken, rest = entry.split("enabled", "command")
    for key, other in rest.items():
        problems.error(other.line, f"{quote(key)} is not available here.", "List this gate under `pipeline`.")
    command = {_command_key(switch): taken["command"]} if "command" in taken else {}
    return {switch: taken.get("enabled") or entry.with_value("true")} | command


def _gate(node: Node, problems: Problems) -> Node:
    """A name alone, or `name: command`, is short for a pipeline entry."""
    if isinstance(node.value, str):
        return node.under("name")
    if len(node.entries()) == 1:
        ((key, entry),) = node.entries().items()
        if snake_case(key) not in (*model.GateSpec.model_fields, "run", "command_override"):
            if entry.word in SWITCHES:  # As a command, `true` would be a gate that checks nothing.
                fix = f"List just `{key}` to run it, or remove it."
                raise BadValue(f"{quote(entry.word)} is not a command.", fix)
            rest = entry.value if isinstance(entry.value, dict) else {"command": entry}
            return node.with_value({"name": entry.with_value(key)} | rest)
    return node


def _sandbox(node: Node, problems: Problems) -> Node:
    """A sandbox that is switched on or has a container's keys, but names no backend, asks for Docker."""
    if isinstance(node.value, str):
        switch = node.with_value("false") if node.word == "none" else node
        node = node.with_value({"enabled" if switch.word in SWITCHES else "backend": switch})
    taken, rest = node.split("enabled")
    if all(entry.empty for entry in node.entries().values()):
        return node
    if "enabled" in taken and not parse_switch(taken["enabled"].text()):
        return node.with_value({})
    for key in rest.keys() & {"network", "network_mode", "gate_network"}:
        if mode := _NETWORKS.get(rest[key].word):
            rest[key] = rest[key].with_value(mode)
        elif isinstance(rest[key].value, list) and key == "network" and "allow_hosts" not in rest:
            rest |= {"allow_hosts": rest[key], key: rest[key].with_value("allowlist")}
    for key in (key for key in rest if key.lower() == "roles" and isinstance(rest[key].value, dict)):
        rest[key] = rest[key].with_value(
            {role.strip().lower(): it for role, it in rest[key].entries().items()}
        )
    named = node.get("backend") or node.get("runtime") or (node.get("roles") or node.with_value(None)).value
    wants_docker = not named and (taken or any(map(node.get, _CONTAINER_KEYS.split())))
    return node.with_value(rest | {"backend": node.with_value("docker")} if wants_docker else rest)


def _routing(node: Node, problems: Problems) -> Node:
    entries = dict(node.entries()) if isinstance(node.value, dict) else {"mode": node}
    if (mode := entries.get("mode")) and (name := _ROUTING_MODES.get(mode.word.replace("-", "_"))):
        entries["mode"] = mode.with_value(name)
    return node.with_value(entries)


def _permissions(node: Node, problems: Problems) -> Node:
    """A word alone is the mode."""
    taken, rest = (node.under("mode") if node.word else node).split("mode", "profile", *_RULE_LISTS)
    rest = _only(rest, tuple(Permissions.model_fields), problems)
    if mode := taken.pop("profile", None):
        if "mode" in taken:
            raise BadValue("`profile` is another name for `mode`.", "Keep one.")
        taken["mode"] = mode
    if (mode := taken.get("mode")) and (name := _PERMISSION_MODES.get(snake_case(mode.text()))):
        taken["mode"] = mode.with_value(name)
    return node.with_value(
        rest | {key: _rules(it) if key in _RULE_LISTS else it for key, it in taken.items()}
    )


def _only(entries: dict[str, Node], known: tuple[str, ...], problems: Problems) -> dict[str, Node]:
    """An unknown key here may be a restriction, so a warning is not enough."""
    kept = {
        key: it for key, it in entries.items() if _SENSITIVE.get(snake_case(key), snake_case(key)) in known
    }
    for key, entry in entries.items():
        if key not in kept and not entry.empty:
            problems.error(
                entry.line, f"{quote(key)} cannot be honoured.", f"The keys here are {', '.join(known)}."
            )
    return kept


def _rules(node: Node) -> Node:
    """`shell: [ls, make]` is short for `shell(ls)` and `shell(make)`."""
    rules = []
    for item in node.items():
        if isinstance(item.value, dict):
            rules += [
                it.with_value(f"{kind}({it.text()})")
                for kind, all_ in item.value.items()
                for it in all_.items()
            ]
        else:
            rules.append(item)
    return node.with_value(rules)


def approvals(node: Node, problems: Problems) -> Node:
    """`review` makes every change wait."""
    if not node.word:
        return node.with_value(_only(node.entries(), tuple(ApprovalSettings.model_fields), problems))
    if node.word not in (*OFF, "auto", "review", "manual", "true", "yes", "on"):
        raise BadValue(
            f"{quote(node.word)} cannot be honoured.", "Use `auto`, or `review` to approve each change."
        )
    return node.with_value({} if node.word in (*OFF, "auto") else {"landings": node.with_value("true")})


def _finish_server(values: Values, node: Node, problems: Problems) -> Values:
    for key in ("args", "env") if "url" in values else ():
        if values.get(key):
            cause, fix = f"'{key}' has no effect beside `url`.", "It is for a server that has a `command`."
            problems.warn((node.get(key) or node).line, cause, fix)
    return need_one_of("command", "url", values)


_AGENT = FileSyntax(
    {"adapter": "cli"}, expand=agent_choice, short_forms=("string",), other_keys=("provider",)
)
SHORT_FORMS: dict[type[BaseModel], FileSyntax] = {
    model.AgentChoice: _AGENT,
    model.RolePolicy: _AGENT,
    model.GenericAgent: FileSyntax(expand=_command, short_forms=("string", "array")),
    model.Review: FileSyntax(
        expand=_review,
        short_forms=("string", "array", "boolean"),
        other_keys=(*model.AgentChoice.model_fields, "adapter", "provider"),
    ),
    model.QualityGates: FileSyntax(
        {"timeout": "timeout_s", "tests_command": "test_command", "typecheck_command": "type_check_command"},
        expand=_quality_gates,
        short_forms=("string", "array", "boolean"),
        other_keys=tuple(_GATE_ALIASES),
    ),
    model.GateSpec: FileSyntax(
        {"timeout": "timeout_s", "command_override": "command", "run": "command"},
        expand=_gate,
        short_forms=("string",),
    ),
    SandboxSettings: FileSyntax(
        {"runtime": "backend", "network_mode": "network", "allowed_hosts": "allow_hosts"},
        expand=_sandbox,
        short_forms=("string", "boolean"),
        other_keys=("enabled",),
    ),
    Permissions: FileSyntax(
        _SENSITIVE, expand=_permissions, short_forms=("string",), other_keys=("profile",)
    ),
    ApprovalSettings: FileSyntax(expand=approvals, short_forms=("string", "boolean")),
    model.Routing: FileSyntax(expand=_routing, short_forms=("string", "boolean")),
    model.McpServer: FileSyntax(finish=_finish_server),
}
