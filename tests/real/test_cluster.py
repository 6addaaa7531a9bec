"""Cluster mode against a real Temporal server, with whatever can break breaking."""

import signal

import psutil
import pytest

from tests.real.cluster_rig import ADDRESS, GIT_REMOTE, rigged
from tests.real.lab import TOOLS
from tests.sandboxes import stories

pytestmark = pytest.mark.real("temporal")

REMOTE = ("--remote", ADDRESS)
# The first start notes its worker and a child that has left its session, and then waits.
STUCK_AT_FIRST = """
echo "$WORKER" >>made-by
if ((START == 1)); then
  setsid sleep 600 & echo $! >"$HERE/child"; echo "$WORKER" >"$HERE/w"; mv "$HERE/w" "$HERE/worker"
  {spend}
  wait_for go
fi
"""


@pytest.fixture
def rig(scratch):
    with rigged(scratch) as made:
        yield made


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def busy_worker(scratch):
    scratch.until_exists("worker")
    return (scratch.here / "worker").read_text().strip()


def until_first_start_is_gone(scratch, task):
    scratch.until(
        lambda: is_gone(scratch.starts(task)[0].pid) and is_gone((scratch.here / "child").read_text())
    )


def transcript(scratch, task):
    return scratch.cli("logs", task).out


def is_in_a_transcript(scratch, words):
    return any(
        words in path.read_text()
        for path in (scratch.repo / ".sdd").rglob("*.log")
        if path.name != "audit.log"
    )


def test_a_plan_runs_on_two_workers_that_keep_their_keys(rig, scratch):
    rig.hire("w1", "w2", OTHER_SERVICE_TOKEN="made-up-token-for-nobody")
    rig.init(
        gate='[[ $WORKER && -e installed && ! $ANTHROPIC_API_KEY$OTHER_SERVICE_TOKEN ]] && ! grep -H bug "$PWD"/c',
        files={"old": "old\n"},
        max_retries=1,
        worktree_setup={"setup_command": '[ "$WORKER" ] && touch installed'},
    )
    for name, other in ("ab", "ba"):
        scratch.task(
            name,
            f'touch "$HERE/{name}"; wait_for {other}; say "my key is $ANTHROPIC_API_KEY"; echo "$WORKER" >{name}',
        )
    scratch.task(
        "c",
        """
        [[ -e a && -e b && $(git log --oneline | wc -l) == 3 ]] || exit 9
        if ((START == 1)); then echo bug >c; rm old; printf '\\0\\377' >'a b'; chmod +x 'a b'; ln -s a link
        else grep -q bug c && echo fine >c; fi
        """,
        after="ab",
        description="A-marked-prompt.",
    )
    report = scratch.run(*REMOTE).report

    assert sorted(scratch.landed()) == ["a", "b", "c"]
    assert sorted(scratch.sh("cat a b").split()) == ["w1", "w2"]
    assert scratch.files() == {"README.md", "bernstein.yaml", "a", "b", "c", "a b", "link"}
    assert scratch.sh("test -x 'a b' && readlink link && od -An -tx1 'a b'").split() == ["a", "00", "ff"]
    assert "\nc:bug" in scratch.prompt("c", 2)
    assert report["cost_usd"] == pytest.approx(0.04)
    assert "my key is" in transcript(scratch, "a")
    history = rig.history()
    assert "my key is" in history
    assert "made-up" not in history
    assert "A-marked-prompt" not in history
    assert not rig.job_refs()


@pytest.mark.real("node")
def test_workers_install_the_projects_packages_and_a_gate_may_not_mend_the_commit(rig, scratch):
    coordinators, with_node = scratch.env["PATH"], f"{TOOLS}/node/bin:/usr/bin:/bin:/usr/sbin:/sbin"
    scratch.env["PATH"] = with_node
    stories.needs_an_install(scratch)
    scratch.env["PATH"] = coordinators
    rig.hire("w1", PATH=f"{scratch.here}/bin:{with_node}")
    rig.init(
        {"git_remote": "depot"},
        gate="""[[ ! -e b ]] || echo tidy >b; [[ $(node -p 'require("dep")') == 42 ]]""",
    )
    scratch.task("a", """node -p 'require("dep")' >a; echo 'module.exports = 0' >node_modules/dep/index.js""")
    scratch.sh(f"git remote add depot {GIT_REMOTE}")
    scratch.task("b", "echo untidy >b", after="a")

    done = scratch.run(*REMOTE, expect=3)

    assert (
        scratch.landed() == ["a"] and scratch.sh("cat a") == "42" and "changed b" in done.task("b")["reason"]
    )
    assert not any("node_modules" in path for path in scratch.files())


