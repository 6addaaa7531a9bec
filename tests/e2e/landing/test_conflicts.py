import pytest

from tests.e2e.landing.support import KEEP_BOTH_SIDES, hold, release, roles, statuses


def contains(text):
    return [{"type": "file_contains", "path": "shared", "contains": text}]


def race(scratch, *others):
    """`a` lands first, and the others have started from the same commit."""
    run = scratch.start()
    scratch.until_exists(*(f"started-{name}" for name in others))
    release(scratch, "a", until="closed")
    for name in others:
        scratch.go(f"go-{name}")
    return run


def test_a_resolver_sees_both_sides_the_base_and_both_intents(scratch):
    scratch.init({"shared": "original\n"}, gate='cat shared >"$HERE/last-gated"')
    hold(scratch, "a", "echo apples >shared", description="Sell apples.")
    hold(scratch, "b", "echo pears >shared", description="Sell pears.")
    scratch.script("b", f'cp shared "$HERE/seen"; {KEEP_BOTH_SIDES}', role="resolver")
    done = race(scratch, "b").finish()

    seen = (scratch.here / "seen").read_text().splitlines()
    assert seen[1::2] == ["apples", "original", "pears"]
    assert "Sell apples." in scratch.prompt("b", 2)
    assert "Sell pears." in scratch.prompt("b", 2)
    assert scratch.sh("cat shared") == scratch.sh("cat ../last-gated") == "apples\npears"
    assert roles(scratch, "b")[1:] == ["resolver"]
    assert done.task("b")["attempts"] == 1


def test_no_bad_resolution_lands_and_each_is_dead_lettered_with_its_work(scratch):
    scratch.init({"shared": "original\n"}, gate="! grep broken shared", max_retries=0, max_agents=8)
    resolvers = {
        "idle": "true",
        "stages": "git add -A; git commit -qm resolved",
        "half": "grep -v '^[<|>]' shared >new; mv new shared",
        "selfish": "echo selfish >shared",
        "meek": "echo apples >shared; touch other",
        "breaks": "echo apples breaks broken >shared",
    }
    hold(scratch, "a", "echo apples >shared", completion_signals=contains("apples"))
    for name, resolver in resolvers.items():
        hold(scratch, name, f"echo {name} >shared", completion_signals=contains(name))
        scratch.script(name, resolver, role="resolver")
    done = race(scratch, *resolvers).finish(3)

    assert statuses(done) == {"a": "closed"} | dict.fromkeys(resolvers, "failed")
    assert scratch.sh("cat shared") == "apples"
    reasons = {name: done.task(name)["reason"] for name in resolvers}
    assert "was not resolved" in reasons["idle"]
    assert "was not resolved" in reasons["stages"]
    assert "conflict_markers" in reasons["half"] or "was not resolved" in reasons["half"]
    assert "apples" in reasons["selfish"]
    assert "meek" in reasons["meek"]
    assert "tests failed" in reasons["breaks"]
    assert (
        scratch.sh("git show $(git for-each-ref --format='%(refname)' 'refs/bernstein/work/*/idle.1'):shared")
        == "idle"
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [("rm shared", "echo edited >shared"), (r"printf 'a\0' >shared", r"printf 'b\0' >shared")],
    ids=["modify-delete", "binary"],
)
def test_a_conflict_without_markers_needs_the_resolver_to_choose(scratch, first, second):
    scratch.init({"shared": "original\n"}, max_retries=0)
    hold(scratch, "a", first)
    hold(scratch, "idle", f"{second}; touch idle")
    hold(scratch, "keeps", f"{second}; touch keeps")
    scratch.script("idle", "true", role="resolver")
    scratch.script("keeps", 'finish "KEEP shared"', role="resolver")
    run = scratch.start()
    scratch.until_exists("started-idle", "started-keeps")
    release(scratch, "a", until="closed")
    release(scratch, "idle", until="failed")
    release(scratch, "keeps")
    done = run.finish(3)
    assert scratch.landed() == ["a", "keeps"]
    assert "the conflict in shared was not resolved" in done.task("idle")["reason"]
    assert "CONFLICT" in scratch.prompt("keeps", 2)


