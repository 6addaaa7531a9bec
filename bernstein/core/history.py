"""What one run leaves for the next: what landed, what did not, and how long and how dear attempts are."""

from dataclasses import replace

from bernstein.config.model import Timeouts
from bernstein.core import events as ev
from bernstein.core.bandit import Situation
from bernstein.core.decision import on
from bernstein.core.knowledge import (
    LONGEST_FACT,
    MOST_FACTS,
    MOST_POSTS,
    MOST_SETBACKS,
    FailedAttempt,
    SharedFact,
    fact_hash,
    lesson_from,
)
from bernstein.core.state import NoChange, PastGoal, PastLanding, RunState, SessionState, State, Unlanded
from bernstein.core.statuses import TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import (
    PLANS_GOAL,
    ByHand,
    Failure,
    FailureKind,
    PriorWork,
    Purpose,
    SessionRequest,
    fingerprint,
)
from bernstein.plan.model import Plan, Task, Trust, lowest_trust
from bernstein.text import clip, one_line

REMEMBERED = 50
ENOUGH_TO_ADAPT = 5
COST_WITH_NO_HISTORY = 0.5
REVIEW_SHARE_WITH_NO_HISTORY = 0.5

# The work was finished, and only something outside it kept it from landing.
PARKED = frozenset({FailureKind.TARGET_RED, FailureKind.GATE_BROKEN, FailureKind.NO_VERDICT})
_NOT_THE_ATTEMPTS_FAULT = PARKED | {FailureKind.CONFLICT, FailureKind.NOT_APPROVED}


def remember_attempt(state: State, spec: Task, session: SessionState, ended: ev.AgentEnded) -> None:
    if (cost := ended.usage.cost_usd) is not None and session.request.purpose is Purpose.REVIEW:
        state.review_costs = [*state.review_costs, cost][-REMEMBERED:]
    elif cost is not None:
        route = str(session.route)
        state.costs = [*state.costs, cost][-REMEMBERED:]
        state.costs_by_route[route] = [*state.costs_by_route.get(route, ()), cost][-REMEMBERED:]
    ran_its_course = not ended.failure or ended.failure.kind is FailureKind.TIMEOUT
    if session.request.purpose is Purpose.WORK and ran_its_course:
        size = _size(spec)
        state.durations[size] = [*state.durations.get(size, ()), ended.seconds][-REMEMBERED:]


def remember_landing(state: State, run: RunState, task: TaskState, commit: str) -> None:
    spec = task.spec
    state.unlanded.pop(spec.fingerprint, None)
    state.by_hand.pop(spec.fingerprint, None)
    if task.sessions or task.prior_work.undoes:
        clean = not (task.failed_attempts or task.was_denied or task.prior_work.undoes or task.by_hand)
        state.streaks[spec.role] = state.streaks.get(spec.role, 0) + 1 if clean else 0
    key = f"{spec.fingerprint}@{run.target}"
    earlier = state.landed.pop(task.prior_work.undoes or key, None)
    if not task.prior_work.undoes:
        state.undone.pop(key, None)
        family = _ancestors(run, task), _subtasks(run, task)
        shown = replace(task.evidence, verdict=None), task.author_summary
        state.landed[key] = PastLanding(
            run.id, run.base, spec.id, spec.title, spec.story, commit, task.trust, *family, *shown
        )
    elif earlier:
        state.undone[task.prior_work.undoes] = earlier
        if earlier.author:
            arm, situation = earlier.author
            state.posterior.learn(situation, arm, solved=False, cost=None)


def remember_wait(state: State, task: TaskState, landed_at: float | None) -> None:
    if task.offered_at is not None:
        waited = None if landed_at is None else round(landed_at - task.offered_at, 3)
        state.waits_to_land = [*state.waits_to_land[1 - REMEMBERED :], waited]
    task.offered_at = None


def set_by_hand(state: State, task: TaskState, by_hand: ByHand | None) -> None:
    """It holds for later runs of the task too."""
    task.by_hand = by_hand
    if by_hand:
        state.by_hand[task.spec.fingerprint] = by_hand
    elif state.by_hand:
        state.by_hand.pop(task.spec.fingerprint, None)


def remember_author(state: State, run: RunState, task: TaskState, arm: str, situation: Situation) -> None:
    if landing := state.landed.get(key := f"{task.spec.fingerprint}@{run.target}"):
        state.landed[key] = replace(landing, author=(arm, situation))


def undone_arms(state: State, run: RunState, task: TaskState) -> tuple[str, ...]:
    """The arm that wrote this very task before, if the user took that back."""
    landing = state.undone.get(f"{task.spec.fingerprint}@{run.target}") if state.undone else None
    return (*landing.author[1].tried, landing.author[0]) if landing and landing.author else ()


