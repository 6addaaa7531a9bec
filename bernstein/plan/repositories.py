"""Plans may name repositories. A run works in one, so any other is refused."""

from collections.abc import Collection

from bernstein.documents.node import Node
from bernstein.documents.report import Report, quote
from bernstein.documents.shapes import INVALID, read
from bernstein.plan.spellings import REPOSITORY

_HERE = (".", "./")
_FIX = "A run works in the repository where it starts. Give each repository its own plan."


def own_names(repos: Node | None, report: Report) -> set[str]:
    """What the plan calls the repository that it runs in."""
    names = set()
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
        if "branch" in repo:
            report.warn(node.line, "'branch' has no effect.", "Check that branch out, or pass --target.")
    return names


def check_repository(node: Node | None, own: Collection[str], report: Report) -> None:
    if node is not None and not (isinstance(node.value, str) and node.value.strip() in (*_HERE, *own)):
        report.error(node.line, f"{quote(node.key)} names another repository.", _FIX)
