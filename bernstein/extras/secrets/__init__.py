"""Short-lived secrets for tasks' agents, from Vault or a command."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bernstein.extension import Extension
from bernstein.extras.secrets.names import LEASES, NAME

if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Mapping, Sequence
    from pathlib import Path

    from bernstein.extension import AgentSetup, Observe, PromptSection, SessionWatcher
    from bernstein.process.note import JobNote
    from bernstein.runtime.context import Context
    from bernstein.runtime.ports import Job, Jobs, World
    from bernstein.runtime.preflight.checks import ProposedRun
    from bernstein.runtime.prompts.sections import Audience
    from bernstein.runtime.session.launch import AgentSpec
    from bernstein.runtime.session.watchdog import RunningAgent
    from bernstein.workspaces.collect import Collected


class SecretsExtension(Extension):
    def settings(self) -> Mapping[str, Any]:
        from bernstein.extras.secrets.settings import Secrets

        return {NAME: Secrets}

    async def preflight(self, run: ProposedRun) -> Sequence[str]:
        if run.settings.secrets.grants:
            from bernstein.extras.secrets.preflight import check

            check(run)
        return ()

    async def clean_up(self, root: Path, jobs: Jobs, environment: Mapping[str, str]) -> Sequence[str]:
        if not (root / LEASES).is_dir():
            return ()
        from bernstein.extras.secrets.leases import Leases

        def is_over(session: str) -> bool:
            return not ((job := jobs.attach(session)) and job.alive)

        return await Leases(root, environment).revoke(is_over)

    def observers(self, context: Context) -> Mapping[str, Observe]:
        world = context.world
        if not (world.settings.secrets.grants or (world.repository.root / LEASES).is_dir()):
            return {}
        from bernstein.extras.secrets.broker import revoker

        return {NAME: revoker(world)}

    async def prompt_sections(self, world: World, audience: Audience) -> Sequence[PromptSection]:
        if not (audience.session and world.settings.secrets.grants):
            return ()
        from bernstein.extras.secrets.broker import prompt_sections

        return prompt_sections(world, audience.session)

    async def set_up_agent(
        self, world: World, name: str, agent: AgentSpec, note: JobNote
    ) -> AgentSetup | None:
        if not world.settings.secrets.grants:
            return None
        from bernstein.extras.secrets.broker import issue

        return await issue(world, name, agent, note)

    async def watch_session(self, agent: RunningAgent) -> SessionWatcher | None:
        if NAME in agent.job.note.parts:
            from bernstein.extras.secrets.broker import mask_of

            mask_of(agent.world, agent.name, agent.job.note)
        if not (agent.context and agent.world.settings.secrets.grants):
            return None
        from bernstein.extras.secrets.subtasks import SubtaskCheck

        task = await agent.context.read_run(lambda run: run.tasks[agent.task].spec)
        return SubtaskCheck(agent.world.settings.secrets, task)

    async def wrap_collect(
        self, world: World, name: str, job: Job, collect: Callable[[], Awaitable[Collected]]
    ) -> Collected:
        if NAME not in job.note.parts:
            return await collect()
        from bernstein.extras.secrets.broker import mask_of
        from bernstein.extras.secrets.commits import collect_masked

        return await collect_masked(world, job.note.worktree, mask_of(world, name, job.note), collect)


extension = SecretsExtension()
