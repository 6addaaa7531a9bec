"""The spellings of a completion signal."""

from typing import Any, get_args

from bernstein.config.reader.node import Node, snake_case
from bernstein.config.reader.records import Spelling
from bernstein.config.reader.report import Misread, Report, quote
from bernstein.config.reader.shapes import INVALID, TEXT, Choice
from bernstein.config.reader.values import parse_path
from bernstein.plan.model import Signal

_TYPES = {name: name for name in get_args(Signal.model_fields["type"].annotation)} | {
    **dict.fromkeys(("command", "run", "shell", "test", "tests_pass", "command_succeeds"), "test_passes"),
    "file_exists": "path_exists",
    "glob": "glob_exists",
}
_FOR_ARTIFACTS = ("schema_valid", "criteria_match", "hash_stable", "figures_grounded", "absence_verified")
_COMMANDS = ("command", "run", "cmd")
_OPERANDS = ("value", "path", "file", "glob", "pattern", *_COMMANDS, "instruction", "prompt")
_ON_PATHS = ("path_exists", "glob_exists", "file_contains")


def _expand(node: Node, report: Report) -> Node:
    """`path_exists: README.md` is short for a type and a value."""
    entries = node.entries()
    written = node.get("type")
    if written is None:
        key = next((key for key in entries if snake_case(key) in (*_TYPES, *_FOR_ARTIFACTS)), None)
        if key is None:
            return node
        operand, written = entries[key], entries[key].holding(key)
        rest = {other: entry for other, entry in entries.items() if other != key}
        given = operand.value if isinstance(operand.value, dict) else {"value": operand}
        if rest.keys() & given.keys():
            raise Misread("The signal has two values.", "Keep one.")
        node = node.holding(rest | given | {"type": written})
    if snake_case(written.word) in _FOR_ARTIFACTS and snake_case(written.word) not in _TYPES:
        cause = f"{quote(written.word)} checks an artifact, and tasks here produce commits."
        raise Misread(cause, "Check the file with a `test_passes` command.")
    return node


def _finish(values: dict[str, Any], node: Node, report: Report) -> dict[str, Any]:
    if "type" not in values:
        raise Misread("The signal has no type.", "Add one, such as `type: path_exists`.")
    if INVALID in values.values():
        return {"type": INVALID, "value": INVALID}
    kind = values["type"]
    if kind == "file_contains":
        _separate_text(values)
    elif "contains" in values:
        raise Misread(f"{kind} does not look inside a file.", "Use `type: file_contains`.")
    keys = ("value", *_COMMANDS, *_OPERANDS) if kind == "test_passes" else _OPERANDS
    given = [key for key in dict.fromkeys(keys) if key in values]
    if not given:
        raise Misread(f"{kind} has nothing to check.", "Add `value:` with its path, command or instruction.")
    operand, *others = [values.pop(key) for key in given]
    if set(others) - {operand}:
        unused = ", ".join(given[1:])
        cause = f"{kind} takes one value, and uses `{given[0]}`."
        if kind != "test_passes" or set(given[1:]) & set(
            _COMMANDS
        ):  # Beside a command, a path only says where.
            raise Misread(cause, f"Give {unused} its own signal.")
        report.warn(node.line, cause, f"Remove {unused}.")
    return values | {"value": parse_path(operand) if kind in _ON_PATHS else operand}


def _separate_text(values: dict[str, Any]) -> None:
    if "contains" in values:
        return
    key = next((key for key in _OPERANDS if key in values), "value")
    # The spaced form comes first, so that `a.rs :: std::io` keeps its text whole.
    written = values.get(key, "")
    path, _, text = written.partition(" :: " if " :: " in written else "::")
    if key == "value" and " :: " not in written and values.keys() & {"path", "file"}:
        values["contains"] = values.pop("value")
    elif text.strip():
        values[key], values["contains"] = path, text.strip()
    else:
        fix = "Give `path` and `contains`, with the text in quotes."
        raise Misread("file_contains has no text to look for.", fix)


SIGNAL = Spelling(
    aliases={"text": "contains", "content": "contains", "substring": "contains"},
    shapes={"type": Choice(_TYPES), **dict.fromkeys(_OPERANDS, TEXT)},
    rewrite=_expand,
    rewritten_keys=tuple(_TYPES),
    finish=_finish,
)
