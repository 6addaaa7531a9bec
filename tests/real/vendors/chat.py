"""Slack, Telegram and Discord on loopback, with the shapes, limits and errors that their documentation gives.

Each refuses a message that could mention, format or unfurl, and notes it in `faults`.
"""

import asyncio
import itertools
import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from aiohttp import web


@dataclass
class Shown:
    id: str
    thread: str
    title: str
    body: str
    buttons: dict


class Fake:
    def __init__(self):
        self.messages, self.faults, self.threads = {}, [], set()
        self.failures = []
        """The statuses that the next writes get."""
        self.is_down, self.refused_while_down = False, 0
        self.connections = 0
        self.history = []
        """What was typed while nothing listened."""
        self._numbers, self._sockets, self._not_before = itertools.count(10**17), [], 0

    @contextmanager
    def serving(self):
        self._loop = asyncio.new_event_loop()
        thread = threading.Thread(target=self._loop.run_forever)
        thread.start()
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        try:
            self._do(runner.setup())
            self._do(web.TCPSite(runner, "127.0.0.1", 0).start())
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield self
        finally:
            self._do(runner.cleanup())
            self._loop.call_soon_threadsafe(self._loop.stop)
            thread.join()
            self._loop.close()

    def titled(self, words):
        return [it for it in list(self.messages.values()) if words in it.title]

    def deliver(self, event):
        self._do(self._deliver(event))
        return event

    def miss(self, event):
        self.history.append(event)

    def go_down(self):
        self.is_down = True
        for socket in list(self._sockets):
            self._do(socket.close(code=4000))

    def _do(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(30)

    async def _handle(self, request):
        if self.is_down:
            self.refused_while_down += 1
            return web.Response(status=503, text="<html>Down</html>")
        try:
            if request.headers.get("Upgrade", "").lower() == "websocket":
                await (socket := web.WebSocketResponse()).prepare(request)
                with suppress(ConnectionError):
                    try:
                        await self._talk(socket, request)
                    finally:
                        self._sockets = [it for it in self._sockets if it is not socket]
                return socket
            is_json = request.can_read_body and "json" in request.content_type
            return await self._answer(request, await request.json() if is_json else {})
        except Exception as error:
            self.faults.append(f"{request.method} {request.path}: {error!r}")
            raise

    def _failure(self):
        assert time.monotonic() >= self._not_before, "it did not wait as it was told to"
        status = self.failures.pop(0) if self.failures else None
        self._not_before = time.monotonic() + 2 if status == 429 else 0
        return status

    def _show(self, id, thread, *parts):
        self.messages[id] = Shown(id, self.messages[id].thread if id in self.messages else thread, *parts)


def _json(body, status=200, **headers):
    headers = {"Content-Type": "application/json"} | {
        key.replace("_", "-"): it for key, it in headers.items()
    }
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


class Telegram(Fake):
    channel, user, stranger, nowhere = "4242", "4242", "666", "-100123"
    tokens = (("BERNSTEIN_TELEGRAM_TOKEN", "110201543:made-up-telegram-token"),)

    def __init__(self):
        super().__init__()
        self._numbers, self._updates, self._new = itertools.count(1), [], asyncio.Event()

    def typed(self, text, user, thread=""):
        word, _, rest = text.partition(" ")
        return {"message": self._message(next(self._numbers), user) | {"text": f"/{word}@Our_Bot {rest}"}}

    miss = Fake.deliver

    def pressed(self, shown, label, user):
        press = {"id": str(next(self._numbers)), "from": self._user(user), "chat_instance": "1"}
        return {
            "callback_query": press | {"message": self._message(shown.id, 1), "data": shown.buttons[label]}
        }

    def _user(self, id):
        return {
            "id": int(id),
            "is_bot": id == 1,
            "first_name": "Ann",
            "username": "our_bot" if id == 1 else "ann",
        }

    def _message(self, id, user):
        chat = {"id": int(self.channel), "type": "private"}
        return {"message_id": int(id), "date": 1, "chat": chat, "from": self._user(user)}

    async def _deliver(self, event):
        self._updates.append({"update_id": next(self._numbers)} | event)
        self._new.set()

    async def _answer(self, request, body):
        def error(status, text, **more):
            return _json({"ok": False, "error_code": status, "description": text, **more}, status)

        token, method = request.path.removeprefix("/bot").split("/")
        if token != self.tokens[0][1]:
            return error(401, "Unauthorized")
        if method in ("getMe", "answerCallbackQuery"):
            return _json({"ok": True, "result": method != "getMe" or self._user(1)})
        if method == "getUpdates":
            self.connections += not body["timeout"]
            self._updates = [it for it in self._updates if it["update_id"] >= body["offset"]]
            self._new.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._new.wait(), 0 if self._updates else min(body["timeout"], 1))
            return _json({"ok": True, "result": self._updates[:2]})
        if status := self._failure():
            return error(status, "Try later", **({"parameters": {"retry_after": 2}} if status == 429 else {}))
        if str(body["chat_id"]) != self.channel:
            return error(400, "Bad Request: chat not found")
        units = body["text"].encode("utf-16-le")
        assert (
            len(units) <= 2 * 4096
            and "parse_mode" not in body
            and body["link_preview_options"]["is_disabled"]
        )
        assert [it["type"] for it in body["entities"]] == ["bold", "pre"]
        title, text = (
            units[2 * it["offset"] :][: 2 * it["length"]].decode("utf-16-le") for it in body["entities"]
        )
        assert body["text"] == f"{title}\n{text}"
        buttons = {
            it["text"]: it["callback_data"] for row in body["reply_markup"]["inline_keyboard"] for it in row
        }
        assert all(len(it.encode()) <= 64 for it in buttons.values())
        id = str(body["message_id"] if method == "editMessageText" else next(self._numbers))
        if (old := self.messages.get(id)) and (old.title, old.body, old.buttons) == (title, text, buttons):
            return error(400, "Bad Request: message is not modified")
        self._show(id, str(body.get("reply_parameters", {}).get("message_id", "")), title, text, buttons)
        return _json({"ok": True, "result": self._message(id, 1)})


