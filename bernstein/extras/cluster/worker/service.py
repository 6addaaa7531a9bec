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
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from bernstein.extras.cluster.channel import Channel
from bernstein.extras.cluster.errors import ClusterError, Unreachable, with_retries
from bernstein.extras.cluster.messages import JOB, MESSAGE, PROBE, JobRequest, WorkerReport, WorkflowInput
from bernstein.extras.cluster.settings import GATES, ClusterSettings
from bernstein.extras.cluster.temporal import Temporal, identity
from bernstein.extras.cluster.worker import capabilities
from bernstein.extras.cluster.worker.attempt import JobAttempt
from bernstein.extras.cluster.worker.folder import WorkerFolder
from bernstein.process.bridge import error_line
from bernstein.text import counted

MOST_STARTS = 4
"""A job that takes down every worker that it lands on must not go round for ever."""
_SECOND = timedelta(seconds=1)
# Not limited here, as a worker that is full hands a job back by failing it. Workers count the real starts.
_AGAIN = RetryPolicy(initial_interval=timedelta(seconds=1), maximum_interval=timedelta(seconds=2))


@dataclass(frozen=True)
class WorkerOptions:
    folder: Path
    slots: int
    agents: list[str]
    name: str | None = None
    sandbox: str | None = None
    drain_s: float = 0
    """How long jobs have to finish once the worker is told to stop."""


async def serve(
    cluster: ClusterSettings,
    options: WorkerOptions,
    environment: Mapping[str, str],
    stop: anyio.Event,
    say: Callable[[str], None],
) -> None:
    """Until `stop` is set. Whatever is still running then goes to another worker."""
    async with WorkerFolder.open(options.folder, cluster, environment, options.sandbox) as folder:
        if options.sandbox:
            await capabilities.report(folder, "", options.agents, JobRequest("probe", {}))
        await folder.remote("none").check()
        server = await Temporal.connect(cluster, environment)
        await with_retries(server.workers, 20)  # A wrong key or namespace shows here, with a plain message.
        service = _Service(server, folder, options, say)
        async with anyio.create_task_group() as group:
            group.start_soon(service.keep_in_touch)
            group.start_soon(server.follow_rotation, service.use_new_connection, say)
            await service.poll_until(stop)
            group.cancel_scope.cancel()


