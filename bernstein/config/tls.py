"""The keys of every section that connects to a server with TLS. `bernstein.tls` reads what they name."""

from bernstein.config.fields import Model


class TlsSettings(Model):
    tls_ca: str | None = None
    """A PEM file with the authority that signed the server's certificate."""
    tls_cert: str | None = None
    """A PEM file with this machine's certificate, for mutual TLS."""
    tls_key: str | None = None
    """A PEM file with that certificate's key."""
    tls_server_name: str | None = None
    """The name in the server's certificate, if it is not the host that is connected to."""
    spiffe_socket: str | None = None
    """A SPIFFE Workload API, which gives the certificate, its key and the authority."""
