"""Notifications, by webhook or through apprise."""

from collections.abc import Awaitable, Callable, Collection, Iterator
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import anyio
import anyio.to_thread
import httpx

from bernstein.config.model import Settings
from bernstein.core import events as ev
from bernstein.extras.notifications.notices import NOTICES, notice_for
from bernstein.http_client import client_options
from bernstein.redaction import publishable
from bernstein.retry import Retry
from bernstein.runtime.context import Context
from bernstein_supervisors import Backoff

TIMEOUT = 10
_RETRY = Retry(Exception, Backoff(1, 4, factor=4), tries=3)

_Send = Callable[[dict[str, Any]], Awaitable[None]]


class Notifier:
    def __init__(
        self, context: Context, shown: str, send: _Send, wanted: Callable[[tuple[str, ...]], bool]
    ) -> None:
        self._context, self._shown, self._send, self._wanted = context, shown, send, wanted

    async def __call__(self, record: ev.Record) -> None:
        notice = notice_for(record)
        if notice is None or not self._wanted(notice.names):
            return
        project = self._context.world.repository.root.name
        payload = {
            "version": 1,
            "event": notice.names[0],
            "run_id": record.run,
            "task": record.task,
            "at": record.at,
        }
        text = publishable(notice.text, self._context.world.redact)
        payload |= {"project": project, "text": f"Bernstein in {project}: {text}"}
        try:
            await _RETRY.call(partial(self._send, payload))
        except Exception as error:
            # Its text would give the address away.
            status = f" {error.response.status_code}" if isinstance(error, httpx.HTTPStatusError) else ""
            problem = type(error).__name__ + status
            await self._context.submit(ev.Noticed(f"A notification to {self._shown} failed ({problem})."))


def notifiers(context: Context, settings: Settings) -> Iterator[Notifier]:
    notify = settings.notify
    usual = {"run.paused", "approval.needed", "budget.warning"}
    usual |= {"run.completed"} if notify.on_complete else set()
    usual |= {"run.failed", "task.failed"} if notify.on_failure else set()

    def is_usual(names: tuple[str, ...]) -> bool:
        return names[0] in usual

    if notify.webhook:
        yield Notifier(context, _host(notify.webhook), partial(_post, notify.webhook), is_usual)
    for url in notify.apprise:
        yield Notifier(context, f"{url.partition(':')[0]}://", partial(_apprise, url), is_usual)
    for hook in settings.webhooks:
        yield Notifier(
            context, _host(hook.url), partial(_post, hook.url), partial(_any_of, hook.events or NOTICES)
        )


def _host(url: str) -> str:
    """The rest of such an address is usually its secret."""
    return urlsplit(url).hostname or "a webhook"


def _any_of(wanted: Collection[str], names: tuple[str, ...]) -> bool:
    return any(name in wanted for name in names)


async def _post(url: str, payload: dict[str, Any]) -> None:
    async with httpx.AsyncClient(**client_options(TIMEOUT)) as client:
        # Some services answer a POST that they have taken with a redirect.
        if (response := await client.post(url, json=payload)).is_error:
            response.raise_for_status()


async def _apprise(url: str, payload: dict[str, Any]) -> None:
    import apprise

    notify = partial(apprise.Apprise(url).notify, title=payload["event"], body=payload["text"])
    if not await anyio.to_thread.run_sync(notify, abandon_on_cancel=True):
        raise ConnectionError
