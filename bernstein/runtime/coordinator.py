"""The coordinator holds the run's state. It hands inputs to the core, has the journal actor write the result,
and then acts.

Its commands only say where to look: each receiver asks for what is true now, so repeating one is safe.
"""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial

import anyio

from bernstein.core import events as ev
from bernstein.core.decide import decide, next_deadline
from bernstein.core.decision import Refused, RunIsOver
from bernstein.core.events import RunEnded
from bernstein.core.routing import waits_for_signals
from bernstein.core.state import RunState, State
from bernstein.core.statuses import SessionStatus, TaskStatus
from bernstein.journal import layout
from bernstein.journal.log import Entry, Journal
from bernstein.runtime import backlog
from bernstein.runtime.context import (
    ASK_TIMEOUT,
    AppendEntries,
    ChooseRoute,
    Context,
    DropRefs,
    LoadState,
    Query,
    Steer,
    StopAgent,
    Submit,
)
from bernstein.runtime.merge_queue import queue_of
from bernstein.runtime.session.actor import Session
from bernstein_actors import Actor, ActorDied, Ref
from bernstein_supervisors import Child, Restart, StartChild, find

# Timers stand still while a laptop sleeps, so a long wait is checked against the wall clock.
LONGEST_TIMER = 5
_ENDS_WORK = (ev.AgentEnded, ev.Verified, ev.Rejected, ev.Landed, ev.GoalChecked)


class _Reminder(Enum):
    FLUSH = auto()
    REISSUE = auto()
    ALARM = auto()


Message = Submit | Query | _Reminder