def remember_no_change(state: State, task: TaskState, commit: str) -> None:
    state.unlanded.pop(task.spec.fingerprint, None)
    state.by_hand.pop(task.spec.fingerprint, None)
    prior = PriorWork(trust=task.trust, evidence=task.evidence, account=task.author_summary, unchanged=True)
    state.unchanged[task.spec.fingerprint] = NoChange(task.id, commit, prior)


def _subtasks(run: RunState, task: TaskState) -> tuple[Task, ...]:
    return tuple(other.spec for other in run.subtasks(task))


def _ancestors(run: RunState, task: TaskState) -> tuple[str, ...]:
    return (task.parent, *_ancestors(run, run.tasks[task.parent])) if task.parent else ()


def remember_failed_attempt(run: RunState, task: TaskState, failure: Failure | None) -> None:
    if failure is None or failure.kind in _NOT_THE_ATTEMPTS_FAULT or not task.attempts:
        return
    failed_attempt = FailedAttempt(
        task.attempts,
        str(run.sessions[task.sessions[-1]].route) if task.sessions else "",
        task.summary,
        failure,
    )
    if not task.failed_attempts or (task.failed_attempts[-1].attempt, task.failed_attempts[-1].failure) != (
        task.attempts,
        failure,
    ):
        task.failed_attempts = [*task.failed_attempts, failed_attempt][-MOST_SETBACKS:]


def remember_lesson(state: State, run: RunState, task: TaskState, at: float) -> None:
    """Once it has landed, no agent needs its failures' output, which is most of a task's size."""
    trust = lowest_trust(task.trust, "first-party")
    task.lesson = lesson_from(
        f"{run.id}/{task.id}", task.spec, task.failed_attempts, task.summary, task.files, trust, at
    )
    task.failed_attempts = [
        replace(it, failure=replace(it.failure, output="", findings=())) for it in task.failed_attempts
    ]
    for fact in filter(None, map(state.facts.get, task.facts)):
        fact.landed = True


@on(ev.FactPublished)
def _fact_published(state: State, run: RunState, published: ev.FactPublished, at: float) -> None:
    name, task = fact_hash(published.text, published.tags), run.tasks.get(published.task)
    trust = lowest_trust(task.trust, "first-party") if task else "operator"
    if name not in state.facts or not state.facts[name].landed:
        state.facts[name] = SharedFact(
            name, published.text, published.tags, run.id, published.task, at, trust, not task
        )
    if task:
        task.facts.append(name)
    if len(state.facts) > MOST_FACTS:
        del state.facts[next(iter(state.facts))]


@on(ev.Posted)
def _posted(state: State, run: RunState, post: ev.Posted, at: float) -> None:
    tags = ("bulletin", *filter(None, [one_line(post.cell or "").lower()[:100]]))
    fact = _as_fact(run, f"{post.kind}: {post.content}", tags, post.author, post.trust, at)
    _keep_post(run, fact.hash, fact)


@on(ev.Progressed)
def _progressed(state: State, run: RunState, news: ev.Progressed, at: float) -> None:
    counts = {
        "% done": news.percent,
        " files changed": news.files_changed,
        " tests passing": news.tests_passing,
    }
    parts = [news.message, *(f"{it:g}{unit}" for unit, it in counts.items() if it is not None), *news.errors]
    if (task := run.tasks.get(news.task)) and any(parts):
        trust, tags = lowest_trust(task.trust, "first-party"), ("progress", task.id.lower())
        _keep_post(run, task.id, _as_fact(run, "; ".join(filter(None, parts)), tags, "its worker", trust, at))


def _as_fact(
    run: RunState, text: str, tags: tuple[str, ...], poster: str, trust: Trust, at: float
) -> SharedFact:
    text, poster = clip(text, LONGEST_FACT), one_line(poster)[:100] or "a client"
    return SharedFact(fact_hash(text, tags), text, tags, run.id, "", at, trust, True, poster)


def _keep_post(run: RunState, key: str, fact: SharedFact) -> None:
    run.posts.pop(key, None)
    run.posts[key] = fact
    if len(run.posts) > MOST_POSTS:
        del run.posts[next(iter(run.posts))]


def remember_unlanded(state: State) -> None:
    state.unlanded = unlanded(state)


