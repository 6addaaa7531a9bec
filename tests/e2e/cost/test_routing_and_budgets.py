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
    first, second = json.loads(scratch.cli("routing", "explain", "a", "--json").out)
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
