"""Which agents and models a session may have, which of them it gets, and what the router learns from the result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import dropwhile

from bernstein.config.model import AgentChoice, Overrides, Settings
from bernstein.core import bandit
from bernstein.core import events as ev
from bernstein.core.decision import Decision, Refused, on
from bernstein.core.history import remember_author, undone_arms
from bernstein.core.knowledge import folder_tags
from bernstein.core.state import RunState, SessionState, State, role_for
from bernstein.core.statuses import SessionStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import OUTSIDE, FailureKind, ModelOption, Purpose, Route, RoutingChoice, Work
from bernstein.core.verdicts import PROPOSED_SIGNAL
from bernstein.plan.model import Task
from bernstein.text import listed

# Someone's approval or a reviewer's taste is not a verified outcome.
_UNVERIFIED = frozenset({FailureKind.REVIEW, FailureKind.AGENT_ERROR, FailureKind.UNRESOLVED})
_LEARNING = ("auto", "bandit")


def route_for(settings: Settings, overrides: Overrides, task: Task, purpose: Purpose = Purpose.WORK) -> Route:
    """The most specific pin wins: a flag, the resolver's or tester's role, the step, the task's role, the settings."""
    return pinned(settings, *_pins(settings, overrides, task, purpose))


def _pins(settings: Settings, overrides: Overrides, task: Task, purpose: Purpose) -> list[AgentChoice | None]:
    pins = [settings.roles.get(task.role), AgentChoice(cli=task.cli, model=task.model, effort=task.effort)]
    if purpose in (Purpose.RESOLVE, Purpose.TEST):
        pins.append(settings.roles.get(role_for(task, purpose)))
    return [*pins, AgentChoice(cli=overrides.cli, model=overrides.model)]


def options_for(run: RunState, task: Task, purpose: Purpose) -> list[Route]:
    """What the router chooses from, weakest first. There is nothing for an outside worker's task."""
    pin = route_for(run.settings, run.overrides, task, purpose)
    usable = [it for it in run.candidates if not it.removed and str(it.route) not in run.unknown_models]
    fitting = candidates_for(run.settings, run.overrides, usable, task, purpose) if usable else []
    if fitting or pin.cli == OUTSIDE:
        return [it.route for it in fitting]
    if not pin.model and run.settings.model_policy.has_ceiling:
        # The agent's own default could cost anything, so the refused candidates are all that there is.
        allowed = [it for it in run.candidates if not it.removed]
        return [it.route for it in candidates_for(run.settings, run.overrides, allowed, task, purpose)][:1]
    return [pin]


def candidates_for(
    settings: Settings, overrides: Overrides, candidates: Sequence[ModelOption], task: Task, purpose: Purpose
) -> list[ModelOption]:
    """Those that respect every pin, and that are not the task's reviewer."""
    pins = _pins(settings, overrides, task, purpose)
    pin = pinned(settings, *pins)
    if pin.model or pin.base_url or pin.cli == OUTSIDE:
        return []
    any_agent = not any(it and it.cli not in (None, "auto") for it in pins)
    listed = {pinned(settings, choice).arm for choice in settings.routing.candidates} if any_agent else None
    pinned_too = {name: value for name in ("effort", "api_key_env") if (value := getattr(pin, name))}
    reviewers = named_reviewers(settings, task)
    found = {}
    for it in candidates:
        fits = it.route.arm in listed if listed else it.route.cli == pin.cli
        if fits and not any(same_model(it.route.model, reviewer.model) for reviewer in reviewers):
            own = pinned_too if it.route.cli == pin.cli else {}
            route = it.route.model_copy(update=own) if own else it.route
            found[route] = ModelOption(route, it.removed)
    return list(found.values())


def is_checked(run: RunState, task: Task, passed: Sequence[str] | None = None) -> bool:
    """Whether a gate or a signal judges its work. `passed` narrows the gates to those that did run."""
    gates = (gate for gate in run.gates if gate.required and (passed is None or gate.name in passed))
    return any(gates) or len(task.signals) > len(review_instructions(task))


def pinned(settings: Settings, *pins: AgentChoice | None) -> Route:
    chosen: dict[str, str | None] = {"cli": settings.cli, "model": settings.model, "effort": settings.effort}
    for pin in filter(None, pins):
        if pin.cli not in (None, "auto", chosen["cli"]):
            # A model or an endpoint means nothing to another vendor's CLI.
            chosen = {"cli": pin.cli}
        chosen |= {name: getattr(pin, name) for name in _DETAILS if getattr(pin, name)}
    return Route.model_validate(chosen)


