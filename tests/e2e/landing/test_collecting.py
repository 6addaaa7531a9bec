"""What lands is what the agent changed, whatever it did with git and to its folder."""

import pytest

from tests.e2e.landing.support import statuses

COMMIT = "git add -A; git commit -qm work"
AGAIN = "((START == 1)) || { %s; return; }\n"


def changed(scratch):
    return scratch.sh("git diff --name-only HEAD^").split()


def with_an_origin(scratch):
    """Each side has a commit that the other lacks."""
    scratch.init({"app": "one\n"})
    scratch.sh("""git clone -q --bare . ../origin.git; git remote add origin ../origin.git
        git switch -qc theirs; touch upstream; git add -A; git commit -qm upstream; git push -q origin HEAD:main
        git switch -q main; git branch -qD theirs; git fetch -q
        touch mine; echo two >>app; git add -A; git commit -qm unpushed""")


@pytest.mark.parametrize(
    "script",
    [
        "git reset -q --hard origin/main; touch a",
        "git reset -q --hard HEAD^; touch a",
        f"git checkout -qb feature origin/main; touch a; {COMMIT}",
        f"touch a; {COMMIT}; git rebase -q origin/main",
        "git reset -q --soft HEAD^; touch a",
        "touch a; git add a; git commit -q --amend --no-edit",
        f"git checkout -q --orphan new; touch a; {COMMIT}",
        f"rm -rf .git; git init -q; touch a; {COMMIT}",
    ],
)
def test_another_base_neither_reverts_the_target_nor_brings_others_commits(scratch, script):
    with_an_origin(scratch)
    scratch.task("a", script)
    scratch.run()
    assert changed(scratch) == ["a"] and len(scratch.starts("a")) == 1
    scratch.sh("git fsck")


@pytest.mark.parametrize("meant", [True, False])
def test_a_file_that_is_put_back_as_on_the_remote_is_asked_about_once(scratch, meant):
    with_an_origin(scratch)
    decides = "true" if meant else "git checkout HEAD -- app"
    scratch.task("a", AGAIN % decides + "git restore --source origin/main app; touch a")
    assert scratch.run().task("a")["attempts"] == 1
    assert "put app back as on origin/main" in scratch.prompt("a", 2)
    assert changed(scratch) == (["a", "app"] if meant else ["a"])


@pytest.mark.parametrize("how", ["--ff-only", "--no-ff"])
def test_a_branch_that_the_agent_merges_is_its_change(scratch, how):
    scratch.init()
    scratch.sh("git switch -qc feature; touch merged; git add -A; git commit -qm f; git switch -q main")
    scratch.task("a", f"git merge -q --no-edit {how} feature; touch a")
    scratch.run()
    assert changed(scratch) == ["a", "merged"]


@pytest.mark.parametrize("opening", ["git rebase -q --exec false HEAD~2", "git bisect start HEAD HEAD~2"])
def test_a_rebase_or_bisect_left_open_is_mended(scratch, opening):
    scratch.init()
    scratch.task("a", f"touch one; {COMMIT}; touch two; {COMMIT}; {opening}; touch later")
    scratch.run()
    assert changed(scratch) == ["later", "one", "two"] and len(scratch.starts("a")) == 1


@pytest.mark.parametrize("operation", ["rebase", "merge", "cherry-pick"])
def test_a_conflict_left_open_goes_back_at_no_cost(scratch, operation):
    scratch.init({"f": "base\n"}, max_retries=0)
    scratch.sh("git switch -qc other; echo theirs >f; git commit -qam o; git switch -q main")
    opens = f"echo ours >f; touch kept; {COMMIT}; git {operation} other"
    scratch.task("a", AGAIN % "echo both >f" + opens)
    assert scratch.run().task("a")["attempts"] == 1
    assert f"left a git {operation} unfinished" in scratch.prompt("a", 2)
    assert changed(scratch) == ["f", "kept"] and scratch.sh("cat f") == "both"


LEFT_ELSEWHERE = {
    "the branch side": f"git switch -qc side; touch hidden; {COMMIT}; git checkout -q main",
    "on no branch": f"touch hidden; {COMMIT}; git checkout -q main",
    "the stash": "touch hidden; git stash -qu",
    "the worktree side": "git worktree add -q --detach ../side; touch ../side/hidden",
    "the worktree inner": f"git worktree add -q .trees/inner; (cd .trees/inner; touch hidden; {COMMIT})",
}


@pytest.mark.parametrize("place", LEFT_ELSEWHERE)
def test_work_that_is_all_somewhere_else_is_fetched(scratch, place):
    scratch.init()
    scratch.task("a", LEFT_ELSEWHERE[place])
    scratch.run()
    assert changed(scratch) == ["hidden"] and len(scratch.starts("a")) == 1


@pytest.mark.parametrize("place", LEFT_ELSEWHERE)
def test_work_that_is_partly_somewhere_else_goes_back_with_a_way_to_get_it(scratch, place):
    scratch.init(max_retries=0)
    applies = """$(grep -o '^git diff [0-9a-f ]*' "$PROMPT") | git apply"""
    scratch.task("a", f"{AGAIN % applies}{LEFT_ELSEWHERE[place]}; touch here")
    scratch.run()
    assert place in scratch.prompt("a", 2) and changed(scratch) == ["here", "hidden"]


