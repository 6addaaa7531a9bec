"""The session actor. Restarted, it attaches to its agent again: it never starts a second one."""

import hashlib
from dataclasses import replace
from functools import partial

import anyio

from bernstein.config.model import GateSpec
from bernstein.core import events as ev
from bernstein.core.agent_reports import Usage
from bernstein.core.state import RunState
from bernstein.core.statuses import SessionStatus
from bernstein.core.values import Failure, FailureKind, PromptInput, Purpose, SavedConversation, Work
from bernstein.errors import BernsteinError, DiskFull
from bernstein.gates.catalog import CHECK_VARIABLE, can_be_checked, time_limit
from bernstein.git.repository import BranchGone
from bernstein.journal import codec, layout
from bernstein.process.note import JobNote
from bernstein.runtime.candidates import WORK_LOST
from bernstein.runtime.context import Context, Packages, ReleaseWorkspace, Steer, StopAgent
from bernstein.runtime.hand_edits import HandEdits, is_suspended
from bernstein.runtime.ports import Job, World
from bernstein.runtime.prompts.sections import filter_at, join
from bernstein.runtime.session.collect import collect_result, save_work
from bernstein.runtime.session.earlier_attempts import fit_into_prompt
from bernstein.runtime.session.launch import AgentSpec, launch, our_command
from bernstein.runtime.session.output import AgentOutput
from bernstein.runtime.session.prompt import SessionInput, for_work, session_input
from bernstein.runtime.session.review import for_review
from bernstein.runtime.session.tests_first import try_tests, written_paths
from bernstein.runtime.session.watchdog import (
    INTERRUPTED,
    AgentExit,
    RunningAgent,
    Watchdog,
    exit_of,
    watchers_for,
)
from bernstein.runtime.workspaces import acquire, combine, with_unlanded
from bernstein.workspaces.task_folders import TaskFolder
from bernstein_actors import Actor

LONGEST_VARIABLE = 100_000
"""Linux starts no process with one over 128 KiB."""
_EDITED = (
    "The user has worked on this task by hand. Their edits are among the uncommitted changes: build on them."
)


class WorkLost(Exception):
    """Git no longer has the work that the session was to go on from."""


class NothingToBuildOn(Exception):
    """The unlanded work that the session was to start on does not fit the target."""


