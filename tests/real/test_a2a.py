"""A2A with the official Python client."""

import asyncio
import os
import sys

import httpx
import pytest

from tests.real.lab import TOOLS
from tests.server.serving import PLAN, launch


@pytest.mark.real("a2a")
def test_the_official_client_sends_follows_gets_and_cancels(scratch, monkeypatch):
    if not os.environ.get("SEALED"):
        pytest.skip("it runs only through tests/real/run.sh")
    monkeypatch.setattr(sys, "path", [*sys.path, str(TOOLS / "a2a/library")])
    from a2a import types
    from a2a.client import ClientConfig, create_client
    from a2a.utils.errors import TaskNotCancelableError, TaskNotFoundError

    scratch.init()
    scratch.script("plan", f"finish '{PLAN}'")
    for name in ("a", "b", "add-c"):
        scratch.script(name, f"touch {name}")
    scratch.script("wait", "sleep 60")
    _, http = launch(scratch)

    async def send(client, text, **metadata):
        message = types.Message(
            message_id=text, role=types.Role.ROLE_USER, parts=[types.Part(text=text)], metadata=metadata
        )
        return [answer async for answer in client.send_message(types.SendMessageRequest(message=message))]

    async def drive():
        async with httpx.AsyncClient(
            headers={"Authorization": http.headers["authorization"]}, timeout=60, trust_env=False
        ) as session:
            streaming, blocking, polling = [
                await create_client(str(http.base_url), ClientConfig(httpx_client=session, **mode))
                for mode in (
                    {"streaming": True},
                    {"streaming": False},
                    {"streaming": False, "polling": True},
                )
            ]
            news = await send(streaming, "Two files", plan=True)
            assert news[-1].status_update.status.state == types.TaskState.TASK_STATE_COMPLETED
            goal = await polling.get_task(types.GetTaskRequest(id=news[0].task.id))
            assert [it.name for it in goal.artifacts] == ["First", "Second"]

            (answer,) = await send(blocking, "Add c")
            assert answer.task.artifacts[0].artifact_id == scratch.sh("git rev-parse HEAD")
            with pytest.raises(TaskNotCancelableError):
                await polling.cancel_task(types.CancelTaskRequest(id=answer.task.id))
            with pytest.raises(TaskNotFoundError):
                await polling.get_task(types.GetTaskRequest(id="nope"))

            (answer,) = await send(polling, "Wait")
            cancelled = await polling.cancel_task(types.CancelTaskRequest(id=answer.task.id))
            assert cancelled.status.state == types.TaskState.TASK_STATE_CANCELED
            assert (await polling.list_tasks(types.ListTasksRequest())).total_size == 3

    asyncio.run(drive())
    assert scratch.landed() == ["a", "b", "add-c"]


@pytest.mark.real("a2a")
def test_the_official_sdk_verifies_the_card_with_the_key_that_it_names(scratch, monkeypatch):
    if not os.environ.get("SEALED"):
        pytest.skip("it runs only through tests/real/run.sh")
    monkeypatch.setattr(sys, "path", [*sys.path, str(TOOLS / "a2a/library")])
    import jwt
    from a2a.client import A2ACardResolver
    from a2a.utils.signing import InvalidSignaturesError, create_signature_verifier

    scratch.init()
    _, http = launch(scratch)
    verify = create_signature_verifier(
        lambda kid, jku: jwt.PyJWKSet.from_dict(httpx.get(jku, trust_env=False).json())[kid], ["EdDSA"]
    )

    async def fetch():
        async with httpx.AsyncClient(trust_env=False) as session:
            return await A2ACardResolver(session, str(http.base_url)).get_agent_card(
                signature_verifier=verify
            )

    card = asyncio.run(fetch())
    verify(card)
    card.supported_interfaces[0].url = "https://elsewhere.test/a2a"
    with pytest.raises(InvalidSignaturesError):
        verify(card)
