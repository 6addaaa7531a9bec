"""`pr` and `run --merge pr`."""

from tests.delivery.journey import connect, refusing_pushes, starts
from tests.server.serving import launch


def test_a_run_on_the_users_branch_is_proposed_once_from_a_branch_of_its_own(scratch, forge, cli):
    connect(scratch, forge)
    scratch.task("a", "echo a >a.txt", title="Tell @all | closes #1")
    scratch.task("b", 'test -e "$HERE/go" && echo b >b.txt || echo BROKEN >b.txt', after=["a"])
    assert "no run" in cli("pr", expect=1).err
    cli("run", scratch.plan(), expect=3)
    scratch.sh("echo mine >private.txt && git add -A && git commit -qm 'Not for sending'")

    token = scratch.env.pop("GITHUB_TOKEN")
    printed = cli("pr", "--dry-run").out
    assert printed.startswith("trial\n") and "1 of 2 tasks landed" in printed and "did not land" in printed
    assert not forge.requests and "No token was sent. Set GITHUB_TOKEN" in cli("pr", expect=1).err
    scratch.env["GITHUB_TOKEN"] = token
    assert "cannot come from" in cli("pr", "--branch", "main", expect=2).err

    forge.lose_answer_to = "POST .*/pulls"
    assert "may have taken effect" in cli("pr", "--label", "x", expect=1).err
    assert "is up to date" in cli("pr", "--label", "x").out
    (pull,) = forge.pulls()
    assert (
        pull.draft
        and pull.labels == ["x"]
        and pull.body.startswith(printed.removeprefix("trial\n\n").strip())
    )
    assert scratch.files(forge.tip(pull.head)) >= {"a.txt"} and "private.txt" not in scratch.files(
        forge.tip(pull.head)
    )
    assert forge.tip("main") == scratch.sh("git rev-parse main~2")

    # The rest lands, while someone else has pushed to the branch.
    scratch.go()
    cli("run", scratch.plan())
    theirs = scratch.sh(f"git commit-tree -m Theirs -p {forge.tip(pull.head)} main^{{tree}}")
    scratch.sh(f"git push -q origin {theirs}:{pull.head} main~1:refs/heads/shared")
    assert "nothing is ever force-pushed" in cli("pr", expect=1).err and forge.tip(pull.head) == theirs
    scratch.sh(f"git push -qf origin {theirs}^:{pull.head} && git -C ../remote.git branch -qD shared")
    assert "Not for sending" in cli("pr", expect=1).err and "private.txt" not in scratch.files(
        forge.tip(pull.head)
    )
    scratch.sh("git push -q origin main~1:refs/heads/shared")
    done = cli("pr")
    assert (
        "Updated" in done.out
        and "1 of 1 task landed (1 more was done already)" in pull.body
        and len(forge.pulls()) == 1
    )

    forge.close(pull.number)
    assert "which is closed" in cli("pr").out and len(forge.pulls()) == 1


def test_merge_strategy_pr_leaves_the_users_branch_alone_and_pays_nothing_without_a_login(
    scratch, forge, cli
):
    connect(scratch, forge, merge_strategy="pr")
    scratch.sh(
        "git switch -qc release && git commit -q --allow-empty -m Release && git push -q origin release"
    )
    scratch.task("a", "echo a >a.txt")

    forge.tokens, tokens = set(), forge.tokens
    assert "401" in cli("run", scratch.plan(), expect=1).err
    assert "air gap" in cli("run", scratch.plan(), "--profile", "airgap", expect=1).err and not starts(
        scratch
    )
    forge.tokens = tokens
    scratch.sh(
        "git config remote.origin.uploadpack false"
    )  # As with an SSH key that the forge does not know.
    assert "`git fetch origin`" in cli("run", scratch.plan(), expect=1).err and not starts(scratch)
    scratch.sh("git config --unset remote.origin.uploadpack")
    done = cli("run", scratch.plan(), "--json-status")

    (pull,) = forge.pulls()
    assert (pull.head, pull.base, pull.title, pull.draft) == (done.report["target"], "release", "Do a", False)
    assert scratch.landed() == [] and scratch.landed(forge.tip(pull.head)) == ["a"]
    before = forge.effects()
    assert "is up to date" in cli("run", scratch.plan()).out and forge.effects() == before
    assert "Cost: $0.01" in cli("pr", "--dry-run").out

    # A missing token fails git too, which would not say what to set.
    del scratch.env["GITHUB_TOKEN"]
    scratch.sh("git config remote.origin.uploadpack false")
    assert "Set GITHUB_TOKEN" in cli("pr", expect=1).err