def test_a_failed_resolution_is_tried_again_on_the_same_conflict(scratch):
    scratch.init({"shared": "original\n"})
    hold(scratch, "a", "echo apples >shared")
    hold(scratch, "b", "echo pears >shared")
    scratch.script("b", f"((START == 2)) || {{ {KEEP_BOTH_SIDES}; }}", role="resolver")
    race(scratch, "b").finish()
    assert roles(scratch, "b")[1:] == ["resolver", "resolver"]
    assert scratch.sh("cat shared") == "apples\npears"


def test_five_tasks_on_one_line_all_land_with_one_resolver_each(scratch):
    scratch.init({"shared": "first\n"}, max_retries=0)
    for name in "abcde":
        hold(scratch, name, f"echo line-{name} >>shared", completion_signals=contains(f"line-{name}"))
        scratch.script(name, KEEP_BOTH_SIDES, role="resolver")
    race(scratch, *"bcde").finish()
    assert sorted(scratch.sh("cat shared").split()) == ["first", *(f"line-{name}" for name in "abcde")]
    assert [roles(scratch, name).count("resolver") for name in "abcde"] == [0, 1, 1, 1, 1]


def test_a_task_that_the_target_already_satisfies_lands_once_its_resolver_says_so(scratch):
    scratch.init({"shared": "original\n"})
    hold(scratch, "a", "echo 'x = 1' >shared")
    hold(scratch, "b", "echo 'x=1' >shared")
    scratch.script("b", "echo 'x = 1' >shared; ((START == 2)) || finish 'KEEP shared'", role="resolver")
    done = race(scratch, "b").finish()
    assert "kept only the target's side" in done.err
    assert roles(scratch, "b")[1:] == ["resolver", "resolver"]
    assert scratch.landed() == ["a", "b"] and scratch.sh("cat shared") == "x = 1"


def test_a_conflict_in_a_file_whose_name_is_not_utf8_is_resolved_like_any_other(scratch):
    name = r"$'caf\xe9'"
    scratch.init(max_retries=0)
    scratch.sh(f"echo original >{name} && git add -A && git commit -qm latin")
    resolvers = {"idle": "true", "half": f"echo more >>{name}", "good": f"echo apples good >{name}"}
    hold(scratch, "a", f"echo apples >{name}")
    for task, resolver in resolvers.items():
        hold(scratch, task, f"echo {task} >{name}")
        scratch.script(task, resolver, role="resolver")
    done = race(scratch, *resolvers).finish(3)
    assert statuses(done) == {"a": "closed", "idle": "failed", "half": "failed", "good": "closed"}
    assert scratch.sh(f"cat {name}") == "apples good"


def test_a_conflict_that_one_run_left_goes_to_a_resolver_in_the_next(scratch):
    scratch.init({"shared": "base\n"})
    hold(scratch, "a", "COST=5; echo a >>shared")
    hold(scratch, "b", "echo b >>shared")
    scratch.script("b", KEEP_BOTH_SIDES, role="resolver")
    run = scratch.start("--budget", "4")
    scratch.until_exists("started-b")
    release(scratch, "a", until="closed")
    scratch.go("go-b")
    run.finish(expect=3)

    scratch.run("--budget", "20")

    assert roles(scratch, "b") == ["backend", "resolver"]
    assert scratch.sh("cat shared").split() == ["base", "a", "b"]


def test_a_file_that_git_moved_out_of_a_folders_way_is_called_by_its_name(scratch):
    scratch.init()
    hold(scratch, "a", "echo a >x")
    hold(scratch, "b", "mkdir x; echo b >x/b")
    scratch.script("b", 'echo x~* >"$HERE/moved"; mv x~* y', role="resolver")
    run = scratch.start()
    release(scratch, "a", "b", until="closed")
    run.finish()
    assert f"moving it to {scratch.sh('cat ../moved')} " in scratch.prompt("b", 2)
