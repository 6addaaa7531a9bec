"""How each section of the settings may be written, beyond what its fields say."""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from bernstein.config import model
from bernstein.config.permissions import Approvals, Earned, Permissions
from bernstein.config.reader.dialect import Dialect
from bernstein.config.reader.editing import split
from bernstein.config.reader.node import Node
from bernstein.config.reader.records import Finish, Spelling
from bernstein.config.reader.report import Misread, Report, quote
from bernstein.config.reader.shapes import INVALID, TRIMMED, ListOf, Raw, Scalar
from bernstein.config.reader.values import SWITCHES, parse_switch
from bernstein.config.spellings import agents, gates, layout, permissions
from bernstein.config.spellings.unsupported import UNSUPPORTED


def _settings(root: Node, report: Report) -> Node:
    entries = dict(layout.rearrange(root, report).entries())
    if "team" in entries and entries["team"].word == "auto":
        del entries["team"]
    if "hooks" in entries:
        entries["hooks"] = _hooks(entries["hooks"])
    return root.holding(entries)


def _hooks(node: Node) -> Node:
    """A map from each event to its commands is short for a list of hooks."""
    if not isinstance(node.value, dict) or node.get("on"):
        return node
    hooks = []
    for event, commands in node.value.items():
        for hook in commands.items():
            body = hook.value if isinstance(hook.value, dict) else {"command": hook}
            hooks.append(hook.holding({"on": commands.holding(event)} | body))
    return node.holding(hooks)


def _finish_settings(values: dict[str, Any], node: Node, report: Report) -> dict[str, Any]:
    values.pop("version", None)
    allowed, servers = values.pop("mcp_allowlist", INVALID), values.get("mcp_servers", INVALID)
    if allowed is not INVALID and servers is not INVALID:
        values["mcp_servers"] = {name: server for name, server in servers.items() if name in allowed}
        for name in sorted(servers.keys() - set(allowed)):
            line = (node.get("mcp_allowlist") or node).line
            report.warn(line, f"The server {quote(name)} is not in `mcp_allowlist`, and is not used.")
    return values


def _sandbox(node: Node, report: Report) -> Node:
    """A sandbox that is switched on or has a container's keys, but names no backend, asks for Docker."""
    if isinstance(node.value, str):
        switch = node.holding("false") if node.word == "none" else node
        node = node.holding({"enabled" if switch.word in SWITCHES else "backend": switch})
    taken, rest = split(node, "enabled")
    if all(entry.empty for entry in node.entries().values()):
        return node
    if "enabled" in taken and not parse_switch(taken["enabled"].text()):
        return node.holding({})
    for key in rest.keys() & {"network", "network_mode", "gate_network"}:
        if mode := _NETWORKS.get(rest[key].word):
            rest[key] = rest[key].holding(mode)
        elif isinstance(rest[key].value, list) and key == "network" and "allow_hosts" not in rest:
            rest |= {"allow_hosts": rest[key], key: rest[key].holding("allowlist")}
    for key in (key for key in rest if key.lower() == "roles" and isinstance(rest[key].value, dict)):
        rest[key] = rest[key].holding({role.strip().lower(): it for role, it in rest[key].entries().items()})
    named = node.get("backend") or node.get("runtime") or (node.get("roles") or node.holding(None)).value
    wants_docker = not named and (taken or any(map(node.get, _CONTAINER_KEYS.split())))
    return node.holding(rest | {"backend": node.holding("docker")} if wants_docker else rest)


def _routing(node: Node, report: Report) -> Node:
    entries = dict(node.entries()) if isinstance(node.value, dict) else {"mode": node}
    if (mode := entries.get("mode")) and (name := _MODES.get(mode.word.replace("-", "_"))):
        entries["mode"] = mode.holding(name)
    return node.holding(entries)


def _url(node: Node, report: Report) -> Node:
    return node.holding({"url": node}) if isinstance(node.value, str) else node


def _notify(node: Node, report: Report) -> Node:
    if node.word in SWITCHES:
        return node.holding({"on_complete": node, "on_failure": node})
    return node.holding({"webhook": node}) if isinstance(node.value, str) else node