def test_each_story_is_gated_alone_with_what_it_builds_on(scratch, forge, cli):
    connect(scratch, forge, max_agents=1)
    scratch.task("setup", "echo >setup.txt")
    scratch.task("one", "echo >one.txt", after=["setup"], story="US1")
    scratch.task("two", "echo >two.txt", story="US2")
    cli("run", scratch.plan())

    assert cli("pr", "--per", "story", "--dry-run").out.count("### Tasks") == 2
    texts = cli("pr", "--per", "story", "--dry-run", "--json").report
    opened = cli("pr", "--per", "story", "--json").report
    assert [it["title"] for it in texts] == [pull.title for pull in forge.pulls()]
    assert [(it["number"], it["url"]) for it in opened] == [
        (it.number, forge.page_of(it)) for it in forge.pulls()
    ]

    landed = {pull.title: scratch.landed(forge.tip(pull.head)) for pull in forge.pulls()}
    assert landed == {"US1: trial": ["setup", "one"], "Do two": ["two"]} and starts(scratch) == 3
    assert len(scratch.starts("one.review")) == 1
    assert {forge.tip(it.head) for it in forge.pulls()} <= {
        it["data"]["commit"] for it in scratch.records("change.verified")
    }
    assert "Cost: $0.02" in forge.pulls()[0].body and "tests: passed on 2 commits" in forge.pulls()[0].body
    before = forge.effects()
    assert cli("pr", "--per", "story").out.count("up to date") == 2 and forge.effects() == before


def test_a_follow_up_reaches_its_storys_pull_request(scratch, forge, cli):
    connect(scratch, forge, forge={"per": "story"})
    scratch.task("one", "echo >one.txt", story="US1")
    first = cli("run", scratch.plan(), "--merge", "pr", "--json-status").report["run_id"]
    assert "Pushed to" in cli("task", "follow-up", "one", "More").out
    assert "Pushed to" in cli("undo", "one-follow-up").out
    assert "without --run" in cli("task", "follow-up", "one", "Other", "--run", first, expect=3).err
    (pull,) = forge.pulls()
    assert scratch.landed(forge.tip(pull.head)) == ["one", "one-follow-up", "undo-one-follow-up"]


def test_title_base_and_draft_apply_when_it_is_opened(scratch, forge, cli):
    connect(scratch, forge)
    scratch.sh("git push -q origin main:release")
    scratch.task("a", "echo a >a.txt")
    cli("run", scratch.plan())

    cli(
        "pr",
        "--draft",
        "--title",
        "Mine",
        "--base",
        "release",
        "--branch",
        "work",
        "--label=Bug",
        "--label=bug",
    )
    (pull,) = forge.pulls()
    assert (pull.draft, pull.title, pull.base, pull.head) == (True, "Mine", "release", "work")
    assert pull.labels == ["bug"]
    assert "keeps its title" in cli("pr", "--title", "Other", "--branch", "work").err


def test_work_that_is_submitted_or_retried_reaches_the_runs_pull_request(scratch, forge, cli):
    connect(scratch, forge)
    scratch.task("a", "echo BROKEN >a.txt")
    scratch.task("b", "((START > 1)) && echo b >b.txt || echo BROKEN >b.txt")
    cli("run", scratch.plan(), "--merge", "pr", expect=3)
    scratch.sh("echo a >a.txt", cwd=cli("task", "checkout", "a").out.strip())

    cli("task", "submit", "a")
    (pull,) = forge.pulls()
    assert scratch.landed(forge.tip(pull.head)) == ["a"]
    cli("dead-letter", "retry", "b")
    assert scratch.landed(forge.tip(pull.head)) == ["a", "b"] and scratch.landed() == []
    body = pull.body
    assert "Pushed to" in cli("task", "follow-up", "a", "More", "--id", "greet").out
    assert "Pushed to" in cli("undo", "b").out and pull.body == body
    assert scratch.landed(forge.tip(pull.head)) == ["a", "b", "greet", "undo-b"] and scratch.landed() == []
    with refusing_pushes(forge):
        assert "`bernstein pr` tries again" in cli("task", "follow-up", "a", "Still more", expect=3).err


def test_a_server_keeps_one_pull_request_up_to_date(scratch, forge, cli):
    connect(scratch, forge, merge_strategy="pr")
    forge.tokens, tokens = set(), forge.tokens
    assert "401" in cli("serve", "--port", "0", expect=1).err
    forge.tokens = tokens

    server, http = launch(scratch)
    with http:
        http.post("/tasks", json={"id": "greet", "title": "Greet", "description": "Do."}).raise_for_status()
        scratch.until(forge.pulls)
        (pull,) = forge.pulls()
        http.post("/tasks", json={"id": "more", "title": "More", "description": "Do."}).raise_for_status()
        scratch.until(lambda: "2 of 2 tasks landed" in pull.body)
        http.post("/shutdown").raise_for_status()
    assert "is up to date" in server.finish().out and not pull.draft
    assert scratch.landed(forge.tip(pull.head)) == ["greet", "more"] and scratch.landed() == []

    # Once it is merged, a follow-up or a revert gets a pull request of its own.
    body = pull.body
    assert "Pushed to" in cli("task", "follow-up", "greet", "Again").out and pull.body == body
    scratch.sh(f"git merge -q {pull.head} && git push -q origin main")
    forge.close(pull.number)
    assert "Opened" in cli("undo", "greet-follow-up").out and "undo-greet-follow-up" not in scratch.landed()
