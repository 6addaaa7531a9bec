"""A goal is checked as a whole."""

from collections.abc import Iterator

from bernstein.core import events as ev
from bernstein.testing.simulation.outcome import Outcome
from bernstein.testing.simulation.project import paths_of


def succeeds_only_if_the_goal_is_met(outcome: Outcome) -> Iterator[str]:
    """An agent must have passed the work of every task of the plan, and of every one that a check added."""
    run, scenario = outcome.final, outcome.scenario
    if not (run and run.state == "succeeded" and scenario.plan.check_goal and scenario.can_review):
        return
    files = outcome.repository.files(outcome.repository.head(run.branch))
    tasks = [it.id for it in scenario.plan.tasks] + [
        it.spec.id for it in outcome.events(ev.TaskAdded) if it.goal
    ]
    paths = [path for task in tasks for path in paths_of(task)]
    passes = (it for it in outcome.goal_checks if it.finished and '"pass"' in it.said)
    if not any(all(it.saw.get(path) == files.get(path) for path in paths) for it in passes):
        yield "the run succeeded, and no check had passed its goal's work"


def checks_a_goal_once_a_round(outcome: Outcome) -> Iterator[str]:
    """No verdict is dropped, and the rounds are bounded."""
    verdicts = [it for it in outcome.goal_checks if it.finished and '"unreadable"' not in it.said]
    recorded = [it for it in outcome.events(ev.GoalChecked) if it.verdict]
    if outcome.final and len(verdicts) != len(recorded):
        yield f"the goal got {len(verdicts)} verdicts, and {len(recorded)} are on record"
    if len(recorded) > outcome.scenario.settings.max_goal_checks:
        yield f"the goal was checked {len(recorded)} times"
