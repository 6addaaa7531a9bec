"""Discord, over its gateway. With no privileged intent, the bot can read only the messages that mention it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any
from urllib.request import getproxies

import aiohttp
import discord
from discord.gateway import DiscordWebSocket
from discord.http import Route

from bernstein.extras.chat.service import Delivery, Hear, Message, Rejected, Unavailable

_NO_SUCH_CHANNEL = 10003


class Discord:
    """The SDK waits out rate limits, and resumes a lost connection with the events that it missed."""

    pace = 1.0
    prefix = ""

    def __init__(self, channel: str, address: str, token: str) -> None:
        self._channel, self._token = channel, token
        Route.BASE = address or Route.BASE
        self._client = discord.Client(
            intents=discord.Intents(guild_messages=True),
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            proxy=None if address else getproxies().get("https"),
        )

    async def sign_in(self) -> None:
        with _translated():
            await self._client.login(self._token)
            gateway = (await self._client.http.request(Route("GET", "/gateway")))["url"]
        DiscordWebSocket.DEFAULT_GATEWAY = type(DiscordWebSocket.DEFAULT_GATEWAY)(gateway)
        self.prefix = f"@{self._client.user.name} "

    async def listen(self, hear: Hear, connected: Callable[[], None]) -> None:
        async def on_connect() -> None:
            connected()

        async def on_message(message: Any) -> None:
            if delivery := self._command(message):
                await hear(delivery)

        async def on_interaction(press: Any) -> None:
            if press.type is discord.InteractionType.component:
                await hear(self._delivery(press.id, press.user.id, press.channel_id, press.data["custom_id"]))
                await press.response.defer()

        for handler in (on_connect, on_message, on_interaction):
            self._client.event(handler)
        # The SDK trips over its missing socket if the very first attempt to connect fails.
        with _translated(), suppress(AttributeError):
            await self._client.connect()

    async def missed(self, since: float, threads: Sequence[str]) -> list[Delivery]:
        after, messages = datetime.fromtimestamp(since, UTC), []
        for channel in (self._channel, *threads):
            with _translated(), suppress(discord.NotFound):  # A thread is made when it is first needed.
                messages += [it async for it in self._in(channel).history(after=after, limit=None)]
        found = (self._command(it) for it in sorted(messages, key=lambda it: it.id) if not it.edited_at)
        return [it for it in found if it]

    async def post(self, message: Message, thread: str) -> str:
        with _translated():
            if thread:
                with suppress(discord.Forbidden, discord.NotFound):  # Better in the channel than nowhere.
                    return f"{thread}/{await self._send_in_thread(thread, message)}"
            return await self._send(self._channel, message)

    async def edit(self, id: str, message: Message) -> None:
        thread, _, number = id.rpartition("/")
        with _translated():
            await self._in(thread or self._channel).get_partial_message(int(number)).edit(**_fields(message))

    async def aclose(self) -> None:
        await self._client.close()

    def _command(self, message: Any) -> Delivery | None:
        addressed = re.match(rf"\s*<@!?{self._client.user.id}>(.*)", message.content, re.DOTALL)
        if not addressed or message.author.bot:
            return None
        return self._delivery(message.id, message.author.id, message.channel.id, addressed[1])

    def _delivery(self, id: int, user: int, channel: int, text: str) -> Delivery:
        thread = "" if str(channel) == self._channel else str(channel)  # A thread is a channel too.
        return Delivery(str(id), str(user), str(channel), thread, text)

    async def _send_in_thread(self, thread: str, message: Message) -> str:
        """A thread has the id of the message that it is under, and is made when it is first needed."""
        try:
            return await self._send(thread, message)
        except discord.NotFound as error:
            if error.code != _NO_SUCH_CHANNEL:
                raise
        await self._client.http.start_thread_with_message(
            self._channel, thread, name="Run", auto_archive_duration=10080
        )
        return await self._send(thread, message)

    async def _send(self, channel: str, message: Message) -> str:
        return str((await self._in(channel).send(suppress_embeds=True, **_fields(message))).id)

    def _in(self, channel: str) -> Any:
        return self._client.get_partial_messageable(int(channel))


def _fields(message: Message) -> dict[str, Any]:
    view = discord.ui.View()
    for label, command in message.buttons.items():
        view.add_item(discord.ui.Button(label=label, custom_id=command))
    view.stop()  # Presses go to `on_interaction`, which also gets those of an earlier process's buttons.
    body = re.sub("`(?=`)", "`\u200b", message.body)  # Three in a row would end the block.
    return {"content": f"**{message.title}**\n```\n{body}\n```", "view": view}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (discord.LoginFailure, discord.ConnectionClosed) as error:
        raise Rejected(f"Discord refused the bot ({error}). Check BERNSTEIN_DISCORD_TOKEN.") from None
    except discord.HTTPException as error:
        if error.status == 429 or error.status >= 500:
            pause = float(error.response.headers.get("Retry-After", 0))
            raise Unavailable(f"Discord answered with status {error.status}.", pause) from None
        fix = "Check chat.discord.channel, and the bot's permissions there."
        raise Rejected(f"Discord answered: {error}. {fix}") from None
    except (aiohttp.ClientError, OSError) as error:
        raise Unavailable(f"Discord cannot be reached ({type(error).__name__}).") from None
