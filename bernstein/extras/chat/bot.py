"""Joins one chat service to one repository. It never hosts a run, so its end or failure ends none."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import anyio
import anyio.to_thread

from bernstein.api.orchestrator import Orchestrator
from bernstein.api.types import events as ev
from bernstein.errors import BernsteinError, NoRunYet
from bernstein.extras.chat import messages
from bernstein.extras.chat.actions import Action
from bernstein.extras.chat.following import RunFollower
from bernstein.extras.chat.outbox import BACKOFF, Outbox, patiently
from bernstein.extras.chat.service import Delivery, Message, Rejected, Service, Unavailable
from bernstein.extras.chat.settings import Channel
from bernstein.extras.chat.store import Incoming, Store
from bernstein.redaction import Redactor

_MOST_REMEMBERED = 2000
_OLDEST_COMMAND = 24 * 3600
_THREADS_READ = 10


class Bot:
    def __init__(
        self,
        orchestrator: Orchestrator,
        name: str,
        settings: Channel,
        service: Service,
        redact: Redactor,
        log: Callable[[str], None],
    ) -> None:
        self._orchestrator, self._name, self._settings, self._service = orchestrator, name, settings, service
        self._redact, self._log = redact, log
        self._store = Store(orchestrator.root, name, settings.channel)
        self._outbox = Outbox(service, self._store, redact, log)
        self._arrived = anyio.Event()
        self._failures = 0
        self._reconnected, self._is_behind = anyio.Event(), True

    async def run(self) -> None:
        await patiently(self._service.sign_in, self._log, tries=3)
        await self._outbox.greet(messages.usage(self._service.prefix, "Bernstein takes commands here"))
        await self._store.save()
        follower = RunFollower(self._orchestrator, self._store.state, self._outbox, self._service.prefix)
        async with anyio.create_task_group() as group:
            for work in (
                self._keep_listening,
                self._keep_catching_up,
                self._keep_acting,
                follower.keep_following,
                self._outbox.keep_sending,
            ):
                group.start_soon(work)

    async def _keep_listening(self) -> None:
        while True:
            try:
                await self._service.listen(self._hear, self._connected)
                error = Unavailable("The connection was lost.")
            except Unavailable as raised:
                error = raised
            self._failures, self._is_behind = self._failures + 1, True
            pause = max(BACKOFF.delay(self._failures), error.retry_after)
            self._log(f"{error} Connecting again in {pause:.0f} s.")
            await anyio.sleep(pause)

    def _connected(self) -> None:
        self._failures, self._is_behind = 0, True
        self._reconnected.set()
        self._log(f"Listening in {self._name} channel {self._settings.channel}.")

    async def _keep_catching_up(self) -> None:
        """Hears the commands that were typed while nothing listened."""
        state = self._store.state
        while True:
            await self._reconnected.wait()
            self._reconnected, now = anyio.Event(), time.time()
            since = max(state.since, state.heard_until, now - _OLDEST_COMMAND)
            try:
                missed = partial(self._service.missed, since, state.threads[-_THREADS_READ:])
                for delivery in await patiently(missed, self._log):
                    await self._hear(delivery)
            except Rejected as error:
                self._log(f"Commands that were sent while nothing listened cannot be read. {error}")
            state.heard_until, self._is_behind = now, self._reconnected.is_set()
            await self._store.save()

    async def _hear(self, delivery: Delivery) -> None:
        state = self._store.state
        is_here = delivery.channel == state.channel or delivery.channel == delivery.thread in state.threads
        if not is_here:
            self._log(f"Ignored a command in {delivery.channel}, which is not chat.{self._name}.channel.")
        elif delivery.user not in self._settings.users:
            self._log(f"Ignored {delivery.user}, who is not in chat.{self._name}.users.")
        elif delivery.id not in state.heard:
            state.heard = [*state.heard, delivery.id][-_MOST_REMEMBERED:]
            state.inbox.append(Incoming(replace(delivery, text=self._redact(delivery.text))))
            self._arrived.set()
        if not self._is_behind:  # So what a stranger typed is not carried out once they are listed.
            state.heard_until = time.time()
        await self._store.save()

    async def _keep_acting(self) -> None:
        inbox = self._store.state.inbox
        while True:
            while not inbox:
                self._arrived = anyio.Event()
                await self._arrived.wait()
            delivery = inbox[0].delivery
            try:
                reply = await self._act(inbox[0])
            except BernsteinError as error:
                reply = Message("That did not work", str(error))
            except Exception as error:  # Left in the inbox, it would end every later bot too.
                self._log(f"A command failed: {error!r}")
                reply = Message("That did not work", repr(error))
            if reply:
                self._outbox.reply(delivery.id, reply, delivery.thread)
            del inbox[0]
            await self._store.save()

    async def _act(self, incoming: Incoming) -> Message | None:
        delivery, recorded = incoming.delivery, []
        if delivery.user not in self._settings.users:  # The list was changed while this waited.
            return None
        if incoming.begun_after is None:
            incoming.begun_after = self._orchestrator.history.current().last
            await self._store.save()
        else:
            recorded = await self._recorded_after(incoming.begun_after)
        by = f"{self._name}:{delivery.user}"
        return await Action(self._orchestrator, self._service.prefix, by, delivery.id, recorded).take(
            delivery.text
        )

    async def _recorded_after(self, seq: int) -> list[ev.Event]:
        history = self._orchestrator.history
        with suppress(NoRunYet):
            # A live run answers in order, so after this it has taken the killed bot's request.
            await history.processes()
        return await anyio.to_thread.run_sync(lambda: [it.event for it in history.records_after(seq)])