class _Service:
    def __init__(
        self, server: Temporal, folder: WorkerFolder, options: WorkerOptions, say: Callable[[str], None]
    ) -> None:
        self._server, self._cluster = server, server.cluster
        self._folder, self._options, self._say = folder, options, say
        # The same after a restart, so that no run waits for the earlier one to answer.
        self._name = (
            options.name or f"{socket.gethostname()}-{hashlib.sha256(bytes(options.folder)).hexdigest()[:6]}"
        )
        self._running: Counter[bool] = Counter()
        """By whether they are gates."""
        self._in_touch = anyio.current_time()
        self._pollers: list[Worker] = []

    def use_new_connection(self) -> None:
        for poller in self._pollers:
            poller.client = Client(self._server.service, namespace=self._cluster.namespace)
        self._say("It has a new certificate.")

    async def poll_until(self, stop: anyio.Event) -> None:
        cluster, options = self._cluster, self._options
        poller = partial(
            Worker,
            Client(self._server.service, namespace=cluster.namespace),
            identity=identity(self._name, options.agents),
            workflow_runner=UnsandboxedWorkflowRunner(),
            sticky_queue_schedule_to_start_timeout=2 * _SECOND,
            max_heartbeat_throttle_interval=_SECOND,
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            graceful_shutdown_timeout=options.drain_s * _SECOND,
        )
        takers = [
            poller(
                task_queue=cluster.queue(capability),
                activities=[self._job],
                max_concurrent_activities=options.slots,
            )
            for capability in (*options.agents, GATES)
        ]
        own = poller(
            task_queue=cluster.queue_of(self._name), workflows=[ProbeWorkflow], activities=[self._probe]
        )
        workflows = poller(task_queue=cluster.pool, workflows=[JobWorkflow])
        self._pollers = [own, workflows, *takers]
        async with own, workflows, anyio.create_task_group() as group:
            for taker in takers:
                group.start_soon(taker.run)
            await self._until_listed()
            self._say(
                f"The worker {self._name} is ready at {cluster.address}, for {counted(options.slots, 'agent')} "
                f"and {counted(options.slots, 'gate')} at a time. It offers: {', '.join(options.agents)}."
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
                self._say(f"{self._cluster.address} {'answers again' if is_reached else 'does not answer'}.")
            was_reached = is_reached

    @activity.defn(name=JOB)
    async def _job(self, encoded: bytes) -> bytes:
        info = activity.info()
        job, is_gate = info.workflow_id or "", info.task_queue == self._cluster.queue(GATES)
        starts = int(info.heartbeat_details[0]) if info.heartbeat_details else 0
        if starts >= MOST_STARTS:
            raise ApplicationError(f"workers lost it {starts} times.", non_retryable=True)
        if self._running[is_gate] >= self._options.slots:  # Each agent has a queue, and they share the slots.
            activity.heartbeat(starts)
            raise ApplicationError(f"{self._name} is full.", next_retry_delay=_SECOND)
        attempt = JobAttempt(
            self._folder, Channel(self._server, job), self._name, job, info.attempt, self._say
        )
        self._running[is_gate] += 1
        try:
            given = WorkflowInput.decode(encoded)
            async with self._heartbeats(given, starts + 1):
                result = await attempt.run(given.commit)
        except Exception as errors:
            said = self._folder.redact(error_line(errors))
            self._say(f"{job} was given up: {said}")
            raise ApplicationError(said) from None
        except anyio.get_cancelled_exc_class():
            self._say(f"{job} was given up.")
            raise
        finally:
            self._running[is_gate] -= 1
        self._say(f"{job} exited with {result.code}.")
        return result.encode()

    @activity.defn(name=PROBE)
    async def _probe(self, encoded: bytes) -> bytes:
        answer, job = WorkerReport(self._name), (activity.info().workflow_id or "").partition(".")[0]
        try:
            if (given := WorkflowInput.decode(encoded)).commit:
                async with self._heartbeats(given, 0):
                    request = await self._folder.receive(job, given.commit)
                    answer = await capabilities.report(
                        self._folder, self._name, self._options.agents, request
                    )
        except Exception as errors:
            answer = WorkerReport(self._name, self._folder.redact(error_line(errors)))
        return answer.encode()

    @contextlib.asynccontextmanager
    async def _heartbeats(self, given: WorkflowInput, starts: int) -> AsyncIterator[None]:
        """Cut off from the server, a worker ends the job itself: by then it is another's."""

        async def beat() -> None:
            began = anyio.current_time()
            while anyio.current_time() - max(self._in_touch, began) <= given.heartbeat_s + 1:
                activity.heartbeat(starts)
                await anyio.sleep(given.heartbeat_s / 10)
            raise ClusterError(f"{self._cluster.address} has not answered for {given.heartbeat_s:g} s.")

        async with anyio.create_task_group() as group:
            group.start_soon(beat)
            yield
            group.cancel_scope.cancel()


@workflow.defn(name=JOB, sandboxed=False, failure_exception_types=[Exception])
class JobWorkflow:
    """One activity. What happens within it is for the bridge and the worker to say."""

    @workflow.run
    async def run(self, given: bytes) -> bytes:
        return await _activity(JOB, given, _AGAIN)

    @workflow.signal(name=MESSAGE)
    def message(self, _: bytes) -> None:
        """Being in the history is all that it is for."""


@workflow.defn(name=PROBE, sandboxed=False, failure_exception_types=[Exception])
class ProbeWorkflow:
    @workflow.run
    async def run(self, given: bytes) -> bytes:
        return await _activity(PROBE, given, RetryPolicy(maximum_attempts=1))


async def _activity(name: str, encoded: bytes, retries: RetryPolicy) -> bytes:
    given = WorkflowInput.decode(encoded)
    result: bytes = await workflow.execute_activity(
        name,
        encoded,
        task_queue=given.queue,
        start_to_close_timeout=timedelta(seconds=given.seconds),
        heartbeat_timeout=timedelta(seconds=given.heartbeat_s),
        retry_policy=retries,
    )
    return result
