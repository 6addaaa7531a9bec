"""What a session needs to know of the run."""

from dataclasses import dataclass, replace

from bernstein.core.model import RunState, SessionState
from bernstein.core.sessions import may_split
from bernstein.core.states import SessionStatus
from bernstein.core.values import Route
from bernstein.plan.model import Plan, Task, Trust

MOST_DEPENDENCIES_SHOWN = 30


@dataclass(frozen=True)
class Neighbour:
    """A task that has landed."""

    spec: Task
    summary: str
    files: tuple[str, ...]
    trust: Trust


@dataclass(frozen=True)
class Brief:
    run: str
    plan: Plan
    branch: str
    session: SessionState
    route: Route
    task: Task
    ticket: int
    notes: tuple[str, ...]
    dependencies: tuple[Neighbour, ...]
    partners: tuple[Neighbour, ...]
    may_split: bool

    @property
    def role(self) -> str:
        return self.session.role(self.task)


def brief_of(name: str, run: RunState) -> Brief | None:
    session = run.sessions[name]
    if session.status is SessionStatus.ENDED or session.route is None:
        return None
    task = run.tasks[session.task]

    def neighbours(names: tuple[str, ...]) -> tuple[Neighbour, ...]:
        others = [run.tasks[name] for name in names[:MOST_DEPENDENCIES_SHOWN] if name in run.tasks]
        return tuple(Neighbour(other.spec, other.summary, other.files, other.trust) for other in others)

    return Brief(
        run=run.id,
        plan=run.plan,
        branch=run.branch,
        session=replace(session),
        route=session.route,
        task=task.spec,
        ticket=task.ticket,
        notes=tuple(task.notes),
        dependencies=neighbours(task.spec.depends_on),
        partners=neighbours(task.conflicts[-1].partners if task.conflicts else ()),
        may_split=may_split(run, task),
    )
