import pytest

from bernstein.config.model import GateSpec
from bernstein.core import events as ev
from bernstein.core.agent_reports import AgentErrorKind
from bernstein.core.bandit import Posterior
from bernstein.core.values import Failure, FailureKind, ModelOption, PriorWork, Route, Work
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.plan.model import Signal
from tests.core.driver import Driver, task

TIERS = tuple(ModelOption(Route(cli="claude", model=name)) for name in ("haiku", "sonnet", "opus"))
GATES = (GateSpec(name="tests", command="true"),)
PASSED = (GateResult("tests", GateStatus.PASSED),)
EASY = {"complexity": "low", "scope": "small"}


def static(*tasks, **settings):
    return Driver(*tasks, **{"candidates": TIERS, "gates": GATES, "routing": {"mode": "static"}} | settings)


def test_it_starts_from_the_tasks_tier_and_escalates_after_a_failure_of_the_work():
    run = static(task("easy", **EASY), task("usual"), task("hard", complexity="critical"))
    assert [run.model(name) for name in ("easy", "usual", "hard")] == ["haiku", "sonnet", "opus"]
    for stronger in ("sonnet", "opus", "opus"):
        run.end("easy")
        run.reject("easy", FailureKind.GATE)
        assert run.model("easy") == stronger


@pytest.mark.parametrize("mode", ["static", "bandit"])
def test_provider_trouble_neither_escalates_nor_teaches(mode):
    run = static(task("a", **EASY), routing={"mode": mode})
    first = run.model("a")
    for _ in range(5):
        run.end("a", trouble=AgentErrorKind.LIMIT, reset_at=run.now + 60)
        run.wait(120)
        assert run.working == ["a"] and run.model("a") == first
    assert run.state.posterior == Posterior()


def test_pins_are_respected():
    run = static(task("step", model="mine"), task("role", role="qa"), roles={"qa": {"model": "theirs"}})
    run.end("step")
    run.reject("step", FailureKind.GATE)
    assert (run.model("step"), run.model("role")) == ("mine", "theirs")


def test_it_learns_only_from_results_that_were_checked():
    unchecked = static(task("a"), task("b"), gates=())
    unchecked.land("a", cost=1)
    unchecked.end("b", work=None)
    skipped = static(task("a"), state=unchecked.state)
    skipped.land("a", gates=(GateResult("tests", GateStatus.SKIPPED),), cost=1)
    assert skipped.state.posterior == Posterior()
    checked = static(task("a"), state=skipped.state)
    checked.land("a", gates=PASSED, cost=1)
    assert checked.state.posterior != Posterior()


def test_across_runs_the_bandit_finds_that_the_cheap_model_will_do_and_shadow_only_says_so():
    state, price, chosen = None, {"haiku": 0.05, "sonnet": 0.5, "opus": 2.5}, []
    for number in range(60):
        run = static(task("a"), state=state, now=1000.0 + number, routing={"mode": "bandit"})
        chosen.append(run.model("a"))
        run.land("a", gates=PASSED, cost=price[chosen[-1]])
        state = run.state
    assert chosen[-20:].count("haiku") >= 17
    shadow = static(task("a"), state=state, routing={"mode": "shadow"})
    assert shadow.model("a") == "sonnet" and shadow.events(ev.Routed)[0].routing.bandit.arm == "claude/haiku"


def test_a_model_that_the_cli_does_not_know_is_dropped_unless_the_user_pinned_it():
    unknown = {
        "trouble": AgentErrorKind.UNKNOWN_MODEL,
        "failure": Failure(FailureKind.SETUP, "no"),
        "work": None,
    }
    run = static(task("routed"), task("pinned", model="typo"))
    run.end("pinned", **unknown)
    for _ in TIERS:
        run.end("routed", **unknown)
    assert run.status("pinned") == "blocked"
    assert run.working == ["routed"] and run.model("routed") is None and run.run.tasks["routed"].attempts == 1


def test_related_tasks_share_a_conversation_up_to_the_limit():
    run = static(
        task("a"),
        task("b", "a"),
        task("twin", "a"),
        task("c", "b"),
        task("qa", "a", role="qa"),
        tasks_per_agent=2,
    )
    run.land("a", conversation="talk")
    run.land("b", conversation="talk")
    went_on = {
        it.task: it.request.conversation and it.request.conversation.id for it in run.run.sessions.values()
    }
    assert went_on == {"a": None, "b": "talk", "twin": None, "qa": None, "c": None}
    assert run.run.tasks["b"].attempts == 1


def limit_model(run, name, seconds=600):
    run.end(name, trouble=AgentErrorKind.MODEL_LIMIT, reset_at=seconds and run.now + seconds)


