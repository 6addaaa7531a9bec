"""Helpers for turning one layout of a document into another. Nodes are shared, so none is changed."""

from collections.abc import Callable

from bernstein.config.reader.node import Node, snake_case
from bernstein.config.reader.records import report_repeat
from bernstein.config.reader.report import Misread, Report
from bernstein.config.reader.shapes import complain


def nest(path: str, node: Node) -> Node:
    """A mapping that has the node at a dotted path."""
    for key in reversed(path.split(".", 8)):
        node = node.holding({key: node})
    return node


def merge(first: Node, second: Node, report: Report) -> Node:
    """Both mappings' keys. Where both set the same one, they must agree."""
    if first.empty or second.empty:
        return second if first.empty else first
    if not (isinstance(first.value, dict) and isinstance(second.value, dict)):
        report_repeat(first, second, report)
        return first
    entries = dict(first.value)
    for key, node in second.value.items():
        entries[key] = merge(entries[key], node, report) if key in entries else node
    return first.holding(entries)


def split(node: Node, *names: str) -> tuple[dict[str, Node], dict[str, Node]]:
    """A mapping's entries that are set under these names, and all its others."""
    taken: dict[str, Node] = {}
    rest: dict[str, Node] = {}
    for key, entry in node.entries().items():
        name = snake_case(key)
        if name not in names:
            rest[key] = entry
        elif not entry.empty and taken.setdefault(name, entry) is not entry:
            raise Misread(
                f"`{name}` is set on line {taken[name].line} and on line {entry.line}.", "Keep one."
            )
    return taken, rest


def reworked(rewrite: Callable[[Node, Report], Node], node: Node, report: Report) -> Node:
    """The rewritten node, or an empty one once its problem is in the report."""
    try:
        return rewrite(node, report)
    except Misread as error:
        complain(node, error, report)
        return node.holding(None)
