"""How many agents run, on which model, where, at what cost, and what becomes of their work."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations

from bernstein.core import events as ev
from bernstein.core.statuses import SessionStatus, TaskStatus
from bernstein.core.values import Purpose
from bernstein.testing.simulation.outcome import SimulatedRun
from bernstein.testing.simulation.scenario import MODELS, Hazard, own_command


def starts_once(outcome: SimulatedRun) -> Iterator[str]:
    for session, times in Counter(it.name for it in outcome.all_agents).items():
        if times > 1:
            yield f"{session} was started {times} times"


def pays_once(outcome: SimulatedRun) -> Iterator[str]:
    """Finished work is collected and not ordered again, and all that was spent is on record."""
    if outcome.final:
        endings = outcome.events(ev.AgentEnded)
        interrupted = {it.session for it in endings if it.interrupted and not (it.work and it.work.untried)}
        # A worktree that git cannot commit is set aside, and after a crash that looks like its deletion.
        may_be_gone = outcome.met[Hazard.DELETED_WORKTREE] or outcome.met[Hazard.GIT_ERROR]
        for process in outcome.agents:
            if process.finished and process.name in interrupted and not may_be_gone:
                yield f"{process.name} had finished, and was taken for interrupted"
        spent = sum(process.cost for process in outcome.all_agents)
        recorded = outcome.final.usage.cost_usd or 0
        if abs(spent - recorded) > 1e-6:
            yield f"agents spent ${spent:.2f}, and the run counted ${recorded:.2f}"
        for task in outcome.final.tasks.values():
            if task.attempts - task.attempts_before_retry > outcome.scenario.settings.max_retries + 1:
                yield f"{task.id} had {task.attempts} attempts"


def keeps_to_the_limit(outcome: SimulatedRun) -> Iterator[str]:
    most = limit = outcome.scenario.settings.max_agents
    for process in (agents := [it for it in outcome.all_agents if not it.is_planner]):
        if (running := sum(it.began <= process.began < it.ended for it in agents)) > most:
            yield f"{process.name} made {running} agents, and max_agents is {most}"
    live = 0
    for record in outcome.records:
        match record.event:
            case ev.RunResumed():
                limit = most
            case ev.LimitChanged():
                limit = record.event.limit
            case ev.SessionMoved(target=SessionStatus.ENDED):
                live -= 1
            case ev.SessionOpened(session=name):
                if (live := live + 1) > limit:
                    yield f"{name} made {live} sessions while the limit was {limit}"


def keeps_to_the_budget(outcome: SimulatedRun) -> Iterator[str]:
    """A review is part of the work in flight, so only the hard budget holds it back."""
    settings = outcome.scenario.settings
    budget = min(it or math.inf for it in (settings.budget, settings.hard_budget, settings.daily_budget))
    spent: dict[str, float] = defaultdict(float)
    for event in (record.event for record in outcome.records):
        if isinstance(event, ev.AgentEnded):
            spent[event.task] += event.usage.cost_usd or 0
        elif isinstance(event, ev.GoalChecked | ev.Planned):
            spent[event.goal] += event.usage.cost_usd or 0
        elif isinstance(event, ev.GoalCheckOpened | ev.PlannerOpened):
            if round(sum(spent.values()), 9) >= budget:
                yield f"an agent for {event.goal} was opened with its budget spent"
        elif isinstance(event, ev.SessionOpened):
            reviewing = outcome.run.sessions[event.session].request.purpose is Purpose.REVIEW
            own = math.inf if reviewing else settings.task_budget or math.inf
            limit = settings.hard_budget or math.inf if reviewing else budget
            if round(sum(spent.values()), 9) >= limit or round(spent[event.task], 9) >= own:
                yield f"{event.session} was opened with its budget spent"


def pauses_only_the_limited_model(outcome: SimulatedRun) -> Iterator[str]:
    """Nor is that CLI's model offered again before its limit ends, unless the user resumes the run."""
    limited = {it.name: it for it in outcome.agents if it.limited_until}
    until: dict[tuple[str, ...], float] = {}
    for decision in outcome.decisions:
        refused = None
        for record in decision:
            # A limit that has ended stays ended, even if the clock is then set back.
            until = {model: end for model, end in until.items() if end > record.at}
            match record.event:
                case ev.RunResumed():
                    until.clear()
                case ev.AgentEnded(session=name, interrupted=False) as ended if (
                    name in limited and ended.trouble
                ):
                    refused = limited[name].spec.argv[1]
                    if (end := limited[name].limited_until or 0) > record.at:
                        until[tuple(limited[name].spec.argv[:2])] = end
                case ev.ProviderPaused(provider=name) if refused and not name.endswith(f"/{refused}"):
                    yield f"a limit on {refused} paused {name}"
                case ev.SessionOpened(session=name, options=options):
                    if any((route.cli, route.model or "default") in until for route in options):
                        yield f"{name} was offered a model that had reached its limit"


