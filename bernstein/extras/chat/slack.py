"""Slack, over Socket Mode. The bot sees only the messages that mention it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import aiohttp
import anyio
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.web.async_client import AsyncWebClient

from bernstein.extras.chat.service import Delivery, Hear, Message, Rejected, Unavailable

_SCOPES = ("app_mentions:read", "chat:write")
_PASSING = (
    "ratelimited",
    "rate_limited",
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
)
_CHANNEL_FIX = "Check chat.slack.channel, and invite the bot there."


class Slack:
    pace = 1.2
    prefix = ""

    def __init__(self, channel: str, address: str, bot_token: str, app_token: str) -> None:
        self._channel, self._app_token, self._mention = channel, app_token, ""
        self._web = AsyncWebClient(bot_token, f"{address or 'https://slack.com/api'}/", retry_handlers=[])

    async def sign_in(self) -> None:
        with _translated("Check BERNSTEIN_SLACK_BOT_TOKEN."):
            me = await self._web.auth_test()
        granted = {key.lower(): it for key, it in me.headers.items()}.get("x-oauth-scopes")
        if granted and (lacking := [it for it in _SCOPES if it not in re.split(r"[, ]+", granted)]):
            raise Rejected(f"The Slack bot lacks the scope {lacking[0]}. Add it, and install the app again.")
        self._mention, self.prefix = f"<@{me['user_id']}>", f"@{me['user']} "

    async def listen(self, hear: Hear, connected: Callable[[], None]) -> None:
        async def take(client: Any, request: Any) -> None:
            if delivery := self._delivery(request.payload):
                await hear(delivery)
            await client.send_socket_mode_response({"envelope_id": request.envelope_id})

        # Left to reconnect by itself, the SDK would try a spent address or a revoked token for ever, and silently.
        socket = SocketModeClient(self._app_token, web_client=self._web, auto_reconnect_enabled=False)
        socket.socket_mode_request_listeners.append(take)
        try:
            with (
                _translated("Check BERNSTEIN_SLACK_APP_TOKEN, which needs connections:write."),
                anyio.fail_after(30),
            ):
                socket.wss_uri = (await self._web.apps_connections_open(app_token=self._app_token))["url"]
                await socket.connect()
            connected()
            while await socket.is_connected():
                await anyio.sleep(1)
        finally:
            with anyio.move_on_after(15, shield=True):
                await socket.close()

    async def missed(self, since: float, threads: Sequence[str]) -> list[Delivery]:
        place = {"channel": self._channel, "oldest": f"{since:.6f}"}
        messages: dict[str, Any] = {}
        for thread in ("", *threads):
            read = (
                partial(self._web.conversations_replies, ts=thread)
                if thread
                else self._web.conversations_history
            )
            with _translated("The bot needs channels:history, or groups:history in a private channel."):
                try:
                    async for page in await read(**place):
                        messages |= {it["ts"]: it for it in page["messages"] if float(it["ts"]) > since}
                except SlackApiError as error:
                    if "thread_not_found" not in str(error):
                        raise
        found = (self._command(it | {"channel": self._channel}) for _, it in sorted(messages.items()))
        return [it for it in found if it]

    async def post(self, message: Message, thread: str) -> str:
        with _translated(_CHANNEL_FIX):
            answer = await self._web.chat_postMessage(
                thread_ts=thread or None,
                reply_broadcast=bool(thread and message.card),  # Few follow a bot's thread.
                unfurl_links=False,
                unfurl_media=False,
                **self._fields(message),
            )
        return str(answer["ts"])

    async def edit(self, id: str, message: Message) -> None:
        with _translated(_CHANNEL_FIX):
            await self._web.chat_update(ts=id, **self._fields(message))

    async def aclose(self) -> None:
        """Each request has a session of its own."""

    def _delivery(self, payload: dict[str, Any]) -> Delivery | None:
        if payload.get("type") == "block_actions":
            press, user, message = payload["actions"][0], payload["user"]["id"], payload["message"]
            thread = message.get("thread_ts", "")
            return Delivery(
                f"{user}/{press['action_ts']}", user, payload["channel"]["id"], thread, press["value"]
            )
        event = payload.get("event", {})
        return self._command(event) if event.get("type") == "app_mention" else None

    def _command(self, event: dict[str, Any]) -> Delivery | None:
        text = event.get("text", "").strip()
        # An app can post in a user's name, and an edit is announced as a new mention.
        if event.keys() & {"bot_id", "edited"} or "user" not in event or not text.startswith(self._mention):
            return None
        text = _as_typed(text.removeprefix(self._mention))
        return Delivery(event["ts"], event["user"], event["channel"], event.get("thread_ts", ""), text)

    def _fields(self, message: Message) -> dict[str, Any]:
        title = {
            "type": "rich_text_section",
            "elements": [{"type": "text", "text": message.title, "style": {"bold": True}}],
        }
        body = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": message.body}]}
        blocks: list[dict[str, Any]] = [{"type": "rich_text", "elements": [title, body]}]
        buttons = [
            {
                "type": "button",
                "action_id": label,
                "value": value,
                "text": {"type": "plain_text", "text": label},
            }
            for label, value in message.buttons.items()
        ]
        blocks += [{"type": "actions", "elements": buttons}] if buttons else []
        return {"channel": self._channel, "text": message.title, "blocks": blocks}


def _as_typed(text: str) -> str:
    """Slack wraps whatever looks like a link, even `setup.py`, and escapes three characters."""
    text = re.sub(
        r"<(?:https?://|mailto:)[^|>]*\|([^>]*)>|<(https?://[^|>]*)>", lambda it: it[1] or it[2] or "", text
    )
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


@contextmanager
def _translated(fix: str) -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        response = error.response
        data = getattr(response, "data", None)  # An answer that is no JSON has none.
        code = data.get("error") if isinstance(data, dict) else None
        if code and code not in _PASSING:
            raise Rejected(f"Slack answered: {code}. {fix}") from None
        pause = {key.lower(): it for key, it in response.headers.items()}.get("retry-after", "")
        raise Unavailable(
            f"Slack answered: {code or 'an error'}.", int(pause) if pause.isdecimal() else 0
        ) from None
    except (aiohttp.ClientError, OSError) as error:
        raise Unavailable(f"Slack cannot be reached ({type(error).__name__}).") from None
