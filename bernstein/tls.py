"""Where a TLS identity comes from: PEM files, or a SPIFFE Workload API. Either is read again as it rotates."""

import contextlib
import ssl
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bernstein.errors import InputError
from bernstein.folders import absolute, nameless_file
from bernstein.plugins import require

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

SPIFFE_SECONDS = 10
LONGEST_RECHECK = 30


class TlsError(InputError):
    pass


@dataclass(frozen=True)
class TlsIdentity:
    """In PEM. What is None was not given."""

    authorities: bytes | None
    chain: bytes | None
    key: bytes | None = field(repr=False)
    expires: float = float("inf")

    @property
    def recheck_s(self) -> float:
        """Issuers replace a certificate well before it expires."""
        return min(max((self.expires - time.time()) / 4, 0.5), LONGEST_RECHECK)


@dataclass(frozen=True)
class TlsSource:
    ca: str | None = None
    cert: str | None = None
    key: str | None = None
    """Unless it is in the same file as the certificate."""
    server_name: str | None = None
    """A host name or a SPIFFE ID."""
    spiffe_socket: str | None = None

    @staticmethod
    def of(settings: Any, folder: Path, environment: Mapping[str, str]) -> "TlsSource":
        """From a section with the `tls_*` keys and `spiffe_socket`. Relative paths start at `folder`."""

        def path(name: str | None) -> str | None:
            return str(absolute(name.removeprefix("unix://"), folder, environment)) if name else None

        ca, cert, key = map(path, (settings.tls_ca, settings.tls_cert, settings.tls_key))
        return TlsSource(ca, cert, key, settings.tls_server_name, path(settings.spiffe_socket))

    def load(self) -> TlsIdentity:
        """It blocks. Raises unless the identity can be used now."""
        from cryptography.hazmat.primitives import serialization as form

        if self.key and not self.cert:
            raise TlsError(f"The TLS key {self.key} needs its certificate. Name that too.")
        if self.cert and self.spiffe_socket:
            raise TlsError("A TLS certificate and a SPIFFE socket each give an identity. Name only one.")
        bundle, chain, key = _from_workload_api(self.spiffe_socket) if self.spiffe_socket else ([], [], None)
        if self.cert:
            chain, key = _certificates(self.cert), _private_key(self.key or self.cert)
            if chain[0].public_key() != key.public_key():
                raise TlsError(
                    f"The TLS key in {self.key or self.cert} does not belong to the certificate in {self.cert}. "
                    "Name the pair that was issued together, with your own certificate first in its file."
                )
        if chain and (problem := _out_of_date(chain[0])):
            raise TlsError(f"The TLS certificate from {self.cert or self.spiffe_socket} {problem}")
        if self.ca:
            bundle = _certificates(self.ca)
            if all(map(_out_of_date, bundle)):
                raise TlsError(f"The TLS authority in {self.ca} {_out_of_date(bundle[0])}")
        authorities, own = (
            b"".join(it.public_bytes(form.Encoding.PEM) for it in each) for each in (bundle, chain)
        )
        if not key:
            return TlsIdentity(authorities or None, None, None)
        private = key.private_bytes(form.Encoding.PEM, form.PrivateFormat.PKCS8, form.NoEncryption())
        return TlsIdentity(authorities or None, own, private, chain[0].not_valid_after_utc.timestamp())


