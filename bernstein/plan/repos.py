"""The `repos` of a plan, and which of them each step is for."""

import posixpath
from collections.abc import Sequence

from bernstein.config.reader.models import ModelReader
from bernstein.config.reader.node import INVALID, Node
from bernstein.config.reader.problems import Problems, quote
from bernstein.config.reader.suggest import did_you_mean
from bernstein.config.reader.syntax import FileSyntax
from bernstein.plan.model import HERE, PlanRepository

SYNTAX = FileSyntax(types={"line": None})
_ONLY_IN_A_PLAN = "Only a YAML or JSON plan that you run can work in several."


class Repositories:
    """Where the plan has only the repository that it runs in, `several` is empty and no step has a `repo`."""

    def __init__(self, repos: Node | None, problems: Problems, *, may_be_several: bool = False) -> None:
        self._may_be_several = may_be_several
        reader, listed = ModelReader(PlanRepository, SYNTAX), list[PlanRepository]()
        for node in repos.items() if repos else ():
            repo = (node.under("path") if isinstance(node.value, str) else node).read(reader.read, problems)
            if repo is INVALID:
                continue
            path = posixpath.normpath(repo.path)
            if path != HERE and not may_be_several:
                problems.error(node.line, f"{quote(repo.path)} is another repository.", _ONLY_IN_A_PLAN)
                continue
            name = repo.name or posixpath.basename(path)
            listed.append(repo.model_copy(update={"path": path, "name": name, "line": node.line}))
        self._names = {it.path: it.name for it in listed} | {it.name: it.name for it in listed}
        self.several = tuple(listed) if any(it.path != HERE for it in listed) else ()
        self.branch = None if self.several else _only_branch(listed, problems)
        """The one that has to be checked out."""
        for index, repo in enumerate(self.several):
            if earlier := next((it for it in listed[:index] if it.name == repo.name), None):
                cause = f"The name {quote(repo.name)} is already used on line {earlier.line}."
                problems.error(repo.line, cause, "Give each repository its own `name`.")

    def named(self, node: Node, problems: Problems) -> Node | None:
        """The name of the one that a `repo` or `depends_on_repo` means, by name or by path."""
        written = posixpath.normpath(node.text().strip())
        if name := self._names.get(written, HERE if written == HERE else None):
            return node.with_value(name) if self.several else None
        if self._may_be_several:
            fix = did_you_mean(written, self._names) or "List it under `repos`, with its `path`."
            problems.error(node.line, f"The plan has no repository {quote(written)}.", fix)
        else:
            problems.error(node.line, f"{quote(node.key)} names another repository.", _ONLY_IN_A_PLAN)
        return None


def _only_branch(listed: Sequence[PlanRepository], problems: Problems) -> str | None:
    named = [it for it in listed if it.branch]
    for other in (it for it in named if it.branch != named[0].branch):
        problems.error(other.line, "The plan names two branches.", "Give each branch its own plan.")
    return named[0].branch if named else None
