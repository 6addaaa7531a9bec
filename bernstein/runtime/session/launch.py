"""From a prompt and a worktree to a running agent."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from string import Template

from bernstein.adapters.contract import Launch
from bernstein.config.model import McpServer, Settings
from bernstein.config.sandbox import NO_SANDBOX
from bernstein.core.budget import has_budget
from bernstein.core.values import Route
from bernstein.errors import BernsteinError
from bernstein.process.environment import path_for_agents
from bernstein.process.jobs import SCRATCH, JobOwner, JobSpec
from bernstein.runtime.ports import Job, World

# The wrapper's own deadline only matters when no orchestrator is there to climb the ladder.
DEADLINE_MARGIN = 60
LONGEST_WAITS = 10


def waiting_allowance(settings: Settings) -> float:
    """How long one agent may wait for answers in all."""
    return LONGEST_WAITS * settings.timeouts.approval if settings.permissions.in_force else 0


def launch(
    world: World,
    name: str,
    *,
    route: Route,
    role: str,
    worktree: str,
    prompt: str,
    timeout: float,
    variables: Mapping[str, str],
    note: Mapping[str, object],
    read_only: bool = False,
    conversation: str | None = None,
    mcp_servers: Sequence[str] = (),
    task_role: str = "",
) -> Job:
    adapter = world.adapter(route.cli)
    profile = adapter.profile
    own = world.credentials.for_agent(profile, route, role)
    environment = world.workspaces.environment(worktree, own) | dict(variables)
    if not shutil.which(profile.binary, path=environment.get("PATH")):
        environment["PATH"] = path_for_agents(world.repository.root, environment)
    environment |= {"BERNSTEIN_ROLE": role, "BERNSTEIN_SIGNAL_DIR": str(world.jobs.signal_folder(name))}
    servers = {
        server: _filled_in(world.settings.mcp_servers[server], world.environment) for server in mcp_servers
    }
    request = {
        "route": route.model_dump(),
        "role": role,
        "timeout": timeout,
        "variables": dict(variables),
        "read_only": read_only,
        "conversation": conversation,
        "mcp_servers": list(mcp_servers),
    }
    # Some CLIs give a server only the variables that it names, and `bernstein mcp` needs this one.
    signals = {"BERNSTEIN_SIGNAL_DIR": environment["BERNSTEIN_SIGNAL_DIR"]}
    servers = {
        key: it if it.url else it.model_copy(update={"env": {**it.env, **signals}})
        for key, it in servers.items()
    }
    owner = JobOwner(
        "agent", _sandbox_role(world.settings, role, task_role), profile.name, route.base_url, request
    )
    sandboxes = world.sandboxes if world.sandboxes and world.sandboxes.applies_to(owner) else None
    guarded = world.settings.permissions.in_force is not None
    if guarded:
        if not profile.capabilities.approvals:
            raise BernsteinError(f"{profile.name} cannot be held to a permission mode.")
        paths = _paths(world, name, worktree, environment)
        note = {**note, "guard": {"read_only": read_only, "bridged": bool(sandboxes), "paths": paths}}
    command = adapter.command(
        Launch(
            prompt=prompt,
            worktree=world.workspaces.path(worktree),
            scratch=world.jobs.folder(name) / (SCRATCH if sandboxes else ""),
            signal_dir=world.jobs.signal_folder(name),
            environment=environment,
            model=route.model if profile.capabilities.model else None,
            effort=route.effort if profile.capabilities.effort else None,
            base_url=route.base_url,
            read_only=read_only and profile.capabilities.read_only,
            mcp_servers=servers if profile.capabilities.mcp else {},
            conversation=conversation,
            sandboxed=sandboxes is not None,
            guarded=guarded,
            budgeted=has_budget(world.settings),
        )
    )
    spec = JobSpec(
        command.argv,
        world.workspaces.path(worktree),
        environment | dict(command.environment),
        deadline=timeout
        + world.settings.timeouts.grace
        + DEADLINE_MARGIN
        + waiting_allowance(world.settings),
        files={"prompt": prompt, **command.files},
        stdin="prompt" if command.prompt_on_stdin else None,
        note={**note, "worktree": worktree, "began": world.now(), "began_awake": world.monotonic()},
    )
    return world.jobs.start(name, sandboxes.wrap(name, spec, owner) if sandboxes else spec)


def _sandbox_role(settings: Settings, role: str, task_role: str) -> str:
    """A reviewer, tester or resolver reads the task's text too, so by default it gets the same sandbox."""
    named = settings.sandbox.roles
    return task_role if role not in named and named.get(task_role, NO_SANDBOX) != NO_SANDBOX else role


def _paths(world: World, name: str, worktree: str, environment: Mapping[str, str]) -> dict[str, object]:
    from bernstein.extras.permissions.paths import AgentPaths, known_to_rules

    key = world.environment.get("BERNSTEIN_AUDIT_KEY_PATH")
    paths = AgentPaths(
        worktree=str(world.workspaces.path(worktree)),
        checkout=str(world.repository.root),
        signals=str(world.jobs.signal_folder(name)),
        scratch=str(world.jobs.folder(name)),
        variables=known_to_rules(environment),
        secrets=[os.path.realpath(key)] if key else [],
    )
    return asdict(paths)


def _filled_in(server: McpServer, environment: Mapping[str, str]) -> McpServer:
    values = {name: Template(value).safe_substitute(environment) for name, value in server.env.items()}
    return server.model_copy(update={"env": values})
