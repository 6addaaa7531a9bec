"""The ways to switch gates on."""

from functools import partial, reduce

from bernstein.config.model import GateSpec, QualityGates
from bernstein.config.reader.editing import merge, split
from bernstein.config.reader.node import Node, snake_case
from bernstein.config.reader.report import Misread, Report, quote
from bernstein.config.reader.values import SWITCHES

SWITCH_ALIASES = {"typecheck": "type_check", "types": "type_check", "test": "tests", "linting": "lint"}
# Switches without a field, and the pipeline entry that each becomes.
EXTRA_SWITCHES = {
    "complexity_check": "complexity_check",
    "dead_code_check": "dead_code",
    "import_cycle_check": "import_cycle",
    "merge_conflict_check": "merge_conflict",
    "flaky_detection": "flaky_detection",
    "benchmark": "benchmark",
}
EXTRA_KEYS = tuple(sorted({f"{name}_command" for names in EXTRA_SWITCHES.items() for name in names}))


def _command_key(switch: str) -> str:
    return "test_command" if switch == "tests" else f"{switch}_command"


def _switch_name(key: str) -> str | None:
    name = SWITCH_ALIASES.get(snake_case(key), snake_case(key))
    return name if _command_key(name) in QualityGates.model_fields else None


def gates_as_mapping(node: Node, report: Report) -> Node:
    """One switch for all gates, or a list of gates, as the keys of `quality_gates`."""
    if isinstance(node.value, dict):
        return node
    if node.word in SWITCHES or node.word == "none":
        return node.holding({"enabled": node.holding(str(SWITCHES.get(node.word, False)))})
    if isinstance(node.value, str):
        node = node.holding([node.holding(part) for part in node.value.split(",")])
    gates, pipeline = node.holding({}), []
    for item in node.items():
        if name := _switch_name(item.word):
            gates = merge(gates, item.holding({name: item.holding("true")}), report)
        elif isinstance(item.value, dict) and item.value and all(map(_switch_name, item.value)):
            gates = merge(gates, item, report)
        else:
            pipeline.append(item)
    return merge(gates, node.holding({"pipeline": node.holding(pipeline)} if pipeline else {}), report)


def quality_gates(node: Node, report: Report) -> Node:
    gates = node.holding({})
    for key, entry in node.entries().items():
        name = _switch_name(key)
        expanded = _with_command(name, entry, report) if name else {key: entry}
        gates = merge(gates, entry.holding(expanded), report)
    return _extras_into_pipeline(gates, report)


def _with_command(switch: str, entry: Node, report: Report) -> dict[str, Node]:
    """`lint: ruff check .` and `lint: {command: ...}` set the switch and its command together."""
    if " " in entry.word or "/" in entry.word:  # A single word is more likely a mistyped `true`.
        return {switch: entry.holding("true"), _command_key(switch): entry}
    if not isinstance(entry.value, dict):
        return {switch: entry}
    taken, rest = split(entry, "enabled", "command")
    for key, other in rest.items():
        report.error(other.line, f"{quote(key)} is not available here.", "List this gate under `pipeline`.")
    command = {_command_key(switch): taken["command"]} if "command" in taken else {}
    return {switch: taken.get("enabled") or entry.holding("true")} | command


def _extras_into_pipeline(gates: Node, report: Report) -> Node:
    added = []
    for switch, name in EXTRA_SWITCHES.items():
        taken, rest = split(gates, switch, f"{switch}_command", f"{name}_command")
        on = taken.pop(switch, None)
        if on and not SWITCHES.get(on.word, True):
            gates = gates.holding(rest)
        elif taken:
            command = reduce(partial(merge, report=report), taken.values())
            added.append(command.holding({"name": command.holding(name), "command": command}))
            gates = gates.holding(rest)
    if not added:
        return gates
    listed, rest = split(gates, "pipeline")
    pipeline = listed.get("pipeline") or added[0].holding([])
    return gates.holding(rest | {"pipeline": pipeline.holding(pipeline.items() + added)})


def gate(node: Node, report: Report) -> Node:
    """A name alone, or `name: command`, is short for a pipeline entry."""
    if isinstance(node.value, str):
        return node.holding({"name": node})
    if len(node.entries()) == 1:
        ((key, entry),) = node.entries().items()
        if snake_case(key) not in (*GateSpec.model_fields, "run", "command_override"):
            if entry.word in SWITCHES:  # As a command, `true` would be a gate that checks nothing.
                fix = f"List just `{key}` to run it, or remove it."
                raise Misread(f"{quote(entry.word)} is not a command.", fix)
            rest = entry.value if isinstance(entry.value, dict) else {"command": entry}
            return node.holding({"name": entry.holding(key)} | rest)
    return node