class Session(Actor[StopAgent | Steer]):
    def __init__(self, context: Context, name: str) -> None:
        self._context, self._world, self._name = context, context.world, name
        self._stoppable = anyio.CancelScope()
        self._stopping = False
        self._watchdog: Watchdog | None = None
        self._steering: list[str] = []

    async def on_start(self) -> None:
        self.spawn(self._run)

    async def receive(self, message: StopAgent | Steer) -> None:
        if isinstance(message, Steer):
            self._steering.append(message.message)
        else:
            self._stopping = True
            self._stoppable.cancel()
        self._pass_on()

    def _pass_on(self) -> None:
        if self._watchdog and self._steering:
            signals = self._world.jobs.signals(self._name)
            signals.put("COMMAND", "\n".join(filter(None, [signals.take("COMMAND"), *self._steering])))
            self._steering.clear()
        if self._watchdog and self._stopping:
            self._watchdog.end(INTERRUPTED)

    async def _run(self) -> None:
        if given := await self._context.read_state(partial(session_input, self._name)):
            self._stopping |= given.session.status is SessionStatus.STOPPING
            await self._context.submit(await self._carry_out(given))
        # Only now that the result is on record may its traces go.
        self._context.workspaces.tell_urgent(ReleaseWorkspace(self._name))
        await self._world.jobs.remove(self._name)
        self.stop()

    async def _carry_out(self, given: SessionInput) -> ev.AgentEnded:
        ended = partial(ev.AgentEnded, given.task.id, self._name)
        if job := self._world.jobs.attach(self._name):
            return await self._follow(given, job, adopted=True)
        if (tests := given.turn.work) and tests.untried:
            finished = ended(work=replace(tests, untried=False), usage=Usage(cost_usd=0))
            is_whole = await self._world.repository.is_whole(tests)
            return await self._try_tests(given, finished) if is_whole else ended(failure=WORK_LOST)
        if given.session.status is SessionStatus.STARTING:
            try:
                with self._stoppable:
                    job = await start_agent(self._context, given)
            except (DiskFull, BranchGone):
                raise
            except NothingToBuildOn:
                return ended(interrupted=True, usage=Usage(cost_usd=0))
            except WorkLost:
                return ended(failure=WORK_LOST)
            except BernsteinError as error:
                return ended(failure=Failure(FailureKind.SETUP, self._world.redact(str(error))))
        return await self._follow(given, job, adopted=False) if job else ended(interrupted=True)

    async def _follow(self, given: SessionInput, job: Job, *, adopted: bool) -> ev.AgentEnded:
        context, world, name, note = self._context, self._world, self._name, job.note
        watched = job.alive or not adopted
        transcript = layout.transcript(given.run, name)
        output = AgentOutput(world, job, given.route, transcript, _conversation(world, given))
        agent = RunningAgent(world, name, job, output, context, given.task.id)
        owned = given.task.files if given.turn.purpose is Purpose.WORK else ()
        save = partial(save_work, world, given, job)
        watchdog = self._watchdog = Watchdog(
            agent, await watchers_for(agent), given.session.timeout, save, owned
        )
        self._pass_on()
        await context.report(
            ev.AgentStarted(given.task.id, name, job.pid, note.worktree, adopted, note.prompt, note.inputs)
        )
        await watchdog.until_over()

        outcome = exit_of(agent, watchdog.reason, watched=watched)
        if adopted and not world.workspaces.exists(note.worktree):
            # It was deleted while we were away, through no fault of the task.
            outcome = AgentExit(interrupted=True)
        ended = await collect_result(context, given, job, output, outcome)
        if given.turn.purpose is Purpose.TEST:
            ended = await self._try_tests(given, ended)
        ended = watchdog.amend(ended)
        await self._keep_if_suspended(given, note, ended)
        return ended

    async def _keep_if_suspended(self, given: SessionInput, note: JobNote, ended: ev.AgentEnded) -> None:
        def look(run: RunState) -> tuple[bool, Work | None]:
            return is_suspended(run.tasks[given.task.id]), run.tasks[given.task.id].work

        suspended, latest = await self._context.read_run(look)
        if suspended and given.turn.purpose is not Purpose.REVIEW:
            world, task = self._world, given.task
            tool_files = world.adapter(given.route.cli).profile.tool_files
            folder = TaskFolder(note.worktree, task.id, task.fingerprint, world.now(), tool_files=tool_files)
            await HandEdits.of(world).keep(folder, note, [given.turn.work, latest], ended)

    async def _try_tests(self, given: SessionInput, ended: ev.AgentEnded) -> ev.AgentEnded:
        if not ended.work or ended.work.unchanged or ended.failure or ended.interrupted:
            return ended
        self._stoppable = anyio.CancelScope()
        if not self._stopping:
            with self._stoppable:
                work, failure = await try_tests(self._context, given, ended.work)
                return replace(ended, work=work, failure=failure)
        return replace(ended, work=replace(ended.work, untried=True), interrupted=True)