def _needs_one_of(*keys: str) -> Finish:
    def check(values: dict[str, Any], node: Node, report: Report) -> dict[str, Any]:
        if len(values.keys() & keys) != 1:
            raise Misread(f"This needs either `{keys[0]}` or `{keys[1]}`.", "Give exactly one.")
        return values

    return check


def _finish_server(values: dict[str, Any], node: Node, report: Report) -> dict[str, Any]:
    for key in ("args", "env") if "url" in values else ():
        if values.get(key):
            cause, fix = f"'{key}' has no effect beside `url`.", "It is for a server that has a `command`."
            report.warn((node.get(key) or node).line, cause, fix)
    return _needs_one_of("command", "url")(values, node, report)


_MODES = {"bandit_shadow": "shadow", "false": "off", "no": "off", "none": "off"}
_CONTAINER_KEYS = (
    "image network_mode cpu_cores memory_mb disk_mb pids_limit drop_capabilities read_only_rootfs"
)
_NETWORKS = {"host": "open", "bridge": "open", "none": "none", "off": "none", "false": "none"}
_TIMEOUT = {"timeout": "timeout_s"}
_AGENT = Spelling(
    aliases={"adapter": "cli"},
    rewrite=agents.agent_choice,
    rewritten_keys=("provider",),
    short_forms=("string",),
)
_SPELLINGS: dict[type[BaseModel] | str, Spelling] = {
    model.Settings: Spelling(
        shapes={
            "version": Raw(Scalar(str, ("integer", "string"))),
            "mcp_allowlist": ListOf(TRIMMED, commas=True),
        },
        rewrite=_settings,
        rewritten_keys=(*layout.MOVES, *layout.ROLE_TABLES, *layout.SECTIONS),
        finish=_finish_settings,
    ),
    model.AgentChoice: _AGENT,
    model.RolePolicy: _AGENT,
    model.GenericAgent: Spelling(rewrite=agents.command, short_forms=("string", "array")),
    model.Review: Spelling(
        rewrite=agents.review,
        rewritten_keys=(*model.AgentChoice.model_fields, "adapter", "provider"),
        short_forms=("string", "array", "boolean"),
    ),
    model.QualityGates: Spelling(
        aliases={**_TIMEOUT, "tests_command": "test_command", "typecheck_command": "type_check_command"},
        rewrite=gates.quality_gates,
        rewritten_keys=(*gates.SWITCH_ALIASES, *gates.EXTRA_KEYS),
        short_forms=("string", "array", "boolean"),
    ),
    model.GateSpec: Spelling(
        aliases={**_TIMEOUT, "command_override": "command", "run": "command"},
        rewrite=gates.gate,
        short_forms=("string",),
    ),
    model.Sandbox: Spelling(
        aliases={"runtime": "backend", "network_mode": "network", "allowed_hosts": "allow_hosts"},
        rewrite=_sandbox,
        rewritten_keys=("enabled",),
        short_forms=("string", "boolean"),
    ),
    Permissions: Spelling(
        aliases=permissions.ALIASES,
        shapes=dict.fromkeys(("allow", "ask", "deny"), permissions.RULES) | {"sensitive": permissions.PATHS},
        rewrite=permissions.permissions,
        rewritten_keys=("profile",),
        short_forms=("string",),
    ),
    Earned: Spelling(shapes={"allow": permissions.RULES}),
    Approvals: Spelling(rewrite=permissions.approvals, short_forms=("string", "boolean")),
    model.Routing: Spelling(rewrite=_routing, short_forms=("string", "boolean")),
    model.McpServer: Spelling(finish=_finish_server),
    "Notify": Spelling(rewrite=_notify, short_forms=("string", "boolean")),
    "Webhook": Spelling(rewrite=_url, short_forms=("string",)),
    "Hook": Spelling(
        aliases={**_TIMEOUT, "event": "on", "events": "on", "run": "command", "script": "command"},
        finish=_needs_one_of("command", "plugin"),
    ),
}

_DIALECT = Dialect(
    {
        section: replace(_SPELLINGS.get(section) or Spelling(), unsupported=UNSUPPORTED.get(section, {}))
        for section in (*_SPELLINGS, *UNSUPPORTED)
    },
    in_seconds=[model.Timeouts],
)
SETTINGS = _DIALECT.record(model.Settings, model.top_level_fields())