def test_a_killed_workers_job_moves_and_its_processes_die_and_its_cost_counts(rig, scratch):
    workers = rig.hire("w1", "w2")
    rig.init(gate="true")
    spend = 'COST=0.25 finish; tool "still-at-work"'
    scratch.task("a", STUCK_AT_FIRST.format(spend=spend))
    run = scratch.start(*REMOTE)
    victim = busy_worker(scratch)
    scratch.until(lambda: is_in_a_transcript(scratch, "still-at-work"))
    workers.pop(victim).kill()
    until_first_start_is_gone(scratch, "a")

    assert run.finish().report["cost_usd"] == pytest.approx(0.26)
    assert scratch.landed() == ["a"]
    assert scratch.sh("cat made-by").split() == [*workers]
    assert f"The worker {victim} lost this job" in transcript(scratch, "a")


def test_a_gate_whose_worker_is_stopped_is_not_blamed_on_the_change(rig, scratch):
    workers = rig.hire("w1", "w2")
    rig.init(
        gate='[[ -e $HERE/worker ]] || { echo "$WORKER" >"$HERE/w"; mv "$HERE/w" "$HERE/worker"; sleep 600; }'
    )
    scratch.task("a", "echo a >a")
    run = scratch.start(*REMOTE)
    victim = workers[busy_worker(scratch)]
    victim.process.send_signal(signal.SIGTERM)
    assert victim.process.wait(60) == 0
    run.finish()
    assert scratch.landed() == ["a"]
    assert [
        gate["status"]
        for gate in scratch.records("change.verified")[0]["data"]["gates"]
        if gate["gate"] == "tests"
    ] == ["passed"]
    assert "Traceback" not in victim.log


def test_a_worker_that_was_cut_off_lands_nothing_when_it_comes_back(rig, scratch):
    workers = rig.hire("w1", "w2")
    rig.init(gate="true")
    scratch.task(
        "a", STUCK_AT_FIRST.format(spend="") + '((START == 1)) || { touch "$HERE/again"; wait_for back; }'
    )
    run = scratch.start(*REMOTE)
    victim = workers.pop(busy_worker(scratch))
    # Frozen too, so that it does not notice, and comes back with a finished job to hand in.
    victim.unplug()
    victim.process.send_signal(signal.SIGSTOP)
    scratch.go()
    scratch.until_exists("again")
    victim.plug_in()
    victim.process.send_signal(signal.SIGCONT)
    scratch.until(lambda: "given up" in victim.log or "exited" in victim.log)
    scratch.go("back")
    run.finish()
    assert scratch.landed() == ["a"]
    assert scratch.sh("cat made-by").split() == [*workers]


def test_a_worker_that_stays_cut_off_ends_its_job_itself_and_works_again_later(rig, scratch):
    [worker] = rig.hire("w1").values()
    assert "for 1 agent and 1 gate at a time" in worker.log
    rig.init()
    scratch.task("a", STUCK_AT_FIRST.format(spend=""))
    run = scratch.start(*REMOTE)
    busy_worker(scratch)
    worker.unplug()
    until_first_start_is_gone(scratch, "a")
    worker.plug_in()
    run.finish()
    assert scratch.landed() == ["a"]
    assert scratch.sh("cat made-by") == "w1"


def test_agents_work_on_through_the_deaths_of_the_server_and_the_coordinator(rig, scratch):
    rig.hire("w1", "w2")
    rig.init(gate="true", cluster={"heartbeat_s": 60})
    for name in "ab":
        scratch.task(
            name, f'say before; touch "$HERE/{name}"; wait_for go-{name}; say after; echo x >>{name}'
        )
    scratch.task("c", "echo c >c", after="ab")
    run = scratch.start(*REMOTE)
    scratch.until_exists("a", "b")
    rig.kill_server()
    scratch.go("go-a")
    rig.start_server()
    scratch.until(lambda: scratch.landed() == ["a"])
    run.kill()
    scratch.go("go-b")

    assert scratch.resume().report["cost_usd"] == pytest.approx(0.03)
    assert scratch.landed() == ["a", "b", "c"]
    assert [len(scratch.starts(name)) for name in "abc"] == [1, 1, 1]
    assert [transcript(scratch, "a").count(word) for word in ("before", "after")] == [1, 1]
    scratch.cli("audit", "verify")


