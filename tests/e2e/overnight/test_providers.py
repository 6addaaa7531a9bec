def test_a_usage_limit_keeps_work_and_conversation_and_charges_no_attempt(scratch):
    scratch.init(max_retries=0)
    scratch.task("a", "if ((START == 1)); then touch half; limit 2; fi; touch rest")

    assert scratch.run().task("a")["attempts"] == 1

    assert {
        "half",
        "rest",
    } <= scratch.files() and f"--resume talk-{scratch.starts('a')[0].pid}" in scratch.starts("a")[1].arguments
    (pause,) = scratch.records("provider.paused")
    assert scratch.records("session.opened")[1]["at"] >= pause["data"]["until"]


def test_work_moves_to_a_fallback_while_its_provider_is_paused(scratch):
    scratch.init(max_retries=0, fallback=[{"cli": "generic"}], generic={"command": "cp half whole"})
    scratch.task("a", "touch half; limit 3600")
    task = scratch.run().task("a")
    assert (task["agent"], task["attempts"]) == ("generic", 1) and "whole" in scratch.files()


def test_talk_of_rate_limits_is_not_a_limit(scratch):
    scratch.init(max_retries=0)
    scratch.task(
        "a", "echo '429 rate limit'; say 'usage limit reached'; touch a; finish 'API Error: 429 rate limit'"
    )
    scratch.task("b", "echo '429 rate limit exceeded' >&2; exit 1")
    assert scratch.run(expect=3).task("b")["status"] == "failed"
    assert scratch.landed() == ["a"] and not scratch.records("provider.paused")


def test_a_lost_login_pauses_once_and_the_run_ends_saying_how_to_go_on(scratch):
    scratch.init(max_retries=0, max_agents=3)
    for number in range(6):
        scratch.task(f"t{number}", f"[[ -e $HERE/login ]] || api_error 401; touch t{number}")

    done = scratch.run(expect=3)

    assert len(scratch.records("provider.paused")) == 1 and not scratch.starts("t5")
    assert "not logged in" in done.report["reason"] and "bernstein resume" in done.err
    assert all("not logged in" in task["reason"] for task in done.report["tasks"])
    scratch.go("login")
    assert {task["attempts"] for task in scratch.resume().report["tasks"]} == {1}


def test_agents_that_share_a_subscription_start_one_after_another(scratch):
    scratch.init()
    (scratch.here / "home/.claude").mkdir()
    (scratch.here / "home/.claude/.credentials.json").write_text('{"claudeAiOauth": {"accessToken": "x"}}')
    scratch.task("a", "touch a")
    scratch.task("b", "touch b")
    scratch.run()
    assert scratch.records("session.routed")[1]["at"] - scratch.records("session.opened")[1]["at"] > 0.9


def test_a_spent_budget_ends_the_run_until_it_is_raised(scratch):
    scratch.init(budget="$2.50", max_agents=1)
    for number in range(5):
        scratch.task(f"t{number}", f"COST=1; touch t{number}")
    done = scratch.run(expect=3)
    assert done.report["cost_usd"] == 3 and "budget" in done.task("t4")["reason"]
    assert scratch.resume(expect=3).report["cost_usd"] == 3
    assert scratch.resume("--budget", "10").report["cost_usd"] == 5


def test_a_limit_that_an_agent_reports_in_plain_text_costs_no_attempt(scratch):
    limited = "echo 'Error: usage limit reached. Try again in 0.1s'; exit 1"
    scratch.script("agent", f"if mkdir {scratch.here}/once; then {limited}; fi; touch a")
    scratch.init(cli="generic", generic={"command": f"bash {scratch.here}/scripts/agent"}, max_retries=0)
    scratch.task("a", "")
    assert scratch.run().task("a")["attempts"] == 1
    assert "usage limit" in scratch.records("provider.paused")[0]["data"]["reason"]
