"""Which of a session's options it gets, and what the router learns from how that went."""

from dataclasses import replace
from itertools import dropwhile

from bernstein.core import bandit
from bernstein.core import events as ev
from bernstein.core.decision import Decision
from bernstein.core.knowledge import folder_tags
from bernstein.core.model import RunState, SessionState, State, TaskState
from bernstein.core.routing import is_checked, options_for
from bernstein.core.values import FailureKind, Purpose, Routing, Work

# Someone's approval or a reviewer's taste is not a verified outcome.
_UNVERIFIED = frozenset({FailureKind.REVIEW, FailureKind.AGENT_ERROR, FailureKind.UNRESOLVED})


def choose(state: State, name: str, seed: int) -> ev.Routed:
    assert state.run
    run, session = state.run, state.run.sessions[name]
    task, options, mode = run.tasks[session.task], session.options, run.settings.routing.mode
    if len(options) == 1:
        return ev.Routed(task.id, name, options[0])
    situation = situation_of(run, task, session)
    # A model that is paused keeps its tier, so that a pause moves only the tasks that it would have had.
    ladder = options_for(run, task.spec, session.turn.purpose)
    ladder = ladder if set(options) <= set(ladder) else list(options)
    every_arm = [bandit.Arm(route.arm, tier=tier) for tier, route in enumerate(ladder)]
    arms = [it for it, route in zip(every_arm, ladder, strict=True) if route in options]
    learned = bandit.choose(state.experience, situation, arms, seed)
    arm, reason = bandit.by_tier(situation, every_arm)
    if all(it.name != arm for it in arms):
        stronger = dropwhile(lambda it: it.name != arm, every_arm)
        arm, reason = next((it for it in stronger if it in arms), arms[-1]).name, f"{arm} is paused"
    if mode == "bandit" and is_checked(run, task.spec):
        arm, reason = learned.arm, learned.reason
    elif mode == "bandit":
        reason += "; no gate or signal checks this task, so a cheaper model is not risked"
    chosen = next(route for route in options if route.arm == arm)
    return ev.Routed(task.id, name, chosen, Routing(mode, seed, situation, reason, learned))


def situation_of(run: RunState, task: TaskState, session: SessionState) -> bandit.Situation:
    spec = task.spec
    folders = [tag.removeprefix("folder:") for tag in folder_tags(spec.files)[:3]]
    features = (
        f"role:{spec.role}",
        f"complexity:{spec.complexity}",
        f"scope:{spec.scope}",
        *(f"files:{folder}" for folder in folders),
    )
    return bandit.Situation(
        features, tuple(task.tried), max(1, run.attempts_allowed(task) - session.attempt + 1)
    )


def judge(decision: Decision, session: SessionState | None, failure: FailureKind | None) -> None:
    """Record how a session's work turned out. Trouble with a provider never comes here."""
    if session is None or session.route is None or session.judged or session.turn.purpose is not Purpose.WORK:
        return
    run, task = decision.run, decision.run.tasks[session.task]
    verified = failure not in _UNVERIFIED and is_checked(
        run, task.spec, task.checked_by if not failure else None
    )
    situation = situation_of(run, task, session)
    if session.routing:
        situation = replace(situation, tried=session.routing.situation.tried)
    decision.emit(
        ev.AttemptJudged(
            task.id,
            session.id,
            session.route.arm,
            solved=failure is None,
            cost_usd=_cost_of_attempt(run, task, session),
            learned_in=situation if verified else None,
        )
    )


def author(run: RunState, work: Work | None) -> SessionState | None:
    """The session that wrote it. A ref ends with its session's id."""
    return run.sessions.get(work.ref.rpartition("/")[2]) if work and work.ref and run.id in work.ref else None


def credited(run: RunState, task: TaskState) -> SessionState | None:
    """Whose work has landed. If a resolver merged it, that is the last to have worked on it."""
    last = author(run, task.work)
    if last is None or last.turn.purpose is Purpose.WORK:
        return last
    sessions = (run.sessions[name] for name in reversed(task.sessions))
    return next((session for session in sessions if session.turn.purpose is Purpose.WORK), None)


def _cost_of_attempt(run: RunState, task: TaskState, session: SessionState) -> float | None:
    """An attempt that was interrupted has several sessions."""
    parts = [
        other.usage.cost_usd
        for other in map(run.sessions.__getitem__, task.sessions)
        if other is session
        or (task.spec.attempts == 1 and (other.attempt, other.route) == (session.attempt, session.route))
    ]
    known = [cost for cost in parts if cost is not None]
    return round(sum(known), 9) if known else None
