"""The user goes on working in the checkout while changes land."""

import re

import pytest

from tests.e2e.landing.support import WATCHFUL, adds, gated, hold, release, warnings


def test_a_commit_made_during_the_gate_is_kept_and_gated_with_the_change(scratch):
    scratch.init(gate=WATCHFUL + "wait_for go")
    scratch.task("a", adds("a"))
    run = scratch.start()
    scratch.until_exists("gating-a")
    scratch.sh(f"{adds('u')}; git add u.txt; git commit -qm mine")
    scratch.go()
    done = run.finish()
    assert scratch.sh("git log --format=%s").splitlines() == ["Do a", "mine", "start"]
    assert [tree for tree in gated(scratch) if "a" in tree] == ["a", "au"]
    assert (done.task("a")["attempts"], len(scratch.starts("a"))) == (1, 1)


def test_what_the_user_amends_or_rebases_away_does_not_come_back(scratch):
    scratch.init(gate="true")
    scratch.sh("""
        echo 1 >dropped; git add dropped; git commit -qm dropped
        echo 1 >typo; git add typo; git commit -qm draft""")
    hold(scratch, "a")
    hold(scratch, "b")
    run = scratch.start()
    scratch.until_exists("started-a", "started-b")
    scratch.sh("git mv typo mended; git commit -q --amend -m amended")
    release(scratch, "a", until="closed")
    scratch.sh("git rebase -q --onto HEAD~3 HEAD~2")
    release(scratch, "b")
    run.finish()
    assert scratch.sh("git log --format=%s").splitlines() == ["Do b", "Do a", "amended", "start"]
    assert scratch.files() == {"README.md", "bernstein.yaml", "mended", "a.txt", "b.txt"}

    scratch.run()
    assert len(scratch.starts("a")) == 1, "its rebased commit is still recognised"


def test_nothing_lands_on_a_branch_in_the_middle_of_a_rebase(scratch):
    scratch.init()
    scratch.sh("git commit -q --allow-empty -m second")
    hold(scratch, "a")
    run = scratch.start()
    scratch.until_exists("started-a")
    scratch.sh("! git rebase -q --exec false HEAD~")
    release(scratch, "a")
    done = run.finish(3)
    assert "you are rebasing main" in done.err
    scratch.sh("git rebase --continue")
    assert scratch.landed() == []
    assert scratch.landed(f"bernstein/{done.report['run_id']}") == ["a"]


def test_uncommitted_files_in_the_way_send_landings_to_a_side_branch(scratch):
    scratch.init({".gitignore": "local\n", "notes": "old\n"})
    scratch.write({"local": "mine\n", "notes": "edited\n"})
    scratch.task("a", adds("a"))
    scratch.task("b", "echo theirs >local; git add -f local", after="a")
    scratch.task("c", adds("c"), after="b")
    done = scratch.run(expect=3)
    assert scratch.landed() == ["a"]
    assert scratch.sh("cat local notes").split() == ["mine", "edited"]
    assert "in the way (local)" in done.err

    scratch.sh("rm local; " + re.search(r"git merge \S+", done.err)[0])
    assert scratch.landed() == list("abc")
    scratch.run()
    assert [len(scratch.starts(name)) for name in "abc"] == [1, 1, 1]


def test_an_agent_that_writes_into_the_checkout_is_reported_and_not_reverted(scratch):
    scratch.init(max_retries=0)
    scratch.write({"mine": "was here before\n"})
    scratch.task("astray", 'echo x >"$HERE/repo/stray"')
    scratch.task("both", f'echo x >>"$HERE/repo/README.md"; {adds("both")}')
    done = scratch.run(expect=3)
    assert "main checkout" in done.task("astray")["reason"]
    assert "stray" in done.task("astray")["reason"]
    assert "in your checkout during the run: README.md, stray." in warnings(scratch)
    assert "README.md, stray" in done.err
    assert scratch.sh("cat stray README.md").splitlines() == ["x", "A project.", "x"]
    assert str(scratch.repo) not in scratch.prompt("astray")
    assert "No gate will run" in done.err


def test_tasks_that_the_user_squashed_are_not_landed_again(scratch):
    scratch.init()
    scratch.task("a", "echo one >shared")
    scratch.task("b", "echo two >shared", after="a")
    scratch.task("c", "echo c >c", after="b")
    scratch.run()
    scratch.sh("git reset -q --hard HEAD^ && git reset -q --soft HEAD~2 && git commit -qm squashed")
    scratch.sh("echo mine >shared && git commit -qam edited")

    done = scratch.run()

    assert [task["skipped"] for task in done.report["tasks"]] == [True, True, False]
    assert scratch.landed() == ["c"] and scratch.sh("cat shared") == "mine"
    assert [len(scratch.starts(name)) for name in "abc"] == [1, 1, 1]


def test_a_landing_that_the_user_drops_is_named_and_the_next_run_lands_it_again(scratch):
    scratch.init()
    scratch.task("a", adds("a"))
    hold(scratch, "b", after="a")
    run = scratch.start()
    scratch.until_exists("started-b")
    scratch.sh("git reset -q --hard HEAD^")
    scratch.go("go-b")
    run.finish()
    assert "a landed, but main has since been rewritten" in warnings(scratch)

    scratch.run()
    assert (scratch.landed(), len(scratch.starts("a"))) == (["b", "a"], 1)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("true", "git branch -m trunk"),
        ("echo mine >a.txt", "rm a.txt; git branch -qD $(git branch --list 'bernstein/*')"),
    ],
    ids=["the target", "the side branch"],
)
def test_a_run_whose_branch_is_gone_hands_its_work_to_a_new_one(scratch, before, after):
    scratch.init()
    scratch.sh(before)
    scratch.task("a", adds("a"))
    half_done = 'if ((START == 1)); then touch half "$HERE/begun"; wait_for never; fi; touch b.txt'
    scratch.task("b", half_done, after="a")
    run = scratch.start()
    scratch.until_exists("begun")
    run.kill()
    scratch.sh(after)

    assert "run the plan again" in scratch.resume(expect=1).err
    scratch.run()

    assert (scratch.landed(), len(scratch.starts("a"))) == (["a", "b"], 1)
    assert "half" in scratch.files()


def test_a_rebase_is_noticed_in_a_worktree_that_is_named_like_one_of_ours(scratch):
    scratch.init()
    scratch.sh("git worktree add -q ../agent-1 -b release; cd ../agent-1; git commit -q --allow-empty -m two")
    scratch.sh("cd ../agent-1; ! git rebase -q --exec false HEAD~")
    scratch.task("a", adds("a"))
    assert "you are rebasing release" in scratch.run("--target", "release", expect=3).err


def test_a_checkout_that_git_could_only_half_update_is_put_back(scratch):
    scratch.init({".gitattributes": "z filter=picky\n"})
    only_in_the_pool = "pwd | grep -q /workspaces/ && cat"
    for key, value in (("smudge", only_in_the_pool), ("clean", "cat"), ("required", "true")):
        scratch.sh(f"git config filter.picky.{key} '{value}'")
    scratch.task("a", f"{adds('a')}; echo z >z")
    assert "filter" in scratch.run(expect=3).err
    assert scratch.landed() == [] and scratch.sh("git status --porcelain") == ""
