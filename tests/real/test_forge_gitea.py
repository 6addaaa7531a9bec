"""The real command against a real Gitea server."""

import json
import os

import httpx
import pytest

from tests.delivery.conftest import cli  # noqa: F401
from tests.delivery.journey import connect, prompt_of, propose_and_update, starts, travel
from tests.forges.loopback import Request
from tests.real import gitea
from tests.real.gitea import until
from tests.real.schemas import TOOLS, OpenApi

# ruff: noqa: F811

pytestmark = pytest.mark.real("gitea")


@pytest.fixture(scope="module")
def server():
    if not os.environ.get("SEALED"):
        pytest.skip("real servers run only through tests/real/run.sh, which keeps them off the network")
    with gitea.running() as found:
        yield found


@pytest.fixture
def forge(server, tmp_path):
    return gitea.Gitea(*server, tmp_path.name)


@pytest.fixture
def checked_operations(forge, monkeypatch):
    """Holds what `cli` has sent to the server's schema, since Gitea passes over a name that it does not know."""
    monkeypatch.syspath_prepend(TOOLS / "jsonschema/library")
    schema = OpenApi(httpx.get(f"{forge.url}/swagger.v1.json", timeout=60).json())
    requests, send = [], httpx.AsyncClient.send

    async def record(client, request, **options):
        body = json.loads(request.content or b"null")
        path = request.url.raw_path.decode().partition("?")[0]
        requests.append(Request(request.method, path, dict(request.url.params), {}, body))
        return await send(client, request, **options)

    monkeypatch.setattr(httpx.AsyncClient, "send", record)
    return lambda: {schema.check_request(it, it.path.removeprefix("/api/v1")) for it in requests}


def test_an_issue_goes_all_the_way_and_no_stage_happens_twice(scratch, forge):
    travel(scratch, forge, scratch.cli)


@pytest.mark.real("jsonschema")
def test_our_requests_fit_the_servers_own_schema(scratch, forge, cli, checked_operations):
    travel(scratch, forge, cli)
    propose_and_update(scratch, forge, cli)

    assert len(checked_operations()) == 19


def test_webhooks_drive_it_and_what_we_post_pings_and_closes_nothing(scratch, forge):
    connect(scratch, forge)
    scratch.env["BERNSTEIN_WEBHOOK_SECRET"] = secret = "made-up-webhook-secret"
    port = gitea.free_port()
    serving = scratch.launch("serve", "--webhooks", f"--port={port}")
    until(lambda: "Serving on" in (scratch.here / "logs/0.out").read_text())
    hook = {"url": f"http://127.0.0.1:{port}/webhooks/gitea", "content_type": "json", "secret": secret}
    forge.call(
        "POST",
        "/hooks",
        type="gitea",
        active=True,
        config=hook,
        events=["issue_comment", "pull_request_comment"],
    )
    number, _ = forge.open_issue("Greet people", "Say hello.")

    forge.say(number, "stranger", "/bernstein plan")
    until(lambda: "is ignored" in (scratch.here / "logs/0.err").read_text())
    assert not starts(scratch)
    forge.say(number, "maintainer", "/bernstein plan")
    until(lambda: forge.comments(number))
    forge.say(number, "maintainer", "/bernstein approve")
    (pull,) = until(forge.pulls)
    forge.say(pull.number, "maintainer", "/bernstein revise Say it twice.")
    until(lambda: "Pushed" in str(forge.comments(pull.number)))
    serving.process.terminate()
    serving.finish()

    # The plan names @bystander and says "closes #1". Notices are sent in order, so the one for a real mention is last.
    other, _ = forge.open_issue("Another", "Hello @bystander")
    notices = until(lambda: forge.call("GET", "^/notifications", "bystander"))
    assert [it["subject"]["url"].rpartition("/")[2] for it in notices] == [str(other)]
    forge.call("PATCH", f"/pulls/{pull.number}", title=pull.title.removeprefix("WIP: "))
    until(lambda: forge.call("GET", f"/pulls/{pull.number}")["mergeable"])
    forge.call("POST", f"/pulls/{pull.number}/merge", Do="merge", delete_branch_after_merge=True)
    assert "is merged" in scratch.cli("from-ticket", f"{forge.url}/{forge.repository}/issues/1", "--pr").out
    assert forge.call("GET", f"/issues/{number}")["state"] == "open"


