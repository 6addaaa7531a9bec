"""Each workflow is one activity. What happens within it is for the bridge and the worker to say."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from bernstein.cluster.formats import JOB, LETTER, ROLL_CALL, Ticket

# Not limited here, as a worker that is full hands a job back by failing it. Workers count the real starts.
_AGAIN = RetryPolicy(initial_interval=timedelta(seconds=1), maximum_interval=timedelta(seconds=2))


@workflow.defn(name=JOB, sandboxed=False, failure_exception_types=[Exception])
class JobWorkflow:
    @workflow.run
    async def run(self, ticket: bytes) -> bytes:
        return await _activity(JOB, ticket, _AGAIN)

    @workflow.signal(name=LETTER)
    def letter(self, _: bytes) -> None:
        """Being in the history is all that it is for."""


@workflow.defn(name=ROLL_CALL, sandboxed=False, failure_exception_types=[Exception])
class RollCallWorkflow:
    @workflow.run
    async def run(self, ticket: bytes) -> bytes:
        return await _activity(ROLL_CALL, ticket, RetryPolicy(maximum_attempts=1))


async def _activity(name: str, encoded: bytes, retries: RetryPolicy) -> bytes:
    ticket = Ticket.decode(encoded)
    result: bytes = await workflow.execute_activity(
        name,
        encoded,
        task_queue=ticket.queue,
        start_to_close_timeout=timedelta(seconds=ticket.seconds),
        heartbeat_timeout=timedelta(seconds=ticket.heartbeat_s),
        retry_policy=retries,
    )
    return result