class RotatingContext(ssl.SSLContext):
    """For HTTP/1.1. Each connection gets the identity that `refresh` last read."""

    def __new__(cls, source: TlsSource, *, server: bool = False) -> "RotatingContext":
        return super().__new__(cls, ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)

    def __init__(self, source: TlsSource, *, server: bool = False) -> None:
        self._source, self._is_server = source, server
        self._use(source.load())

    def refresh(self) -> None:
        """It blocks. A source that cannot be read raises only once the last identity has expired."""
        if time.time() >= self._due:
            try:
                self._use(self._source.load())
            except TlsError:
                if time.time() >= self.identity.expires:
                    raise

    def wrap_socket(self, *args: Any, **options: Any) -> ssl.SSLSocket:
        connection = self._current.wrap_socket(*args, **self._named(options))
        wanted = self._source.server_name or ""
        if wanted.startswith("spiffe://"):
            names: Any = (connection.getpeercert() or {}).get("subjectAltName", ())
            if (found := [name for kind, name in names if kind == "URI"]) != [wanted]:
                connection.close()
                raise ssl.SSLCertVerificationError(
                    ssl.SSL_ERROR_SSL,
                    f"the server is {', '.join(found) or 'without a SPIFFE ID'}, and not {wanted}",
                )
        return connection

    def wrap_bio(self, *args: Any, **options: Any) -> ssl.SSLObject:
        assert self._is_server, "A client needs `wrap_socket`, which checks who the server is."
        return self._current.wrap_bio(*args, **options)

    def _named(self, options: dict[str, Any]) -> dict[str, Any]:
        name = self._source.server_name
        return options | {"server_hostname": name} if name and self._current.check_hostname else options

    def _use(self, identity: TlsIdentity) -> None:
        purpose = ssl.Purpose.CLIENT_AUTH if self._is_server else ssl.Purpose.SERVER_AUTH
        context = ssl.create_default_context(purpose, cadata=(identity.authorities or b"").decode() or None)
        if (self._source.server_name or "").startswith("spiffe://"):
            context.check_hostname = False
        if identity.chain and identity.key:
            with nameless_file() as chain, nameless_file() as key:  # OpenSSL takes only paths.
                for file, data in ((chain, identity.chain), (key, identity.key)):
                    file.write(data)
                    file.seek(0)
                try:
                    context.load_cert_chain(f"/dev/fd/{chain.fileno()}", f"/dev/fd/{key.fileno()}")
                except ssl.SSLError as error:
                    place = self._source.cert or self._source.spiffe_socket
                    raise TlsError(f"OpenSSL refuses the certificate from {place}: {error.reason}.") from None
        context.set_alpn_protocols(["http/1.1"])
        self.identity, self._current, self._due = identity, context, time.time() + identity.recheck_s


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except FileNotFoundError:
        raise TlsError(f"Cannot use TLS: there is no file {path}.") from None
    except OSError as error:
        raise TlsError(f"Cannot use {path} for TLS: {error.strerror}.") from None


def _certificates(path: str) -> list["Certificate"]:
    from cryptography import x509

    data = _read(path)
    with contextlib.suppress(ValueError, x509.InvalidVersion):
        return x509.load_pem_x509_certificates(data)
    raise TlsError(f"Cannot use {path} for TLS: it is not a PEM certificate.")


def _private_key(path: str) -> Any:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    data = _read(path)
    with contextlib.suppress(ValueError, TypeError, UnsupportedAlgorithm):
        return load_pem_private_key(data, None)
    raise TlsError(f"Cannot use {path} for TLS: it holds no unencrypted PEM key.")


def _out_of_date(certificate: "Certificate") -> str | None:
    begins, ends = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if time.time() < begins.timestamp():
        return f"is not valid until {begins:%Y-%m-%d %H:%M} UTC. Check this machine's clock."
    return f"expired on {ends:%Y-%m-%d %H:%M} UTC. Renew it." if time.time() > ends.timestamp() else None


def _from_workload_api(socket: str) -> tuple[list["Certificate"], list["Certificate"], Any]:
    """The authorities of our own trust domain alone: a federated one must not vouch for our names."""
    require("spiffe", "spiffe")
    warnings.filterwarnings("ignore", "DSA is deprecated", module=r"spiffe\.")
    from spiffe import WorkloadApiClient
    from spiffe.errors import PySpiffeError

    try:
        with WorkloadApiClient(f"unix://{Path(socket).absolute()}", SPIFFE_SECONDS) as client:
            given = client.fetch_x509_context()
    except PySpiffeError as error:
        said = " ".join(str(error).split())[:300].rstrip(".")
        raise TlsError(
            f"The SPIFFE Workload API at {socket} gave no identity: {said}. "
            "Check that its agent runs, and has an entry for this workload."
        ) from None
    svid = given.default_svid
    bundle = given.x509_bundle_set.get_bundle_for_trust_domain(svid.spiffe_id.trust_domain)
    authorities = sorted(bundle.x509_authorities if bundle else (), key=lambda it: it.serial_number)
    return authorities, svid.cert_chain, svid.private_key
