def test_what_lingers_after_the_result_is_ended_and_the_result_kept(scratch):
    scratch.init(max_retries=0)
    scratch.task("child", "touch child; sleep 999 &")
    scratch.task("itself", "touch itself; finish; sleep 999")
    escape = "(trap '' TERM; sleep 999) & (setsid sleep 999 >/dev/null 2>&1 &); (env -i setsid sleep 999 &); sleep 0.1"
    scratch.task("escaped", f"touch escaped; {escape}")
    scratch.run()
    assert len(scratch.landed()) == 3 and not scratch.processes()


def test_silence_is_a_stall_only_without_file_activity_or_heartbeats(scratch):
    scratch.init(max_retries=0, timeouts={"idle": 2, "grace": 0.3})
    scratch.task(
        "asleep", "touch half; trap 'ls $BERNSTEIN_SIGNAL_DIR > $HERE/seen; exit' TERM; sleep 999 & wait"
    )
    scratch.task("editing", "until [[ -e $HERE/seen ]]; do date > editing; sleep 0.1; done")
    scratch.task(
        "beating",
        "until [[ -e $HERE/seen ]]; do date > $BERNSTEIN_SIGNAL_DIR/HEARTBEAT; sleep 0.1; done; touch b",
    )

    asleep = scratch.run(expect=3).task("asleep")

    assert asleep["failure"] == "stalled" and "half" in scratch.files(asleep["ref"])
    assert {"WAKEUP", "SHUTDOWN"} <= set((scratch.here / "seen").read_text().split())
    assert sorted(scratch.landed()) == ["beating", "editing"]


def test_busy_agents_are_stopped_for_time_for_looping_and_for_straying(scratch):
    scratch.init(max_retries=0, max_stray_files=2, timeouts={"small": 1, "grace": 0.2})
    scratch.task("slow", "while :; do say working; sleep 0.05; done", scope="small")
    scratch.task("loop", "while :; do tool 'ls'; tool 'pwd'; sleep 0.01; done")
    scratch.task("stray", "for n in {1..999}; do touch other$n; say $n; sleep 0.05; done", files=["mine/"])
    scratch.task("varied", 'for n in {1..40}; do tool ls; tool "cat $n"; done; sleep 0.5; touch varied')

    done = scratch.run(expect=3)

    assert [task["failure"] for task in done.report["tasks"]] == ["timeout", "looping", "out_of_scope", None]
    assert not scratch.processes()


def test_an_agent_that_dies_is_retried_and_does_not_slow_the_rest(scratch):
    scratch.init(adaptive_parallelism=True, max_agents=2)
    scratch.task("dies", "((START > 1)) || kill -9 0; touch dies")
    scratch.task("other", "touch other")
    done = scratch.run()
    assert done.task("dies")["attempts"] == 2 and done.report["agent_limit"] == 2


def test_many_failures_lower_the_limit_and_the_journal_says_why(scratch):
    scratch.init(adaptive_parallelism=True, max_agents=8, max_retries=0)
    scratch.task("keeps-going", "wait_for go; touch x")
    for number in range(6):
        scratch.task(f"t{number}", "exit 1")
    running = scratch.start()
    scratch.until(lambda: scratch.records("run.limit_changed"))
    scratch.go()
    running.finish(3)
    change = scratch.records("run.limit_changed")[0]["data"]
    assert change["limit"] == 4 and "failures" in change["reason"]


def test_a_flood_of_output_leaves_little_on_disk(scratch):
    scratch.init()
    scratch.task("a", "yes 'a line of some length, over and over' | head -c 200000000; echo; touch a")
    scratch.run()
    assert int(scratch.sh("du -sm .sdd").split()[0]) < 20


def test_exit_0_after_an_error_is_not_success(scratch):
    scratch.init(max_retries=0)
    scratch.task("error", "touch a; (api_error 400); exit 0")
    scratch.task("silent", "touch b; exit 0")
    assert {task["failure"] for task in scratch.run(expect=3).report["tasks"]} == {"agent_error"}


def test_denied_tools_name_the_setting_and_are_not_retried(scratch):
    scratch.init(max_retries=3)
    denial = '"type":"result","subtype":"success","is_error":false,"result":"No.",'
    denial += '"permission_denials":[{"tool_name":"Edit"}]'
    scratch.task("a", f"finished=1; emit '{denial}'")
    task = scratch.run(expect=3).task("a")
    assert task["status"] == "blocked" and "Edit" in task["reason"] and len(scratch.starts("a")) == 1
