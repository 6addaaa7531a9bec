"""Each checker must catch a bug that is planted in the production code."""

from dataclasses import replace
from random import Random

import pytest

from bernstein.core import events as ev
from bernstein.core import goals, landing, plan_ahead, reviews, routing, scheduler
from bernstein.core.decision import REDUCERS, Decision
from bernstein.core.speculative_queue import SpeculativeQueue
from bernstein.core.statuses import TaskStatus
from bernstein.core.tasks import TaskIndex
from bernstein.core.values import Purpose, SessionRequest
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.gates.inputs import Inputs
from bernstein.gates.signals import SignalProof
from bernstein.runtime import merge_queue
from bernstein.runtime.context import GateCache
from bernstein.runtime.coordinator import Coordinator
from bernstein.runtime.hand_edits import HandEdits
from bernstein.runtime.run import Run
from bernstein.runtime.session import actor as session
from bernstein.runtime.session import collect
from bernstein.runtime.session.watchdog import AgentExit
from bernstein.testing.simulation import Hazard, Scenario, check, simulate
from bernstein.testing.simulation.checkers import CHECKERS
from bernstein.workspaces.collect import Collected

PLANTED = []


def caught_by(checker, *hazards, given=lambda settings: True):
    def register(plant):
        PLANTED.append(pytest.param(plant, checker, frozenset(hazards), given, id=plant.__name__))

    return register


def wrap(patch, owner, name, wrapper):
    original = getattr(owner, name)
    patch(owner, name, lambda *args, **options: wrapper(original, *args, **options))


async def nothing(*_):
    return []


@caught_by("lands_once", Hazard.KILL)
def recovery_does_not_look_in_git(patch):
    patch("bernstein.runtime.run.unrecorded_landings", nothing)
    patch("bernstein.runtime.merge_queue.unrecorded_landings", nothing)


@caught_by("pauses_only_the_limited_model", Hazard.MODEL_LIMIT)
def a_model_shares_its_pause_with_its_provider(patch):
    patch("bernstein.core.values.Route.model_at_provider", property(lambda route: route.provider))


@caught_by("lands_gated")
def the_gate_cache_ignores_the_tree(patch):
    for name in ("get", "put"):
        wrap(patch, GateCache, name, lambda call, cache, key, *rest: call(cache, key[1:], *rest))


@caught_by("builds_on_what_landed", Hazard.BAD_WORK, given=lambda settings: settings.plan_ahead)
def an_early_start_is_kept_although_its_dependency_changed(patch):
    patch(plan_ahead, "_why_outdated", lambda *_: None)


@caught_by("early_starts_cost_no_attempt", Hazard.BAD_WORK, given=lambda settings: settings.plan_ahead)
def an_early_start_that_is_given_up_is_charged(patch):
    def settled(state, run, event, at, original=REDUCERS[ev.AheadSettled]):
        attempts = run.tasks[event.task].attempts
        original(state, run, event, at)
        run.tasks[event.task].attempts = attempts

    patch("bernstein.core.decide.REDUCERS", REDUCERS | {ev.AheadSettled: settled})


@caught_by("lands_after_dependencies", given=lambda settings: settings.plan_ahead)
def work_that_was_finished_ahead_does_not_wait(patch):
    patch(plan_ahead, "unlanded_base", lambda *_: {})


@caught_by("lands_gated")
def a_gates_key_leaves_out_one_of_its_inputs(patch):
    wrap(patch, Inputs, "has", lambda has, inputs, path, **how: has(inputs, path, **how) and "t2" not in path)


@caught_by("lands_reviewed")
def any_command_spares_the_review(patch):
    def is_needed(original, run, task):
        return original(run, task) and not reviews.signal_suffices(run, task)

    wrap(patch, reviews, "is_needed", is_needed)


@caught_by("proof_is_true")
def a_signal_is_not_tried_without_the_change(patch):
    async def run(gate, candidate):
        return GateResult(gate.spec.name, GateStatus.PASSED, proves="signal", decisive=True)

    patch(SignalProof, "run", run)


@caught_by("trailers_name_the_proof")
def the_trailer_leaves_out_what_the_gates_proved(patch):
    def final_commit(original, context, change, built, parent, results):
        return original(context, change, built, parent, ())

    wrap(patch, merge_queue, "final_commit", final_commit)


@caught_by("findings_land_accepted", Hazard.FINDING)
def a_pass_accepts_every_finding(patch):
    def ended(original, decision, task, session, input_event):
        every = tuple(it.fingerprint for it in task.evidence.findings)
        original(
            decision, task, session, replace(input_event, verdict=replace(input_event.verdict, accepts=every))
        )

    wrap(patch, reviews, "ended", ended)


