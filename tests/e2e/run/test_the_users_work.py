import pytest


def test_edits_in_the_way_send_work_to_a_branch_and_nothing_is_paid_twice(scratch):
    scratch.init({"notes": "old\n"})
    scratch.write({"notes": "mine\n"})
    scratch.task("a", "echo theirs > notes")
    scratch.task("b", "cp notes copy", after=["a"])

    done = scratch.run(expect=3)

    branch = f"bernstein/{done.report['run_id']}"
    assert (scratch.repo / "notes").read_text() == "mine\n" and scratch.landed() == []
    assert scratch.landed(branch) == ["a", "b"] and f"git merge {branch}" in done.err

    scratch.sh("git checkout notes")
    scratch.run()
    assert scratch.landed() == ["a", "b"] and len(scratch.starts("a")) == len(scratch.starts("b")) == 1


@pytest.mark.parametrize(
    ("name", "script"), [(".env", "echo theirs > .env; git add -f .env"), ("n", "echo theirs > n")]
)
def test_ignored_and_untracked_files_are_never_overwritten(scratch, name, script):
    scratch.init({".gitignore": ".env\n"})
    scratch.write({name: "mine\n"})
    scratch.task("a", script)

    done = scratch.run(expect=3)

    assert (scratch.repo / name).read_text() == "mine\n" and len(scratch.starts("a")) == 1
    assert scratch.sh(f"git show {done.report['branch']}:{name}") == "theirs"


def test_unrelated_edits_stay_as_they_are_while_work_lands(scratch):
    scratch.init({"staged": "old\n", "edited": "old\n"})
    scratch.sh("git config merge.autoStash true; git config branch.main.mergeOptions --squash")
    scratch.sh("echo new > staged; git add staged; echo new > edited; touch untracked")
    before = scratch.sh("git status --porcelain")
    scratch.task("a", "touch a")
    scratch.run()
    assert scratch.sh("git status --porcelain") == before and (scratch.repo / "a").exists()


def test_agents_cannot_use_the_shared_stash(scratch):
    scratch.init({"file": "old\n"})
    scratch.sh("echo mine > file; git stash -q")
    own_repository = (
        "git init -q $TMPDIR/r; cd $TMPDIR/r; touch x; git add x; git commit -qm x; echo y > x; git stash -q"
    )
    scratch.task(
        "a",
        f"echo a > file; git stash; git stash pop; git -C . stash drop; ({own_repository}) && touch allowed",
    )
    scratch.run()
    assert scratch.sh("cat file") == "a" and scratch.sh("git show stash@{0}:file") == "mine"
    assert "allowed" in scratch.files()


def test_an_agent_that_checks_out_the_target_does_not_commit_to_it(scratch):
    scratch.init({"file": "old\n"})
    scratch.sh("git branch other")
    restore = "echo new >file; git checkout other file; git checkout -qb mine other && touch allowed"
    scratch.task(
        "a", f"{restore}; git checkout -q other; git switch other; git add -A; git commit -qm direct"
    )
    scratch.run("--target", "other")
    assert scratch.sh("git log --format=%s other; git show other:file") == "Do a\nstart\nold"
    assert "allowed" in scratch.files("other")


def test_an_inherited_git_dir_reaches_nothing(scratch):
    scratch.init(gate='[[ ! $GIT_DIR$GIT_INDEX_FILE ]] && cd "$TMPDIR" && git init -q --bare x')
    scratch.task("a", "echo ${GIT_DIR:-unset} > seen")
    clean = dict(scratch.env)
    scratch.env |= {"GIT_DIR": str(scratch.repo / ".git"), "GIT_INDEX_FILE": str(scratch.repo / ".git/index")}
    scratch.run()
    scratch.env = clean
    assert scratch.sh("git config core.bare; cat seen") == "false\nunset"


def test_an_agent_that_wrecks_its_worktree_harms_nothing_else(scratch):
    scratch.init({"file": "old\n"}, max_agents=1)
    scratch.write({"file": "mine\n"})
    scratch.task("a", "rm .git; git add -A; git reset --hard; touch a")
    scratch.task(
        "b",
        "git init -q sub; touch sub/inner; git init -q sub2; (cd sub2; touch x; git add x; git commit -qm x)",
    )
    scratch.task("c", 'touch c "$(git rev-parse --git-dir)/index.lock"')
    scratch.task("d", "git switch -qc feature; touch d")
    scratch.task("e", "touch e")
    scratch.run()
    assert {"a", "sub/inner", "sub2/x", "c", "d", "e"} <= scratch.files()
    assert (scratch.repo / "file").read_text() == "mine\n"


def test_stale_locks_in_the_repository_stop_nothing(scratch):
    scratch.init(max_agents=8)
    scratch.sh("git branch other; touch .git/config.lock .git/index.lock")
    for number in range(8):
        scratch.task(f"t{number}", f"touch t{number}")
    scratch.run("--target", "other")
    assert (
        len(scratch.landed("other")) == 8
        and scratch.sh("git branch --format='%(refname:short)'") == "main\nother"
    )


def test_a_lock_that_an_editor_holds_for_a_moment_is_waited_out(scratch):
    scratch.init()
    scratch.sh("touch .git/index.lock")
    scratch.task("a", "touch a")
    running = scratch.start()
    scratch.until(lambda: scratch.records("change.verified"))
    scratch.sh("rm .git/index.lock")
    running.finish()
    assert scratch.landed() == ["a"]


def test_an_agent_cannot_put_its_name_in_the_users_settings(scratch):
    scratch.init()
    mine = scratch.sh("git config user.name")
    own_repository = "git init -q $TMPDIR/r; git -C $TMPDIR/r config user.name Bot"
    renames = "git config user.name Bot; git config --local user.name Bot"
    scratch.task("a", f"{renames}; {own_repository} && git config user.name >seen")
    scratch.run()
    assert scratch.sh("git config user.name") == scratch.sh("cat seen") == mine
