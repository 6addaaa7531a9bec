"""`routing explain`: why a task's sessions got the agents that they did."""

from dataclasses import dataclass

import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import json_option, pass_orchestrator
from bernstein.cli.text import money, one_line, say, say_json
from bernstein.core import routing as router
from bernstein.core.bandit import Estimate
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


@click.group()
def routing() -> None:
    """See how the router chooses agents and models."""


@routing.command()
@click.argument("task")
@json_option
@pass_orchestrator
async def explain(orchestrator: Orchestrator, task: str, as_json: bool) -> None:
    """For each of TASK's sessions: the candidates, their estimates and the choice."""
    run = await orchestrator.history.run_that_did(task)
    sessions = (run.sessions[name] for name in run.tasks[task].sessions)
    found = [_explained(run, session) for session in sessions if session.route]
    if as_json:
        say_json(found)
    else:
        say("\n\n".join(map(_drawn, found)) or one_line(f"{task} has not had an agent yet."))


def _drawn(it: Explanation) -> str:
    lines = [f"Attempt {it.attempt} ({it.purpose}): {it.chosen}, because {it.reason}."]
    width = max(map(len, ["candidate", *it.removed, *(row.arm for row in it.candidates)]))
    if it.candidates:
        lines.append(f"    {'candidate':<{width}}  chance      cost  seen")
    for row in it.candidates:
        mark = "*" if row.arm == it.chosen else " "
        lines.append(f"  {mark} {row.arm:<{width}}  {row.chance:>6.0%}  {money(row.cost):>8}  {row.seen:>4}")
    lines += [f"    {name:<{width}}  removed by policy: {why}" for name, why in it.removed.items()]
    if it.bandit_chose:
        shadow = f" The bandit would have chosen {it.bandit_chose}." if it.bandit_chose != it.chosen else ""
        lines.append(f"  Mode {it.mode}, seed {it.seed}, estimated regret {it.regret:.3f}.{shadow}")
        lines.append(f"  Features: {', '.join(it.features)}")
    return "\n".join(lines)


def _explained(run: RunState, session: SessionState) -> Explanation:
    assert session.route
    task, purpose, how = run.tasks[session.task], session.request.purpose, session.routing
    fitting = router.candidates_for(run.settings, run.overrides, run.candidates, task.spec, purpose)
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
        features=router.situation_of(run, task, session).features,
    )


def _why_no_choice(run: RunState, session: SessionState, had_candidates: bool) -> str:
    spec, purpose = run.tasks[session.task].spec, session.request.purpose
    if purpose is Purpose.REVIEW:
        if run.settings.review.reviewers:
            return "it is the reviewer under `review`"
        return "a review goes to the next stronger model that is available, or else to the author's"
    if session.route == session.request.route:
        return "it goes on from an earlier session"
    if session.route not in router.options_for(run, spec, purpose) and session.route in router.fallbacks(
        run.settings
    ):
        return "it is the fallback for a provider that was paused"
    if had_candidates:
        return "it was the only candidate left that the task may have"
    pinned = session.route and session.route.model
    return "its model is pinned" if pinned else "there are no candidates, so the agent uses its own default"
