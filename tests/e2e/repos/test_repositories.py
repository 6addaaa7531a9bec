"""One plan over two repositories, through the real command."""

import copy
import json
import signal
import socket

import pytest

from bernstein import InputError, Orchestrator, load_plan
from tests.scratch import QUIET

COUNT = 'touch "$HERE/live/$$"; ls "$HERE/live" | wc -l >>"$HERE/counts"; sleep 0.2; rm "$HERE/live/$$"'


def second(scratch, path="lib"):
    """The same scratch folder, seen from another repository."""
    other = copy.copy(scratch)
    other.repo = scratch.here / path
    other.repo.mkdir(parents=True)
    scratch.plan_settings["repos"] = [{"name": "app", "path": "."}, {"path": f"../{path}"}]
    return other


def test_a_dependent_sees_what_landed_and_a_failure_blocks_across_repositories(scratch):
    lib = second(scratch, "libs/lib")
    (scratch.here / "libs/other").write_text("a neighbour\n")
    lib.init({"api": "v1\n"}, quality_gates={"tests": True, "test_command": "! test -e bad"}, max_retries=0)
    lib.sh("git switch -qc mine && echo dirty >api")
    scratch.plan_settings["repos"][1]["branch"] = "main"
    # The change to lib turns this red, which must not keep `use` from starting or from its second attempt.
    scratch.init({"seen": "v1\n"}, gate="cmp seen ../libs/lib/api && cat ../libs/other")
    scratch.task("api", "echo v2 >api", repo="lib")
    scratch.task("broken", "[[ $START == 1 ]] && touch bad || { rm -f bad; touch good; }", repo="lib")
    cheat = "echo v3 | tee seen >../libs/lib/api"
    scratch.task("use", f"if [[ $START == 1 ]]; then {cheat}; else cp ../libs/lib/api seen; fi", ["api"])
    approve = f'cd {lib.repo} && "$BERNSTEIN_COMMAND" stop 2>"$HERE/refused"'
    scratch.task("last", f"touch last; ({approve})", ["use"], depends_on_repo="lib")

    assert "[lib] Do api" in scratch.cli("run", scratch.plan(), "--dry-run").out
    assert not (lib.repo / ".sdd/audit.log").exists()
    done = scratch.run(expect=3)

    assert (scratch.landed(), lib.landed("main"), scratch.sh("cat seen")) == (["use"], ["api"], "v2")
    assert (done.task("use")["attempts"], lib.sh("cat api")) == (2, "dirty")
    assert "api: Do api (in lib)" in scratch.prompt("use") and "../libs/lib" in scratch.prompt("use")
    assert done.task("last")["reason"] == "it depends on broken in lib, which did not land"
    assert [it["repo"] for it in done.report["tasks"]] == ["lib", "lib", "app", "app"]
    assert "not atomic" in done.err and f"(cd {lib.repo} && bernstein dead-letter retry broken)" in done.err
    for where in (scratch, lib):
        assert where.cli("status", "--json").report["tasks"] == done.report["tasks"]
    receipts = scratch.cli("status").out.partition("Receipts:")[2]
    assert all(f"{where.repo}/.sdd/receipts/" in receipts for where in (scratch, lib))

    again = lib.cli("dead-letter", "retry", "broken", *QUIET)

    assert again.report["run_id"] == done.report["run_id"] and not again.report["warnings"]
    assert scratch.landed() == ["use", "last"] and "cannot approve" in (scratch.here / "refused").read_text()
    assert scratch.cli("recap", "api", "--json").report["landed"] == ["api", "broken", "use", "last"]
    assert all(it["skipped"] for it in scratch.run().report["tasks"])


def test_a_pass_is_not_used_again_once_another_repository_has_moved(scratch):
    lib = second(scratch)
    scratch.init(max_retries=0)
    lib.init({"api": "v1\n"})
    check = {"completion_signals": [{"type": "test_passes", "command": "grep v1 ../lib/api"}]}
    scratch.task("before", "finish 'BERNSTEIN:UNCHANGED It holds.'", **check)
    scratch.task("api", "echo v2 >api", ["before"], repo="lib")
    scratch.task("after", "finish 'BERNSTEIN:UNCHANGED It holds.'", ["api"], **check)

    assert [it["status"] for it in scratch.run(expect=3).report["tasks"]] == ["closed", "closed", "failed"]