class Slack(Fake):
    channel, user, stranger, nowhere = "C0123456789", "U0123456789", "U0666666666", "C0999999999"
    tokens = (
        ("BERNSTEIN_SLACK_BOT_TOKEN", "xoxb-made-up-bot"),
        ("BERNSTEIN_SLACK_APP_TOKEN", "xapp-made-up-app"),
    )

    def __init__(self):
        super().__init__()
        self._tickets, self._unacknowledged = set(), {}

    def typed(self, text, user, thread=""):
        text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        text = re.sub(r"\w+\.py", r"<http://\g<0>|\g<0>>", text)
        event = {"type": "app_mention", "user": user, "text": f"<@UBOT> {text}", "channel": self.channel}
        event |= {"ts": self._ts()} | ({"thread_ts": thread} if thread else {})
        return {"type": "events_api", "payload": {"type": "event_callback", "event": event}}

    def pressed(self, shown, label, user):
        action = {
            "type": "button",
            "action_id": label,
            "value": shown.buttons[label],
            "action_ts": self._ts(),
        }
        payload = {
            "type": "block_actions",
            "user": {"id": user},
            "channel": {"id": self.channel},
            "actions": [action],
        }
        return {
            "type": "interactive",
            "payload": payload | {"message": {"ts": shown.id, "thread_ts": shown.thread}},
        }

    def _ts(self):
        return f"{time.time():.3f}{next(self._numbers) % 1000:03}"

    async def _deliver(self, event):
        id = self._ts()
        self._unacknowledged[id] = {"envelope_id": id} | event
        for socket in self._sockets[-1:]:
            await socket.send_json(self._unacknowledged[id])

    async def _talk(self, socket, request):
        self._tickets.remove(request.query["ticket"])
        await socket.send_json({"type": "hello", "num_connections": 1})
        self._sockets.append(socket)
        self.connections += 1
        for envelope in list(self._unacknowledged.values()):
            await socket.send_json(envelope | {"retry_attempt": 1})
        async for frame in socket:
            self._unacknowledged.pop(frame.json()["envelope_id"], None)

    async def _answer(self, request, body):
        from slack_sdk.models.blocks import Block

        method = request.path[1:]
        if request.headers["Authorization"] != f"Bearer {self.tokens[method == 'apps.connections.open'][1]}":
            return _json({"ok": False, "error": "invalid_auth"})
        if method == "auth.test":
            me = {"ok": True, "user": "bernstein", "user_id": "UBOT"}
            return _json(me, x_oauth_scopes="app_mentions:read,chat:write")
        if method == "apps.connections.open":
            self._tickets.add(ticket := self._ts())
            return _json({"ok": True, "url": f"ws{self.url[4:]}/link?ticket={ticket}"})
        if method in ("conversations.history", "conversations.replies"):
            asked = request.query
            typed = (it["payload"]["event"] | {"type": "message"} for it in reversed(self.history))
            found = [
                it for it in typed if it.get("thread_ts") == asked.get("ts") and it["ts"] > asked["oldest"]
            ]
            start = int(asked.get("cursor", 0))
            more = {"next_cursor": str(start + 1) if found[start + 1 :] else ""}
            return _json({"ok": True, "messages": found[start : start + 1], "response_metadata": more})
        if status := self._failure():
            if status == 429:
                return _json({"ok": False, "error": "ratelimited"}, 429, Retry_After="2")
            return _json({"ok": False, "error": "internal_error"}, status)
        if body["channel"] != self.channel:
            return _json({"ok": False, "error": "channel_not_found"})
        assert all(Block.parse(it).to_dict() for it in body["blocks"])
        assert method == "chat.update" or body["unfurl_links"] is body["unfurl_media"] is False
        rich, *actions = body["blocks"]
        assert [it["type"] for it in rich["elements"]] == ["rich_text_section", "rich_text_preformatted"]
        (title,), (text,) = (it["elements"] for it in rich["elements"])
        assert text["type"] == "text" and 0 < len(text["text"]) <= 3000 and body["text"] == title["text"]
        buttons = {it["text"]["text"]: it["value"] for block in actions for it in block["elements"]}
        id = body["ts"] if method == "chat.update" else self._ts()
        self._show(id, body.get("thread_ts", ""), title["text"], text["text"], buttons)
        return _json({"ok": True, "channel": self.channel, "ts": id})


