"""Commands that arrive by webhook."""

import base64
import hmac
import json

import anyio
import httpx
import pytest

from bernstein import Orchestrator
from bernstein.delivery import inbox
from bernstein.forges.webhooks import Heard, is_genuine, new_comment
from bernstein.server.app import open_app
from bernstein.server.options import Options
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


def test_gitlab_is_known_by_its_secret_or_by_a_fresh_signature():
    key, body = b"made-up-signing-key", b"{}"
    secret = "whsec_" + base64.b64encode(key).decode()
    signature = base64.b64encode(hmac.digest(key, b"id.1000.{}", "sha256")).decode()
    signed = {
        "webhook-id": "id",
        "webhook-timestamp": "1000",
        "webhook-signature": f"v1,other v1,{signature}",
    }
    note = {"object_kind": "note", "project": {"path_with_namespace": "a/b"}, "merge_request": {"iid": 3}}

    assert is_genuine("gitlab", signed, body, secret, now=1100)
    assert is_genuine("gitlab", {"x-gitlab-token": SECRET}, body, SECRET, now=0)
    assert not is_genuine("gitlab", signed, body, secret, now=2000)
    assert not is_genuine("gitlab", signed, b"[]", secret, now=1100)
    assert not is_genuine("gitlab", {"x-gitlab-token": "é"}, body, SECRET, now=0)
    assert not is_genuine("github", {"x-gitlab-token": SECRET}, body, SECRET, now=0)
    assert new_comment("gitlab", note | {"object_attributes": {"id": 9, "note": "Hi"}}) == Heard(
        "a/b", 3, True, 9, "Hi"
    )
    assert (
        new_comment("gitlab", note | {"object_attributes": {"id": 9, "note": "", "action": "update"}}) is None
    )
    assert new_comment("github", []) is None


def test_a_stored_call_of_this_version_is_read():
    sample = b'{"version":1,"number":3,"on_pull":false,"comment":9,"at":1700000000.0}'

    assert inbox._call_in(sample) == inbox.Call(3, False, 9, 1700000000.0)
    assert inbox._call_in(sample[:20]) is None
