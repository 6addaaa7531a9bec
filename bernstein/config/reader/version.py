"""The optional `version` key of plans and settings."""

import re

from bernstein.config.reader.node import Node
from bernstein.config.reader.report import Report

FORMAT_VERSION = 1


def check_version(root: Node, report: Report) -> None:
    """Stops at a newer format, whose other keys would only give misleading errors."""
    node = root.get("version")
    if node is None or node.word in (f"{FORMAT_VERSION}", f"{FORMAT_VERSION}.0"):
        return
    # Years, dates and dotted numbers are the user's own versions.
    if re.fullmatch(r"[1-9][0-9]?", node.word):
        cause = f"This is format version {node.word}, and this release reads version {FORMAT_VERSION}."
        raise report.fatal(node.line, cause, "Upgrade Bernstein, or remove `version` if it is your own.")
    report.warn(node.line, "'version' has no effect.", f"It names the format, which is {FORMAT_VERSION}.")
