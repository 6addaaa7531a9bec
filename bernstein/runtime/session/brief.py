"""What a session needs to know of the run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from bernstein.config.model import GateSpec
from bernstein.core.knowledge import FailedAttempt, Lesson, SharedFact, task_tags
from bernstein.core.proof import open_findings
from bernstein.core.sessions import may_split
from bernstein.core.state import RunState, SessionState, State, TaskState
from bernstein.core.statuses import SessionStatus
from bernstein.core.values import FailureKind, Route, Work
from bernstein.core.verdicts import Finding, Proof
from bernstein.extras.knowledge import facts
from bernstein.plan.model import Plan, Task, Trust

MOST_DEPENDENCIES_SHOWN = 30


@dataclass(frozen=True)
class LandedTask:
    """A task that has landed."""

    spec: Task
    summary: str
    files: tuple[str, ...]
    trust: Trust
    lesson: Lesson | None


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
    dependencies: tuple[LandedTask, ...]
    partners: tuple[LandedTask, ...]
    may_split: bool
    gates: tuple[GateSpec, ...]
    trust: Trust
    failed_attempts: tuple[FailedAttempt, ...]
    facts: tuple[SharedFact, ...]
    """Its own and its dependencies', and those that are tagged for it."""
    tests: Work | None
    """Its tester's."""
    proof: tuple[Proof, ...]
    findings: tuple[Finding, ...]
    """Those that a reviewer has to judge."""
    account: str
    parts: tuple[str, ...]
    """The commits of its subtasks."""

    @property
    def role(self) -> str:
        return self.session.role(self.task)


def brief_of(name: str, state: State) -> Brief | None:
    run = state.run
    assert run
    session = run.sessions[name]
    if session.status is SessionStatus.ENDED or session.route is None:
        return None
    task = run.tasks[session.task]

    def neighbours(names: tuple[str, ...]) -> tuple[LandedTask, ...]:
        others = [run.tasks[name] for name in names[:MOST_DEPENDENCIES_SHOWN] if name in run.tasks]
        return tuple(
            LandedTask(other.spec, other.account or other.summary, other.files, other.trust, other.lesson)
            for other in others
        )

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
        gates=run.gates,
        trust=task.trust,
        failed_attempts=tuple(task.failed_attempts) or _from_an_earlier_run(session),
        facts=_facts_for(state, run, task),
        tests=task.tests,
        proof=task.proof,
        findings=tuple(open_findings(task)),
        account=task.account,
        parts=tuple(_commits_of_parts(run, task)),
    )


def _commits_of_parts(run: RunState, task: TaskState) -> Iterator[str]:
    for part in run.subtasks(task):
        yield from _commits_of_parts(run, part)
        yield from filter(None, [part.commit])


def _from_an_earlier_run(session: SessionState) -> tuple[FailedAttempt, ...]:
    failure = session.turn.failure
    return (
        (FailedAttempt(0, "", "", failure),) if failure and failure.kind is not FailureKind.CONFLICT else ()
    )


def _facts_for(state: State, run: RunState, task: TaskState) -> tuple[SharedFact, ...]:
    if not state.facts:
        return ()
    near = (task, *map(run.tasks.__getitem__, task.spec.depends_on))
    tags = [word for tag in task_tags(task.spec) for word in (tag, tag.partition(":")[2])]
    tagged = [fact.hash for fact in facts.tagged(state.facts.values(), [*tags, task.id]) if fact.landed]
    names = dict.fromkeys([*(name for other in near for name in other.facts), *tagged])
    return tuple(state.facts[name] for name in names if name in state.facts)