@caught_by("tests_land_as_written", Hazard.ALTERED_TESTS)
def an_authors_edits_to_its_tests_are_kept(patch):
    async def with_tests(repository, given, work, dispute):
        return work

    patch(collect, "with_tests", with_tests)


@caught_by("closes_unchanged_only_if_checked", Hazard.HOLLOW_WORK)
def a_claim_that_nothing_needs_changing_is_believed(patch):
    patch(reviews, "unchecked_claim", lambda *_: None)


@caught_by("leaves_a_persons_step_to_them")
def a_step_for_a_person_closes_unasked(patch):
    patch("bernstein.core.approvals.why_start_waits", lambda *_: None)


@caught_by("finished_work_is_reviewed", Hazard.STOP)
def a_drain_starts_no_review(patch):
    patch(scheduler, "to_review", lambda *_: ())


@caught_by("reviews_once", Hazard.KILL, given=lambda settings: settings.review.in_force != "off")
def a_verdict_that_came_unwatched_is_asked_for_again(patch):
    def exit_of(original, *args, **options):
        return original(*args, **options) if options["watched"] else AgentExit(interrupted=True)

    wrap(patch, session, "exit_of", exit_of)


@caught_by("writes_tests_once", Hazard.HOLLOW_WORK)
def a_tester_is_not_told_what_was_wrong(patch):
    def request_session(original, decision, task, turn, *reason):
        original(
            decision, task, replace(turn, failure=None) if turn.purpose is Purpose.TEST else turn, *reason
        )

    wrap(patch, Decision, "request_session", request_session)


@caught_by("examines_once")
def proof_is_sought_again_after_the_review(patch):
    patch(landing.PendingChange, "is_examined", False)


@caught_by("weak_models_need_proof", given=lambda settings: settings.routing.mode == "auto")
def any_command_buys_a_weaker_model(patch):
    patch(routing, "is_provable", lambda task: bool(routing.commands_of(task.spec)))


@caught_by("learns_only_under_proof", given=lambda settings: settings.routing.mode == "auto")
def a_green_suite_teaches_the_router(patch):
    patch(routing, "_teaches", lambda *_: True)


@caught_by("last_attempts_get_the_strongest")
def the_last_attempt_is_routed_like_any_other(patch):
    patch(routing, "_is_last_attempt", lambda *_: False)


@caught_by("succeeds_only_if_the_goal_is_met")
def an_unmet_goal_does_not_fail_the_run(patch):
    patch(goals, "unfinished", lambda run: [])


@caught_by("checks_a_goal_once_a_round")
def a_goals_rounds_are_not_counted(patch):
    def checked(original, decision, goal, proposed):
        original(decision, goal, proposed)
        goal.checks = -9

    wrap(patch, goals, "_add", checked)


@caught_by("plans_each_goal_once")
def a_goal_that_waits_for_its_plan_does_not_keep_the_run_open(patch):
    patch(goals, "_open_planner", lambda decision: None)


@caught_by("cancelled_goals_start_nothing", Hazard.USER_REQUEST)
def a_cancelled_goal_is_planned_all_the_same(patch):
    def emit(original, decision, event):
        if not (isinstance(event, ev.GoalSettled) and event.error):
            original(decision, event)

    wrap(patch, Decision, "emit", emit)


@caught_by("lands_approved", given=lambda settings: settings.approvals.landings)
def nobody_is_asked(patch):
    patch("bernstein.core.approvals.landing_waits", lambda *_: False)


@caught_by("replays_identically", given=lambda settings: settings.max_agents > 1)
def a_decision_depends_on_something_unrecorded(patch):
    dice = Random(0)
    patch(scheduler, "_is_backed_up", lambda run: run.live and dice.random() < 0.5)


@caught_by("lands_after_dependencies")
def dependencies_are_not_counted(patch):
    patch(TaskIndex, "unmet", lambda task_index, name: 0)


@caught_by("lands_in_plan_order", given=lambda settings: settings.merge_queue.deterministic)
def the_queue_goes_by_finishing_order(patch):
    def queued(run):
        return run.task_index.having(TaskStatus.DONE)

    patch(landing, "queued", queued)
    patch("bernstein.runtime.merge_queue.queued", queued)


@caught_by("journal_agrees_with_git")
def a_landing_is_recorded_with_the_wrong_commit(patch):
    def emit(original, decision, event):
        original(
            decision, replace(event, commit=decision.run.base) if isinstance(event, ev.Landed) else event
        )

    wrap(patch, Decision, "emit", emit)


@caught_by("starts_once", Hazard.KILL)
def a_restarted_session_starts_a_new_agent(patch):
    async def carry_out(self, given):
        return await self._follow(given, await session.start_agent(self._context, given), adopted=False)

    patch(session.Session, "_carry_out", carry_out)