def test_finished_work_waits_for_a_git_remote_that_is_down_and_a_flood_does_no_harm(rig, scratch):
    rig.hire("w1")
    rig.init()
    flood = "head -c 15000000 /dev/urandom | base64 -w 4000"
    scratch.task("a", f'echo a >a; {flood}; touch "$HERE/a"; wait_for go; finish "All done."')
    run = scratch.start(*REMOTE)
    scratch.until_exists("a")
    (rig.hub / "depot.git").rename(rig.hub / "away")
    scratch.go()
    scratch.until(lambda: is_in_a_transcript(scratch, "All done."))
    # Longer than an agent may linger after its last word.
    scratch.until(lambda: (rig.hub / "git.log").read_text().count("not appear to be a git repository") > 6)
    (rig.hub / "away").rename(rig.hub / "depot.git")
    run.finish()
    assert (scratch.landed(), len(scratch.starts("a"))) == (["a"], 1)
    assert not is_in_a_transcript(scratch, "SHUTDOWN")


def test_a_job_that_every_worker_loses_is_given_up(rig, scratch):
    rig.hire("w1")
    rig.init()
    scratch.task("a", 'rm -r "$PWD"')
    assert "workers lost it 4 times" in str(scratch.run(*REMOTE, expect=3).task("a"))
    assert (scratch.landed(), len(scratch.starts("a"))) == ([], 4)


def bridges(scratch):
    return [it for it in scratch.processes() if "bernstein.extras.cluster.bridge" in it.cmdline()]


def test_jobs_go_on_when_the_bridge_is_killed_and_when_the_coordinators_machine_goes_down(rig, scratch):
    rig.hire("w1", flags=["--slots", "2"])
    rig.init(gate="true", review={"mode": "off"})
    hear = 'until cat "$BERNSTEIN_SIGNAL_DIR/COMMAND" >>told; do sleep 0.1; done 2>/dev/null; echo >>told'
    hear += '; rm "$BERNSTEIN_SIGNAL_DIR/COMMAND"'
    scratch.task(
        "a",
        f"""
        say one; "$BERNSTEIN_COMMAND" knowledge publish "It is blue." --tag colour >/dev/null
        {hear}; say two; {hear}; say three; wait_for go; say four
        [[ ! -e $BERNSTEIN_SIGNAL_DIR/COMMAND ]] || exit 9
        """,
    )
    scratch.task("b", 'echo b >b; touch "$HERE/b"; wait_for go-b')
    run = scratch.start(*REMOTE)
    scratch.until(lambda: (scratch.here / "b").exists() and scratch.records("fact.published"))
    scratch.cli("steer", "a", "First.")
    scratch.until(lambda: is_in_a_transcript(scratch, "two"))

    [bridge] = bridges(scratch)
    bridge.kill()
    scratch.cli("steer", "a", "Second.")
    scratch.until(lambda: is_in_a_transcript(scratch, "three"))

    run.kill()
    for process in scratch.processes():
        if process.cwd().startswith(str(scratch.repo)):
            process.kill()
    scratch.go("go-b")
    scratch.go()

    assert scratch.resume().report["cost_usd"] == pytest.approx(0.02)
    assert sorted(scratch.landed()) == ["a", "b"]
    assert [len(scratch.starts(name)) for name in "ab"] == [1, 1]
    assert [scratch.sh("cat told").count(word) for word in ("First.", "Second.")] == [1, 1]
    said = transcript(scratch, "a")
    assert [said.count(word) for word in ("one\n", "two", "three", "four", "It runs on")] == [1] * 5
    assert len(scratch.records("fact.published")) == 1
    assert not rig.job_refs()
    scratch.until(lambda: not bridges(scratch))


def test_a_hard_stop_after_a_crash_saves_the_work_and_ends_the_job(rig, scratch):
    rig.hire("w1")
    rig.init()
    scratch.task("a", STUCK_AT_FIRST.format(spend="say working"))
    run = scratch.start(*REMOTE)
    scratch.until(lambda: is_in_a_transcript(scratch, "working"))
    run.kill()
    bridges(scratch)[0].kill()
    scratch.cli("stop", "--hard")
    until_first_start_is_gone(scratch, "a")
    scratch.resume()
    assert scratch.sh("cat made-by").split() == ["w1", "w1"]
    assert not rig.job_refs()


