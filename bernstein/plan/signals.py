"""The ways to write a completion signal."""

from typing import Annotated, get_args

from bernstein.config.fields import parse_path
from bernstein.config.reader.models import one_of
from bernstein.config.reader.node import INVALID, Node, snake_case
from bernstein.config.reader.problems import BadValue, Problems, quote
from bernstein.config.reader.syntax import FileSyntax, Values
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


def _expand(node: Node, problems: Problems) -> Node:
    """`path_exists: README.md` is short for a type and a value."""
    entries = node.entries()
    written = node.get("type")
    if written is None:
        key = next((key for key in entries if snake_case(key) in (*_TYPES, *_FOR_ARTIFACTS)), None)
        if key is None:
            return node
        operand, written = entries[key], entries[key].with_value(key)
        rest = {other: entry for other, entry in entries.items() if other != key}
        given = operand.value if isinstance(operand.value, dict) else {"value": operand}
        if rest.keys() & given.keys():
            raise BadValue("The signal has two values.", "Keep one.")
        node = node.with_value(rest | given | {"type": written})
    if snake_case(written.word) in _FOR_ARTIFACTS and snake_case(written.word) not in _TYPES:
        cause = f"{quote(written.word)} checks an artifact, and tasks here produce commits."
        raise BadValue(cause, "Check the file with a `test_passes` command.")
    return node


def _finish(values: Values, node: Node, problems: Problems) -> Values:
    if "type" not in values:
        raise BadValue("The signal has no type.", "Add one, such as `type: path_exists`.")
    if INVALID in values.values():
        return {"type": INVALID, "value": INVALID}
    kind = values["type"]
    if kind == "file_contains":
        _separate_text(values)
    elif "contains" in values and kind != "page":
        raise BadValue(f"{kind} does not look inside a file.", "Use `type: file_contains`.")
    if "selector" in values and kind != "page":
        raise BadValue(f"{kind} does not open a page.", "Use `type: page`.")
    keys = ("value", *_COMMANDS, *_OPERANDS) if kind == "test_passes" else _OPERANDS
    given = [key for key in dict.fromkeys(keys) if key in values]
    if not given:
        raise BadValue(f"{kind} has nothing to check.", "Add `value:` with its path, command or instruction.")
    operand, *others = [values.pop(key) for key in given]
    if set(others) - {operand}:
        unused = ", ".join(given[1:])
        cause = f"{kind} takes one value, and uses `{given[0]}`."
        if kind != "test_passes" or set(given[1:]) & set(
            _COMMANDS
        ):  # Beside a command, a path only says where.
            raise BadValue(cause, f"Give {unused} its own signal.")
        problems.warn(node.line, cause, f"Remove {unused}.")
    if kind == "page" and not operand.startswith("/"):
        raise BadValue(f"{quote(operand)} is not a path on the dev server.", "Write one such as `/cart`.")
    return values | {"value": parse_path(operand) if kind in _ON_PATHS else operand}


def _separate_text(values: Values) -> None:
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
        raise BadValue("file_contains has no text to look for.", fix)


SIGNAL = FileSyntax(
    dict.fromkeys(("text", "content", "substring"), "contains"),
    {"type": Annotated[str, one_of(_TYPES)], **dict.fromkeys(_OPERANDS, str)},
    expand=_expand,
    other_keys=tuple(_TYPES),
    finish=_finish,
)