def test_a_run_fails_if_a_landing_in_one_leaves_another_red_and_goes_on_if_it_mends_one(scratch):
    lib = second(scratch)
    lib.init({"api": "v1\n"}, review="off")
    held = 'touch "$HERE/checking"; until [[ -e $HERE/go ]]; do sleep 0.05; done; false'
    scratch.init({"seen": "v1\n"}, gate=f"cmp seen ../lib/api || {{ {held}; }}", review="off")
    scratch.task("use", "touch used")
    scratch.task("api", "echo v2 >api", ["use"], repo="lib")

    running = scratch.start()
    scratch.until_exists("checking")
    running.process.send_signal(signal.SIGINT)
    assert running.finish(130).report["state"] == "stopped"
    scratch.go()
    for done in (scratch.resume(expect=3), scratch.run(expect=3), lib.cli("status", "--json")):
        assert done.report["reason"].startswith("in app, main does not pass tests beside the other")
    assert "differ" in (scratch.repo / done.report["needs_you"][0]["text"].rpartition(" ")[2]).read_text()

    scratch.task("more", "touch more")
    scratch.task("back", "wait_for red; echo v1 >api", repo="lib")
    failures, running = len(scratch.records("target.failed")), scratch.start()
    scratch.until(lambda: len(scratch.records("target.failed")) > failures)
    scratch.go("red")
    running.finish()
    assert (scratch.landed(), len(scratch.starts("more"))) == (["use", "more"], 1)


def test_a_change_is_not_blamed_for_what_another_repository_has_mended_meanwhile(scratch):
    lib = second(scratch)
    lib.init({"api": "broken\n"}, review="off")
    confirming = (
        'mkdir "$HERE/once" || { touch "$HERE/again"; until [[ -e $HERE/go ]]; do sleep 0.05; done; }'
    )
    gate = f"! grep broken ../lib/api || {{ [[ ! -e used ]] || {confirming}; false; }}"
    scratch.init(gate=gate, review="off", max_retries=0)
    scratch.task("use", "touch used")
    scratch.task("api", "wait_for again; echo mended >api", repo="lib")

    running = scratch.start()
    scratch.until(lib.landed)
    scratch.go()
    assert running.finish().task("use")["attempts"] == 1


def test_the_budget_and_the_limit_on_agents_are_for_all_of_them_and_it_starts_from_their_parent(scratch):
    lib = second(scratch)
    scratch.init(review={"mode": "off"})
    lib.init(review={"mode": "off"}, budget=2)
    scratch.plan_settings["repos"] = ["repo", "lib"]
    (scratch.here / "live").mkdir()
    for number in range(6):
        scratch.task(f"t{number}", f"{COUNT}; touch {number}; COST=1", repo=["repo", "lib"][number % 2])

    done = scratch.run("--max-agents", "1", expect=3, cwd=scratch.here)

    assert (scratch.landed(), lib.landed(), done.report["cost_usd"]) == (["t0"], ["t1"], 2)
    assert done.report["reason"] == "the budget of $2.00 is spent"
    assert set((scratch.here / "counts").read_text().split()) == {"1"}
    resumed = scratch.cli("resume", *QUIET, "--budget", "20", "--max-agents", "3", cwd=scratch.here)
    assert resumed.report["cost_usd"] == 6 and max((scratch.here / "counts").read_text().split()) <= "3"