async def start_agent(context: Context, given: SessionInput) -> Job:
    world, session, reviewing = context.world, given.session, given.turn.purpose is Purpose.REVIEW
    prompt, note = await (_prepare_review(world, given) if reviewing else _prepare_work(context, given))
    conversation = _conversation(world, given)
    prefer = conversation.worktree if conversation else None
    # Nothing is installed from files that hold conflict markers.
    packages: Packages = "commit" if note.conflicts else "tree"
    worktree = await acquire(context, session.id, "agent", note.base, note.tree, prefer, packages=packages)
    if given.ahead_of:  # Agents branch from the target and reset to it, and would lose what they build on.
        world.workspaces.move_branch(worktree, given.branch, note.base)
    stored = world.redact(prompt).encode(errors="replace")
    world.disk.write(layout.prompt(given.run, session.id), stored)
    note = replace(note, worktree=worktree, prompt=hashlib.sha256(stored).hexdigest())
    policy = world.settings.roles.get(given.role)
    agent = AgentSpec(
        given.route,
        given.role,
        session.timeout,
        variables={
            "BERNSTEIN_RUN_ID": given.run,
            "BERNSTEIN_TASK_ID": given.task.id,
            "BERNSTEIN_ATTEMPT": str(session.attempt),
            "BERNSTEIN_COMMAND": our_command(),
            CHECK_VARIABLE: _gates_to_check(world, given),
        },
        read_only=reviewing,
        task_role=given.task.role,
        conversation=conversation.id if conversation else None,
        mcp_servers=(*(() if reviewing else given.task.mcp_servers), *(policy.mcp_servers if policy else ())),
    )
    return await launch(world, session.id, agent, prompt + "\n", note)


async def _prepare_work(context: Context, given: SessionInput) -> tuple[str, JobNote]:
    """The prompt of an author, tester or resolver, and what its worktree begins with."""
    world, repository, work = context.world, context.world.repository, given.turn.work
    base, begun = await with_unlanded(context, await repository.tip(given.branch), given.ahead_of), None
    if base is None:
        raise NothingToBuildOn
    work, is_edited = await HandEdits.of(world).for_an_agent(given.task, work, base)
    if work and not await repository.is_whole(work):
        raise WorkLost
    tests = given.tests if given.tests and await repository.is_whole(given.tests) else None
    if earlier := work or tests:
        begun = await combine(world, base, earlier)
        begun = replace(begun, conflicts=tuple(dict.fromkeys((*begun.conflicts, *earlier.conflicts))))
    filters = await filter_at(world, base)
    given = given.filtered(filters)
    attempts = await fit_into_prompt(context, given.task, given.session, given.failed_attempts, base)
    paths = await written_paths(repository, tests) if tests else []
    sections, inputs = await for_work(world, given, context.read_state, base, filters, attempts, begun, paths)
    if is_edited:
        sections, inputs = [*sections, _EDITED], [*inputs, PromptInput("edits", "by the user", "operator")]
    note = JobNote(base=base, inputs=(*given.prompt_inputs, *inputs))
    return join(*sections), replace(note, tree=begun.tree, conflicts=begun.conflicts) if begun else note


async def _prepare_review(world: World, given: SessionInput) -> tuple[str, JobNote]:
    work = given.turn.work
    if work and not work.unchanged and not await world.repository.is_whole(work):
        raise WorkLost
    commit = work.commit if work and not work.unchanged else await world.repository.tip(given.branch)
    return await for_review(world, given, commit), JobNote(base=commit, inputs=tuple(given.prompt_inputs))


def _conversation(world: World, given: SessionInput) -> SavedConversation | None:
    """The one to go on with."""
    earlier, can_resume = given.turn.conversation, world.adapter(given.route.cli).profile.capabilities.resume
    return earlier if earlier and can_resume and earlier.provider == given.route.provider else None


def _gates_to_check(world: World, given: SessionInput) -> str:
    commands = [it.value for it in given.task.signals if it.type == "test_passes"]
    gates = [*filter(can_be_checked, given.gates), *(GateSpec(name="signal", command=it) for it in commands)]
    limited = [
        it.model_copy(update={"timeout_s": time_limit(it, world.settings.quality_gates)}) for it in gates
    ]
    text = codec.dumps(limited).decode()
    return (
        text
        if len(text) < LONGEST_VARIABLE
        else codec.dumps(limited[: len(limited) - len(commands)]).decode()
    )