@caught_by("pays_once", Hazard.KILL)
def an_agent_that_finished_unwatched_is_not_believed(patch):
    def exit_of(original, *args, **options):
        return original(*args, **options) if options["watched"] else AgentExit(interrupted=True)

    wrap(patch, session, "exit_of", exit_of)


@caught_by("keeps_to_the_limit")
def the_limit_is_off_by_one(patch):
    def dispatch(original, decision):
        decision.run.limit += 1
        original(decision)
        decision.run.limit -= 1

    wrap(patch, scheduler, "dispatch", dispatch)


@caught_by("keeps_to_the_budget", given=lambda settings: settings.budget)
def the_budget_is_ignored(patch):
    patch("bernstein.core.budget.allows_another", lambda *_: True)


@caught_by("keeps_work_apart")
def owned_files_are_ignored(patch):
    patch(scheduler, "overlap", lambda *_: False)


@caught_by("loses_no_work", Hazard.FAILING_AGENT, Hazard.PROVIDER_LIMIT)
def a_failed_agents_work_is_not_saved(patch):
    async def save_work(original, world, given, job):
        return Collected() if job.ending().code else await original(world, given, job)

    wrap(patch, collect, "save_work", save_work)


@caught_by("ends", Hazard.PROVIDER_LIMIT)
def no_alarm_is_set_for_a_paused_provider(patch):
    patch(Coordinator, "_set_alarm", lambda _: None)


@caught_by("says_why", Hazard.BAD_WORK)
def reasons_are_dropped(patch):
    def emit(original, decision, event):
        original(decision, replace(event, reason=None) if isinstance(event, ev.TaskMoved) else event)

    wrap(patch, Decision, "emit", emit)


@caught_by("harmless_hazards_cost_nothing", Hazard.PROVIDER_LIMIT)
def waiting_out_a_limit_costs_an_attempt(patch):
    patch("bernstein.core.sessions.continuing", lambda turn: replace(turn, charged=True))


@caught_by("blames_only_the_guilty", Hazard.RED_TARGET)
def the_target_is_never_suspected(patch):
    patch("bernstein.runtime.gate_trial.against_target", lambda result, *_, **__: result)


@caught_by("views_agree_with_the_journal")
def the_backlog_folders_are_not_kept_up(patch):
    patch("bernstein.runtime.observers._folder", lambda status: "backlog/open")


@caught_by("leaks_nothing")
def the_run_does_not_tidy_up(patch):
    patch(Run, "_tidy", nothing)


@caught_by("only_a_person_says_no", Hazard.SLEEP, Hazard.REFUSAL, given=lambda it: it.approvals.landings)
def a_card_expires_overnight(patch):
    patch("bernstein.core.approvals._has_expired", lambda run, card, now: (card.expires_at or now + 1) <= now)


@caught_by("crashes_only_when_made_to")
def a_restart_hides_a_crash(patch):
    patch(SpeculativeQueue, "landed", lambda *_: [].pop())


def test_a_sleep_that_counts_against_an_agent_is_caught(monkeypatch):
    monkeypatch.setattr("bernstein.runtime.session.watchdog.Watchdog._allow_for_sleep", lambda *_: None)
    scenarios = (replace(Scenario.of(seed), hazards=frozenset({Hazard.SLEEP})) for seed in range(100))
    violations = (it for scenario in scenarios for it in check(simulate(scenario)))
    assert any(it.checker == "harmless_hazards_cost_nothing" for it in violations)


@caught_by("keeps_hand_edits", Hazard.TAKEOVER)
def the_end_of_a_run_removes_kept_folders(patch):
    async def let_go_of_all(edits, state, **_):
        for folder in edits.workspaces.task_folders():
            edits.workspaces.let_go(folder.name)

    patch(HandEdits, "let_go_of_finished", let_go_of_all)


@caught_by("no_agent_takes_a_persons_task", Hazard.TAKEOVER)
def refused_hand_work_goes_to_an_agent(patch):
    def fail(decision, task, failure, work, **_):
        decision.request_session(task, SessionRequest(work=work, failure=failure))

    patch("bernstein.core.attempts.fail", fail)


@caught_by("says_what_a_person_did", Hazard.TAKEOVER)
def the_commit_does_not_name_the_person(patch):
    patch("bernstein.runtime.candidates.PERSON_TRAILER", "Other")


@pytest.mark.parametrize(("plant", "checker", "hazards", "given"), PLANTED)
def test_it_is_caught(plant, checker, hazards, given, monkeypatch):
    plant(monkeypatch.setattr)
    scenarios = (replace(Scenario.of(seed), hazards=hazards) for seed in range(300))
    violations = (
        it for scenario in scenarios if given(scenario.settings) for it in check(simulate(scenario))
    )
    assert any(violation.checker == checker for violation in violations)


def test_no_checker_is_left_out():
    assert {it.values[1] for it in PLANTED} >= {checker.__name__ for checker in CHECKERS}
