"""Grading a change, in a second repository that is made only once its agents have ended."""

import itertools
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

import anyio

from bernstein.config.model import Overrides, Settings
from bernstein.core.values import Route
from bernstein.environments.contract import SetupFailed
from bernstein.errors import BernsteinError, DiskFull
from bernstein.extras.measure.evaluation.repositories import START, CaseRepository
from bernstein.extras.measure.evaluation.results import JudgeVerdict
from bernstein.extras.measure.evaluation.suites import Case
from bernstein.extras.measure.throwaway import scratch
from bernstein.git.repository import Repository
from bernstein.plan.model import Task
from bernstein.runtime.ports import World
from bernstein.runtime.project import Project
from bernstein.runtime.prompts.sections import (
    Audience,
    added_sections,
    as_text,
    filter_at,
    join,
    section,
    task_section,
    whole_diff,
    whole_skill,
)
from bernstein.runtime.session.ask_agent import ask_agent
from bernstein.runtime.session.replies import read_verdict
from bernstein.runtime.session.review import VERDICT_FORMAT
from bernstein.runtime.shell import run_shell
from bernstein.runtime.workspaces import set_up
from bernstein.text import clip

PREFIX = "bernstein-eval-"
_WORKTREE, _JUDGE = "gate-0", "judge"


@dataclass(frozen=True)
class FailedCheck:
    reason: str
    output: str


class Grader:
    """It runs what agents wrote, so it does that as a gate would: in the sandbox, and with no provider's key."""

    def __init__(self, repo: CaseRepository, case: Case, world: World) -> None:
        self.repo, self._case, self.world = repo, case, world
        self.numbers = itertools.count()
        self.commands: dict[str, Path] = {}

    async def hidden_tests(self, commit: str) -> FailedCheck | None:
        assert self._case.test_command
        tested = await self.repo.with_hidden_tests(commit)
        return await self._run("the hidden tests", self._case.test_command, tested, self._case.expect)

    async def gate(self, commit: str) -> FailedCheck | None:
        return await self._run("the gate", self._case.gate, commit, None) if self._case.gate else None

    async def opinion(self, route: Route, commit: str, patch: str) -> JudgeVerdict:
        await self._check_out(commit)
        base = await self.world.repository.resolve(START) or START
        prompt = await _judge_prompt(self._case.task, self.world, route.cli, base, commit, patch)
        answer = await ask_agent(
            self.world, _JUDGE, route, "reviewer", _WORKTREE, prompt, run=_JUDGE, task=self._case.id
        )
        if verdict := None if answer.failure else read_verdict(answer.text):
            return JudgeVerdict(verdict=verdict.decision, reason=verdict.text, cost_usd=answer.usage.cost_usd)
        cause = self.world.redact(answer.failure.message) if answer.failure else "its answer held no verdict"
        return JudgeVerdict(verdict="none", reason=cause, cost_usd=answer.usage.cost_usd)

    async def _check_out(self, name: str) -> None:
        commit = await self.world.repository.resolve(name) or name
        await self.world.workspaces.check_out(_WORKTREE, commit)

    async def _run(self, what: str, command: str, commit: str, expect: str | None) -> FailedCheck | None:
        await self._check_out(commit)
        world, path = self.world, self.world.workspaces.path(_WORKTREE)
        try:
            await set_up(self, _WORKTREE)
        except SetupFailed as error:
            if world.settings.worktree_setup.setup_command:
                raise BernsteinError(f"the setup_command failed for {what}: {error.output[-300:]}") from None
            return FailedCheck(f"{what} could not be set up: {error}", clip(error.output, 4000))
        environment = world.workspaces.environment(_WORKTREE, world.gate_environment)
        # Thousands of tests' names are too long for one argument.
        if len(command.encode()) > 100_000:
            world.workspaces.edit(_WORKTREE, {".hidden-tests.sh": command.encode()})
            command = ". ./.hidden-tests.sh"
        done = await run_shell(self, command, path, environment, self._case.timeout_s)
        if done.exit_code is None:
            reason = f"{what} took more than {self._case.timeout_s:g} s"
        elif done.exit_code:
            reason = f"{what} exited with {done.exit_code}"
        elif expect and expect.strip() not in done.output:
            reason = f"{what} did not print {expect.strip()!r}"
        else:
            return None
        output = world.redact(clip(done.output, 4000))
        last_line = output.strip().rpartition("\n")[2].strip()[:200]
        return FailedCheck(f"{reason}: {last_line}" if last_line else reason, output)


@asynccontextmanager
async def grader_for(
    case: Case, settings: Settings, environment: Mapping[str, str], judge: Route | None = None
) -> AsyncIterator[Grader]:
    with scratch(PREFIX) as folder:
        repo = CaseRepository(Path(folder, "repository"), case, environment)
        await repo.build(settings.worktree_setup, check_out=False)
        with closing(await Repository.discover(repo.path, environment)) as repository:
            project = Project(repository, environment, settings)
            await project.probe_job_host(settings, Overrides())
            if judge:
                await project.fetch_stored_keys()
            available = project.available(settings, Overrides())
            if judge:
                available.check(judge)
            world = project.world(available)
            try:
                yield Grader(repo, case, world)
            finally:
                with anyio.CancelScope(shield=True):
                    await project.jobs.remove(_JUDGE)
                    await world.workspaces.remove(_WORKTREE)


async def flaw_in(case: Case, settings: Settings, environment: Mapping[str, str]) -> FailedCheck | None:
    """Why the case could not tell good work from none."""
    if not case.test_command:
        return FailedCheck("it has no test command", "")
    try:
        async with grader_for(case, case.adapt(settings), environment) as grader:
            if not await grader.hidden_tests(START):
                return FailedCheck("the hidden tests pass before any change", "")
            if found := await grader.gate(START):
                return FailedCheck(f"before any change, {found.reason}", found.output)
            if not case.has_reference:
                return FailedCheck("it fails before, but has no reference to show that it can pass", "")
            solved = await grader.repo.reference()
            if found := await grader.hidden_tests(solved) or await grader.gate(solved):
                return FailedCheck(f"with the reference, {found.reason}", found.output)
    except DiskFull:
        raise
    except BernsteinError as error:
        return FailedCheck(str(error), "")
    return None


async def _judge_prompt(task: Task, world: World, cli: str, base: str, commit: str, diff: str) -> str:
    """The judge is told nothing of any tests."""
    changes = await world.repository.diff(base, commit)
    files = [path for it in changes for path in (it.path, it.old_path) if path]
    audience = Audience(cli, base, await filter_at(world, base), files, checked_out=commit)
    return join(
        section("Your role", whole_skill(world, "reviewer")),
        as_text(await added_sections(world, audience)),
        task_section(task),
        section("The change", whole_diff(diff)),
        section("Your verdict", VERDICT_FORMAT),
    )
