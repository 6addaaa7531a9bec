"""The calls that we make to Temporal. They use its bare service, which loads in half the client's time."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any

import anyio
import anyio.to_thread
import orjson
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice import v1 as api
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import ConnectConfig, RPCError, ServiceClient, TLSConfig
from temporalio.service import RPCStatusCode as Status

from bernstein.extras.cluster.errors import ClusterError, Unreachable
from bernstein.extras.cluster.settings import API_KEY, ClusterSettings
from bernstein.tls import TlsError, TlsIdentity

CALL_SECONDS = 10
CALLS_OF_A_KIND = 8
"""At a time, long polls apart. Given hundreds at once, a small server lets all time out, and their retries too."""
_TLS_ADVICE = {
    "NotValidForName": "Its certificate is for another name. Set tls_server_name to that name.",
    "UnknownIssuer": "Its certificate is from an unknown authority. Name that authority's file as tls_ca.",
    "BadSignature": "Its certificate is from another authority than tls_ca.",
    "InvalidCertificate(Expired": "Its own certificate has expired.",
}


class Gone(ClusterError):
    """The workflow has ended, or never began."""


class AlreadyStarted(ClusterError):
    pass


class Caller:
    """What a process's connections share."""

    def __init__(self) -> None:
        # The SDK's own log would end up in transcripts and gates' output.
        self.runtime = Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)
        self.turns: dict[str, anyio.Semaphore] = defaultdict(lambda: anyio.Semaphore(CALLS_OF_A_KIND))


class Temporal:
    service: ServiceClient
    _identity: TlsIdentity

    def __init__(self, cluster: ClusterSettings, key: str | None, caller: Caller) -> None:
        self.cluster, self._key, self._caller = cluster, key, caller

    @staticmethod
    async def connect(
        cluster: ClusterSettings, environment: Mapping[str, str], caller: Caller | None = None
    ) -> "Temporal":
        server = Temporal(cluster, environment.get(API_KEY, "").strip() or None, caller or Caller())
        await server._connect_as(await anyio.to_thread.run_sync(cluster.tls_source.load))
        return server

    async def follow_rotation(
        self, on_renewed: Callable[[], None] = lambda: None, warn: Callable[[str], None] = lambda text: None
    ) -> None:
        """Replaces `service` when the certificate changes. The SDK would reconnect with the first for ever."""
        said = ""
        while self._identity.chain or self._identity.authorities:
            await anyio.sleep(self._identity.recheck_s)
            try:
                latest = await anyio.to_thread.run_sync(self.cluster.tls_source.load, abandon_on_cancel=True)
                if latest != self._identity:
                    await self._connect_as(latest)
                    on_renewed()
                said = ""
            except (TlsError, Unreachable) as error:
                if said != (said := str(error)):
                    warn(said)

    async def _connect_as(self, identity: TlsIdentity) -> None:
        cluster, name = self.cluster, self.cluster.tls_server_name
        tls = (cluster.tls or self._key or identity.authorities or identity.chain or name) and TLSConfig(
            identity.authorities, name, identity.chain, identity.key
        )
        config = ConnectConfig(
            cluster.address, self._key, tls or False, connect_timeout=timedelta(seconds=CALL_SECONDS)
        )
        config.runtime = self._caller.runtime
        try:
            self.service, self._identity = await ServiceClient.connect(config), identity
        except (RuntimeError, ValueError) as error:
            said = " ".join(str(error).split())
            fix = next(
                (advice for sign, advice in _TLS_ADVICE.items() if sign in said),
                f"Check the address, the certificates and {API_KEY}.",
            )
            raise Unreachable(
                f"No connection to Temporal at {cluster.address}, {'with' if tls else 'without'} TLS. "
                f"{fix} ({said[:400]})"
            ) from None

    async def workers(self) -> dict[str, list[str]]:
        """Each one's agents. Temporal goes on listing a worker for some minutes after its death."""
        request = api.DescribeTaskQueueRequest(
            task_queue=TaskQueue(name=self.cluster.pool),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        found = {}
        for poller in (await self.call("describe_task_queue", request)).pollers:
            with contextlib.suppress(ValueError, TypeError, KeyError):  # Not one of ours.
                said = orjson.loads(poller.identity)
                found[said["worker"]] = said["agents"]
        return found

    async def answers(self) -> bool:
        try:
            return await self.service.check_health(timeout=timedelta(seconds=2))
        except RPCError as error:  # A hosted server may refuse the question, which is an answer too.
            return error.status in (Status.PERMISSION_DENIED, Status.UNIMPLEMENTED)

    async def call(self, method: str, request: Any, seconds: float = CALL_SECONDS) -> Any:
        request.namespace, at = self.cluster.namespace, f"Temporal at {self.cluster.address}"
        turn = self._caller.turns[method] if seconds <= CALL_SECONDS else contextlib.nullcontext()
        try:
            async with turn:
                return await getattr(self.service.workflow_service, method)(
                    request, retry=False, timeout=timedelta(seconds=seconds)
                )
        except RPCError as error:
            said = error.message.rstrip(".")
            if error.status in (Status.UNAUTHENTICATED, Status.PERMISSION_DENIED):
                raise ClusterError(
                    f"{at} refused us: {said}. Check {API_KEY} and cluster.namespace."
                ) from None
            if error.status == Status.NOT_FOUND and not said.startswith("Namespace"):
                raise Gone(f"{at} no longer has the job: {said}.") from None
            if error.status == Status.ALREADY_EXISTS:
                raise AlreadyStarted(f"{at} says: {said}.") from None
            if error.status in (Status.NOT_FOUND, Status.INVALID_ARGUMENT):
                raise ClusterError(f"{at} says: {said}.") from None
            raise Unreachable(f"{at} does not answer: {said}.") from None


def identity(worker: str, agents: list[str]) -> str:
    """A worker polls under this name, which is how `Temporal.workers` knows it."""
    return orjson.dumps({"worker": worker, "agents": agents}).decode()