def test_it_goes_on_after_ctrl_c_stop_and_kills_with_nothing_paid_twice(scratch):
    lib = second(scratch)
    scratch.init(review={"mode": "off"})
    lib.init(review={"mode": "off"})
    scratch.task("api", 'touch "$HERE/api$START"; wait_for go; echo v2 >api', repo="lib")
    scratch.task("use", 'touch "$HERE/use"; wait_for more; cp ../lib/api seen', ["api"])

    running = scratch.start()
    scratch.until_exists("api1")
    running.process.send_signal(signal.SIGINT)
    run = running.finish(130).report["run_id"]

    running = scratch.start()
    scratch.until_exists("api2")
    assert scratch.cli("status", "--json").report["state"] == "running"
    scratch.cli("stop", "--hard")
    running.finish(130)

    running = scratch.start()
    scratch.until_exists("api3")
    scratch.go()
    scratch.until(lambda: lib.landed())
    running.kill()
    assert "not atomic" in scratch.cli("status").err or not lib.records("change.landed")

    running = scratch.start()
    scratch.until_exists("use")
    running.kill()
    scratch.go("more")

    assert scratch.resume().report["run_id"] == run
    assert (lib.landed(), scratch.landed(), scratch.sh("cat seen")) == (["api"], ["use"], "v2")
    assert (len(scratch.starts("api")), len(scratch.starts("use"))) == (3, 1)


@pytest.mark.anyio
async def test_a_program_runs_it_as_one(scratch):
    lib = second(scratch)
    scratch.init(review={"mode": "off"})
    lib.init(review={"mode": "off"})
    scratch.plan_settings["repos"] = [".", "../lib"]
    scratch.task("api", "touch api", repo="lib")
    scratch.task("use", "cp ../lib/api seen", ["api"])

    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        with pytest.raises(InputError, match="List that in the plan's `repos`"):
            await orchestrator.start(load_plan(scratch.plan()).model_copy(update={"repos": ()}))
        run = await orchestrator.start(load_plan(scratch.plan()))
        landed = [(it.repo, it.task) async for it in run.events() if it.type == "change.landed"]
        report = await run.wait()

    assert landed == [("lib", "api"), ("repo", "use")]
    assert (report.state, report.run_id, report.cost_usd) == ("succeeded", run.id, 0.02)


def test_bad_input_is_refused_with_its_line_before_anything_starts(scratch):
    lib = second(scratch)
    scratch.init()
    lib.init()
    lib.sh("git worktree add -q ../twin && mkdir inner")
    steps = "steps:\n- {id: a, title: A, repo: lib, depends_on_repo: %s}\n- {id: b, title: B, depends_on: %s}"
    for repo, work, message in [
        ("../twin", steps % ("lib", "[]"), "plan.yaml:3: 'twin' and 'lib' are the same repository"),
        ("../lib/inner", steps % ("lib", "[]"), "plan.yaml:3: '../lib/inner' is"),
        ("{path: ., branch: next}", steps % ("lib", "[]"), "plan.yaml:3: repo has no branch 'next'"),
        (".", steps % ("lbi", "[]"), "plan.yaml:5: The plan has no repository 'lbi'. Did you mean 'lib'?"),
        (".", steps % (".", "a"), "plan.yaml:5: "),
    ]:
        scratch.plan_file.write_text(f"repos:\n- ../lib\n- {repo}\n{work}")
        assert message in scratch.cli("plan", "validate", scratch.plan_file, expect=2).err

    scratch.task("first", "touch first")
    scratch.task("second", "touch second", repo="lib")
    lib.write({"bernstein.yaml": json.dumps({"max_agents": "many"})})
    assert "In lib: " in scratch.run(expect=2).err
    assert not scratch.records() and not scratch.starts("first")


def test_a_dependency_on_another_repository_is_refused_where_only_one_would_be_sent(scratch):
    lib = second(scratch)
    scratch.init()
    lib.init()
    scratch.task("use", "touch used", ["api"])
    scratch.task("api", "touch api", repo="lib")
    with socket.create_server(("127.0.0.1", 0)) as own:
        cluster = f"127.0.0.1:{own.getsockname()[1]}"
        for flag, where in (("--sandbox", "ssh"), ("--sandbox", "e2b"), ("--remote", cluster)):
            said = scratch.run(flag, where, expect=2).err
            assert f"In app: its tasks depend on another repository, and {where} would be sent only" in said
    assert not scratch.records() and not lib.records() and not scratch.starts("api")