def unlanded(state: State) -> dict[str, Unlanded]:
    """Every task, of this run or an earlier one, that has unlanded work or was steered, split or dead-lettered."""
    found = dict(state.unlanded)
    for task in state.run.tasks.values() if state.run else ():
        assert state.run
        if task.status is TaskStatus.CLOSED:
            continue
        subtasks = _subtasks(state.run, task)
        if task.refs or task.notes or subtasks or task.status is TaskStatus.FAILED:
            found[task.spec.fingerprint] = Unlanded(
                state.run.id,
                task.spec,
                task.status,
                task.reason,
                task.attempts,
                _prior_work(state.run, task),
                state.run.target,
                state.run.overrides,
                subtasks,
            )
    return found


def remember_goal(state: State) -> None:
    state.goals = dict(list(_past_goals(state).items())[-REMEMBERED:])


def past_goal(state: State, plan: Plan) -> PastGoal:
    return _past_goals(state).get(_goal_key(plan), PastGoal()) if plan.check_goal else PastGoal()


def _past_goals(state: State) -> dict[str, PastGoal]:
    run = state.run
    if run is None or (goal := run.goals.get(PLANS_GOAL)) is None:
        return state.goals
    added = tuple(run.tasks[name] for name in goal.tasks[len(run.plan.tasks) :])
    # What waits for a cancelled task could never start.
    wanted = () if any(it.status is TaskStatus.CANCELLED for it in added) else added
    key = _goal_key(run.plan)
    others = {name: it for name, it in state.goals.items() if name != key}
    return others | {key: PastGoal(tuple(it.spec for it in wanted), goal.met_at)}


def _goal_key(plan: Plan) -> str:
    return fingerprint([plan.description, [task.fingerprint for task in plan.tasks]])[:24]


def is_parked(task: TaskState) -> bool:
    return task.status is TaskStatus.BLOCKED and task.failure is not None and task.failure.kind in PARKED


def was_not_approved(task: TaskState) -> bool:
    return task.status is TaskStatus.FAILED and bool(
        task.failure and task.failure.kind is FailureKind.NOT_APPROVED
    )


def _prior_work(run: RunState, task: TaskState) -> PriorWork:
    untouched = task.prior_work.finished and not task.queue_number
    verified = task.queue_number > 0 and (
        task.status is TaskStatus.PENDING_APPROVAL or was_not_approved(task)
    )
    finished = untouched or verified or is_parked(task) or task.status is TaskStatus.DONE
    finished |= any(map(_follows_finished_work, task.pending_sessions))
    finished |= any(other.status is not TaskStatus.CLOSED for other in run.subtasks(task))
    if task.needs_no_change:  # That was said of the target as it was then.
        return PriorWork(refs=tuple(task.refs), trust=task.trust, notes=tuple(task.notes), tests=task.tests)
    return PriorWork(
        work=task.work,
        finished=finished,
        failure=task.failure,
        refs=tuple(task.refs),
        waived=task.waivers,
        exact=task.is_exact,
        undoes=task.prior_work.undoes,
        trust=task.trust,
        offers=tuple(task.finished_work),
        notes=tuple(task.notes),
        evidence=task.evidence,
        account=task.author_summary,
        tests=task.tests,
        was_ahead=task.was_ahead,
    )


def _follows_finished_work(request: SessionRequest) -> bool:
    """A review, or a resolver that has yet to begin. The queue will ask for either again."""
    return request.purpose is Purpose.REVIEW or (
        request.purpose is Purpose.RESOLVE and not request.charged and request.route is None
    )


def _size(spec: Task) -> str:
    return "hardest" if spec.scope == "large" and spec.complexity in ("high", "critical") else spec.scope


def timeout_for(state: State, timeouts: Timeouts, spec: Task) -> float:
    """Twice what nine in ten such attempts took, within bounds. A time that the user set stands."""
    size = _size(spec)
    start: float = getattr(timeouts, size)
    if start != Timeouts.model_fields[size].default:
        return start
    seen = sorted(state.durations.get(size, ()))
    if timeouts.adaptive and len(seen) >= ENOUGH_TO_ADAPT:
        start = min(max(2 * seen[len(seen) * 9 // 10], start / 2), start * 4)
    return max(start, 2 * 60 * (spec.estimated_minutes or 0))


def expected_review_cost(state: State) -> float:
    known = state.review_costs
    return sum(known) / len(known) if known else REVIEW_SHARE_WITH_NO_HISTORY * expected_cost(state)


def expected_cost(state: State) -> float:
    return sum(state.costs) / len(state.costs) if state.costs else COST_WITH_NO_HISTORY


@on(ev.WorkDiscarded)
def _discarded(state: State, run: RunState, event: ev.WorkDiscarded, at: float) -> None:
    state.unlanded.clear()
    for task in run.tasks.values():
        task.refs = []