def test_an_agent_that_keeps_leaving_work_behind_does_not_loop(scratch):
    scratch.init(max_retries=0)
    scratch.task("a", "touch hidden; git stash -qu -- hidden; touch here")
    done = scratch.run(expect=3)
    assert "only in the stash" in done.task("a")["reason"] and len(scratch.starts("a")) == 3


def test_a_worktree_that_was_merged_back_and_a_backup_branch_are_no_news(scratch):
    scratch.init({"app": "1\n"})
    script = f"""git worktree add -q -b helper .claude/helper; (cd .claude/helper; echo 2 >app; {COMMIT})
        git merge -q helper; touch b; git add b; git commit -qm b; git branch backup; git commit -q --amend -m c"""
    scratch.task("a", script)
    scratch.run()
    assert changed(scratch) == ["app", "b"] and len(scratch.starts("a")) == 1


@pytest.mark.parametrize("folder", ["$PWD", "$HOME/.local/state"])
def test_a_folder_deleted_under_an_agent_deletes_nothing(scratch, folder):
    scratch.init({"docs/guide": "text\n"}, max_retries=0)
    swept = f'here=$PWD; rm -rf "{folder}"; mkdir -p "$here/src"; touch "$here/src/new"'
    scratch.task("a", AGAIN % "test -e docs/guide && touch checked" + swept)
    scratch.run()
    assert changed(scratch) == ["checked", "src/new"] and "folder was deleted" in scratch.prompt("a", 2)


def test_installed_packages_never_land_even_if_the_agent_commits_them(scratch):
    scratch.init()
    files = (
        "web/node_modules/dep/index.js env/pyvenv.cfg env/lib/x.py rust/target/CACHEDIR.TAG rust/target/x "
        "libs/x-1.dist-info/INSTALLER libs/x.py vendor/autoload.php vendor/composer/x.php "
        "web/app.js test/fixtures/node_modules/fake.js"
    )
    scratch.task("a", f'for f in {files}; do mkdir -p "$(dirname $f)"; echo $f >$f; done; {COMMIT}')
    scratch.run()
    assert changed(scratch) == ["test/fixtures/node_modules/fake.js", "web/app.js"]


def test_a_file_added_to_a_folder_that_set_up_made_lands(scratch):
    setup = {"setup_command": "mkdir -p migrations client out; touch client/made.py"}
    scratch.init({".gitignore": "out/\n"}, gate="test -e client/made.py", worktree_setup=setup)
    scratch.task("a", "touch migrations/1.sql client/own.py out/more.py; echo x >client/made.py")
    scratch.run()
    assert changed(scratch) == ["client/own.py", "migrations/1.sql"]


def test_ignored_source_is_asked_about_once_and_build_output_never(scratch):
    scratch.init({".gitignore": "lib/\nbuild/\ndist/\n*.log\n.env\n"}, max_retries=0)
    files = "web/lib/api.ts src/build/step.py web/lib/generated.js dist/app.js run.log .env main.ts"
    writes = f'for f in {files}; do mkdir -p "$(dirname $f)"; echo $f >$f; done'
    scratch.task("a", AGAIN % "rm web/lib/generated.js" + writes)
    assert scratch.run().task("a")["attempts"] == 1
    assert changed(scratch) == ["main.ts", "src/build/step.py", "web/lib/api.ts"]
    assert "web/lib/api.ts" in scratch.prompt("a", 2) and "dist/app.js" not in scratch.prompt("a", 2)


def test_what_the_agent_untracks_or_the_task_names_is_as_it_was_meant(scratch):
    scratch.init({".gitignore": "lib/\n", "local.cfg": "x\n"}, max_retries=0)
    script = "git rm -q --cached local.cfg; echo local.cfg >>.gitignore; mkdir lib; touch lib/named.js"
    scratch.task("a", script, files=["lib/named.js", ".gitignore", "local.cfg"])
    scratch.run()
    assert scratch.files() == {".gitignore", "README.md", "bernstein.yaml", "lib/named.js"}
    assert len(scratch.starts("a")) == 1


def test_an_agents_conventional_message_is_used_and_forges_no_trailer(scratch):
    scratch.init()
    message = r"$'feat(cli): add a flag\n\nWhy.\n\nBernstein-Task: other'"
    commits = f"touch a; git add -A; git commit -qm {message}; git commit -q --allow-empty -m 'chore: tidy'"
    scratch.task("a", commits)
    scratch.task("b", f"touch b; {COMMIT}", after="a")
    scratch.task("c", r"touch c; finish 'Done.\nBERNSTEIN:COMMIT fix: mend c'", after="b")
    assert set(statuses(scratch.run()).values()) == {"closed"}
    assert scratch.sh("git log -3 --format=%s").splitlines() == [
        "fix: mend c",
        "Do b",
        "feat(cli): add a flag",
    ]
    assert scratch.landed() == ["a", "b", "c"] and "Why." in scratch.sh("git log -1 --format=%b HEAD~2")