@pytest.mark.real("git-lfs", "jsonschema")
def test_large_files_are_pushed_and_a_fix_reads_the_log_of_an_actions_job(
    scratch, forge, cli, checked_operations
):
    scratch.env["PATH"] += f":{gitea.GITEA.parents[2]}/git-lfs/bin"
    workflow = "on: pull_request\njobs: {tests: {runs-on: any, steps: [{run: make}]}}\n"
    scratch.write({".gitea/workflows/ci.yml": workflow, ".gitattributes": "*.bin filter=lfs -text\n"})
    scratch.sh("git lfs install --skip-repo")
    connect(scratch, forge)
    scratch.env["GITEA_TOKEN"] = forge.tokens["maintainer"]  # Gitea lists runs to the owner alone.
    scratch.task("data", "echo large >data.bin")

    assert "Opened http" in scratch.run("--merge", "pr").err
    (pull,) = forge.pulls()
    scratch.sh(f"git clone -q -b {pull.head} {forge.push_url} ../clone && grep large ../clone/data.bin")
    forge.fail_job("E   the greeting is missing")
    until(lambda: forge.call("GET", f"/commits/{forge.tip(pull.head)}/status")["state"] == "failure")

    with pytest.raises(AssertionError, match="owner"):
        forge.call("GET", "/actions/runs", "bot")
    assert "pushed" in cli("autofix", "--once").out
    assert {"getWorkflowRuns", "listWorkflowRunJobs", "downloadActionsRunJobLogs"} <= checked_operations()
    assert "the greeting is missing" in prompt_of(scratch, "fix")


def test_a_token_that_may_not_ask_about_write_access_approves_nothing(scratch, forge):
    connect(scratch, forge)
    forge.call("PUT", "/collaborators/bot", permission="write")
    number, url = forge.open_issue("Greet people", "Say hello.")
    forge.say(number, "maintainer", "/bernstein plan")

    assert "Make bot an administrator" in scratch.cli("from-ticket", url, "--pr", expect=1).err


def test_a_protected_branch_and_a_token_that_only_reads_are_explained(scratch, forge):
    connect(scratch, forge)
    scratch.task("a", "echo a >a.txt")
    scratch.run()

    scratch.env["GITEA_TOKEN"] = forge.tokens["stranger"]
    assert "pushed to origin: User permission denied" in scratch.cli("pr", expect=1).err
    scratch.env |= forge.environment
    forge.call("POST", "/branch_protections", rule_name="bernstein/*")
    assert "pushed to origin: Not allowed to push to protected branch" in scratch.cli("pr", expect=1).err
    assert "Opened http" in scratch.cli("pr", "--branch", "mine").out


def test_what_cannot_be_pushed_is_found_before_any_agent_starts(scratch, forge):
    connect(scratch, forge)
    scratch.task("a", "echo a >a.txt")
    scopes = {"name": scratch.here.name, "scopes": ["read:repository", "read:user", "read:issue"]}
    reading = httpx.post(f"{forge.url}/api/v1/users/bot/tokens", json=scopes, auth=("bot", gitea.PASSWORD))

    scratch.env["GITEA_TOKEN"] = forge.tokens["stranger"]
    assert "stranger may not push" in scratch.run("--merge", "pr", expect=1).err
    scratch.env["GITEA_TOKEN"] = reading.json()["sha1"]
    assert "cannot be pushed to origin" in scratch.run("--merge", "pr", expect=1).err
    scratch.env |= forge.environment
    forge.call("POST", "/branch_protections", rule_name="bernstein/*")
    scratch.sh(f"git push -q {forge.push_url} main:refs/heads/team/work")
    forge.call("POST", "/branch_protections", rule_name="team/work")
    for flags in ((), ("--target", "team/work")):
        assert "keeps this login from pushing" in scratch.run("--merge", "pr", *flags, expect=1).err
    assert not starts(scratch)

    forge.call("PATCH", "/branch_protections/team%2Fwork", enable_push=True)
    assert "Opened http" in scratch.run("--merge", "pr", "--target", "team/work").err
