"""Which model gets an attempt, and what the router may learn from it."""

from collections.abc import Iterator

from bernstein.core import events as ev
from bernstein.core.values import Purpose
from bernstein.testing.simulation.outcome import Outcome
from bernstein.testing.simulation.scenario import MODELS, Hazard, own_command


def weak_models_need_proof(outcome: Outcome) -> Iterator[str]:
    """Unless the user chose a mode, or the agent has refused the other models. A reviewer may be the author's."""
    if outcome.scenario.settings.routing.mode != "auto" or outcome.met[Hazard.UNKNOWN_MODEL]:
        return
    for process in (it for it in outcome.agents if it.spec.argv[1] == MODELS[0] and it.role != "reviewer"):
        is_author = outcome.run.sessions[process.name].turn.purpose is Purpose.WORK
        if not (is_author and _is_provable(outcome, process.task or "", process.began)):
            yield f"{process.name} got the weakest model, with no check that could prove its work"


def learns_only_under_proof(outcome: Outcome) -> Iterator[str]:
    if outcome.scenario.settings.routing.mode != "auto":
        return
    for judged in (it for it in outcome.events(ev.AttemptJudged) if it.learned_in):
        is_proven = not {"signal", "tests_first"}.isdisjoint(outcome.run.tasks[judged.task].proof)
        if not _is_provable(outcome, judged.task, float("inf")) or (judged.solved and not is_proven):
            yield f"the router learned from {judged.session}, which no check of that kind had judged"


def last_attempts_get_the_strongest(outcome: Outcome) -> Iterator[str]:
    """Of those that were free. The user's retry moves the last attempt, so such a task is left out."""
    settings, retried = outcome.scenario.settings, {it.task for it in outcome.events(ev.RetryRequested)}
    if not settings.max_retries and settings.routing.mode != "auto":
        return
    for process in (it for it in outcome.agents if it.task not in retried):
        session = outcome.run.sessions[process.name]
        is_last = session.turn.purpose is Purpose.WORK and session.attempt > settings.max_retries
        free = [model for model in MODELS if any(it.model == model for it in session.options)]
        if is_last and free and process.spec.argv[1] != free[-1]:
            yield f"{process.name} was a last attempt, and got {process.spec.argv[1]}"


def _is_provable(outcome: Outcome, task: str, before: float) -> bool:
    tried = (it for it in outcome.jobs.started if it.spec.argv[-1] == own_command(task))
    return bool(outcome.run.tasks[task].tests) or any(
        it.ending.code == 1 and it.ended < before for it in tried
    )
