"""Finding a plan's repositories, and the part of the plan that each is given."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from bernstein.config.fields import Model
from bernstein.config.reader.problems import BadValue, Problems, quote
from bernstein.errors import BernsteinError
from bernstein.git.repository import Repository
from bernstein.plan.model import HERE, Plan, PlanRepository, Task


class Member(Model):
    """A repository of the plan."""

    name: str
    root: Path
    git_dir: Path
    common: Path
    target: str | None = None
    """Until it has been checked, only one that the plan names and that is not checked out."""
    branch: str | None = None
    """Where its work lands, if the user's files were in the way."""


async def locate(plan: Plan, folder: Path, environment: Mapping[str, str]) -> tuple[Plan, list[Member]]:
    """The plan with every path absolute and every task's `repo` given, so that it means the same in any folder."""
    problems, repos, members = Problems(plan.source), list(plan.repos), list[Member]()
    for task in plan.tasks:
        if task.repo not in (None, HERE, *(it.name for it in repos)):
            problems.error(None, f"{task.id} is for {quote(task.repo or '')}.", "List that under `repos`.")
    if plan.check_goal:
        problems.error(None, "`check_goal` works in one repository only.", "Remove it.")
    homeless = [it.id for it in plan.tasks if it.repo in (None, HERE)]
    if homeless and all(_path(folder, it) != folder for it in repos):
        if not (folder / ".git").exists():
            cause = f"{homeless[0]} has no `repo`, and {folder} is not a repository."
            raise problems.fatal(None, cause, "Give each step or stage a `repo`.")
        repos.insert(0, PlanRepository(path=HERE))
    for repo in repos:
        try:
            members.append(await _member(repo, _path(folder, repo), members, environment))
        except BadValue as error:
            problems.error(repo.line, error.cause, error.fix)
    problems.raise_errors()
    # An entry such as `.` has only now got its folder's name.
    names = {repo.name: it.name for repo, it in zip(repos, members, strict=True)}
    names[HERE] = next((it.name for it in members if it.root == folder), "")
    whole = {
        "tasks": tuple(it.model_copy(update={"repo": names[it.repo or HERE]}) for it in plan.tasks),
        "repos": tuple(
            PlanRepository(path=str(it.root), name=it.name, branch=repo.branch)
            for repo, it in zip(repos, members, strict=True)
        ),
    }
    return plan.model_copy(update=whole), members


def _path(folder: Path, repo: PlanRepository) -> Path:
    return Path(os.path.realpath(folder / os.path.expanduser(repo.path)))


async def _member(
    repo: PlanRepository, path: Path, earlier: Sequence[Member], environment: Mapping[str, str]
) -> Member:
    if not (path / ".git").exists():
        what = "is not the root of a git repository" if path.exists() else "does not exist"
        raise BadValue(
            f"{quote(repo.path)} is {path}, which {what}.",
            "Give the path of a checkout, from the repository where you start the plan.",
        )
    try:
        found = await Repository.discover(path, environment)
    except BernsteinError as error:
        raise BadValue(str(error)) from None
    try:
        name = path.name if repo.name in ("", HERE, "..") else repo.name
        for other in earlier:
            if other.common == found.common:
                raise BadValue(f"{quote(name)} and {quote(other.name)} are the same repository.", "Keep one.")
            if other.name == name:
                raise BadValue(f"{other.root} is also called {quote(name)}.", "Give this one another `name`.")
        target = None if repo.branch == await found.current_branch() else repo.branch
        if target and not (
            await found.is_branch_name(target) and await found.resolve(f"refs/heads/{target}")
        ):
            raise BadValue(f"{name} has no branch {quote(target)}.", "Make it, or mend `branch`.")
        return Member(name=name, root=found.root, git_dir=found.git_dir, common=found.common, target=target)
    finally:
        found.close()


def part_of(plan: Plan, repo: str) -> tuple[Plan, dict[str, tuple[str, ...]]]:
    """That repository's tasks, and what each waits for in the others."""
    own = {it.id for it in plan.tasks if it.repo == repo}
    split: dict[tuple[str, ...], tuple[tuple[str, ...], tuple[str, ...]]] = {}
    tasks, waits_for = list[Task](), dict[str, tuple[str, ...]]()
    for task in (it for it in plan.tasks if it.id in own):
        if (needs := task.depends_on) not in split:  # A stage's tasks go on sharing one tuple.
            split[needs] = tuple(it for it in needs if it in own), tuple(it for it in needs if it not in own)
        inside, outside = split[needs]
        tasks.append(task.model_copy(update={"depends_on": inside}))
        waits_for |= {task.id: outside} if outside else {}
    warnings = plan.warnings if plan.tasks[0].repo == repo else ()
    return plan.model_copy(update={"tasks": tuple(tasks), "repos": (), "warnings": warnings}), waits_for


def with_tasks(plan: Plan, members: Sequence[Member]) -> list[Member]:
    """The others are only shown to these."""
    names = {it.repo for it in plan.tasks}
    return [it for it in members if it.name in names]
