"""Notifications, by webhook or through apprise."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import anyio
import anyio.to_thread
import orjson

from bernstein.config.model import Settings
from bernstein.core import events as ev
from bernstein.extras.notifications.notices import NOTICES, notice_for
from bernstein.redaction import publishable
from bernstein.runtime.context import Context

TIMEOUT = 10
PAUSES = (0, 1, 4)

_Send = Callable[[dict[str, Any]], None]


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
        for pause in PAUSES:
            await anyio.sleep(pause)
            try:
                await anyio.to_thread.run_sync(self._send, payload, abandon_on_cancel=True)
                return
            except Exception as error:
                problem = type(error).__name__ + (f" {error.code}" if hasattr(error, "code") else "")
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


def _post(url: str, payload: dict[str, Any]) -> None:
    from urllib.request import Request, urlopen

    with urlopen(Request(url, orjson.dumps(payload), {"Content-Type": "application/json"}), timeout=TIMEOUT):
        pass


def _apprise(url: str, payload: dict[str, Any]) -> None:
    import apprise

    if not apprise.Apprise(url).notify(title=payload["event"], body=payload["text"]):
        raise ConnectionError
