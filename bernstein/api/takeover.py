"""A person takes a task over, and hands it back or says that it is done."""

import contextlib
import re
import secrets
import shlex
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path

from bernstein.adapters.registry import Registry
from bernstein.api import client
from bernstein.api.edits_left import edits_left
from bernstein.api.history import History
from bernstein.api.tasks import NewTask, Tasks
from bernstein.config.model import Overrides, Settings
from bernstein.core import budget, takeover
from bernstein.core import events as ev
from bernstein.core.decision import Refused
from bernstein.core.state import RunState, SessionState
from bernstein.core.statuses import MOVING, UNDER_WAY, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import ByHand, FailureKind, PriorWork, Purpose, Work, slug
from bernstein.environments.contract import SetupFailed
from bernstein.errors import BernsteinError
from bernstein.git.repository import WORK_REFS
from bernstein.journal.lock import AlreadyRunning
from bernstein.plan.model import Plan
from bernstein.redaction import Redactor
from bernstein.runtime import start
from bernstein.runtime.context import Packages
from bernstein.runtime.credentials import Credentials
from bernstein.runtime.hand_edits import HandEdits, commit_of
from bernstein.runtime.landed import dependencies_on_branch
from bernstein.runtime.needs import Action, Need
from bernstein.runtime.preflight.gates import outside_a_run
from bernstein.runtime.project import Project, login_name
from bernstein.runtime.run import Run
from bernstein.runtime.workspaces import combine, prepare
from bernstein.text import clip, command, listed, one_line
from bernstein.workspaces.pool import WorkspacePool
from bernstein.workspaces.task_folders import TaskFolder


@dataclass(frozen=True)
class Submission:
    """What became of the work that a person sent."""

    status: TaskStatus
    commit: str | None
    reason: str | None
    output: str
    """Of the gates that refused it."""
    needs: tuple[Need, ...] = ()
    """Once it has landed: a merge that the target still lacks, and edits that came too late."""


@dataclass(frozen=True)
class Conversation:
    """The command that opens an agent's conversation in a terminal."""

    argv: tuple[str, ...]
    folder: Path
    environment: Mapping[str, str]


@dataclass(frozen=True)
class _Found:
    run: RunState
    task: TaskState
    is_latest: bool


