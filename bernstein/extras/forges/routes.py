"""A forge's webhook, on the task server. It needs no token of ours: the signature says who sent it."""

import time
from typing import TYPE_CHECKING, Literal

import orjson
from fastapi import APIRouter, HTTPException, Request

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.foreground import OutputMode
from bernstein.errors import InputError
from bernstein.extras.forges.clients.sites import site_of
from bernstein.extras.forges.clients.webhooks import is_genuine, new_comment
from bernstein.extras.forges.publishing import publishing_of
from bernstein.extras.forges.settings import ForgeKind
from bernstein.extras.server.documents import Document
from bernstein.extras.server.routes.common import new_router
from bernstein.extras.server.service import Service, log
from bernstein.git.remote import address_of

if TYPE_CHECKING:
    from bernstein.extras.forges.delivery.inbox import Inbox

SECRET = "BERNSTEIN_WEBHOOK_SECRET"


class WebhookResult(Document):
    outcome: Literal["accepted", "repeated", "ignored"]


async def check_can_serve(orchestrator: Orchestrator) -> None:
    from bernstein.extras.forges.commands.common import forge_session_for

    if not orchestrator.environment.get(SECRET):
        raise InputError(f"--webhooks needs {SECRET}, set to the secret that the forge's webhook has.")
    async with forge_session_for(orchestrator, OutputMode(), {}) as session:
        await session.check_login()


def webhook_router(service: Service) -> APIRouter:
    """Without a secret, webhooks are off. Commands that an earlier server left are taken up."""
    router, orchestrator, inbox = new_router("webhooks", public=True), service.orchestrator, None
    if orchestrator.environment.get(SECRET):
        from bernstein.extras.forges.delivery.inbox import Inbox

        inbox = Inbox(orchestrator, lambda text: log.warning("%s", text))
        service.in_background(inbox.keep_working)

    @router.post("/webhooks/{forge}", status_code=202)
    async def receive_webhook(forge: ForgeKind, request: Request) -> WebhookResult:
        """Takes `/bernstein` commands in new comments. Any other event is ignored."""
        if inbox is None:
            raise HTTPException(404, f"Webhooks are off. Start the server with {SECRET} set.")
        return await _receive(orchestrator, inbox, forge, request)

    return router


async def _receive(
    orchestrator: Orchestrator, inbox: "Inbox", forge: ForgeKind, request: Request
) -> WebhookResult:
    body = await request.body()
    if not is_genuine(forge, request.headers, body, orchestrator.environment[SECRET], time.time()):
        raise HTTPException(401, "The signature is missing or wrong.")
    try:
        event = new_comment(forge, orjson.loads(body))
    except ValueError:
        raise HTTPException(
            400, "The body is not JSON. Set the webhook's content type to application/json."
        ) from None

    from bernstein.extras.forges.delivery.comments import command_in
    from bernstein.extras.forges.delivery.inbox import QueuedCommand

    if event is None or command_in(event.text) is None:
        return WebhookResult(outcome="ignored")
    settings = orchestrator.settings.forge
    site = site_of(await address_of(publishing_of(orchestrator).repository, settings.remote), settings)
    if (forge, event.repository.lower()) != (site.kind, site.repository.lower()):
        return WebhookResult(outcome="ignored")
    is_new = await inbox.add(QueuedCommand(event.number, event.on_pull, event.comment, time.time()))
    return WebhookResult(outcome="accepted" if is_new else "repeated")
