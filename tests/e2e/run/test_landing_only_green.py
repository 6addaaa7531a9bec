import json


def test_tasks_run_side_by_side_and_each_lands_as_one_commit(scratch):
    scratch.init(gate="true")
    scratch.task("a", "touch $HERE/a; wait_for b; echo 1 > a; git add a; git commit -qm one; echo 2 >> a")
    scratch.task("b", "touch $HERE/b; wait_for a; touch b")
    scratch.task("c", "cat a b > c", after=["a", "b"])

    done = scratch.run()

    assert scratch.landed()[-1] == "c" and scratch.sh("git rev-list --count HEAD") == "4"
    assert scratch.sh("cat c") == "1\n2", "a dependent starts from its prerequisites' code"
    assert done.report["state"] == "succeeded" and done.report["cost_usd"] == 0.03
    assert done.task("c")["commit"] == scratch.sh("git rev-parse HEAD")
    assert scratch.sh("git status --porcelain; git for-each-ref refs/bernstein") == ""
    assert len(scratch.sh("git worktree list").splitlines()) == 1 and not scratch.processes()
    ledger = (scratch.repo / ".sdd/metrics/cost.jsonl").read_text().splitlines()
    assert sorted(json.loads(line)["cost_usd"] for line in ledger) == [0] * 3 + [0.01] * 3


def test_a_red_gate_stops_even_an_instant_agent(scratch):
    scratch.init(gate="[[ ! -e new ]]", max_retries=0)
    scratch.task("a", "touch new")
    assert scratch.run(expect=3).task("a")["failure"] == "gate_failed"
    assert scratch.landed() == []


def test_gates_see_the_agents_work(scratch):
    scratch.init(gate="test -f new")
    scratch.task("a", "touch new")
    scratch.run()
    assert scratch.landed() == ["a"]


def test_two_green_changes_cannot_make_a_red_target(scratch):
    scratch.init(gate="[[ $(ls 0020_* 2>/dev/null | wc -l) -lt 2 ]]")
    scratch.task("left", "touch 0020_left")
    scratch.task("right", "touch 0020_right")
    scratch.run(expect=3)
    assert len(scratch.landed()) == 1


def test_a_run_that_achieved_nothing_fails(scratch):
    scratch.init(cli="generic", generic={"command": "true"}, max_retries=0)
    scratch.task("a", "")
    task = scratch.run(expect=3).task("a")
    assert (task["status"], task["failure"], task["cost_usd"]) == ("failed", "no_change", None)


def test_unmet_signals_fail_whatever_the_agent_says(scratch):
    scratch.init(max_retries=0)
    signals = {
        "path": {"type": "path_exists", "path": "missing"},
        "glob": {"type": "glob_exists", "value": "**/*.rs"},
        "text": {"type": "file_contains", "path": "text", "contains": "needle"},
        "test": {"type": "test_passes", "command": "grep needle test"},
    }
    for name, signal in signals.items():
        scratch.task(name, f"echo hay > {name}; finish 'All done.'", completion_signals=[signal])
    met = [
        {"type": "file_contains", "path": "met", "contains": "needle"},
        {"type": "test_passes", "command": "ls met"},
    ]
    scratch.task("met", "echo needle > met", completion_signals=met)

    done = scratch.run(expect=3)

    assert {done.task(name)["failure"] for name in signals} == {"signal_unmet"}
    assert scratch.landed() == ["met"]


def test_a_retry_is_told_what_failed_and_keeps_the_earlier_work(scratch):
    scratch.init(gate='if grep -qs bad code; then echo "$PWD/code: ZEBRA"; exit 1; fi')
    scratch.task(
        "a",
        "if ((START == 1)); then touch kept; echo bad > code; else echo good $BERNSTEIN_ATTEMPT > code; fi",
    )

    assert scratch.run().task("a")["attempts"] == 2

    assert "\ncode: ZEBRA" in scratch.prompt("a", 2) and str(scratch.repo) not in scratch.prompt("a", 2)
    assert "kept" in scratch.files() and scratch.sh("cat code") == "good 2"


def test_a_dead_letter_holds_the_evidence_and_blocks_only_its_dependents(scratch):
    scratch.init(gate="if [[ -e bad ]]; then echo ZEBRA; exit 1; fi")
    scratch.task("a", "say 'Trying hard'; touch bad")
    scratch.task("b", "touch b", after=["a"])
    scratch.task("c", "touch c", after=["b"])
    scratch.task("other", "touch other")

    done = scratch.run(expect=3)

    assert [task["status"] for task in done.report["tasks"]] == ["failed", "blocked", "blocked", "closed"]
    assert all(task["reason"] for task in done.report["tasks"][:3])
    folder = scratch.repo / ".sdd/backlog/dead-letter/a"
    letter = json.loads((folder / "task.json").read_text())
    assert letter["failure"]["kind"] == "gate_failed" and "bad" in scratch.files(letter["ref"])
    assert "Trying hard" in (folder / "a.2.transcript.log").read_text()
    assert all("ZEBRA" in log.read_text() for log in folder.glob("a.gates-*.log")) and any(
        folder.glob("a.gates-*")
    )
    assert "bernstein dead-letter show a" in done.err


def test_branches_of_an_earlier_run_are_not_merged(scratch):
    scratch.init()
    scratch.sh("git switch -qc agent/a; touch old; git add old; git commit -qm old; git switch -q main")
    scratch.sh("git branch bernstein/old agent/a; git update-ref refs/bernstein/work/old/a.1 agent/a")
    scratch.task("a", "touch new")
    scratch.run()
    assert "old" not in scratch.files()


def test_nothing_of_ours_or_of_a_tool_ends_up_in_a_commit(scratch):
    scratch.init({"CLAUDE.md": "Mine.\n", ".gitignore": "node_modules/\n"})
    scratch.task(
        "a",
        "ln -s /tmp node_modules; mkdir __pycache__; touch __pycache__/x.pyc new; git add -A; git commit -qm x",
    )
    scratch.run()
    assert scratch.sh("git diff --name-only HEAD^") == "new"


def test_a_second_run_skips_what_landed_unless_it_changed_or_is_fresh(scratch):
    scratch.init()
    scratch.task("a", "echo $START > a")
    scratch.task("b", "echo $START > b", after=["a"])
    scratch.run()
    scratch.sh("git commit -q --amend --date=2020-01-01T00:00 --no-edit")

    again = scratch.run()
    assert "Skipping 2" in again.err and all(task["skipped"] for task in again.report["tasks"])

    scratch.steps[1]["description"] = "Differently."
    scratch.run()
    assert scratch.landed() == ["a", "b", "b"]

    scratch.run("--fresh")
    assert scratch.landed() == ["a", "b", "b", "a", "b"]
