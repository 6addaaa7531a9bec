"""The calls that we make to Temporal. They use its bare service, which loads in half the client's time."""

import contextlib
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import orjson
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice import v1 as api
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import ConnectConfig, RPCError, ServiceClient, TLSConfig
from temporalio.service import RPCStatusCode as Status

from bernstein.extras.cluster.errors import ClusterError, Unreachable
from bernstein.extras.cluster.settings import API_KEY, ClusterSettings

CALL_SECONDS = 10

_T = TypeVar("_T")


class Gone(ClusterError):
    """The workflow has ended, or never began."""


class Temporal:
    def __init__(self, cluster: ClusterSettings, service: ServiceClient) -> None:
        self.cluster, self.service = cluster, service

    @staticmethod
    async def connect(cluster: ClusterSettings, environment: Mapping[str, str]) -> "Temporal":
        key = environment.get(API_KEY, "").strip() or None
        ca, cert, private = (
            Path(it).read_bytes() if it else None
            for it in (cluster.tls_ca, cluster.tls_cert, cluster.tls_key)
        )
        tls = (cluster.tls or key or ca or cert or cluster.tls_server_name) and TLSConfig(
            ca, cluster.tls_server_name, cert, private
        )
        config = ConnectConfig(
            cluster.address, key, tls or False, connect_timeout=timedelta(seconds=CALL_SECONDS)
        )
        # The SDK's own log would end up in transcripts and gates' output.
        config.runtime = Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)
        try:
            return Temporal(cluster, await ServiceClient.connect(config))
        except (RuntimeError, ValueError) as error:
            said = " ".join(str(error).split())[:400]
            raise Unreachable(
                f"No connection to Temporal at {cluster.address}, {'with' if tls else 'without'} TLS. "
                f"Check the address, the certificates and {API_KEY}. ({said})"
            ) from None

    async def workers(self) -> dict[str, list[str]]:
        """Each one's agents. Temporal goes on listing a worker for some minutes after its death."""
        request = api.DescribeTaskQueueRequest(
            task_queue=TaskQueue(name=self.cluster.pool),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        found = {}
        for poller in (await self.call(self.service.workflow_service.describe_task_queue, request)).pollers:
            with contextlib.suppress(ValueError, TypeError, KeyError):  # Not one of ours.
                said = orjson.loads(poller.identity)
                found[said["worker"]] = said["agents"]
        return found

    async def answers(self) -> bool:
        try:
            return await self.service.check_health(timeout=timedelta(seconds=2))
        except RPCError as error:  # A hosted server may refuse the question, which is an answer too.
            return error.status in (Status.PERMISSION_DENIED, Status.UNIMPLEMENTED)

    async def call(
        self, method: Callable[..., Awaitable[_T]], request: Any, seconds: float = CALL_SECONDS
    ) -> _T:
        request.namespace, at = self.cluster.namespace, f"Temporal at {self.cluster.address}"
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
    """A worker polls under this name, which is how `Temporal.workers` knows it."""
    return orjson.dumps({"worker": worker, "agents": agents}).decode()
