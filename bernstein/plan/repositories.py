"""Plans may name repositories. A run works in one, so any other is refused."""

from collections.abc import Collection

from bernstein.config.reader.node import Node
from bernstein.config.reader.report import Report, quote
from bernstein.config.reader.shapes import INVALID, read
from bernstein.plan.spellings import REPOSITORY

_HERE = (".", "./")
_FIX = "A run works in the repository where it starts. Give each repository its own plan."


def own_repository(repos: Node | None, report: Report) -> tuple[set[str], str | None]:
    """What the plan calls the repository that it runs in, and the branch that it names there."""
    names, branch = set(), None
    for node in repos.items() if repos else ():
        repo = {"path": node.value} if isinstance(node.value, str) else read(REPOSITORY, node, report)
        if repo is INVALID:
            continue
        if repo.get("path") not in _HERE:
            report.error(
                node.line, f"The plan names another repository, {quote(repo.get('path', ''))}.", _FIX
            )
            continue
        names.add(repo.get("name", "."))
        if branch and repo.get("branch", branch) != branch:
            report.error(node.line, "The plan names two branches.", "Give each branch its own plan.")
        branch = branch or repo.get("branch") or None
    return names, branch


def check_repository(node: Node | None, own: Collection[str], report: Report) -> None:
    if node is not None and not (isinstance(node.value, str) and node.value.strip() in (*_HERE, *own)):
        report.error(node.line, f"{quote(node.key)} names another repository.", _FIX)
