"""One workflow, whose history serves as a durable and ordered channel between a bridge and a worker."""

import contextlib
import math
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from temporalio.api.common.v1 import Payload, Payloads, WorkflowExecution, WorkflowType
from temporalio.api.enums.v1 import PendingActivityState, WorkflowIdReusePolicy
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice import v1 as api

from bernstein.extras.cluster.errors import with_retries
from bernstein.extras.cluster.messages import MESSAGE, ChannelMessage, WorkflowInput
from bernstein.extras.cluster.temporal import CALL_SECONDS, AlreadyStarted, Gone, Temporal

LONG_POLL_SECONDS = 35
WORKFLOW_TASK_SECONDS = 5
"""Messages are held back while a worker has the workflow's task, so one that died must not keep it long."""


@dataclass(frozen=True)
class WorkflowEnded:
    result: bytes | None
    why: str = ""
    """If there is no result."""


class Channel:
    def __init__(self, server: Temporal, name: str) -> None:
        self.server, self._cluster = server, server.cluster
        self._execution = WorkflowExecution(workflow_id=name)
        self.is_taken_up = False
        """A worker has run the workflow's code, as far as `follow` has read."""
        self.has_ended = False
        self.last_read = 0
        """The last event that had news."""
        self.position = 0
        """The last event of any kind that has been dealt with."""

    async def start(self, workflow: str, queue: str, given: WorkflowInput) -> None:
        """Unless a workflow of this name has been started, even one that has ended."""
        request = api.StartWorkflowExecutionRequest(
            workflow_id=self._execution.workflow_id,
            request_id=str(uuid.uuid4()),
            workflow_id_reuse_policy=WorkflowIdReusePolicy.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
            workflow_type=WorkflowType(name=workflow),
            task_queue=TaskQueue(name=queue),
            input=_payloads(given.encode()),
        )
        request.workflow_execution_timeout.FromSeconds(math.ceil(given.seconds))
        request.workflow_task_timeout.FromSeconds(WORKFLOW_TASK_SECONDS)
        with contextlib.suppress(AlreadyStarted):
            await self._retried("start_workflow_execution", request)

    async def send(self, message: ChannelMessage) -> int:
        """Returns how many bytes that adds to the history."""
        packed = message.packed()
        request = api.SignalWorkflowExecutionRequest(
            workflow_execution=self._execution,
            request_id=str(uuid.uuid4()),
            signal_name=MESSAGE,
            input=_payloads(packed),
        )
        await self._retried("signal_workflow_execution", request)
        return len(packed)

    async def follow(self) -> AsyncIterator[ChannelMessage | WorkflowEnded]:
        """Every message from the first, each once, and then how the job ended."""
        token, self.last_read = b"", 0
        while True:
            request = api.GetWorkflowExecutionHistoryRequest(
                execution=self._execution, next_page_token=token, wait_new_event=True, skip_archival=True
            )
            page = await self._retried("get_workflow_execution_history", request, LONG_POLL_SECONDS)
            for event in page.history.events:
                self.is_taken_up |= event.HasField("workflow_task_completed_event_attributes")
                if event.event_id > self.last_read and (news := _news_in(event)):
                    self.last_read = event.event_id
                    self.has_ended = isinstance(news, WorkflowEnded)
                    yield news
                    if self.has_ended:
                        return
                self.position = event.event_id
            if not (token := page.next_page_token):
                yield WorkflowEnded(None, "its workflow was ended")
                return

    async def length(self) -> int:
        request = api.DescribeWorkflowExecutionRequest(execution=self._execution)
        described = await self._retried("describe_workflow_execution", request)
        return int(described.workflow_execution_info.history_length)

    async def is_waiting(self) -> bool:
        request = api.DescribeWorkflowExecutionRequest(execution=self._execution)
        described = await self.server.call("describe_workflow_execution", request)
        waiting = PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
        return all(activity.state == waiting for activity in described.pending_activities)

    async def close(self) -> None:
        """A worker that still has the job reads this in the history, and kills it."""
        request = api.TerminateWorkflowExecutionRequest(
            workflow_execution=self._execution, reason="No longer wanted."
        )
        if not self.has_ended:
            with contextlib.suppress(Gone):
                await self.server.call("terminate_workflow_execution", request)

    async def _retried(self, method: str, request: Any, seconds: float = CALL_SECONDS) -> Any:
        return await with_retries(partial(self.server.call, method, request, seconds), self._cluster.wait_s)


def _payloads(data: bytes) -> Payloads:
    return Payloads(payloads=[Payload(metadata={"encoding": b"binary/plain"}, data=data)])


def _news_in(event: HistoryEvent) -> ChannelMessage | WorkflowEnded | None:
    kind = event.WhichOneof("attributes") or ""
    said = getattr(event, kind, None)
    match kind.removesuffix("_event_attributes"):
        case "workflow_execution_signaled" if said and said.signal_name == MESSAGE:
            return ChannelMessage.unpacked(said.input.payloads[0].data)
        case "activity_task_completed" if said:
            return WorkflowEnded(said.result.payloads[0].data)
        case "activity_task_failed" | "activity_task_timed_out" | "workflow_execution_failed" if said:
            return WorkflowEnded(None, said.failure.message)
        case "workflow_execution_terminated" if said:
            return WorkflowEnded(None, f"its workflow was terminated: {said.reason}")
    return None
