"""Everything that can be found out before a run spends money. It changes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import partial
from importlib.util import find_spec

from bernstein.api.closing import check_audit_settings
from bernstein.api.project import Project
from bernstein.api.starting.agents import Roster
from bernstein.api.starting.permissions import check_same_mode
from bernstein.config.merge import effective
from bernstein.config.model import GateSpec, Overrides, Settings
from bernstein.core.model import RunState
from bernstein.errors import BernsteinError, InputError
from bernstein.gates.contract import ShellResult
from bernstein.gates.detect import choose_gates
from bernstein.gates.shell import missing_program
from bernstein.git.repository import Repository
from bernstein.knowledge.skills import load_skills
from bernstein.plan.model import Plan, Task
from bernstein.runtime.observers.hooks import load_plugin
from bernstein.runtime.observers.notices import NOTICES, all_names

_PLAN_SETTINGS = ("cli", "model", "budget", "max_agents", "constraints", "context_files")


@dataclass(frozen=True)
class Preflight:
    roster: Roster
    gates: tuple[GateSpec, ...]
    warnings: tuple[str, ...]

    @property
    def recordable(self) -> Settings:
        """Addresses and commands of notifiers, hooks and MCP servers often hold tokens."""
        private = {name: getattr(Settings(), name) for name in ("notify", "webhooks", "hooks", "mcp_servers")}
        return self.roster.settings.model_copy(update=private)


class StoredTree:
    """A commit's files, straight from git. Without a commit it is empty."""

    def __init__(self, repository: Repository, commit: str | None) -> None:
        self._repository, self._commit = repository, commit
        self._paths: list[str] | None = None

    async def paths(self) -> Sequence[str]:
        if self._paths is None:
            self._paths = await self._repository.paths(self._commit) if self._commit else []
        return self._paths

    async def read(self, path: str) -> bytes | None:
        return await self._repository.read(self._commit, path) if self._commit else None

    async def shell(
        self, command: str, *, timeout: float, edits: Mapping[str, bytes] | None = None
    ) -> ShellResult:
        raise BernsteinError("Nothing may be run before a run has started.")


async def find_target(repository: Repository, asked: str | None) -> tuple[str, str | None]:
    """The branch to land on, and the commit to start from, which a repository without commits lacks."""
    branch = asked or await repository.current_branch()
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
    own = {name: getattr(plan, name) for name in _PLAN_SETTINGS}
    config = effective(project.config(), own, overrides, plan_source=plan.source or "the plan")
    _check_settings(config.settings)
    if resuming:
        check_same_mode(resuming.settings, config.settings)
    of_sandboxes = await project.check_sandboxes(config.settings, overrides)
    await project.fetch_stored_keys()
    await project.repository.prepare_to_commit()
    tree = StoredTree(project.repository, base)
    # Detection is not repeated, or a task that removed the tests' config would remove their gate.
    if resuming and resuming.settings.quality_gates == config.settings.quality_gates and resuming.gates:
        gates, warnings = resuming.gates, list[str]()
    else:
        which = partial(project.which, settings=config.settings)
        gates, warnings = await choose_gates(config.settings.quality_gates, tree, which)
    warnings += [*of_sandboxes, *_unknown_sandbox_roles(project, config.settings, plan)]
    roster = project.roster(config.settings, overrides)
    roster.settle(tasks)
    warnings += await _check_commands(project, config.settings, gates, tree)
    for path in dict.fromkeys(
        (*config.settings.context_files, *(file for task in tasks for file in task.context_files))
    ):
        if await project.repository.read_for_prompt(base or "HEAD", path) is None:
            warnings.append(f"The context file {path} does not exist, so agents go without it until it does.")
    return Preflight(roster, gates, (*plan.warnings, *config.warnings, *roster.warnings, *warnings))


def _unknown_sandbox_roles(project: Project, settings: Settings, plan: Plan) -> list[str]:
    """A misspelt one would leave the role that was meant outside its sandbox."""
    if not settings.sandbox.roles:
        return []
    known = {*load_skills(project.repository.root), *settings.roles, *settings.team, "summarizer"}
    known.update(task.role for task in plan.tasks)
    return [
        f"sandbox.roles names {role!r}, which no task, skill or entry of `roles` has."
        + "".join(f" Did you mean {near!r}?" for near in get_close_matches(role, known, 1))
        for role in settings.sandbox.roles
        if role not in known
    ]


async def _check_commands(
    project: Project, settings: Settings, gates: Sequence[GateSpec], tree: StoredTree
) -> list[str]:
    setup = settings.worktree_setup.setup_command
    commands = {f"The {gate.name} gate": gate.command for gate in gates if gate.required}
    warnings = []
    # A set-up command may be what installs the gates' programs.
    for what, command in ({"worktree_setup.setup_command": setup} if setup else commands).items():
        tracked = {*await tree.paths(), *settings.worktree_setup.copy_files}
        program = command and missing_program(command, partial(project.which, settings=settings), tracked)
        if program and "/" in program and not program.startswith("/"):
            warnings.append(
                f"{what} runs {program}, which is not committed. Nothing lands until a task adds it."
            )
        elif program:
            raise BernsteinError(
                f"{what} runs `{program}`, which was not found. Install it, or change the command."
            )
    return warnings


def _check_settings(settings: Settings) -> None:
    check_audit_settings(settings.audit)
    if settings.merge_queue.deterministic and settings.merge_queue.batch > 1:
        raise InputError(
            "merge_queue.batch lands round a failed change, so it cannot keep plan order. Drop one of them."
        )
    if settings.notify.apprise and not find_spec("apprise"):
        raise InputError(
            "notify.apprise needs the `notify` extra. In Bernstein's checkout, run: pip install '.[notify]'"
        )
    for url in filter(None, (settings.notify.webhook, *(hook.url for hook in settings.webhooks))):
        if not url.startswith(("http://", "https://")):
            raise InputError("A webhook's address must begin with http:// or https://.")
    for webhook in settings.webhooks:
        _check_events("webhooks", webhook.events, NOTICES, wildcards=False)
    for hook in settings.hooks:
        _check_events("hooks", hook.on, all_names(), wildcards=True)
        if bool(hook.command) == bool(hook.plugin):
            raise InputError("Each entry of `hooks` needs either a command or a plugin.")
        if hook.plugin:
            load_plugin(hook.plugin)


def _check_events(setting: str, wanted: Sequence[str], known: Sequence[str], *, wildcards: bool) -> None:
    for pattern in wanted:
        if not any(fnmatchcase(name, pattern) if wildcards else name == pattern for name in known):
            near = get_close_matches(pattern, known, 1, 0.1) or known
            raise InputError(f"{setting}: there is no event {pattern!r}. Did you mean {near[0]!r}?")