@pytest.mark.parametrize(
    ("traits", "instead"), [(EASY, "sonnet"), ({}, "opus"), ({"complexity": "high"}, "sonnet")]
)
def test_a_limit_on_one_model_moves_its_task_to_the_nearest_at_no_cost(traits, instead):
    run = static(task("a", **traits))
    limit_model(run, "a")
    assert run.working == ["a"] and run.model("a") == instead
    assert run.run.tasks["a"].attempts == 1 and run.state.posterior == Posterior()


def test_a_limit_on_one_model_moves_no_other_task_and_ends_at_its_reset():
    run = static(task("a", **EASY), task("usual", "a"), task("easy", "usual", **EASY))
    limit_model(run, "a")
    run.land("a")
    assert run.model("usual") == "sonnet"
    run.wait(602)
    run.land("usual")
    assert run.model("easy") == "haiku"


def test_a_pinned_model_waits_for_its_limit_while_others_work():
    run = static(task("pinned", model="opus"), task("other", model="sonnet"), max_agents=1)
    limit_model(run, "pinned", None)
    assert run.working == ["other"]
    run.land("other")
    assert run.run.state == "running" and not run.working
    run.wait(60)
    assert run.working == ["pinned"] and run.model("pinned") == "opus"


def test_a_run_whose_every_model_is_out_for_days_ends_and_names_them():
    run = static(task("a"))
    for _ in TIERS:
        limit_model(run, "a", 7 * 86400)
    assert run.run.state == "failed"
    assert all(f"{it.route} is paused" in run.run.reason for it in TIERS)


def auto(*tasks, **settings):
    return Driver(*tasks, **{"candidates": TIERS, "gates": GATES, "failing": ["red"]} | settings)


def command(text):
    return {"signals": (Signal(type="test_passes", value=text),)}


def test_only_a_command_that_fails_on_the_target_buys_a_weaker_model():
    file = (Signal(type="path_exists", value="new"),)
    run = auto(
        task("bare", **EASY),
        task("file", signals=file, **EASY),
        task("green", **command("green"), **EASY),
        task("red", **command("red"), **EASY),
    )
    assert [run.model(name) for name in run.run.tasks] == ["sonnet", "sonnet", "sonnet", "haiku"]


@pytest.mark.parametrize("routing", [{"mode": "bandit"}, {"candidates": [{"model": "haiku"}]}])
def test_the_user_may_allow_a_weaker_model_under_any_gate(routing):
    tiers = [{"model": it.route.model} for it in TIERS]
    run = auto(
        task("a", **EASY), routing=routing | ({"candidates": tiers} if "candidates" in routing else {})
    )
    assert run.model("a") == "haiku"
    run.land("a", gates=PASSED, cost=1)
    assert run.state.posterior.outcomes == 1


def test_a_green_suite_teaches_nothing_either_way():
    run = auto(task("a"))
    run.end("a")
    run.reject("a", FailureKind.GATE)
    assert run.model("a") == "opus"
    run.land("a", gates=PASSED, cost=1)
    assert run.state.posterior == Posterior()


@pytest.mark.parametrize("signals", [{}, command("green")])
def test_an_unprovable_task_waits_while_only_a_weak_model_is_free(signals):
    run = auto(task("first"), task("a", **signals), max_agents=1)
    limit_model(run, "first")
    run.tell(ev.CancelRequested("first", "no"))
    limit_model(run, "first")
    assert not run.working and run.run.state == "running"
    run.wait(602)
    assert run.model("a") == "sonnet" and run.run.tasks["a"].attempts == 1


def test_a_weak_model_does_not_follow_its_conversation_into_an_unprovable_task():
    run = auto(task("a", **command("red"), **EASY), task("b", "a", **EASY), tasks_per_agent=2)
    run.land("a", conversation="talk")
    assert (run.model("a"), run.model("b")) == ("haiku", "sonnet")


@pytest.mark.parametrize("mode", ["auto", "bandit", "static", "shadow"])
def test_the_last_attempt_gets_the_strongest_model(mode):
    run = auto(task("a", **command("red"), **EASY), routing={"mode": mode}, max_retries=1)
    assert run.model("a") == "haiku"
    run.end("a")
    run.reject("a", FailureKind.SIGNAL)
    assert run.model("a") == "opus"


@pytest.mark.parametrize(("mode", "model"), [("auto", "opus"), ("static", "haiku")])
def test_an_only_attempt_is_the_last_unless_the_user_chose_a_mode(mode, model):
    assert auto(task("a", **EASY), routing={"mode": mode}, max_retries=0).model("a") == model


def test_an_undo_counts_against_the_model_that_wrote_it():
    spec = task("a")
    first = auto(spec)
    first.land("a", gates=PASSED)
    revert = PriorWork(work=Work("revert", "base"), finished=True, undoes=f"{spec.fingerprint}@main")
    undo = auto(task("undo-a"), state=first.state, carried={"undo-a": revert})
    undo.land("undo-a")
    assert undo.state.posterior.belief("arm claude/sonnet").mean < 0
    assert auto(spec, state=undo.state).model("a") == "opus"
