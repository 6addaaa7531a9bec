"""The promises that every simulated run must keep. They trust git and the processes over the journal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bernstein.errors import BernsteinError
from bernstein.testing.simulation.checkers import agents, ending, goals, landing, proof, record, routing
from bernstein.testing.simulation.outcome import Outcome

CHECKERS: tuple[Callable[[Outcome], Iterator[str]], ...] = (
    landing.lands_once,
    landing.lands_gated,
    landing.lands_approved,
    landing.lands_after_dependencies,
    landing.lands_in_plan_order,
    landing.blames_only_the_guilty,
    proof.proof_is_true,
    proof.trailers_name_the_proof,
    proof.lands_reviewed,
    proof.findings_land_accepted,
    proof.tests_land_as_written,
    proof.closes_unchanged_only_if_checked,
    proof.finished_work_is_reviewed,
    proof.reviews_once,
    proof.writes_tests_once,
    proof.examines_once,
    routing.weak_models_need_proof,
    routing.learns_only_under_proof,
    routing.last_attempts_get_the_strongest,
    goals.succeeds_only_if_the_goal_is_met,
    goals.checks_a_goal_once_a_round,
    goals.plans_each_goal_once,
    goals.cancelled_goals_start_nothing,
    agents.starts_once,
    agents.pays_once,
    agents.keeps_to_the_limit,
    agents.keeps_to_the_budget,
    agents.pauses_only_the_limited_model,
    agents.keeps_work_apart,
    agents.loses_no_work,
    ending.ends,
    ending.says_why,
    ending.harmless_hazards_cost_nothing,
    ending.only_a_person_says_no,
    ending.leaks_nothing,
    ending.crashes_only_when_made_to,
    record.journal_agrees_with_git,
    record.replays_identically,
    record.views_agree_with_the_journal,
)


@dataclass(frozen=True)
class Violation:
    checker: str
    message: str


def check(outcome: Outcome) -> list[Violation]:
    found = []
    for checker in CHECKERS:
        try:
            found += [Violation(checker.__name__, message) for message in checker(outcome)]
        except BernsteinError as error:
            found.append(Violation(checker.__name__, f"the journal cannot be read: {error} {outcome.errors}"))
    return found