class Discord(Fake):
    channel, user, stranger, nowhere = (str(it * 10**17) for it in (2, 3, 4, 5))
    tokens = (("BERNSTEIN_DISCORD_TOKEN", "made.up.discord-token"),)
    _BOT, _GUILD = "600000000000000000", "700000000000000000"

    def __init__(self):
        super().__init__()
        self._events = []

    def typed(self, text, user, thread=""):
        snowflake = (int(time.time() * 1000) - 1420070400000 << 22) + next(self._numbers) % 1000
        message = self._message(snowflake, thread or self.channel, user, f"<@{self._BOT}> {text}")
        return {"t": "MESSAGE_CREATE", "d": message | {"guild_id": self._GUILD}}

    def pressed(self, shown, label, user):
        press = {
            "id": str(next(self._numbers)),
            "application_id": self._BOT,
            "type": 3,
            "token": "t",
            "version": 1,
        }
        thread = {
            "id": shown.thread,
            "type": 11,
            "parent_id": self.channel,
            "owner_id": self._BOT,
            "name": "Run",
        }
        thread |= {"message_count": 1, "member_count": 1}
        thread["thread_metadata"] = {
            "archived": False,
            "auto_archive_duration": 60,
            "archive_timestamp": "2027-01-01",
        }
        press |= {
            "guild_id": self._GUILD,
            "channel_id": shown.thread,
            "channel": thread,
            "attachment_size_limit": 1,
        }
        press["member"] = {"user": self._user(user), "roles": [], "flags": 0}
        press["message"] = self._message(shown.id, shown.thread, self._BOT, "")
        press["data"] = {"custom_id": shown.buttons[label], "component_type": 2}
        return {"t": "INTERACTION_CREATE", "d": press}

    def _user(self, id):
        return {
            "id": id,
            "username": "bernstein",
            "discriminator": "0",
            "avatar": None,
            "bot": id == self._BOT,
        }

    def _message(self, id, channel, user, text):
        return {"id": str(id), "channel_id": channel, "type": 0, "content": text, "author": self._user(user)}

    async def _deliver(self, event):
        self._events.append({"op": 0, "s": len(self._events) + 1} | event)
        for socket in self._sockets[-1:]:
            await socket.send_json(self._events[-1])

    async def _talk(self, socket, request):
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        async for frame in socket:
            op, data = frame.json()["op"], frame.json()["d"]
            if op == 1:
                await socket.send_json({"op": 11})
                continue
            assert data["token"] == self.tokens[0][1]
            self._sockets.append(socket)
            if op == 2:
                assert data["intents"] == 1 << 9
                ready = {"user": self._user(self._BOT), "guilds": [], "session_id": "s"}
                await self._deliver({"t": "READY", "d": ready | {"resume_gateway_url": f"ws{self.url[4:]}"}})
            else:
                for missed in self._events[data["seq"] or 0 :]:
                    await socket.send_json(missed)
                await self._deliver({"t": "RESUMED", "d": {}})
            self.connections += 1

    async def _answer(self, request, body):
        match request.path[1:].split("/"):
            case ["interactions", id, _, "callback"]:
                assert body["type"] == 6
                return _json({"interaction": {"id": id, "type": 3}})
            case _ if request.headers["Authorization"] != f"Bot {self.tokens[0][1]}":
                return _json({"message": "401: Unauthorized", "code": 0}, 401)
            case ["users", "@me"]:
                return _json(self._user(self._BOT))
            case ["oauth2", "applications", "@me"]:
                about = {"id": self._BOT, "name": "B", "description": "", "icon": None, "verify_key": ""}
                return _json(
                    about
                    | {"bot_public": False, "bot_require_code_grant": False, "owner": self._user(self.user)}
                )
            case ["gateway"]:
                return _json({"url": f"ws{self.url[4:]}"})
            case ["channels", self.channel, "messages", id, "threads"]:
                assert id in self.messages and id not in self.threads and body["name"]
                self.threads.add(id)
                return _json({"id": id, "type": 11}, 201)
            case ["channels", channel, "messages"] if request.method == "GET":
                if channel not in (self.channel, *self.threads):
                    return _json({"message": "Unknown Channel", "code": 10003}, 404)
                typed = (it["d"] for it in reversed(self.history) if it["d"]["channel_id"] == channel)
                return _json([it for it in typed if int(it["id"]) > int(request.query["after"])])
            case ["channels", channel, "messages", *edited]:
                return self._write(channel, edited, body)
        raise AssertionError("There is no such route.")

    def _write(self, channel, edited, body):
        if status := self._failure():
            return _json(
                {"message": "Try later", "retry_after": 2, "global": False}, status, Via="1.1 google"
            )
        if channel not in (self.channel, *self.threads):
            return _json({"message": "Unknown Channel", "code": 10003}, 404)
        assert len(body["content"].encode("utf-16-le")) <= 2 * 2000 and body["allowed_mentions"] == {
            "parse": []
        }
        assert edited or body["flags"] & 4
        title, text = re.fullmatch(r"\*\*(.*?)\*\*\n```\n(.*)\n```", body["content"], re.DOTALL).groups()
        assert "```" not in text and (not edited or "components" in body)
        buttons = {
            it["label"]: it["custom_id"] for row in body.get("components", ()) for it in row["components"]
        }
        assert all(len(it) <= 100 for it in buttons.values())
        id = edited[0] if edited else str(next(self._numbers))
        self._show(id, "" if channel == self.channel else channel, title, text, buttons)
        return _json(self._message(id, channel, self._BOT, body["content"]))