_DETAILS = ("model", "effort", "base_url", "api_key_env")


def fallbacks(settings: Settings) -> list[Route]:
    return [pinned(settings, choice) for choice in settings.fallback]


def wants_review(settings: Settings, task: Task) -> bool:
    return settings.review.in_force != "off" or bool(review_instructions(task))


def named_reviewers(settings: Settings, task: Task) -> list[Route]:
    return [pinned(settings, it) for it in settings.review.reviewers] if wants_review(settings, task) else []


def review_instructions(task: Task) -> list[str]:
    return [signal.value for signal in task.signals if signal.type in ("llm_review", "llm_judge")]


def same_model(first: str | None, second: str | None) -> bool:
    """Also true of an alias and its full name, such as `sonnet` and `claude-sonnet-4-6`."""
    if not first or not second:
        return False
    alias, full = sorted((name.lower().rpartition("/")[2] for name in (first, second)), key=len)
    return alias == full or (alias.isalpha() and alias in full.split("-"))


def is_provable(task: TaskState) -> bool:
    """Whether a check that its author cannot write fails on the target, and so tells right work from wrong."""
    return task.tests is not None or bool(task.signals_tried and task.signals_tried.failing)


def too_weak(run: RunState, task: TaskState, purpose: Purpose, ladder: Sequence[Route]) -> list[Route]:
    """The start of the ladder that lies below its agent's usual model, unless the task could prove such work."""
    if len(ladder) < 2 or not run.settings.routing.follows_proof:
        return []
    # A session opens before its commands are tried, and is held to this again once they have been.
    undecided = task.signals_tried is None and commands_of(task.spec)
    if purpose is Purpose.WORK and (undecided or is_provable(task)):
        return []
    usual = [it.route.model for it in run.candidates if it.route.cli == ladder[0].cli]
    return [route for route in ladder[:-1] if route.model in usual[: len(usual) // 2]]


def commands_of(task: Task) -> list[str]:
    return list(dict.fromkeys(it.value for it in task.signals if it.type == "test_passes"))


def waits_for_signals(run: RunState, session: SessionState) -> bool:
    """Whether its task's signals are to be tried on the target before it is routed."""
    task = run.tasks[session.task]
    if task.signals_tried or session.request.purpose in (Purpose.REVIEW, Purpose.RESOLVE):
        return False
    return bool(commands_of(task.spec) if is_named_at_start(task) else task.spec.signals)


def is_named_at_start(task: TaskState) -> bool:
    """Whether those of its signals that need no process were looked at as the run began."""
    return task.in_the_plan and not task.parent


def signals_tried(decision: Decision, event: ev.SignalsTried) -> None:
    run, task = decision.run, decision.run.tasks[event.task]
    if task.signals_tried:
        raise Refused(f"The signals of {task.id} have been tried.")
    is_first = bool(event.holding) and not holding_signals(run)
    decision.emit(event)
    if is_first:  # The report names the rest together.
        decision.warn(already_hold({task.id: event.holding}))
    for session in run.live_sessions(task.id):
        if session.status is SessionStatus.ROUTING and not _allowed(run, session):
            decision.stop_sessions([session])  # Every model that it may have is paused, so it waits.


@on(ev.SignalsTried)
def _signals_tried(state: State, run: RunState, event: ev.SignalsTried, at: float) -> None:
    run.tasks[event.task].signals_tried = event


def holding_signals(run: RunState) -> dict[str, tuple[str, ...]]:
    trials = (task.signals_tried for task in run.tasks.values())
    return {it.task: it.holding for it in trials if it and it.holding}


def already_hold(signals: Mapping[str, Sequence[str]]) -> str:
    """One sentence for any number of tasks."""
    named = listed([f"{task} ({listed(its, 2)})" for task, its in signals.items()], 3)
    return f"These signals hold before any change, so they cannot show that the task was done: {named}."


def _allowed(run: RunState, session: SessionState) -> list[Route]:
    task, purpose = run.tasks[session.task], session.request.purpose
    weak = too_weak(run, task, purpose, options_for(run, task.spec, purpose))
    return [route for route in session.options if route not in weak or route in fallbacks(run.settings)]


def choose(state: State, name: str, seed: int) -> ev.Routed:
    assert state.run
    run, session = state.run, state.run.sessions[name]
    task, config = run.tasks[session.task], run.settings.routing
    if len(session.options) == 1:
        return ev.Routed(task.id, name, session.options[0])
    options = _allowed(run, session) or session.options  # With none, the session has ended.
    situation = situation_of(run, task, session)
    situation = replace(situation, tried=(*undone_arms(state, run, task), *situation.tried))
    # A model that is left out keeps its tier, so that this moves only the tasks that it would have had.
    ladder = options_for(run, task.spec, session.request.purpose)
    ladder = ladder if set(options) <= set(ladder) else list(options)
    every_arm = [bandit.Arm(route.arm, tier=tier) for tier, route in enumerate(ladder)]
    arms = [it for it, route in zip(every_arm, ladder, strict=True) if route in options]
    learned = bandit.choose(state.posterior, situation, arms, seed)
    arm, reason = bandit.by_tier(situation, every_arm)
    if all(it.name != arm for it in arms):
        is_weak = any(it.arm == arm for it in too_weak(run, task, session.request.purpose, ladder))
        reason = "it is the weakest that the task may have" if is_weak else f"{arm} is paused"
        stronger = dropwhile(lambda it: it.name != arm, every_arm)
        arm = next((it for it in stronger if it in arms), arms[-1]).name
    if config.follows_proof and not (is_provable(task) and session.request.purpose is Purpose.WORK):
        reason += "; no check could prove a cheaper model's work, so none is risked"
    elif config.follows_proof or (config.mode in _LEARNING and is_checked(run, task.spec)):
        arm, reason = learned.arm, learned.reason
    elif config.mode in _LEARNING:
        reason += "; no gate or signal checks this task, so a cheaper model is not risked"
    if arm != arms[-1].name and _is_last_attempt(run, task, session):
        arm, reason = arms[-1].name, "the last attempt gets the strongest model"
        reason += "" if arms[-1] is every_arm[-1] else " that is not paused"
    chosen = next(route for route in options if route.arm == arm)
    return ev.Routed(task.id, name, chosen, RoutingChoice(config.mode, seed, situation, reason, learned))


def _is_last_attempt(run: RunState, task: TaskState, session: SessionState) -> bool:
    if not (session.request.purpose is Purpose.WORK or session.request.charged):
        return False
    # With no retries, this rule would leave nothing of a mode or of candidates that the user chose.
    is_exempt = session.attempt == 1 and not run.settings.routing.follows_proof
    return session.attempt >= run.attempts_allowed(task) and not is_exempt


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


def record_outcome(decision: Decision, session: SessionState | None, failure: FailureKind | None) -> None:
    """Record how a session's work turned out. A provider's error never comes here."""
    if (
        session is None
        or session.route is None
        or session.judged
        or session.request.purpose is not Purpose.WORK
    ):
        return
    run, task = decision.run, decision.run.tasks[session.task]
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
            learned_in=situation if _teaches(run, task, failure) else None,
        )
    )


