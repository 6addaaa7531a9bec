"""How every HTTP client of ours is set up."""

from ssl import SSLContext
from typing import Any

import httpx


def client_options(timeout: float, certificates: SSLContext | None = None) -> dict[str, Any]:
    """For `httpx.Client` or `httpx.AsyncClient`. They trust the system's certificates too, such as a company's own."""
    if certificates is None:
        certificates = httpx.create_ssl_context()
        certificates.load_default_certs()
    return {"timeout": timeout, "verify": certificates, "headers": {"User-Agent": "bernstein"}}
