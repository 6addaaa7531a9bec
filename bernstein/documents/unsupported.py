"""Keys that we know but do not act on."""

from dataclasses import dataclass

from bernstein.documents.node import Node
from bernstein.documents.report import Report, quote

OFF = ("false", "no", "off", "0", "0.0", "$0", "$0.00", "none", "disabled")


@dataclass(frozen=True)
class Unsupported:
    advice: str
    restricts: bool
    """Going on without it would do something that the user has ruled out."""
    harmless: tuple[str, ...]
    """Values that ask for what happens anyway."""

    def report(self, node: Node, report: Report) -> None:
        switch = node.get("enabled") or node
        if node.empty or not node.value or switch.word in self.harmless:
            return
        if self.restricts:
            report.error(node.line, f"{quote(node.key)} cannot be honoured.", self.advice)
        else:
            report.warn(node.line, f"{quote(node.key)} has no effect.", self.advice)


def ignored(advice: str = "Remove it.", *, harmless: tuple[str, ...] = ()) -> Unsupported:
    return Unsupported(advice, False, harmless)


def refused(advice: str = "Remove it to run without it.", *, harmless: tuple[str, ...] = OFF) -> Unsupported:
    return Unsupported(advice, True, harmless)
