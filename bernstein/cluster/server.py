"""The calls that we make to Temporal. They use its bare service, which loads in half the client's time."""

import contextlib
import math
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import orjson
from temporalio.api.common.v1 import Payload, Payloads, WorkflowExecution, WorkflowType
from temporalio.api.enums.v1 import PendingActivityState, TaskQueueType
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice import v1 as api
from temporalio.service import ConnectConfig, RPCError, ServiceClient, TLSConfig
from temporalio.service import RPCStatusCode as Status

from bernstein.cluster.formats import Letter, Ticket
from bernstein.cluster.link import API_KEY, ClusterError, Link, Unreachable, patiently

JOB, ROLL_CALL, LETTER = "bernstein.job", "bernstein.roll-call", "letter"
CALL_SECONDS, LONG_POLL_SECONDS = 10, 35
WORKFLOW_TASK_SECONDS = 5
"""Letters are held back while a worker has the workflow's task, so one that died must not keep it long."""

_T = TypeVar("_T")


class Gone(ClusterError):
    """The workflow has ended, or never began."""


@dataclass(frozen=True)
class Ended:
    result: bytes | None
    why: str = ""
    """If there is no result."""


class Server:
    def __init__(self, link: Link, service: ServiceClient) -> None:
        self.link, self.service = link, service

    @staticmethod
    async def connect(link: Link, environment: Mapping[str, str]) -> "Server":
        key = environment.get(API_KEY, "").strip() or None
        ca, cert, private = (
            Path(it).read_bytes() if it else None for it in (link.tls_ca, link.tls_cert, link.tls_key)
        )
        tls = (link.tls or key or ca or cert or link.tls_server_name) and TLSConfig(
            ca, link.tls_server_name, cert, private
        )
        config = ConnectConfig(
            link.address, key, tls or False, connect_timeout=timedelta(seconds=CALL_SECONDS)
        )
        try:
            return Server(link, await ServiceClient.connect(config))
        except (RuntimeError, ValueError) as error:
            said = " ".join(str(error).split())[:400]
            raise Unreachable(
                f"No connection to Temporal at {link.address}, {'with' if tls else 'without'} TLS. "
                f"Check the address, the certificates and {API_KEY}. ({said})"
            ) from None

    async def workers(self) -> dict[str, list[str]]:
        """Each one's agents. Temporal goes on listing a worker for some minutes after its death."""
        request = api.DescribeTaskQueueRequest(
            task_queue=TaskQueue(name=self.link.pool), task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW
        )
        found = {}
        for poller in (await self.call(self.service.workflow_service.describe_task_queue, request)).pollers:
            with contextlib.suppress(ValueError, TypeError, KeyError):  # Not one of ours.
                said = orjson.loads(poller.identity)
                found[said["worker"]] = said["agents"]
        return found

    async def answers(self) -> bool:
        with contextlib.suppress(RPCError):
            return await self.service.check_health(timeout=timedelta(seconds=2))
        return False

    async def call(
        self, method: Callable[..., Awaitable[_T]], request: Any, seconds: float = CALL_SECONDS
    ) -> _T:
        request.namespace, at = self.link.namespace, f"Temporal at {self.link.address}"
        try:
            return await method(request, retry=False, timeout=timedelta(seconds=seconds))
        except RPCError as error:
            said = error.message.rstrip(".")
            if error.status in (Status.UNAUTHENTICATED, Status.PERMISSION_DENIED):
                raise ClusterError(
                    f"{at} refused us: {said}. Check {API_KEY} and cluster.namespace."
                ) from None
            if error.status == Status.NOT_FOUND and not said.startswith("Namespace"):
                raise Gone(f"{at} no longer has the job: {said}.") from None
            if error.status in (Status.NOT_FOUND, Status.INVALID_ARGUMENT, Status.ALREADY_EXISTS):
                raise ClusterError(f"{at} says: {said}.") from None
            raise Unreachable(f"{at} does not answer: {said}.") from None


def identity(worker: str, agents: list[str]) -> str:
    """A worker polls under this name, which is how `Server.workers` knows it."""
    return orjson.dumps({"worker": worker, "agents": agents}).decode()


