"""Telegram's Bot API, by long polling. It has no threads, so a run's messages are replies to its status."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import httpx

from bernstein.extras.chat.service import Delivery, Hear, Message, Rejected, Unavailable
from bernstein.http_client import client_options

POLL_SECONDS = 25
_CHANNEL_FIX = "Check chat.telegram.channel, and that the bot is in that chat or you have sent it /start."
_FIXES = {
    400: _CHANNEL_FIX,
    401: "Check BERNSTEIN_TELEGRAM_TOKEN.",
    403: _CHANNEL_FIX,
    404: "Check BERNSTEIN_TELEGRAM_TOKEN.",
    409: "Another program or a webhook uses this bot. Make a bot for each repository.",
}


class Telegram:
    prefix = "/"

    def __init__(self, channel: str, address: str, token: str) -> None:
        self.pace = 3.0 if channel.startswith("-") else 1.0  # A group takes 20 messages a minute.
        self._chat, self._url = int(channel), f"{address or 'https://api.telegram.org'}/bot{token}"
        self._http = httpx.AsyncClient(**client_options(POLL_SECONDS + 15))
        self._name, self._offset = "", 0

    async def sign_in(self) -> None:
        self._name = (await self._call("getMe"))["username"].lower()

    async def listen(self, hear: Hear, connected: Callable[[], None]) -> None:
        timeout, kinds = 0, ["message", "callback_query"]
        while True:
            updates = await self._call(
                "getUpdates", offset=self._offset, timeout=timeout, allowed_updates=kinds
            )
            if not timeout:
                timeout = POLL_SECONDS
                connected()
            for update in updates:
                if delivery := self._delivery(update):
                    await hear(delivery)
                if press := update.get("callback_query"):
                    with suppress(Rejected, Unavailable):  # It only stops the button's spinner.
                        await self._call("answerCallbackQuery", callback_query_id=press["id"])
                self._offset = update["update_id"] + 1

    async def missed(self, since: float, threads: Sequence[str]) -> list[Delivery]:
        return []  # Telegram keeps them for `listen`.

    async def post(self, message: Message, thread: str) -> str:
        fields = self._fields(message)
        if thread:
            fields["reply_parameters"] = {"message_id": int(thread), "allow_sending_without_reply": True}
        return str((await self._call("sendMessage", **fields))["message_id"])

    async def edit(self, id: str, message: Message) -> None:
        try:
            await self._call("editMessageText", message_id=int(id), **self._fields(message))
        except Rejected as error:
            if "message is not modified" not in str(error):
                raise

    async def aclose(self) -> None:
        await self._http.aclose()

    def _delivery(self, update: dict[str, Any]) -> Delivery | None:
        press = update.get("callback_query")
        if not (message := (press or update).get("message")):
            return None
        chat, thread = str(message["chat"]["id"]), str(message["message_id"])
        if press:
            return Delivery(
                f"press/{press['id']}", str(press["from"]["id"]), chat, thread, press.get("data", "")
            )
        text = message.get("text", "")
        # What a user forwards is someone else's words.
        if (
            not text.startswith("/")
            or "from" not in message
            or message.keys() & {"forward_origin", "via_bot"}
        ):
            return None
        first = text.split()[0]
        word, _, bot = first[1:].partition("@")
        if bot.lower() not in ("", self._name):
            return None
        return Delivery(
            f"{self._name}/{thread}", str(message["from"]["id"]), chat, thread, word + text[len(first) :]
        )

    def _fields(self, message: Message) -> dict[str, Any]:
        title, body = (len(it.encode("utf-16-le")) // 2 for it in (message.title, message.body))
        buttons = [{"text": label, "callback_data": data} for label, data in message.buttons.items()]
        return {
            "chat_id": self._chat,
            "text": f"{message.title}\n{message.body}",
            "entities": [
                {"type": "bold", "offset": 0, "length": title},
                {"type": "pre", "offset": title + 1, "length": body},
            ],
            "link_preview_options": {"is_disabled": True},
            "reply_markup": {"inline_keyboard": [buttons] if buttons else []},
        }

    async def _call(self, method: str, **fields: Any) -> Any:
        try:
            response = await self._http.post(f"{self._url}/{method}", json=fields)
            answer = response.json()
        except ValueError:
            raise Unavailable("Telegram gave an answer that is not JSON.") from None
        except httpx.HTTPError as error:  # Its text may hold the address, and so the token.
            raise Unavailable(f"Telegram cannot be reached ({type(error).__name__}).") from None
        if not isinstance(answer, dict):
            raise Unavailable("Telegram gave an answer that is no JSON object.")
        if answer.get("ok"):
            return answer["result"]
        said = f"Telegram answered {method} with: {answer.get('description')}."
        if response.status_code == 429 or response.is_server_error:
            raise Unavailable(said, answer.get("parameters", {}).get("retry_after", 0))
        raise Rejected(f"{said} {_FIXES.get(response.status_code, '')}")
