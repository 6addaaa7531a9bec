"""Adding tasks to the latest run and steering them, from any process. `Tasks.submit` is the one way in."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Any, Literal, TypedDict, Unpack

import orjson

from bernstein.api import client, follow_ups
from bernstein.api.background import Background
from bernstein.api.goals import Goals, Labels, check_goal
from bernstein.api.history import History
from bernstein.api.progress import AddedTasks as AddedTasks
from bernstein.core import events as ev
from bernstein.core.decision import Refused
from bernstein.core.requests import find_task
from bernstein.core.state import RunState
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import PriorWork, slug
from bernstein.errors import InputError, Problem
from bernstein.journal import layout
from bernstein.plan.graph import check_tasks, in_dependency_order
from bernstein.plan.ids import check_ids, normal_name
from bernstein.plan.load import parse_plan
from bernstein.plan.model import EarlierTask, Task, lowest_trust
from bernstein.plan.steps import headline
from bernstein.plan.write import dump_task
from bernstein.redaction import Redactor
from bernstein.runtime import start
from bernstein.runtime.backlog import without
from bernstein.runtime.landed import dependencies_on_branch
from bernstein.runtime.project import Project
from bernstein.runtime.run import Run
from bernstein.text import command

Needs = tuple[str, ...]


@dataclass(frozen=True)
class NewTask:
    """A task on its way in."""

    spec: Task
    labels: Labels = field(default_factory=dict)
    prior_work: PriorWork = field(default_factory=PriorWork)
    id_is_made: bool = False
    """From its title. It gets a suffix if it is taken."""
    warnings: tuple[str, ...] = ()


class TaskChanges(TypedDict, total=False):
    role: str
    priority: int
    model: str | None
    cli: str | None


class Tasks:
    """A method that returns a bool says whether a live run took the request.

    If none did, the request is on record and takes effect when the run is resumed.
    """

    def __init__(self, project: Project, goals: Goals, background: Background, history: History) -> None:
        self._project, self._goals, self._background, self._history = project, goals, background, history
        self._redact = Redactor(project.environment)
        self._on_their_way: set[str] = set()

    def read(
        self,
        step: Mapping[str, Any],
        depends_on: Sequence[str] = (),
        labels: Labels | None = None,
        parents: Sequence[str | None] = (),
    ) -> NewTask:
        """From the fields of a plan's step. It takes on its parents' trust and need for approval."""
        try:
            plan = parse_plan(orjson.dumps({"steps": [step]}).decode(), source="task")
        except InputError as error:
            raise InputError(Problem(it.message, fix=it.fix) for it in error.problems) from None
        spec, above = plan.tasks[0], [find_task(self._project.latest_run(), it) for it in parents if it]
        changes = {
            "depends_on": tuple(dict.fromkeys(map(normal_name, depends_on))),
            "stage": "",
            "trust": lowest_trust(spec.trust, *(parent.trust for parent in above)),
            "approval_required": spec.approval_required or any(it.spec.approval_required for it in above),
        }
        warnings = tuple(warning.removeprefix("task:1: ") for warning in plan.warnings)
        return NewTask(
            spec.model_copy(update=changes), labels or {}, id_is_made="id" not in step, warnings=warnings
        )

    def from_text(self, text: str, labels: Labels, parent: str | None = None, **fields: Any) -> NewTask:
        """For what someone typed: its start is the title."""
        check_goal(text)
        return self.read(
            {"title": headline(text.strip()), "description": text, **fields}, (), labels, [parent]
        )

    async def add(
        self, *tasks: Task, metadata: Mapping[str, Any] | None = None, rename: bool = False
    ) -> list[str]:
        """Add them to the live run, and return their ids once they are on disk. Raises `NoLiveRun`.

        They may wait for each other, for a task of the run, or for one that has landed. With `rename`, an id
        that is taken gets a suffix. `metadata` is JSON of your own, kept with each task.
        If the run refuses one, none is added.
        """
        labels = {"metadata": deepcopy(dict(metadata))} if metadata else {}
        return (await self.submit(*(NewTask(it, labels) for it in tasks), rename=rename)).ids

    async def submit(
        self,
        *new: NewTask,
        if_idle: Literal["refuse", "backlog", "start"] = "refuse",
        rename: bool = False,
        reserved: Collection[str] = (),
        goal: str | None = None,
        check: bool = False,
    ) -> AddedTasks:
        """All of them or none. With no live run it raises `NoLiveRun`, leaves files, or starts one in the background.

        Under a `goal`, which `start` implies, they get a handle, share the first one's labels, and are renamed.
        With `check`, that goal is checked as a whole. No id that is made from a title is one of `reserved`.
        """
        if goal is not None and not new:
            raise InputError("Give at least one task.")
        distinct = _with_distinct_ids(new, reserved)
        by_id = {it.spec.id: it for it in distinct}
        outside = _check_among_themselves([it.spec for it in distinct])
        check_ids(by_id, self._redact)
        if if_idle == "start":
            if not self._project.is_live():
                self._check_before_starting(outside)
            async with self._background.sending():
                return await self._join(by_id, outside, rename, goal or new[0].spec.title, check)
        try:
            return await self._join(by_id, outside, rename, goal, check)
        except client.NoLiveRun:
            if if_idle == "refuse":
                raise
        for it in distinct:
            self.add_to_backlog(it.spec)
        return AddedTasks(list(by_id), None)

    async def follow_up(
        self,
        task: str,
        text: str,
        *,
        id: str | None = None,
        run: str | None = None,
        labels: Labels | None = None,
    ) -> AddedTasks:
        """Ask for more of a task of any run. The new task joins the live run, or one in the background.

        It is told the earlier one's request, diff and closing words, and has its trust and its need for approval.
        """
        if not text.strip():
            raise InputError("The follow-up is empty. Say what you want changed.")
        found = await self._history.run_that_did(task, run)
        earlier = found.tasks[task]
        target = await follow_ups.branch_for(self._project, found, earlier)
        name = follow_ups.free_id(self._project, task) if id is None else id
        new = self.from_text(self._redact(text), labels or {}, id=name)
        new = replace(new, spec=follow_ups.following(new.spec, found, earlier), id_is_made=id is None)
        if id and new.spec.id in (task, *self._project.latest_run().tasks):
            raise InputError(f"There is a task {new.spec.id!r} already. Give this one another id.")
        return await self._send_like(found, target, new, goal=new.spec.title)

    async def join_or_start(self, new: NewTask, request: start.RunRequest) -> Run | None:
        """A task of an earlier run joins a live run with the same target, giving None. Or else this starts one."""
        if self._project.latest_run().target == request.target:
            with suppress(client.NoLiveRun):
                await self.submit(new)
                return None
        return await start.start(self._project, request)

    async def _send_like(
        self, earlier: RunState, target: str, new: NewTask, goal: str | None = None
    ) -> AddedTasks:
        check_ids([new.spec.id], self._redact)
        was_live = self._project.is_live()
        async with self._background.sending(earlier, target):
            if was_live and (live := self._project.latest_run()).target != target:
                raise Refused(
                    f"The live run lands on {live.target}, and this is for {target}. Try again once it has ended."
                )
            added = await self.submit(new, goal=goal)
            if new.prior_work.by_hand:  # It has joined as a person's, who now hands it back.
                await client.tell(self._project, ev.RetryRequested(new.spec.id))
            return added

    def add_to_backlog(self, task: Task) -> None:
        """Leave it as a file, which the live run takes, or else the next."""
        self._project.check_is_user()
        _check_among_themselves([task])
        check_ids([task.id], self._redact)
        disk, file = self._project.disk, f"{layout.BACKLOG_OPEN}/{slug(task.id)}.yaml"
        if disk.size(file):
            raise InputError(f".sdd/{file} already exists. Give this task another id.")
        disk.create()
        disk.write(file, dump_task(task).encode())

    async def edit(self, task: str, **changes: Unpack[TaskChanges]) -> None:
        """Change a task of the live run that no agent has."""
        if others := changes.keys() - TaskChanges.__optional_keys__:
            raise InputError(f"{min(others)} cannot be changed. Only role, priority, model and cli can.")
        spec = find_task(self._project.latest_run(), task).spec
        read = self.read({"title": "Edited", **changes}).spec
        edited = spec.model_copy(update={name: getattr(read, name) for name in changes})
        await client.tell(self._project, ev.TaskEdited(task, edited))

    async def cancel(self, task: str, reason: str = "cancelled by the user") -> bool:
        await self._check_is_current(task)
        return await client.submit(self._project, ev.CancelRequested(task, self._redact(reason)))

    async def suspend(self, task: str) -> bool:
        """End its agent, keeping the work and the conversation, until `retry`."""
        await self._check_is_current(task)
        return await client.submit(self._project, ev.SuspendRequested(task))

    async def retry(self, task: str, guidance: str = "") -> bool:
        """Give a failed task a new set of attempts, or let a blocked one go on. Its agent is told the `guidance`.

        One that an earlier run left joins the live run, or one in the background.
        """
        guidance = self._redact(guidance.strip())
        if task not in self._project.latest_run().tasks:
            return await self._take_up(task, guidance, is_retry=True)
        return await client.submit(self._project, ev.RetryRequested(task, guidance))

    async def steer(self, task: str, message: str) -> bool:
        """Tell its agent something: at once where its CLI allows, and in every later prompt."""
        if not message.strip():
            raise InputError("The message is empty.")
        run = await self._history.run_with(task)
        if run.tasks[task].status is TaskStatus.CLOSED:
            more = command("task follow-up", task, self._redact(message))
            raise Refused(f"{task} is closed, so no agent will work on it again. To ask for more: {more}")
        if run.id != self._project.latest_run().id:
            return await self._take_up(task, self._redact(message))
        return await client.submit(self._project, ev.Steered(task, self._redact(message)))

    async def _check_is_current(self, task: str) -> None:
        if (run := await self._history.run_with(task)).id != self._project.latest_run().id:
            raise _not_current(run, task)

    async def _take_up(self, task: str, message: str, *, is_retry: bool = False) -> bool:
        """With the work, the failure and the user's words that its own run left. Its dependents stay behind."""
        run = await self._history.run_with(task)
        own, notes = run.tasks[task], (message,) if message else ()
        left = self._project.state().unlanded.get(own.spec.fingerprint)
        has_to_wait = any(run.tasks[name].status is not TaskStatus.CLOSED for name in own.spec.depends_on)
        if own.status is TaskStatus.CLOSED or has_to_wait:
            raise _not_current(run, task)
        if (mark := self._project.state().by_hand.get(own.spec.fingerprint)) and mark.done:
            raise Refused(f"{task} was marked as done by {mark.by}.")
        if mark and not is_retry:
            raise Refused(f"{mark.by} has taken {task} over. `{command('task resume', task)}` hands it back.")
        prior = left.prior_work if left else PriorWork(trust=own.trust)
        prior = replace(
            prior, notes=(*prior.notes, *notes), finished=prior.finished and not (notes or mark), by_hand=mark
        )
        met = {name: follow_ups.described(run, run.tasks[name]) for name in own.spec.depends_on}
        await self._send_like(run, run.target, NewTask(without(met, own.spec), prior_work=prior))
        return True

    async def post(self, post: ev.Posted, author_task: str | None = None) -> ev.Posted:
        """Put a note on the live run's bulletin. Returns it as it was recorded."""
        if author_task:
            trust = find_task(self._project.latest_run(), author_task).trust
            post = replace(post, trust=lowest_trust(post.trust, trust))
        await client.tell(self._project, post := replace(post, content=self._redact(post.content)))
        return post

    async def _join(
        self, new: Mapping[str, NewTask], outside: Sequence[str], rename: bool, goal: str | None, check: bool
    ) -> AddedTasks:
        if not self._project.is_live():
            raise client.NoLiveRun
        run = self._project.latest_run()
        met = await self._met_earlier(run, [name for name in outside if name not in run.tasks])
        ordered = in_dependency_order([without(met, it.spec) for it in new.values()])
        if goal is None:
            names = await self._add_in_order(ordered, new, rename)
            return AddedTasks([names[it] for it in new], run.id)
        sent = await self._goals.add(goal, ordered, next(iter(new.values())).labels, check=check)
        names = {spec.id: name for spec, name in zip(ordered, sent.tasks, strict=False)}
        return AddedTasks([names[it] for it in new], run.id, f"{run.id}/{sent.id}")

    async def _add_in_order(
        self, ordered: Sequence[Task], new: Mapping[str, NewTask], rename: bool
    ) -> dict[str, str]:
        """Gives the id that each has in the run."""
        taken, names, claimed = set(map(str.lower, self._project.latest_run().tasks)), {}, set[str]()
        for own in (spec.id for spec in ordered):
            free = (
                it
                for it in _spellings(own)
                if it.lower() not in taken and it not in self._on_their_way and (it == own or it not in new)
            )
            names[own] = name = next(free) if rename or new[own].id_is_made else own
            claimed |= {name} - self._on_their_way
            self._on_their_way.add(name)
        try:
            added = [
                ev.TaskAdded(
                    it.model_copy(update={"id": names[it.id]}),
                    new[it.id].prior_work,
                    labels=dict(new[it.id].labels),
                )
                for it in _with_needs(ordered, lambda needs: tuple(names.get(it, it) for it in needs))
            ]
            if added:
                await client.tell(self._project, added[0] if len(added) == 1 else ev.BatchAdded(tuple(added)))
        finally:
            self._on_their_way -= claimed
        return names

    async def _met_earlier(self, run: RunState, names: Sequence[str]) -> dict[str, EarlierTask]:
        """Raises unless the run's branch holds the work of every one."""
        if not names:
            return {}
        repository, state = self._project.repository, self._project.state()
        met = await dependencies_on_branch(repository, await repository.tip(run.branch), state, names)
        for name in (name for name in names if name not in met):
            if any(it.task == name for it in state.landed.values()):
                raise Refused(
                    f"{name!r} landed in an earlier run, but its work is not on {run.branch}. "
                    "Merge it there, or take it out of `depends_on`."
                )
            find_task(run, name)
        return met

    def _check_before_starting(self, names: Sequence[str]) -> None:
        """No run is started for the sake of a task that could not join it."""
        state = self._project.state()
        latest = state.run.tasks if state.run else {}
        is_running = state.run is not None and state.run.state == "running"
        # Where the latest run has a task of that id, it speaks for it.
        known = {it.task for it in state.landed.values()} - latest.keys()
        known |= {it.id for it in latest.values() if is_running or it.status is TaskStatus.CLOSED}
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"depends_on: {unknown[0][:80]!r} is not in a live run, and has not landed.")


