"""A run that is one part of a larger one, as in each repository of a plan that has several.

It knows of the other parts only what it is told: how the tasks that it waits for stand, what they have spent, and
when it may start an agent.
"""

from bernstein.core import attempts, scheduler
from bernstein.core import events as ev
from bernstein.core.decision import Decision, Refused, on
from bernstein.core.state import RunState, State
from bernstein.core.statuses import TaskStatus
from bernstein.plan.model import lowest_trust


def outside_task_moved(decision: Decision, event: ev.OutsideTaskMoved) -> None:
    run = decision.run
    decision.emit(event)
    waiters = [task for task in run.tasks.values() if event.name in run.outside_needs(task)]
    decision.check_dependencies(task.id for task in waiters)
    for task in waiters:
        if task.status is TaskStatus.PLANNED:
            attempts.begin(decision, task)


@on(ev.OutsideTaskMoved)
def _outside_task_moved(state: State, run: RunState, event: ev.OutsideTaskMoved, at: float) -> None:
    run.outside[event.name] = event
    if event.landed and event.landed.trust != "operator":
        for task in (it for it in run.tasks.values() if event.name in run.outside_needs(it)):
            task.trust = lowest_trust(task.trust, event.landed.trust)


@on(ev.SpentOutside)
def _spent_outside(state: State, run: RunState, event: ev.SpentOutside, at: float) -> None:
    run.spent_outside = event


def agent_offered(decision: Decision, event: ev.AgentOffered) -> None:
    """An offer is taken at once or not at all, so none has to be taken back."""
    chosen = scheduler.next_session(decision.state, decision.run, decision.now)
    if chosen is None:
        raise Refused("No task can use an agent now.")
    decision.emit(event)
    scheduler.open_session(decision, *chosen)
