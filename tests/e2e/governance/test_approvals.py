import json


def test_a_landing_waits_across_a_restart_while_other_tasks_go_on(scratch):
    scratch.init(approvals={"landing_paths": ["db/**"]})
    scratch.task("schema", "mkdir db; touch db/a.sql; finish 'Adds a table.'")
    scratch.task("other", "touch other")
    running = scratch.start()
    scratch.until(lambda: scratch.reached("other", "closed") and scratch.records("approval.requested"))
    running.kill()

    (card,) = json.loads(scratch.cli("pending", "--json").out)
    assert (card["task"], card["reason"]) == ("schema", "Adds a table.") and "db/a.sql" in card[
        "blast_radius"
    ]
    assert scratch.landed() == ["other"]
    running = scratch.launch("resume", "--non-interactive")
    scratch.until(lambda: scratch.records("run.resumed"))
    scratch.cli("approve", card["id"])
    running.finish()
    assert scratch.landed() == ["other", "schema"] and len(scratch.starts("schema")) == 1
    assert scratch.records("approval.answered")[0]["data"]["card"] == card["hash"]


def test_an_unattended_run_does_not_hang_on_a_plan_that_nobody_approves(scratch):
    scratch.init(approvals={"plan": True}, timeouts={"approval": 0.2})
    scratch.task("a", "touch a")
    assert scratch.run(expect=3).report["reason"] == "your answer is still awaited for the plan"
    assert not scratch.starts("a")
    scratch.cli("approve", "plan")
    scratch.run()
    assert scratch.landed() == ["a"]
