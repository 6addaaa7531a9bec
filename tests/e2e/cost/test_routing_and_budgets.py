import json

STREAM = """
used() { emit '"type":"assistant","message":{"id":"m'$1'","model":"claude-sonnet-4-6","content":[],"usage":{"input_tokens":'$2',"output_tokens":0}}'; }
"""  # noqa: E501
PRICES = {"claude-sonnet-4-6": {"input": 1, "output": 1}}


def test_a_failed_attempt_escalates_and_explain_says_why(scratch):
    scratch.init(
        gate="test ! -e bad",
        routing="static",
        model_policy={"max_output_usd": 20},
        prices={
            name: {"input": 1, "output": it} for name, it in {"haiku": 5, "sonnet": 15, "opus": 75}.items()
        },
    )
    scratch.task("a", "[[ $START == 1 ]] && touch bad || { rm bad; touch good; }", complexity="low")
    scratch.run()
    assert ["--model haiku" in it.arguments.replace("=", " ") for it in scratch.starts("a")] == [True, False]
    first, second, _review = json.loads(scratch.cli("routing", "explain", "a", "--json").out)
    assert (first["chosen"], second["chosen"]) == ("claude/haiku", "claude/sonnet")
    assert "above max_output_usd" in first["removed"]["claude/opus"]
    assert "claude/haiku failed" in scratch.cli("routing", "explain", "a").out


def test_a_busy_agent_cannot_spend_past_the_hard_cap_and_its_work_is_kept(scratch):
    scratch.init(hard_budget="$2", prices=PRICES)
    busy = STREAM + "touch half; for n in {1..600}; do used $n 300000; sleep 0.1; done"
    scratch.task("a", f"if [[ $START == 1 ]]; then {busy}; fi; test -e half && touch whole")
    stopped = scratch.run(expect=3)
    assert stopped.report["cost_usd"] >= 2 and "hard_budget" in stopped.report["reason"]
    assert not scratch.processes()
    assert scratch.resume("--hard-budget", "500").task("a")["attempts"] == 1
    assert {"half", "whole"} <= scratch.files()


def test_the_token_monitor_stops_a_runaway_agent(scratch):
    scratch.init(max_tokens_per_agent=1000, max_retries=0)
    scratch.task("a", STREAM + "used 1 5000; wait_for never")
    assert scratch.run(expect=3).task("a")["failure"] == "runaway"


def model_of(scratch, name):
    return scratch.starts(name)[0].arguments.replace("=", " ").partition("--model ")[2].split()[0]


def easy(scratch, name, *commands, **fields):
    signals = [{"type": "test_passes", "command": it} for it in commands]
    scratch.task(name, f"touch {name}", complexity="low", scope="small", completion_signals=signals, **fields)


def test_commands_are_tried_on_the_target_and_only_a_failing_one_buys_a_weaker_model(scratch):
    scratch.init(gate="true")
    easy(scratch, "red", "test -e red")
    easy(scratch, "green", "test -e README.md")
    easy(scratch, "later", "test -e red", after=["red"])
    easy(scratch, "own", "./own")
    scratch.script("own", "echo true >own; chmod +x own")
    easy(scratch, "bare")

    done = scratch.run()

    models = {step["id"]: model_of(scratch, step["id"]) for step in scratch.steps}
    assert models == dict.fromkeys(models, "sonnet") | {"red": "haiku"}
    assert done.err.count("green (`test -e README.md`)") == done.err.count("later (`test -e red`)") == 1
    order = [(it["type"], it["data"].get("task")) for it in scratch.records()]
    assert order.index(("task.signals_tried", "green")) < order.index(("agent.started", "green"))
    assert ("task.signals_tried", "bare") not in order
    scratch.cli("replay")


def test_a_slow_command_buys_nothing_and_holds_up_no_other_task(scratch):
    scratch.init()
    easy(scratch, "slow", "sleep 100; false")
    scratch.task("other", "touch other")
    running = scratch.start()
    scratch.until(lambda: scratch.reached("other", "closed"))
    assert not scratch.starts("slow")
    scratch.until(lambda: scratch.starts("slow"))
    running.kill()
    (tried, *_) = scratch.records("task.signals_tried")
    assert model_of(scratch, "slow") == "sonnet" and not tried["data"]["failing"]


def test_signals_that_plainly_hold_are_named_once_and_in_a_dry_run(scratch):
    scratch.init(quality_gates={"tests": True, "test_command": "true"})
    for number in range(500):
        signal = {"path_exists": "README.md"} if number else {"test_passes": "true"}
        scratch.task(f"t{number}", "", completion_signals=[signal, {"path_exists": "new"}])
    (warning,) = [
        it for it in scratch.cli("run", scratch.plan(), "--dry-run").err.splitlines() if "hold" in it
    ]
    assert "t0 (`true` is a gate), t1 (`README.md` exists)" in warning and "497 more" in warning

    del scratch.steps[1:]
    scratch.script("t0", "touch new")
    assert (
        scratch.run().err.count("is a gate") == 1
        and not scratch.records("task.signals_tried")[0]["data"]["holding"]
    )
    assert "hold before" not in scratch.run().err, "a task that has landed is not named"


def test_tests_written_first_buy_a_weaker_author_and_proven_work_is_learned_from(scratch):
    scratch.init(gate="for it in tests/*.sh; do test ! -e $it || sh $it || exit; done")
    easy(scratch, "a", tests_first=True)
    scratch.script("a", "mkdir tests; echo 'test -e a' >tests/test_a.sh", role="tester")
    easy(scratch, "signal", "test -e signal")
    easy(scratch, "bare")

    scratch.run()

    tester, author = (it.arguments for it in scratch.starts("a"))
    assert "sonnet" in tester and "haiku" in author
    judged = [it["data"] for it in scratch.records("session.judged")]
    assert {it["task"] for it in judged if it["learned_in"]} == {"a", "signal"}