class Line:
    """One workflow, whose history serves as a durable and ordered line between a bridge and a worker."""

    def __init__(self, server: Server, name: str) -> None:
        self._server, self._calls, self._link = server, server.service.workflow_service, server.link
        self._execution = WorkflowExecution(workflow_id=name)
        self.is_taken_up = False
        """A worker has run the workflow's code, as far as `follow` has read."""

    async def start(self, workflow: str, queue: str, ticket: Ticket, lifetime: float) -> None:
        # With the same request id, Temporal takes a repeat for the same start.
        request = api.StartWorkflowExecutionRequest(
            workflow_id=self._execution.workflow_id,
            request_id=str(uuid.uuid4()),
            workflow_type=WorkflowType(name=workflow),
            task_queue=TaskQueue(name=queue),
            input=_payloads(ticket.encode()),
        )
        request.workflow_execution_timeout.FromSeconds(math.ceil(lifetime))
        request.workflow_task_timeout.FromSeconds(WORKFLOW_TASK_SECONDS)
        await self._insist(self._calls.start_workflow_execution, request)

    async def send(self, letter: Letter) -> int:
        """Returns how many bytes that adds to the history."""
        packed = letter.packed()
        request = api.SignalWorkflowExecutionRequest(
            workflow_execution=self._execution,
            request_id=str(uuid.uuid4()),
            signal_name=LETTER,
            input=_payloads(packed),
        )
        await self._insist(self._calls.signal_workflow_execution, request)
        return len(packed)

    async def follow(self) -> AsyncIterator[Letter | Ended]:
        """Every letter from the first, each once, and then how the job ended."""
        token, read = b"", 0
        while True:
            request = api.GetWorkflowExecutionHistoryRequest(
                execution=self._execution, next_page_token=token, wait_new_event=True, skip_archival=True
            )
            page = await self._insist(self._calls.get_workflow_execution_history, request, LONG_POLL_SECONDS)
            for event in page.history.events:
                self.is_taken_up |= event.HasField("workflow_task_completed_event_attributes")
                if event.event_id > read and (news := _news_in(event)):
                    read = event.event_id
                    yield news
                    if isinstance(news, Ended):
                        return
            if not (token := page.next_page_token):
                yield Ended(None, "its workflow was ended")
                return

    async def is_with_a_worker(self) -> bool:
        request = api.DescribeWorkflowExecutionRequest(execution=self._execution)
        described = await self._server.call(self._calls.describe_workflow_execution, request)
        waiting = PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
        return any(activity.state != waiting for activity in described.pending_activities)

    async def close(self) -> None:
        """A worker that still has the job reads this in the history, and kills it."""
        request = api.TerminateWorkflowExecutionRequest(
            workflow_execution=self._execution, reason="No longer wanted."
        )
        with contextlib.suppress(Gone):
            await self._server.call(self._calls.terminate_workflow_execution, request)

    async def _insist(
        self, method: Callable[..., Awaitable[_T]], request: Any, seconds: float = CALL_SECONDS
    ) -> _T:
        return await patiently(partial(self._server.call, method, request, seconds), self._link.wait_s)


def _payloads(data: bytes) -> Payloads:
    return Payloads(payloads=[Payload(metadata={"encoding": b"binary/plain"}, data=data)])


def _news_in(event: HistoryEvent) -> Letter | Ended | None:
    kind = event.WhichOneof("attributes") or ""
    said = getattr(event, kind, None)
    match kind.removesuffix("_event_attributes"):
        case "workflow_execution_signaled" if said and said.signal_name == LETTER:
            return Letter.unpacked(said.input.payloads[0].data)
        case "activity_task_completed" if said:
            return Ended(said.result.payloads[0].data)
        case "activity_task_failed" | "activity_task_timed_out" | "workflow_execution_failed" if said:
            return Ended(None, said.failure.message)
        case "workflow_execution_terminated" if said:
            return Ended(None, f"its workflow was terminated: {said.reason}")
    return None
