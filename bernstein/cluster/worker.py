"""A worker: it polls a queue for each of its agents and one for gates, and runs what it gets. Asyncio only."""

import contextlib
import hashlib
import socket
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path

import anyio
from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from bernstein.cluster import abilities
from bernstein.cluster.attempt import Attempt
from bernstein.cluster.formats import JOB, ROLL_CALL, Answer, Order, Ticket
from bernstein.cluster.line import Line
from bernstein.cluster.link import GATES, ClusterError, Link, Unreachable, first_of, patiently
from bernstein.cluster.server import Server, identity
from bernstein.cluster.workflows import JobWorkflow, RollCallWorkflow
from bernstein.cluster.workshop import Workshop
from bernstein.errors import BernsteinError

MOST_STARTS = 4
"""A job that takes down every worker that it lands on must not go round for ever."""
_SECOND = timedelta(seconds=1)


@dataclass(frozen=True)
class Offer:
    folder: Path
    slots: int
    agents: list[str]
    name: str | None = None
    sandbox: str | None = None
    drain_s: float = 0
    """How long jobs have to finish once the worker is told to stop."""


async def serve(
    link: Link, offer: Offer, environment: Mapping[str, str], stop: anyio.Event, say: Callable[[str], None]
) -> None:
    """Until `stop` is set. Whatever is still running then goes to another worker."""
    async with Workshop.open(offer.folder, link, environment, offer.sandbox) as workshop:
        if offer.sandbox:
            await abilities.answer(workshop, "", offer.agents, Order("probe", {}))
        await workshop.depot("none").check()
        server = await Server.connect(link, environment)
        await patiently(server.workers, 20)  # A wrong key or namespace shows here, with a plain message.
        shift = _Shift(server, workshop, offer, say)
        async with anyio.create_task_group() as group:
            group.start_soon(shift.keep_in_touch)
            await shift.poll_until(stop)
            group.cancel_scope.cancel()


class _Shift:
    def __init__(self, server: Server, workshop: Workshop, offer: Offer, say: Callable[[str], None]) -> None:
        self._server, self._link, self._workshop, self._offer, self._say = (
            server,
            server.link,
            workshop,
            offer,
            say,
        )
        # The same after a restart, so that no run waits for the earlier one to answer.
        self._name = (
            offer.name or f"{socket.gethostname()}-{hashlib.sha256(bytes(offer.folder)).hexdigest()[:6]}"
        )
        self._running: Counter[bool] = Counter()
        """By whether they are gates."""
        self._in_touch = anyio.current_time()

    async def poll_until(self, stop: anyio.Event) -> None:
        link, offer = self._link, self._offer
        poller = partial(
            Worker,
            Client(self._server.service, namespace=link.namespace),
            identity=identity(self._name, offer.agents),
            workflow_runner=UnsandboxedWorkflowRunner(),
            sticky_queue_schedule_to_start_timeout=2 * _SECOND,
            max_heartbeat_throttle_interval=_SECOND,
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            graceful_shutdown_timeout=offer.drain_s * _SECOND,
        )
        takers = [
            poller(
                task_queue=link.queue(skill), activities=[self._job], max_concurrent_activities=offer.slots
            )
            for skill in (*offer.agents, GATES)
        ]
        own = poller(
            task_queue=link.queue_of(self._name), workflows=[RollCallWorkflow], activities=[self._roll_call]
        )
        async with (
            own,
            poller(task_queue=link.pool, workflows=[JobWorkflow]),
            anyio.create_task_group() as group,
        ):
            for taker in takers:
                group.start_soon(taker.run)
            await self._until_listed()
            self._say(
                f"The worker {self._name} is ready at {link.address}, for {offer.slots} agents and "
                f"{offer.slots} gates at a time. It offers: {', '.join(offer.agents)}."
            )
            await stop.wait()
            self._say("It takes no more jobs.")
            for taker in takers:
                group.start_soon(taker.shutdown)

    async def _until_listed(self) -> None:
        with anyio.move_on_after(10), contextlib.suppress(Unreachable):
            while self._name not in await self._server.workers():
                await anyio.sleep(0.05)

    async def keep_in_touch(self) -> None:
        """The SDK does not say when heartbeats fail."""
        was_reached = True
        while True:
            await anyio.sleep(1)
            if is_reached := await self._server.answers():
                self._in_touch = anyio.current_time()
            if is_reached != was_reached:
                self._say(f"{self._link.address} {'answers again' if is_reached else 'does not answer'}.")
            was_reached = is_reached

    @activity.defn(name=JOB)
    async def _job(self, encoded: bytes) -> bytes:
        info = activity.info()
        job, is_gate = info.workflow_id or "", info.task_queue == self._link.queue(GATES)
        starts = int(info.heartbeat_details[0]) if info.heartbeat_details else 0
        if starts >= MOST_STARTS:
            raise ApplicationError(f"workers lost it {starts} times.", non_retryable=True)
        if self._running[is_gate] >= self._offer.slots:  # Each agent has a queue, and they share the slots.
            activity.heartbeat(starts)
            raise ApplicationError(f"{self._name} is full.", next_retry_delay=_SECOND)
        attempt = Attempt(self._workshop, Line(self._server, job), self._name, job, info.attempt, self._say)
        self._running[is_gate] += 1
        try:
            ticket = Ticket.decode(encoded)
            async with self._heartbeats(ticket, starts + 1):
                result = await attempt.run(ticket.commit)
        except Exception as errors:
            error = first_of(errors)
            said = self._workshop.redact(
                str(error) if isinstance(error, BernsteinError | OSError) else repr(error)
            )
            self._say(f"{job} was given up: {said}")
            raise ApplicationError(said) from None
        except anyio.get_cancelled_exc_class():
            self._say(f"{job} was given up.")
            raise
        finally:
            self._running[is_gate] -= 1
        self._say(f"{job} exited with {result.code}.")
        return result.encode()

    @activity.defn(name=ROLL_CALL)
    async def _roll_call(self, encoded: bytes) -> bytes:
        answer, job = Answer(self._name), (activity.info().workflow_id or "").partition(".")[0]
        try:
            if (ticket := Ticket.decode(encoded)).commit:
                async with self._heartbeats(ticket, 0):
                    order = await self._workshop.receive(job, ticket.commit)
                    answer = await abilities.answer(self._workshop, self._name, self._offer.agents, order)
        except Exception as errors:
            answer = Answer(self._name, self._workshop.redact(str(first_of(errors))))
        return answer.encode()

    @contextlib.asynccontextmanager
    async def _heartbeats(self, ticket: Ticket, starts: int) -> AsyncIterator[None]:
        """Cut off from the server, a worker ends the job itself: by then it is another's."""

        async def beat() -> None:
            began = anyio.current_time()
            while anyio.current_time() - max(self._in_touch, began) <= ticket.heartbeat_s + 1:
                activity.heartbeat(starts)
                await anyio.sleep(ticket.heartbeat_s / 10)
            raise ClusterError(f"{self._link.address} has not answered for {ticket.heartbeat_s:g} s.")

        async with anyio.create_task_group() as group:
            group.start_soon(beat)
            yield
            group.cancel_scope.cancel()