class Takeover:
    """Each method finds its task in the newest run that has it. `by` names the person, by default as git does."""

    def __init__(self, project: Project, tasks: Tasks, history: History) -> None:
        self._project, self._tasks, self._history = project, tasks, history
        self._repository, self._redact = project.repository, Redactor(project.environment)

    async def checkout(self, task: str, *, by: str | None = None) -> Path:
        """A folder with the task's work and its packages. No agent works on the task until `Tasks.retry`."""
        self._project.check_is_user()
        found = await self._find(task)
        if found.task.status is TaskStatus.CLOSED and (path := await self.folder(task)):
            return path  # It was edited further.
        await self._repository.prepare_to_commit()
        await self._check_open(found)
        await self._take(found, await self._person(by))
        return await self.folder(task) or await self._make_folder(await self._find(task))

    async def folder(self, task: str) -> Path | None:
        """The one that the task has now. It changes nothing."""
        found = await self._find(task)
        edits = self._edits(found)
        folder = await edits.current(found.task)
        return edits.workspaces.path(folder.name) if folder else None

    async def conversation(self, task: str) -> Conversation:
        """For a task that is checked out. Raises, saying why, if its agent's conversation cannot be opened."""
        self._project.check_is_user()
        found = await self._find(task)
        settings, folder = self._settings(found), await self._folder_of(found)
        session = _last_author(found)
        if not (session and session.route):
            raise BernsteinError(f"No agent of run {found.run.id} has worked on {task}.")
        profile, name = Registry(settings).get(session.route.cli).profile, session.conversation or ""
        way, why = profile.interactive, None
        if way is None:
            why = f"{profile.name} has no way to resume a conversation that Bernstein started"
        elif not re.fullmatch(r"\w[\w.:-]*", name):
            why = f"{profile.name} did not say which conversation it had"
        elif settings.sandbox.in_use or self._project.job_host(settings).address:
            why = "its agent ran in a sandbox or on another machine, and would not be confined here"
        elif session.route.base_url:
            why = f"it was held with {session.route.base_url}, and would now be sent to {profile.provider}"
        elif way.same_folder and session.worktree != folder.name:
            why = f"{profile.name} only resumes one in the folder where it began, which was in use"
        if why or way is None:
            raise BernsteinError(
                f"The conversation cannot be opened: {why}. Start an agent in that folder yourself. "
                f"`{command('logs', task)}` shows what was said."
            )
        if not (program := self._project.which(profile.binary)):
            raise BernsteinError(f"{profile.binary} is not installed. To get it: {profile.install}")
        pool, environment = self._project.workspaces(settings), self._project.environment
        unwanted = Credentials(settings, environment).withheld(profile, session.route)
        own = {key: value for key, value in environment.items() if key not in unwanted}
        argv = (program, *(it.format(conversation=name) for it in way.arguments))
        return Conversation(argv, pool.path(folder.name), pool.environment(folder.name, own))

    async def submit(self, task: str, message: str = "", *, by: str | None = None) -> Run | None:
        """Send the folder's files through the gates: the live run's, giving None, or else those of a run
        that this resumes or starts. `message` is for the commit.
        """
        self._project.check_is_user()
        found = await self._find(task)
        for need in await self.edits_left(task):
            raise Refused(
                f"{task} is closed, so your further edits cannot be submitted. They are safe: {need.text}."
                f"\n  {need.actions[0]}"
            )
        if not (found.is_latest and found.task.landing and found.task.work and found.task.work.by):
            await self._check_open(found)
            if found.task.failure and found.task.failure.kind is FailureKind.SUSPENDED:
                await self._until_its_agents_end(found)
            work, sent = await self._collect(await self._find(task), message, await self._person(by))
            if found.is_latest:
                await client.submit(self._project, ev.Submitted(task, work))
            run = None if found.is_latest else await self._submit_alone(found, work)
            # Only now, or a submit that was refused would let the folder go when an earlier one lands.
            self._edits(found).workspaces.keep(sent)
            if not found.is_latest:
                return run
        try:
            if not await self._is_taken_by_a_run(task):
                self._say_who_else_goes_on()
                return await start.resume(self._project, Overrides(), stay_open=False)
        except AlreadyRunning:
            if not self._project.is_live():
                raise
        return None

    async def verdict(self, task: str) -> Submission:
        """Waits until the task has been through the gates and any review, or no run is live."""
        async for _ in self._history.changes(until_idle=True):
            if (await self._find(task)).task.status not in MOVING:
                break
        found = await self._find(task)
        state = found.task
        failure = state.failure if state.reason and state.status is not TaskStatus.PENDING_APPROVAL else None
        output = failure.output if failure else ""
        if failure and failure.kind is FailureKind.CONFLICT:
            output += (
                f"\nIn the folder, commit your files, run `git merge {await self._tip(found)}` "
                "and resolve the conflict."
            )
        needs = await self.edits_left(task)
        if state.status is TaskStatus.CLOSED and (run := found.run).diverted:
            merge = shlex.join(["git", "-C", str(self._repository.root), "merge", run.branch])
            action = Action(merge, "once your own changes are committed")
            needs.insert(
                0, Need("merge", None, f"it is on {run.branch}, and not yet on {run.target}", (action,))
            )
        return Submission(state.status, state.commit, state.reason, output.strip(), tuple(needs))

    async def edits_left(self, task: str) -> list[Need]:
        """Of a task that is closed: what its folder has that never landed."""
        return await edits_left(self._project, (await self._find(task)).run, task)

    async def done(self, task: str, note: str = "", *, by: str | None = None) -> bool:
        """Close a task whose work was done elsewhere. Nothing is verified. Says whether a live run took it."""
        self._project.check_is_user()
        found, by, note = await self._find(task), await self._person(by), clip(self._redact(note), 2000)
        self._check_unfinished(found)
        if not found.is_latest:
            mark = ByHand(task, by, done=True, note=note)
            return await client.submit(self._project, ev.EarlierTaskMarked(found.task.spec.fingerprint, mark))
        if found.task.status in UNDER_WAY:
            await self._take(found, by)
        await self._until_its_agents_end(found)
        return await client.submit(self._project, ev.MarkedDone(task, by, note))

    async def _find(self, task: str) -> _Found:
        run = await self._history.run_with(task)
        return _Found(run, run.tasks[task], run.id == self._project.latest_run().id)

    def _check_unfinished(self, found: _Found) -> None:
        by_hand = self._project.state().by_hand.get(found.task.spec.fingerprint)
        takeover.check_unfinished(found.task if found.is_latest else replace(found.task, by_hand=by_hand))

    async def _check_open(self, found: _Found) -> None:
        self._check_unfinished(found)
        unmet = takeover.unmet(found.run, found.task)
        if unmet and not found.is_latest:  # They may have been finished since.
            state, tip = self._project.state(), await self._tip(found)
            met = await dependencies_on_branch(self._repository, tip, state, unmet)
            unmet = [name for name in unmet if name not in met]
        takeover.check_ready(found.task, unmet)

    async def _take(self, found: _Found, by: str) -> None:
        name, key = found.task.id, found.task.spec.fingerprint
        if found.is_latest:
            await client.submit(self._project, ev.TakenOver(name, by))
            await self._until_its_agents_end(found)
        elif key not in self._project.state().by_hand:
            await client.submit(self._project, ev.EarlierTaskMarked(key, ByHand(name, by)))

    async def _until_its_agents_end(self, found: _Found) -> None:
        def has_agent() -> bool:
            run = self._project.latest_run()
            return run.id == found.run.id and bool(run.live_sessions(found.task.id))

        if not has_agent():
            return
        self._project.on_progress(f"Waiting for the agent of {found.task.id} to stop...")
        async for _ in self._history.changes(until_idle=True):
            if not has_agent():
                return
        async with self._project.journal() as journal:  # Its orchestrator was killed.
            await start.stop_abandoned(self._project, journal)

    def _say_who_else_goes_on(self) -> None:
        run = self._project.latest_run()
        others = [it.id for it in run.task_index.having(TaskStatus.OPEN)]
        if others and not budget.exhausted_budget(run, time.time()):
            self._project.on_progress(f"The run is resumed, so agents also go on with {listed(others)}.")

    async def _is_taken_by_a_run(self, task: str) -> bool:
        """A run that is ending has the lock for a moment longer, but lands nothing more."""
        run = self._project.latest_run()
        if run.tasks[task].status is not TaskStatus.DONE:
            return True
        if run.state != "running":
            await self._history.until_idle()
        return self._project.is_live()

    async def _make_folder(self, found: _Found) -> Path:
        project, task, settings = self._project, found.task, self._settings(found)
        pool, tip = project.workspaces(settings), await self._tip(found)
        await project.probe_job_host(settings, Overrides())
        async with outside_a_run(project, settings, pool) as host:
            if path := await self.folder(task.id):  # Another command was quicker.
                return path
            folder = self._reserve(found, pool)
            work = task.work if commit_of(task.work) else task.tests
            if work and not await self._repository.is_whole(work):
                project.on_progress(f"warning: git no longer has the work of {task.id}, so it starts afresh.")
                work = None
            begun = await combine(host.world, tip, work) if work else None
            conflicts = (*begun.conflicts, *work.conflicts) if begun and work else ()
            tree = begun.tree if begun else await self._repository.tree_of(tip)
            try:
                packages: Packages = "commit" if conflicts else "tree"
                warnings = await prepare(host, folder.name, tip, tree, packages, to_mend=True)
            except SetupFailed as error:
                await pool.check_out(folder.name, tip, tree)
                warnings = [f"its packages could not be installed: {error}"]
            for warning in warnings:
                project.on_progress(f"warning: {warning}")
            if conflicts:
                project.on_progress(f"The work conflicts with the target in {listed(sorted({*conflicts}))}.")
            session, tool_files = _last_author(found), tuple[str, ...]()
            with contextlib.suppress(BernsteinError):  # The agent may be out of the settings by now.
                if session and session.route:
                    tool_files = Registry(settings).get(session.route.cli).profile.tool_files
            follows = (commit_of(task.work),)
            pool.keep(
                replace(folder, at=time.time(), base=tip, given=tree, follows=follows, tool_files=tool_files)
            )
        return pool.path(folder.name)

    def _reserve(self, found: _Found, pool: WorkspacePool) -> TaskFolder:
        """Its agent's own workspace if no run can be using it, since some CLIs find a conversation by its folder."""
        spec, session = found.task.spec, _last_author(found)
        for half_made in (it for it in pool.task_folders() if not it.given):
            pool.let_go(half_made.name)
        own = (
            session.worktree
            if session and session.worktree and re.fullmatch(r"agent-\d+", session.worktree)
            else None
        )
        for name in chain(filter(None, [own]), (f"task-{number}" for number in count(1))):
            if not pool.is_task_folder(name):
                # The note comes first, so that a run which starts after this look sees it.
                pool.keep(folder := TaskFolder(name, spec.id, spec.fingerprint, time.time()))
                if name != own or not (self._project.is_live() or self._project.latest_run().agents):
                    return folder
                pool.let_go(name)
        raise AssertionError

    async def _collect(self, found: _Found, message: str, by: str) -> tuple[Work, TaskFolder]:
        """With the folder's note as it is to be once the work is on record."""
        name, edits = found.task.id, self._edits(found)
        if found.is_latest:
            takeover.check_no_agent(found.run, found.task)
        await self._repository.prepare_to_commit()
        folder = await self._folder_of(found)
        ref = f"{WORK_REFS}/{found.run.id}/{slug(name)}.by-hand-{secrets.token_hex(4)}"
        contents = await edits.read(folder, ref=ref, tip=await self._tip(found))
        left_out = contents.left_out or (contents.ignored and f"git ignores {listed(contents.ignored)}")
        if (work := contents.work) is None:
            elsewhere = f"If the task was done elsewhere, mark it with `{command('task done', name)}`"
            why = f"Only its files are sent, and {left_out}" if left_out else elsewhere
            raise Refused(f"{edits.workspaces.path(folder.name)} has no change to submit. {why}.")
        if left_out:
            self._project.on_progress(f"warning: not everything is sent, since {left_out}.")
        edits.workspaces.keep(folder := replace(folder, follows=(*folder.follows, work.commit)))
        work = replace(work, by=by, message=self._redact(message.strip() or work.message))
        return work, replace(folder, sent=contents.tree)

    async def _submit_alone(self, found: _Found, work: Work) -> Run | None:
        """A task of an earlier run joins the live one, or has a run to itself."""
        task, target = found.task, found.run.target
        spec = task.spec.model_copy(update={"depends_on": ()})
        prior = PriorWork(
            work=work,
            finished=True,
            refs=(*task.refs, work.ref or ""),
            waived=task.waived_for_any_work,
            undoes=task.prior_work.undoes,
            trust=task.trust,
            notes=tuple(task.notes),
            by_hand=ByHand(task.id, work.by),
        )
        plan, carried = Plan(name=spec.title, tasks=(spec,)), {spec.id: prior}
        request = start.RunRequest(
            plan, found.run.overrides, target, True, carried, with_backlog=False, anew=True
        )
        return await self._tasks.join_or_start(NewTask(spec, prior_work=prior), request)

    async def _folder_of(self, found: _Found) -> TaskFolder:
        if folder := await self._edits(found).current(found.task):
            return folder
        raise Refused(
            f"{found.task.id} has no folder. `{command('task checkout', found.task.id)}` makes one."
        )

    async def _tip(self, found: _Found) -> str:
        run = found.run
        diverted = found.is_latest and await self._repository.resolve(f"refs/heads/{run.branch}")
        return diverted or await self._repository.tip(run.target)

    def _settings(self, found: _Found) -> Settings:
        """Today's. But work that was done in a sandbox has its packages installed in one."""
        settings, then = self._project.config().settings, found.run.settings.sandbox
        return (
            settings.model_copy(update={"sandbox": then})
            if then.in_use and not settings.sandbox.in_use
            else settings
        )

    def _edits(self, found: _Found) -> HandEdits:
        return HandEdits(self._repository, self._project.workspaces(self._settings(found)))

    async def _person(self, by: str | None) -> str:
        name = by or await self._repository.git.output("config", "user.name", ok=(0, 1)) or login_name()
        return one_line(self._redact(name)).strip()[:100] or "the user"


def _last_author(found: _Found) -> SessionState | None:
    sessions = (found.run.sessions[name] for name in reversed(found.task.sessions))
    return next((it for it in sessions if it.worktree and it.request.purpose is not Purpose.REVIEW), None)