def keeps_work_apart(outcome: SimulatedRun) -> Iterator[str]:
    """A task that is cancelled or blocked gives up its files at once, while its agent is still being ended."""
    ahead = [{it.task, name} for it in outcome.events(ev.StartedAhead) for name in it.on]
    for first, second in combinations(outcome.agents, 2):
        one, other = (outcome.run.tasks[it.task or ""].spec for it in (first, second))
        rivals = one is not other and (one.alone or other.alone or set(one.files) & set(other.files))
        rivals = rivals and not outcome.ever_stuck & {one.id, other.id} and {one.id, other.id} not in ahead
        if second.began < first.ended and (rivals or first.worktree == second.worktree):
            yield f"{first.name} and {second.name} ran together, with the same files or worktree"
    for process in outcome.jobs.started:
        resets = (tick for tick, name in outcome.worktrees.resets if name == process.worktree)
        if any(process.began < tick < process.ended for tick in resets):
            yield f"{process.worktree} was reset under {process.name}"


def loses_no_work(outcome: SimulatedRun) -> Iterator[str]:
    if not outcome.final:
        return
    for process in outcome.agents:
        if process.wrote and process.wrote not in outcome.worktrees.saved:
            yield f"what {process.name} wrote was never saved"
    for task in outcome.run.tasks.values():
        kept = not task.work or task.work.unchanged or task.work.commit in outcome.repository.refs.values()
        if task.status is not TaskStatus.CLOSED and not kept:
            yield f"the work of {task.id} has not landed, and is under no ref"


def weak_models_need_proof(outcome: SimulatedRun) -> Iterator[str]:
    """Unless the user chose a mode, or the agent has refused the other models. A reviewer may be the author's."""
    if outcome.scenario.settings.routing.mode != "auto" or outcome.met[Hazard.UNKNOWN_MODEL]:
        return
    for process in (it for it in outcome.agents if it.spec.argv[1] == MODELS[0] and it.role != "reviewer"):
        is_author = outcome.run.sessions[process.name].request.purpose is Purpose.WORK
        if not (is_author and _is_provable(outcome, process.task or "", process.began)):
            yield f"{process.name} got the weakest model, with no check that could prove its work"


def learns_only_under_proof(outcome: SimulatedRun) -> Iterator[str]:
    if outcome.scenario.settings.routing.mode != "auto":
        return
    for judged in (it for it in outcome.events(ev.AttemptJudged) if it.learned_in):
        is_proven = not {"signal", "tests_first"}.isdisjoint(outcome.run.tasks[judged.task].proof)
        if not _is_provable(outcome, judged.task, float("inf")) or (judged.solved and not is_proven):
            yield f"the router learned from {judged.session}, which no check of that kind had judged"


def last_attempts_get_the_strongest(outcome: SimulatedRun) -> Iterator[str]:
    """Of those that were free. The user's retry moves the last attempt, so such a task is left out."""
    settings, retried = outcome.scenario.settings, {it.task for it in outcome.events(ev.RetryRequested)}
    if not settings.max_retries and settings.routing.mode != "auto":
        return
    for process in (it for it in outcome.agents if it.task not in retried):
        session = outcome.run.sessions[process.name]
        is_last = session.request.purpose is Purpose.WORK and session.attempt > settings.max_retries
        free = [model for model in MODELS if any(it.model == model for it in session.options)]
        if is_last and free and process.spec.argv[1] != free[-1]:
            yield f"{process.name} was a last attempt, and got {process.spec.argv[1]}"


def _is_provable(outcome: SimulatedRun, task: str, before: float) -> bool:
    tried = (it for it in outcome.jobs.started if it.spec.argv[-1] == own_command(task))
    return bool(outcome.run.tasks[task].tests) or any(
        it.ending.code == 1 and it.ended < before for it in tried
    )
