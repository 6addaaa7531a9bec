"""A person takes a task over, sends their own work through the gates, or says that it was done elsewhere.

While a task has `by_hand`, no agent but a reviewer is started for it, and work that is refused comes back as a
failed task. A retry hands it back to the agents.
"""

from bernstein.core import events as ev
from bernstein.core import landing
from bernstein.core.attempts import taken_over_by
from bernstein.core.decision import Decision, Refused, on
from bernstein.core.history import set_by_hand
from bernstein.core.requests import find_task
from bernstein.core.state import RunState, State
from bernstein.core.statuses import STUCK, WITH_AGENT, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import ByHand, Evidence
from bernstein.text import command, listed


def check_unfinished(task: TaskState) -> None:
    if task.done_elsewhere:
        raise Refused(f"{task.id} is already marked as done.")
    if task.status is TaskStatus.CLOSED or task.landing:
        more = command("task follow-up", task.id, "WHAT TO CHANGE")
        raise Refused(f"{task.id} has landed. `{more}` asks for more.")


def check_ready(task: TaskState, unmet: list[str]) -> None:
    if unmet:
        raise Refused(
            f"{task.id} waits for {listed(unmet)}. Finish that first, or mark it with `{command('task done', unmet[0])}`."
        )


def unmet(run: RunState, task: TaskState) -> list[str]:
    own = [name for name in task.spec.depends_on if run.tasks[name].status is not TaskStatus.CLOSED]
    return own + run.unmet_outside(task)


def check_no_agent(run: RunState, task: TaskState) -> None:
    if run.live_sessions(task.id):
        raise Refused(
            f"An agent is at work on {task.id}. `{command('task checkout', task.id)}` takes it over."
        )


def take_over(decision: Decision, event: ev.TakenOver) -> None:
    run, task = decision.run, find_task(decision.run, event.task)
    check_unfinished(task)
    check_ready(task, unmet(run, task))
    in_review = task.status is TaskStatus.OPEN or task.status in WITH_AGENT
    if task.by_hand and (task.status in STUCK or (task.work and task.work.by and not in_review)):
        return
    decision.emit(event)
    if task.status not in STUCK:
        decision.move(task, TaskStatus.BLOCKED, failure=taken_over_by(event.by))
    decision.stop_sessions(run.live_sessions(task.id))


@on(ev.TakenOver)
def _taken_over(state: State, run: RunState, event: ev.TakenOver, at: float) -> None:
    task = run.tasks[event.task]
    set_by_hand(state, task, ByHand(task.id, event.by))
    if task.status is TaskStatus.BLOCKED:  # It must not go on by itself once its first cause has passed.
        task.failure = taken_over_by(event.by)
        task.reason = task.failure.message


def submit(decision: Decision, event: ev.Submitted) -> None:
    run, task = decision.run, find_task(decision.run, event.task)
    check_unfinished(task)
    check_ready(task, unmet(run, task))
    check_no_agent(run, task)
    decision.emit(event)
    decision.queue(task, event.work)


@on(ev.Submitted)
def _submitted(state: State, run: RunState, event: ev.Submitted, at: float) -> None:
    task = run.tasks[event.task]
    set_by_hand(state, task, ByHand(task.id, event.work.by))
    _forget_the_agents_work(task)
    task.refs += filter(None, [event.work.ref])
    run.answered_since_end = run.state != "running"


def mark_done(decision: Decision, event: ev.MarkedDone) -> None:
    task = find_task(decision.run, event.task)
    check_unfinished(task)
    family = _with_open_subtasks(decision.run, task)
    for it in family:
        check_no_agent(decision.run, it)
        if it.status is TaskStatus.DONE:
            raise Refused(f"{it.id} is at the gates. Wait for their verdict, or cancel it first.")
    # The whole comes first, or closing its last part would send it to the gates.
    for it in family:
        decision.emit(ev.MarkedDone(it.id, event.by, event.note))
        decision.move(it, TaskStatus.CLOSED)
    landing.release_dependents(decision, task)


def _with_open_subtasks(run: RunState, task: TaskState) -> list[TaskState]:
    parts = (it for it in run.subtasks(task) if it.status is not TaskStatus.CLOSED)
    return [task, *(it for part in parts for it in _with_open_subtasks(run, part))]


@on(ev.MarkedDone)
def _marked_done(state: State, run: RunState, event: ev.MarkedDone, at: float) -> None:
    task = run.tasks[event.task]
    set_by_hand(state, task, ByHand(task.id, event.by, done=True, note=event.note))
    _forget_the_agents_work(task)
    # A closed task's refs are dropped, and this work has not landed.
    task.work, task.refs, task.failure, task.summary = None, [], None, event.note
    state.unlanded.pop(task.spec.fingerprint, None)


def _forget_the_agents_work(task: TaskState) -> None:
    """Nothing that was said or shown of it holds for a person's."""
    task.evidence, task.summary, task.author_summary, task.handover = Evidence(), "", "", None
    task.pending_sessions, task.finished_work, task.cut_by_budget = [], [], []
    task.files = task.checked_by = ()


@on(ev.EarlierTaskMarked)
def _earlier_task_marked(state: State, run: RunState, event: ev.EarlierTaskMarked, at: float) -> None:
    state.by_hand[event.fingerprint] = event.by_hand
    if event.by_hand.done:
        state.unlanded.pop(event.fingerprint, None)
