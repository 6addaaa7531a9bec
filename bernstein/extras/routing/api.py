"""Why a task's sessions got the agents that they did."""

from dataclasses import dataclass

from bernstein.core import routing
from bernstein.core.bandit import Estimate
from bernstein.core.requests import find_task
from bernstein.core.state import RunState, SessionState
from bernstein.core.values import Purpose


@dataclass(frozen=True)
class Explanation:
    session: str
    attempt: int
    purpose: Purpose
    chosen: str
    reason: str
    mode: str
    candidates: tuple[Estimate, ...]
    removed: dict[str, str]
    """Candidates that the model policy ruled out, with the reason."""
    bandit_chose: str | None
    regret: float | None
    seed: int | None
    features: tuple[str, ...]


def explain(run: RunState, task: str) -> list[Explanation]:
    sessions = (run.sessions[name] for name in find_task(run, task).sessions)
    return [_explained(run, session) for session in sessions if session.route]


def _explained(run: RunState, session: SessionState) -> Explanation:
    assert session.route
    task, purpose, how = run.tasks[session.task], session.request.purpose, session.routing
    fitting = routing.candidates_for(run.settings, run.overrides, run.candidates, task.spec, purpose)
    fitting = [] if purpose is Purpose.REVIEW else fitting
    return Explanation(
        session=session.id,
        attempt=session.attempt,
        purpose=purpose,
        chosen=session.route.arm,
        reason=how.reason if how else _why_no_choice(run, session, bool(fitting)),
        mode=how.mode if how else run.settings.routing.mode,
        candidates=how.bandit.estimates if how else (),
        removed={it.route.arm: it.removed for it in fitting if it.removed},
        bandit_chose=how.bandit.arm if how else None,
        regret=how.bandit.regret if how else None,
        seed=how.seed if how else None,
        features=routing.situation_of(run, task, session).features,
    )


def _why_no_choice(run: RunState, session: SessionState, had_candidates: bool) -> str:
    spec, purpose = run.tasks[session.task].spec, session.request.purpose
    if purpose is Purpose.REVIEW:
        if run.settings.review.reviewers:
            return "it is the reviewer under `review`"
        return "a review goes to the next stronger model that is available, or else to the author's"
    if session.route == session.request.route:
        return "it goes on from an earlier session"
    if session.route not in routing.options_for(run, spec, purpose) and session.route in routing.fallbacks(
        run.settings
    ):
        return "it is the fallback for a provider that was paused"
    if had_candidates:
        return "it was the only candidate left that the task may have"
    pinned = session.route and session.route.model
    return "its model is pinned" if pinned else "there are no candidates, so the agent uses its own default"
