"""How a machine reaches its cluster: the `cluster` settings, checked, with their paths made absolute."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field, ValidationError

from bernstein import plugins
from bernstein.config.compat import UNSUPPORTED_IN_CLUSTER
from bernstein.config.fields import Duration
from bernstein.config.reader.syntax import FileSyntax
from bernstein.config.tls import TlsSettings
from bernstein.errors import InputError
from bernstein.folders import absolute
from bernstein.tls import TlsSource

API_KEY = "BERNSTEIN_CLUSTER_API_KEY"
FROM_VARIABLES = (
    "git_remote",
    "namespace",
    "pool",
    "tls",
    "tls_ca",
    "tls_cert",
    "tls_key",
    "tls_server_name",
    "spiffe_socket",
)
GATES = "gates"
"""What a worker offers besides its agents."""

_ADDRESS = re.compile(r"([A-Za-z0-9_][\w.-]*|\[[0-9A-Fa-f:.]+\]):([1-9]\d{0,4})")
_WITH_A_LOGIN = re.compile(r"https?://[^/]*@|\w+://[^/]*:[^/]*@", re.IGNORECASE)


class Cluster(TlsSettings):
    recorded: ClassVar[bool] = True

    address: str | None = None
    """The Temporal server, as HOST:PORT. With it, agents and gates run on workers."""
    namespace: str = "default"
    """The Temporal namespace."""
    pool: str = Field(default="bernstein", pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")
    """Runs use the workers that have the same pool."""
    git_remote: str | None = None
    """A repository that the coordinator and every worker can fetch from and push to."""
    tls: bool = False
    """A certificate, a server name or an API key turns it on too."""
    heartbeat_s: Duration = Field(default=30, ge=3, le=3600)
    """A worker that is silent for this long loses its jobs to another."""
    wait_s: Duration = Field(default=300, ge=1)
    """How long a job waits for a server or git remote that is down, or for a worker that could run it."""


SECTION = Annotated[Cluster, FileSyntax(unsupported=UNSUPPORTED_IN_CLUSTER)]


@dataclass(frozen=True)
class ClusterSettings:
    address: str
    namespace: str
    pool: str
    git_remote: str
    tls: bool
    tls_ca: str | None
    tls_cert: str | None
    tls_key: str | None
    tls_server_name: str | None
    heartbeat_s: float
    wait_s: float
    spiffe_socket: str | None = None

    @property
    def tls_source(self) -> TlsSource:
        return TlsSource(self.tls_ca, self.tls_cert, self.tls_key, self.tls_server_name, self.spiffe_socket)

    def queue(self, capability: str) -> str:
        """Where jobs wait for a worker with this agent, or for any worker if they are gates."""
        return f"{self.pool}/{capability}"

    def queue_of(self, worker: str) -> str:
        return f"{self.pool}/worker/{worker}"


def resolve_settings(cluster: Cluster, folder: Path, environment: Mapping[str, str]) -> ClusterSettings:
    """Relative paths start at `folder`. Variables give what differs between machines, where it is not set."""
    cluster = _filled_in(cluster, environment)
    address = _ADDRESS.fullmatch(cluster.address or "")
    if not address or int(address[2]) > 65535:
        raise InputError("The Temporal server's address must be HOST:PORT, such as temporal.internal:7233.")
    remote = cluster.git_remote or ""
    if not remote or remote.startswith("-"):
        raise InputError(
            "Cluster mode moves code through a git repository that every machine can push to. "
            "Set cluster.git_remote in bernstein.yaml, or give a worker --git-remote URL."
        )
    if _WITH_A_LOGIN.match(remote):
        raise InputError(
            "cluster.git_remote holds a login, which would be recorded. Use a git credential helper or SSH."
        )
    if bool(cluster.tls_cert) != bool(cluster.tls_key):
        raise InputError("cluster.tls_cert and cluster.tls_key go together. Set both.")
    if (cluster.tls_server_name or "").startswith("spiffe://"):
        raise InputError(
            "Temporal's SDK knows a server only by a DNS name. Give its SVID one, and make that tls_server_name."
        )
    tls = TlsSource.of(cluster, folder, environment)
    paths = {"tls_ca": tls.ca, "tls_cert": tls.cert, "tls_key": tls.key, "spiffe_socket": tls.spiffe_socket}
    fields = cluster.model_dump()
    fields.update(paths)
    if (
        remote.startswith((".", "~/"))
        or ("/" in remote and ":" not in remote)
        or (folder / remote / "HEAD").is_file()
    ):
        fields["git_remote"] = str(absolute(remote, folder, environment))
    return ClusterSettings(**fields)


def need_temporal() -> None:
    if advice := plugins.missing("cluster", "temporalio"):
        raise InputError(advice)


def _filled_in(cluster: Cluster, environment: Mapping[str, str]) -> Cluster:
    given = {
        name: it for name in FROM_VARIABLES if (it := environment.get(f"BERNSTEIN_CLUSTER_{name.upper()}"))
    }
    try:
        return cluster.model_validate(given | cluster.model_dump(exclude_defaults=True))
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"BERNSTEIN_CLUSTER_{str(problem['loc'][0]).upper()}: {problem['msg']}.") from None