class Coordinator(Actor[Message]):
    def __init__(self, context: Context) -> None:
        self._context = context
        self._state = State()
        self._unwritten: list[Entry] = []
        self._answers: list[Callable[[], None]] = []
        self._queue_sent: tuple[str, list[int]] | None = None
        self._deadline: float | None = None

    @property
    def _run(self) -> RunState:
        assert self._state.run
        return self._state.run

    async def on_start(self) -> None:
        watching = self.spawn(self._need_the_journal)
        self._state = await self._context.journal.ask(LoadState, timeout=ASK_TIMEOUT)
        watching.cancel()
        for other in (self._context.router, self._context.sessions):
            self.monitor(other, lambda _: _Reminder.REISSUE)
        await self._reissue()

    async def _need_the_journal(self) -> None:
        """The root waits for our start, so it cannot restart a journal that has crashed meanwhile."""
        while self._context.journal.occupied:
            await anyio.sleep(1)
        raise ActorDied("the journal ended while the coordinator was starting")

    async def receive(self, message: Message) -> None:
        match message:
            case Submit(input_events, reply):
                self._allow_for_sleep()
                if any(isinstance(it, _ENDS_WORK) for it in input_events):
                    self._hold_for_the_backlog(len(input_events))
                refusals = [self._decide(input_event) for input_event in input_events]
                if reply:
                    self._once_written(partial(reply.resolve, refusals))
            case Query(read, reply):
                self._once_written(lambda: reply.resolve(read(self._state)))
            case _Reminder.FLUSH:
                await self._flush()
            case _Reminder.REISSUE:
                await self._flush()
                await self._reissue()
            case _Reminder.ALARM:
                self._allow_for_sleep()
                if self._deadline is not None and self._deadline <= self._context.world.now():
                    self._decide(ev.TimePassed())
                self._set_alarm()

    def _allow_for_sleep(self) -> None:
        _, jump = self._context.clock.lap(LONGEST_TIMER)
        if jump and self._deadline is not None and self._run.state == "running":
            self._decide(ev.ClockJumped(round(jump, 3)))

    def _hold_for_the_backlog(self, ending: int) -> None:
        """The last task's end is the run's, and the control actor takes a second to read a new file."""
        run, context = self._run, self._context
        over = (TaskStatus.CLOSED, TaskStatus.FAILED, TaskStatus.CANCELLED)
        is_last = len(run.tasks) - sum(run.task_index.counts[it] for it in over) <= ending
        may_end = is_last and run.with_backlog and not run.stay_open and backlog.HOLD.hold not in run.holds
        if may_end and backlog.has_unread(context.world.disk, context.backlog_read):
            self._decide(backlog.HOLD)

    def _decide(self, input_event: ev.InputEvent) -> Refused | None:
        if isinstance(input_event, ev.REQUESTS) and self._run.state != "running":
            return RunIsOver(f"Run {self._run.id} has ended.")
        now = self._context.world.now()
        try:
            events = decide(self._state, input_event, now)
        except Refused as refusal:
            return refusal
        if events:
            # Behind the mail that is already waiting, so that one write serves it all.
            if not self._unwritten and not self.ref.try_tell(_Reminder.FLUSH):
                self.ref.tell_urgent(_Reminder.FLUSH)
            self._unwritten.append((now, self._run.id, events))
            self._deadline = next_deadline(self._run, now)
        return None

    def _once_written(self, answer: Callable[[], None]) -> None:
        if self._unwritten:
            self._answers.append(answer)
        else:
            answer()

    async def _flush(self) -> None:
        entries, answers, self._unwritten, self._answers = self._unwritten, self._answers, [], []
        if not entries:
            return
        records = await self._context.journal.ask(partial(AppendEntries, entries), timeout=ASK_TIMEOUT)
        for answer in answers:
            answer()
        for record in records:
            await self._act_on(record.event)
        await self._send_queue()
        self._set_alarm()

    async def _act_on(self, event: ev.Event) -> None:
        match event:
            case ev.SessionOpened() | ev.SessionMoved(target=SessionStatus.STARTING | SessionStatus.STOPPING):
                await self._drive(event.session)
            case ev.PlannerOpened() | ev.PlannerStopping() | ev.GoalCheckOpened() | ev.GoalCheckStopping():
                await self._drive_goal_agents()
            case ev.Steered(task, message):
                for session in self._run.live_sessions(task):
                    if ref := find(self._context.sessions, session.id):
                        ref.tell_urgent(Steer(message))
            case ev.TaskMoved(task, target=TaskStatus.CLOSED) if self._run.tasks[task].refs:
                await self._context.workspaces.tell(DropRefs(self._run.tasks[task].refs))

    async def _reissue(self) -> None:
        for name in list(self._run.live):
            await self._drive(name)
        await self._drive_goal_agents()
        await self._send_queue()
        self._deadline = next_deadline(self._run, self._run.last_event_at)
        self._set_alarm()

    async def _drive(self, name: str) -> None:
        context, session = self._context, self._run.sessions[name]
        if session.status is SessionStatus.ROUTING:
            opened = ev.SessionOpened(session.task, name, session.options, session.timeout)
            await context.router.tell(ChooseRoute(opened, waits_for_signals(self._run, session)))
        elif session.status is not SessionStatus.ENDED:
            child = Child(Ref(name), partial(Session, context, name), Restart.TRANSIENT)
            await context.sessions.tell(StartChild(child))
            if session.status is SessionStatus.STOPPING and (ref := find(context.sessions, name)):
                ref.tell_urgent(StopAgent())

    async def _drive_goal_agents(self) -> None:
        for agent in self._run.goal_agents:
            from bernstein.runtime.goal_agents import GoalChecker, Planner  # A plain run never loads them.

            actor = partial(Planner if agent is self._run.planner else GoalChecker, self._context, agent.id)
            await self._context.sessions.tell(StartChild(Child(Ref(agent.id), actor, Restart.TRANSIENT)))
            if agent.stopping and (ref := find(self._context.sessions, agent.id)):
                ref.tell_urgent(StopAgent())

    async def _send_queue(self) -> None:
        queue = queue_of(self._context, self._run)
        shape = queue.branch, [change.queue_number for change in queue.changes]
        if shape != self._queue_sent:
            self._queue_sent = shape
            await self._context.merge_queue.tell(queue)

    def _set_alarm(self) -> None:
        if self._deadline is None or self._run.state != "running":
            self.cancel_timer("alarm")
        else:
            delay = min(max(self._deadline - self._context.world.now(), 0.001), LONGEST_TIMER)
            self.send_after(delay, _Reminder.ALARM, key="alarm")


class JournalActor(Actor[LoadState | AppendEntries]):
    """The only writer of the record during a run."""

    def __init__(self, context: Context, opened: list[Journal]) -> None:
        """`opened` holds the journal as the run's start left it. Only the first incarnation finds it there."""
        self._context = context
        self._untouched = opened.pop() if opened else None
        self._journal: Journal | None = None

    async def receive(self, message: LoadState | AppendEntries) -> None:
        world, feed = self._context.world, self._context.feed
        if isinstance(message, LoadState):
            # A coordinator that crashed may have decided things that were never written.
            self._journal, self._untouched = self._untouched or Journal(world.disk, world.key), None
            await world.disk.sync(layout.LOG)
            feed.publish([], self._journal.position.seq)
            message.reply.resolve(self._journal.state)
        elif self._journal and not message.reply.abandoned:
            records = await self._journal.append(message.entries)
            if not message.reply.abandoned:  # While its asker waits, the state stands still.
                self._journal.checkpoint(closing=any(isinstance(it.event, RunEnded) for it in records))
            feed.publish(records, self._journal.position.seq)
            message.reply.resolve(records)
