"""What can be known of a server without its install extra."""

import ipaddress
from dataclasses import dataclass

from bernstein.plugins import require

DEFAULT_PORT = 8052


@dataclass(frozen=True)
class Options:
    auth: bool = True
    """Without it every caller is an admin, so only callers on this machine are served."""
    allow_hosts: tuple[str, ...] = ()
    """Names that the server goes by, beside `localhost` and its own addresses."""
    max_body: int = 4 << 20
    """In bytes."""
    rate_limit: int = 2000
    """Reads a second for each token. Writes get a twentieth. 0 lifts both limits."""
    max_subscribers: int = 500
    needs_webhooks: bool = False
    """The server does not start unless it can act on a forge's webhooks."""


def require_extra() -> None:
    require("server", "fastapi", "hypercorn", "prometheus_client")


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
