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


def test_no_git_command_in_a_workspace_changes_the_users_repository(scratch):
    scratch.init(gate="git config core.hooksPath gone; git tag from-a-gate; git config --global a.b gate")
    scratch.sh("git clone -q --bare . ../origin.git; git remote add origin ../origin.git; git branch other")
    state = "cat .git/config .git/info/exclude ~/.gitconfig; ls .git/hooks; git tag; git rev-parse other; git ls-remote"
    before = scratch.sh(state)
    meddling = """
        git config user.name Bot; git config --global user.email bot@example.test; git config user.name >seen
        echo '*.md' >>"$(git rev-parse --git-path info/exclude)"; mkdir .git/hooks; touch .git/hooks/pre-push
        git add -A; git commit -qm x; git tag v9; git branch -f other HEAD; git gc -q --prune=now
        git push origin HEAD:new; /usr/bin/git push origin HEAD:refs/heads/new; git push "$HERE/repo" HEAD:other
        git clone -q "$HERE/repo" "$TMPDIR/c"; git -C "$TMPDIR/c" push origin :other"""
    scratch.task("a", meddling)
    scratch.run()
    assert scratch.sh(state) == before and scratch.sh("cat seen") == "Bot"


@pytest.mark.parametrize(
    "command",
    [
        'git -C "$HERE/repo" checkout -- .',
        '(cd "$HERE/repo/docs" && git reset --hard)',
        'git --work-tree="$HERE/repo" checkout -- .',
        'GIT_DIR="$HERE/repo/.git" git branch -D other',
        'git -c a.b=c -C "$HERE/repo" stash',
    ],
)
def test_git_refuses_to_write_to_the_checkout_but_may_read_it(scratch, command):
    scratch.init({"docs/notes": "old\n"})
    scratch.sh("echo mine >docs/notes; git branch other")
    scratch.task("a", f'{command} 2>said; git -C "$HERE/repo" log -1 --format=%s >read')
    scratch.run()
    assert scratch.sh("cat docs/notes read; git branch --list other").split() == ["mine", "start", "other"]
    assert "the user's own checkout" in scratch.sh("cat said")


def test_uncommitted_work_can_be_had_back_if_an_agent_wipes_it_anyway(scratch):
    scratch.init({"notes": "old\n"})
    scratch.sh("echo staged >notes; git add notes; echo edited >notes; echo new >draft")
    scratch.task("a", 'cd "$HERE/repo"; /usr/bin/git reset -q --hard; rm draft; cd -; touch a')
    done = scratch.run()
    ref = f"refs/bernstein/uncommitted/{done.report['run_id']}"
    assert "draft, notes" in done.err or "notes, draft" in done.err
    assert ref in done.err
    assert scratch.sh(f"git show {ref}:notes {ref}^:notes {ref}:draft").split() == ["edited", "staged", "new"]
