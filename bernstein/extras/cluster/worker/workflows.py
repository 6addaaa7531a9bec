"""Each workflow is one activity. What happens within it is for the bridge and the worker to say."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from bernstein.extras.cluster.messages import JOB, MESSAGE, PROBE, WorkflowInput

# Not limited here, as a worker that is full hands a job back by failing it. Workers count the real starts.
_AGAIN = RetryPolicy(initial_interval=timedelta(seconds=1), maximum_interval=timedelta(seconds=2))


@workflow.defn(name=JOB, sandboxed=False, failure_exception_types=[Exception])
class JobWorkflow:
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
