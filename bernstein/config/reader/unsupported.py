"""Keys that we know but do not act on."""

import re
from dataclasses import dataclass

from bernstein.config.reader.node import Node, snake_case
from bernstein.config.reader.report import Report, quote

OFF = ("false", "no", "off", "0", "0.0", "$0", "$0.00", "none", "disabled")


@dataclass(frozen=True)
class Unsupported:
    advice: str
    restricts: bool
    """Going on without it would do something that the user has ruled out."""
    harmless: tuple[str, ...]
    """Values that ask for what happens anyway."""
    unless_it_has: str | None = None
    """A pattern for the keys, at any depth inside it, that are restrictions."""

    def report(self, node: Node, report: Report) -> None:
        switch = node.get("enabled") or node
        if node.empty or not node.value or switch.word in self.harmless:
            return
        if self.restricts:
            report.error(node.line, f"{quote(node.key)} cannot be honoured.", self.advice)
            return
        report.warn(node.line, f"{quote(node.key)} has no effect.", self.advice)
        inside = [node] if self.unless_it_has else []
        for part in inside:
            if self.unless_it_has and re.search(self.unless_it_has, snake_case(part.key)):
                refused(harmless=()).report(part, report)
            elif isinstance(part.value, dict):
                inside += part.value.values()


def ignored(
    advice: str = "Remove it.", *, harmless: tuple[str, ...] = (), unless_it_has: str | None = None
) -> Unsupported:
    return Unsupported(advice, False, harmless, unless_it_has)


def refused(advice: str = "Remove it to run without it.", *, harmless: tuple[str, ...] = OFF) -> Unsupported:
    return Unsupported(advice, True, harmless)