def test_signals_pass_both_ways_and_cancelling_ends_the_remote_processes(rig, scratch):
    rig.hire("w1", flags=["--slots", "2"])
    rig.init()
    scratch.task("a", "trap '' TERM\n" + STUCK_AT_FIRST.format(spend=""))
    scratch.task(
        "b",
        """
        "$BERNSTEIN_COMMAND" knowledge publish "It is blue." --tag colour >&2 || exit 9
        touch "$HERE/b"; until mv "$BERNSTEIN_SIGNAL_DIR/COMMAND" told; do sleep 0.1; done 2>/dev/null
        """,
    )
    run = scratch.start(*REMOTE)
    scratch.until_exists("worker", "b")
    scratch.cli("steer", "b", "Use tabs.")
    scratch.cli("cancel", "a")
    until_first_start_is_gone(scratch, "a")
    run.finish(expect=3)
    assert scratch.landed() == ["b"]
    assert "Use tabs." in scratch.sh("cat told")
    assert len(scratch.records("fact.published")) == 1
    assert not rig.job_refs()


def test_jobs_go_to_workers_with_their_agent_and_wait_without_using_up_their_time(rig, scratch):
    rig.hire("both")
    rig.hire("plain", flags=["--agent", "generic"])
    rig.init(
        generic={"command": 'echo "$WORKER" >"$BERNSTEIN_TASK_ID"'},
        cluster={"wait_s": 1},
        timeouts={"small": 12, "medium": 12, "adaptive": False},
    )
    for name in "abcd":
        scratch.task(
            name, f'mkdir "$HERE/slot" || exit 9; sleep 4; rmdir "$HERE/slot"; echo "$WORKER" >{name}'
        )
    scratch.task("e", "", cli="generic")
    scratch.run(*REMOTE)
    assert scratch.sh("cat a b c d").split() == ["both"] * 4
    assert is_in_a_transcript(scratch, "It waits for a free worker that has claude.")


def test_a_run_that_no_worker_can_serve_says_so(rig, scratch):
    rig.init(cluster={"wait_s": 2, "heartbeat_s": 3})
    scratch.task("a", STUCK_AT_FIRST.format(spend=""))
    assert "No worker of the pool `bernstein` is connected" in scratch.run(*REMOTE, expect=1).err
    assert "No connection to Temporal" in scratch.run("--remote", ADDRESS[:-1], expect=1).err
    rig.hire("plain", flags=["--agent", "generic"])
    assert "No worker has the agent claude. They offer: generic." in scratch.run(*REMOTE, expect=1).err

    scratch.sh("git init -q --bare other.git", cwd=rig.hub)
    [astray] = rig.hire("astray", flags=["--git-remote", GIT_REMOTE.replace("depot", "other")]).values()
    assert "The worker astray cannot take part. git fetch failed" in scratch.run(*REMOTE, expect=1).err
    astray.kill()

    [worker] = rig.hire("w1").values()
    run = scratch.start(*REMOTE)
    busy_worker(scratch)
    worker.kill()
    assert "No worker that has claude is connected" in str(run.finish(expect=3).task("a"))
    assert not rig.temporal("workflow", "list", "--query", "ExecutionStatus = 'Running'")


@pytest.mark.real("bubblewrap")
def test_a_worker_keeps_its_jobs_in_its_own_sandbox(rig, scratch):
    from tests.real.lab import TOOLS

    path = f"{TOOLS}/bubblewrap/bin:/usr/bin:/bin:/usr/sbin"
    [worker] = rig.hire("w1", flags=["--sandbox", "bubblewrap"], PATH=path).values()
    (worker.home / "private").touch()
    look = f"test -e {worker.home}/private && echo seen || echo hidden"
    rig.init(
        cli="generic",
        generic={"command": f"({look}; git log --format=%s) >result"},
        quality_gates={"tests": True, "test_command": f"({look}) | grep hidden"},
    )
    scratch.task("a", "")
    scratch.run(*REMOTE)
    assert scratch.sh("cat result").split() == ["hidden", "start"]