def _not_current(run: RunState, task: str) -> Refused:
    own = run.tasks[task]
    if own.status is TaskStatus.CLOSED:
        undo = f"`{command('undo', task)}` reverts it, and " if own.commit else ""
        more = command("task follow-up", task, "WHAT TO CHANGE")
        return Refused(f"{task} was closed in run {run.id}. {undo}`{more}` asks for more.")
    waits = [name for name in own.spec.depends_on if run.tasks[name].status is not TaskStatus.CLOSED]
    plan = run.plan_of(own)
    source = plan.source if own.in_the_plan or plan is not run.plan else None
    onward = command("task resume", waits[0] if waits else task)
    onward = command("run", source, flags=["--join"]) if waits and source else onward
    why = f" It waits for {waits[0]}." if waits else ""
    return Refused(
        f"{task} was left by run {run.id}, and no agent has it.{why} `{onward}` goes on from there."
    )


def _spellings(name: str) -> Iterator[str]:
    return chain([name], (f"{name}-{number}" for number in count(2)))


def _with_distinct_ids(new: Sequence[NewTask], reserved: Collection[str]) -> list[NewTask]:
    """An id made from a title must not be mistaken for one that the request names."""
    if not any(it.id_is_made for it in new):
        return list(new)
    taken = {*reserved, *(it.spec.id for it in new if not it.id_is_made)}
    taken.update(*(it.spec.depends_on for it in new))
    distinct = []
    for task in new:
        if task.id_is_made:
            taken.add(name := next(it for it in _spellings(task.spec.id) if it not in taken))
            task = replace(task, spec=task.spec.model_copy(update={"id": name}))
        distinct.append(task)
    return distinct


def _check_among_themselves(tasks: Sequence[Task]) -> list[str]:
    """Raises on a bad or repeated id, or a cycle. Returns what they wait for outside the list."""
    own = {task.id for task in tasks}
    check_tasks(_with_needs(tasks, lambda needs: tuple(filter(own.__contains__, needs))))
    lists = {id(task.depends_on): task.depends_on for task in tasks}.values()
    return list(dict.fromkeys(name for needs in lists for name in needs if name not in own))


def _with_needs(tasks: Sequence[Task], change: Callable[[Needs], Needs]) -> list[Task]:
    """Tasks that shared their dependencies go on sharing them."""
    lists = {id(task.depends_on): task.depends_on for task in tasks}
    changed = {key: change(needs) for key, needs in lists.items()}
    return [task.model_copy(update={"depends_on": changed[id(task.depends_on)]}) for task in tasks]
