"""An authority, and a SPIFFE Workload API that hands out its certificates."""

import contextlib
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Authority:
    def __init__(self, folder, name="ca"):
        self.folder, self.ca, self.file = folder, trustme.CA(), str(folder / f"{name}.pem")
        self.ca.cert_pem.write_to_path(self.file)

    def issue(self, name, *also, **options):
        """NAME.pem and NAME.key, for NAME.test."""
        issued, paths = self.ca.issue_cert(f"{name}.test", *also, **options), self.folder / name
        issued.cert_chain_pems[0].write_to_path(f"{paths}.pem")
        issued.private_key_pem.write_to_path(f"{paths}.key")
        return f"{paths}.pem", f"{paths}.key"

    def svid(self, name, seconds):
        """trustme writes no URI."""
        issuer = x509.load_pem_x509_certificate(self.ca.cert_pem.bytes())
        signer = serialization.load_pem_private_key(self.ca.private_key_pem.bytes(), None)
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        subject = x509.Name.from_rfc4514_string("O=SPIRE")
        life = now - timedelta(seconds=5), now + timedelta(seconds=seconds)
        names = [x509.UniformResourceIdentifier(f"spiffe://example.test/{name}")]
        builder = x509.CertificateBuilder(
            issuer.subject, subject, key.public_key(), x509.random_serial_number(), *life
        )
        for extension in (
            x509.SubjectAlternativeName(names),
            x509.BasicConstraints(False, None),
            x509.KeyUsage(True, *[False] * 8),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer.public_key()),
        ):
            builder = builder.add_extension(extension, isinstance(extension, x509.KeyUsage))
        der = serialization.Encoding.DER
        return {
            "spiffe_id": names[0].value,
            "x509_svid": builder.sign(signer, hashes.SHA256()).public_bytes(der),
            "x509_svid_key": key.private_bytes(
                der, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            ),
            "bundle": issuer.public_bytes(der),
        }


@contextlib.contextmanager
def workload_api(authority, name, seconds=3600):
    """As SPIRE does, it issues a new SVID once half of the last one's life has gone."""
    import grpc
    from spiffe._proto import workload_pb2, workload_pb2_grpc

    api = SimpleNamespace(expires=0, refuses=False)

    class Servicer(workload_pb2_grpc.SpiffeWorkloadAPIServicer):
        def FetchX509SVID(self, request, context):
            if api.refuses or ("workload.spiffe.io", "true") not in context.invocation_metadata():
                context.abort(grpc.StatusCode.PERMISSION_DENIED, "no identity issued")
            if api.expires - time.time() < seconds / 2:
                api.svid, api.expires = authority.svid(name, seconds), time.time() + seconds
            yield workload_pb2.X509SVIDResponse(svids=[workload_pb2.X509SVID(**api.svid)])

    with tempfile.TemporaryDirectory(dir="/tmp") as folder, ThreadPoolExecutor(1) as pool:  # A short path.
        server, api.socket = grpc.server(pool), f"{folder}/agent.sock"
        workload_pb2_grpc.add_SpiffeWorkloadAPIServicer_to_server(Servicer(), server)
        server.add_insecure_port(f"unix://{api.socket}")
        server.start()
        try:
            yield api
        finally:
            server.stop(0).wait()
