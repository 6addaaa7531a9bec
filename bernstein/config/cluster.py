"""Running agents and gates on other machines, through Temporal."""

from pydantic import Field

from bernstein.config.reader.schema import Model


class Cluster(Model):
    address: str | None = None
    """The Temporal server, as HOST:PORT. With it, agents and gates run on workers."""
    namespace: str = "default"
    pool: str = Field(default="bernstein", pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")
    """Runs use the workers that have the same pool."""
    git_remote: str | None = None
    """A repository that the coordinator and every worker can fetch from and push to."""
    tls: bool = False
    """A certificate, a server name or an API key turns it on too."""
    tls_ca: str | None = None
    """A PEM file with the authority that signed the server's certificate."""
    tls_cert: str | None = None
    """A PEM file with this machine's certificate, for mutual TLS."""
    tls_key: str | None = None
    tls_server_name: str | None = None
    """The name in the server's certificate, if it is not the host in `address`."""
    heartbeat_s: float = Field(default=30, ge=3, le=3600)
    """A worker that is silent for this long loses its jobs to another."""
    wait_s: float = Field(default=300, ge=1)
    """How long a job waits for a server or git remote that is down, or for a worker that could run it."""
