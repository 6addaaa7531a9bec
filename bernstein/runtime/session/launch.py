"""From a prompt and a worktree to a running agent. A cluster's worker starts its agents here too."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from string import Template

from bernstein.adapters.contract import Launch
from bernstein.config.model import McpServer, Settings
from bernstein.config.sandbox import NO_SANDBOX
from bernstein.core.budget import has_budget
from bernstein.core.values import Route
from bernstein.errors import BernsteinError
from bernstein.extension import check_permissions_enforced
from bernstein.journal import layout
from bernstein.process.environment import path_for_agents
from bernstein.process.jobs import SCRATCH, JobOwner, JobSpec
from bernstein.process.note import AgentPaths, JobNote, ToolHook, known_to_rules
from bernstein.runtime.ports import Job, World


@dataclass(frozen=True)
class AgentSpec:
    """Which agent to start and how, in terms that hold on any machine."""

    route: Route
    role: str
    timeout: float
    variables: Mapping[str, str]
    read_only: bool = False
    conversation: str | None = None
    mcp_servers: Sequence[str] = ()
    task_role: str = ""


async def launch(world: World, name: str, agent: AgentSpec, prompt: str, note: JobNote) -> Job:
    """In the worktree that `note` names."""
    settings, route, adapter = world.settings, agent.route, world.adapter(agent.route.cli)
    profile, worktree = adapter.profile, world.workspaces.path(note.worktree)
    own = world.credentials.for_agent(profile, route, agent.role)
    environment = world.workspaces.environment(note.worktree, own) | dict(agent.variables)
    if not shutil.which(profile.binary, path=environment.get("PATH")):
        environment["PATH"] = path_for_agents(world.repository.root, environment)
    environment |= {"BERNSTEIN_ROLE": agent.role, "BERNSTEIN_SIGNAL_DIR": str(world.jobs.signal_folder(name))}
    setups = list(filter(None, [await it.set_up_agent(world, name, agent, note) for it in world.extensions]))
    for setup in setups:
        environment |= setup.variables
    request = vars(agent) | {"route": route.model_dump()}
    owner = JobOwner("agent", sandbox_role(settings, agent), profile.name, route.base_url, request)
    sandboxes = world.sandboxes if world.sandboxes and world.sandboxes.applies_to(owner) else None
    if settings.permissions.in_force:
        check_permissions_enforced(settings, world.extensions)
        if not profile.capabilities.approvals:
            raise BernsteinError(f"{profile.name} cannot be held to a permission mode.")
        paths = _paths(world, name, worktree, environment)
        note = replace(note, hook=ToolHook(agent.read_only, bool(sandboxes), paths))
    named = (it for it in agent.mcp_servers if it in settings.mcp_servers)  # The rest are extensions'.
    servers = {it: _filled_in(world, name, settings.mcp_servers[it]) for it in named}
    asked = Launch(
        prompt=prompt,
        worktree=worktree,
        scratch=world.jobs.folder(name) / (SCRATCH if sandboxes else ""),
        signal_dir=world.jobs.signal_folder(name),
        environment=environment,
        model=route.model if profile.capabilities.model else None,
        effort=route.effort if profile.capabilities.effort else None,
        base_url=route.base_url,
        read_only=agent.read_only and profile.capabilities.read_only,
        mcp_servers=servers if profile.capabilities.mcp else {},
        conversation=agent.conversation,
        sandboxed=sandboxes is not None,
        guarded=note.hook is not None,
        budgeted=has_budget(settings),
    )
    for setup in setups:
        asked = setup.launch(asked)
    command = adapter.command(asked)
    spec = JobSpec(
        command.argv,
        worktree,
        environment | dict(command.environment),
        deadline=settings.agent_deadline(agent.timeout),
        files={"prompt": prompt, **command.files},
        stdin="prompt" if command.prompt_on_stdin else None,
        note=replace(note, began=world.now(), began_awake=world.monotonic()),
    )
    if sandboxes:
        spec = sandboxes.wrap(name, spec, replace(owner, base_url=asked.base_url))
    for setup in setups:
        spec = setup.job(spec)
    return world.jobs.start(name, spec)


@cache
def our_command() -> str:
    """Agents get the user's PATH, which need not have us on it."""
    beside = Path(sys.executable).with_name("bernstein")
    return str(beside) if beside.exists() else "bernstein"


def sandbox_role(settings: Settings, agent: AgentSpec) -> str:
    """A reviewer, tester or resolver reads the task's text too, so by default it gets the same sandbox."""
    named = settings.sandbox.roles
    inherits = agent.role not in named and named.get(agent.task_role, NO_SANDBOX) != NO_SANDBOX
    return agent.task_role if inherits else agent.role


def _paths(world: World, name: str, worktree: Path, environment: Mapping[str, str]) -> AgentPaths:
    key = world.environment.get("BERNSTEIN_AUDIT_KEY_PATH")
    return AgentPaths(
        worktree=str(worktree),
        checkout=str(world.repository.root),
        signals=str(world.jobs.signal_folder(name)),
        scratch=str(world.jobs.folder(name)),
        variables=known_to_rules(environment),
        secrets=[os.path.realpath(it) for it in (key, world.repository.git_dir / layout.KEY_COPY) if it],
    )


def _filled_in(world: World, name: str, server: McpServer) -> McpServer:
    values = {key: Template(value).safe_substitute(world.environment) for key, value in server.env.items()}
    if (
        not server.url
    ):  # Some CLIs give a server only the variables that it names, and `bernstein mcp` needs this.
        values["BERNSTEIN_SIGNAL_DIR"] = str(world.jobs.signal_folder(name))
    return server.model_copy(update={"env": values})
