"""Commands that arrive by webhook."""

import hmac
import json

import anyio
import httpx
import pytest

from bernstein import Orchestrator
from bernstein.extras.forges.delivery import inbox
from bernstein.extras.server.app import open_app
from bernstein.extras.server.options import Options
from tests.delivery.journey import connect, starts

SECRET = "made-up-webhook-secret"


async def until(condition):
    with anyio.fail_after(90):
        while not condition():
            await anyio.sleep(0.05)


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_a_command_is_verified_taken_once_and_outlasts_a_busy_repository(scratch, forge, anyio_backend):
    connect(scratch, forge)
    number, _ = forge.open_issue("Greet people", "Say hello.")
    waiting = scratch.repo / ".sdd/webhooks/waiting"

    async def deliver(app, comment, secret=SECRET, repository="team/app"):
        payload = {"action": "created", "issue": {"number": number}, "repository": {"full_name": repository}}
        body = json.dumps(payload | {"comment": {"id": comment, "body": forge.notes[comment].body}}).encode()
        headers = {"X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()}
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(app), base_url="http://localhost"
        ) as client:
            answer = await client.post("/webhooks/github", content=body, headers=headers)
        return answer.json().get("outcome", answer.status_code)

    plan, options = forge.say(number, "maintainer", "/bernstein plan"), Options(rate_limit=0)
    async with Orchestrator(scratch.repo, environment=scratch.env) as plain, open_app(plain, options) as app:
        assert await deliver(app, plan, "") == 404
    async with Orchestrator(
        scratch.repo, environment=scratch.env | {"BERNSTEIN_WEBHOOK_SECRET": SECRET}
    ) as own:
        run = await own.open()
        async with open_app(own, options) as app:
            assert await deliver(app, plan, "wrong") == 401
            assert await deliver(app, plan, repository="team/other") == "ignored"
            assert await deliver(app, forge.say(number, "maintainer", "Try `/bernstein plan`")) == "ignored"
            assert await deliver(app, forge.say(number, "stranger", "/bernstein dance")) == "accepted"
            assert [await deliver(app, plan), await deliver(app, plan)] == ["accepted", "repeated"]
            await until(lambda: not any(waiting.iterdir()))
            assert len(forge.comments(number)) == starts(scratch) == 1

            await deliver(app, forge.say(number, "maintainer", "/bernstein approve"))
            await until(lambda: "waits until" in forge.comments(number)[-1][1])
        await run.stop()
        await run.wait()
        async with open_app(own, options) as app:
            assert await deliver(app, plan) == "repeated"
            await deliver(app, forge.say(number, "maintainer", "/bernstein dance"))
            await until(lambda: not any(waiting.iterdir()))

    _, answer, link, help_text = (text for _, text in forge.comments(number))
    assert (
        "carried out" in answer and forge.page_of(*forge.pulls()) in link and "the commands are" in help_text
    )


def test_a_stored_command_of_this_version_is_read():
    sample = b'{"version":1,"number":3,"on_pull":false,"comment":9,"at":1700000000.0}'

    assert inbox._read_queued(sample) == inbox.QueuedCommand(3, False, 9, 1700000000.0)
    assert inbox._read_queued(sample[:20]) is None