@on(ev.AttemptJudged)
def _judged(state: State, run: RunState, event: ev.AttemptJudged, at: float) -> None:
    session = run.sessions[event.session]
    session.judged = True
    if not event.solved:
        run.tasks[event.task].tried.append(event.arm)
    elif situation := event.learned_in or (session.routing and session.routing.situation):
        remember_author(state, run, run.tasks[event.task], event.arm, situation)
    if event.learned_in:
        state.posterior.learn(event.learned_in, event.arm, event.solved, event.cost_usd)


def _teaches(run: RunState, task: TaskState, failure: FailureKind | None) -> bool:
    """Under any weaker check, a wrong answer would be learned as a cheap success."""
    # A planner's command that fails reaches the reviewer, and it is still the command that caught the work.
    caught = any(it.check == PROPOSED_SIGNAL for it in task.evidence.findings)
    if failure in _UNVERIFIED and not (failure is FailureKind.REVIEW and caught):
        return False
    if run.settings.routing.follows_proof:
        return is_provable(task) and bool(failure or {"signal", "tests_first"} & set(task.proof))
    return is_checked(run, task.spec, None if failure else task.checked_by)


def author(run: RunState, work: Work | None) -> SessionState | None:
    """The session that wrote it. A ref ends with its session's id."""
    return run.sessions.get(work.ref.rpartition("/")[2]) if work and work.ref and run.id in work.ref else None


def credited(run: RunState, task: TaskState) -> SessionState | None:
    """Whose work has landed. If a resolver merged it, that is the last to have worked on it."""
    last = author(run, task.work)
    if last is None or last.request.purpose is Purpose.WORK:
        return last
    sessions = (run.sessions[name] for name in reversed(task.sessions))
    return next((session for session in sessions if session.request.purpose is Purpose.WORK), None)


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
