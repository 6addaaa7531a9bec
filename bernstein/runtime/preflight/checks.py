"""Everything that can be found out before a run spends money. It changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from bernstein.config.merge import effective
from bernstein.config.model import GateSpec, Overrides, Settings
from bernstein.core.state import RunState
from bernstein.errors import BernsteinError, InputError
from bernstein.extension import check_permissions_enforced, extensions, installed
from bernstein.git.repository import Repository
from bernstein.plan.model import Plan, Task
from bernstein.runtime.preflight.agents import AvailableAgents
from bernstein.runtime.preflight.gates import gates_at
from bernstein.runtime.project import Project
from bernstein.workspaces.history import open_operation
from bernstein.workspaces.pool import WorkspacePool

PLAN_SETTINGS = ("cli", "model", "budget", "max_agents", "constraints", "context_files")


@dataclass(frozen=True)
class Preflight:
    available: AvailableAgents
    workspaces: WorkspacePool
    gates: tuple[GateSpec, ...]
    warnings: tuple[str, ...]


@dataclass
class ProposedRun:
    """What an extension is shown before a run starts or resumes."""

    settings: Settings
    overrides: Overrides
    plan: Plan
    tasks: Sequence[Task]
    """Those that may still need an agent."""
    base: str | None
    """The commit that it starts from."""
    resuming: RunState | None
    project: Project
    _checked: Preflight | None = None

    async def checked(self) -> Preflight:
        """Tries the sandboxes, agents and gates, once. After that, commands can run in its workspaces."""
        self._checked = self._checked or await self._check()
        return self._checked

    async def _check(self) -> Preflight:
        project, settings, resuming = self.project, self.settings, self.resuming
        of_sandboxes = await project.probe_job_host(settings, self.overrides)
        await project.fetch_stored_keys()
        await project.repository.prepare_to_commit()
        available = project.available(settings, self.overrides)
        available.settle(self.tasks)
        pool = project.workspaces(settings)
        same_gates = resuming and resuming.settings.quality_gates == settings.quality_gates
        gates, of_gates = await gates_at(
            project, settings, pool, self.base, resuming.gates if resuming and same_gates else ()
        )
        of_roles = _unknown_sandbox_roles(project, settings, self.plan)
        return Preflight(available, pool, gates, (*available.warnings, *of_gates, *of_sandboxes, *of_roles))


async def find_target(repository: Repository, asked: str | None) -> tuple[str, str | None]:
    """The branch to land on, and the commit to start from, which a repository without commits lacks."""
    branch = asked or await repository.current_branch()
    if not asked and (operation := open_operation(repository.git_dir)):
        ending = (
            "git bisect reset"
            if operation == "bisect"
            else f"git {operation} --continue` or `git {operation} --abort"
        )
        raise BernsteinError(
            f"Your checkout is in the middle of a git {operation}, so nothing can land on it. End that with "
            f"`{ending}`, or pass --target BRANCH to land on another branch."
        )
    if branch is None:
        raise BernsteinError(
            "HEAD is detached, so there is no branch to land on. Run `git switch -c NAME`, "
            "or pass --target NAME to land on a new branch that starts here."
        )
    if asked and not await repository.is_branch_name(asked):
        raise InputError(f"{asked!r} is not a valid name for a branch.")
    return branch, await repository.resolve(f"refs/heads/{branch}") or await repository.resolve("HEAD")


async def preflight(
    project: Project,
    plan: Plan,
    tasks: Sequence[Task],
    overrides: Overrides,
    base: str | None,
    resuming: RunState | None = None,
) -> Preflight:
    """`tasks` are those that may still need an agent."""
    if plan.repos:
        raise InputError(
            f"{plan.source or 'The plan'} works in several repositories, so it can only be run whole."
        )
    own = {name: getattr(plan, name) for name in PLAN_SETTINGS}
    config = effective(project.config(), own, overrides, plan_source=plan.source or "the plan")
    config = replace(config, settings=project.completed(config.settings))
    if config.settings.merge_queue.deterministic and config.settings.merge_queue.batch > 1:
        raise InputError(
            "merge_queue.batch lands round a failed change, so it cannot keep plan order. Drop one of them."
        )
    for broken in installed().broken:
        raise broken
    for settings in filter(None, (config.settings, resuming.settings if resuming else None)):
        check_permissions_enforced(settings, extensions())
    proposed = ProposedRun(config.settings, overrides, plan, tasks, base, resuming, project)
    warnings = [it for extension in extensions() for it in await extension.preflight(proposed)]
    checked = await proposed.checked()
    for path in dict.fromkeys(
        (*config.settings.context_files, *(file for task in tasks for file in task.context_files))
    ):
        if await project.repository.read_for_prompt(base or "HEAD", path) is None:
            warnings.append(f"The context file {path} does not exist, so agents go without it until it does.")
    return replace(checked, warnings=(*plan.warnings, *config.warnings, *checked.warnings, *warnings))


def _unknown_sandbox_roles(project: Project, settings: Settings, plan: Plan) -> list[str]:
    """A misspelt one would leave the role that was meant outside its sandbox."""
    if not settings.sandbox.roles:
        return []
    known = {*project.skills(settings), *settings.roles, *settings.team, "summarizer", "tester"}
    known.update(task.role for task in plan.tasks)
    warnings = []
    for role in (it for it in settings.sandbox.roles if it not in known):
        problem = f"sandbox.roles names {role!r}, which no task, skill or entry of `roles` has."
        if near := get_close_matches(role.lower(), known, 1, 0.75):
            raise InputError(f"{problem} Did you mean {near[0]!r}? If not, add {role!r} to `roles`.")
        warnings.append(problem)
    return warnings
