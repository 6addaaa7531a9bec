"""TLS identities from files and from SPIFFE."""

import time
from datetime import UTC, datetime

import httpx
import pytest

from bernstein.tls import RotatingContext, TlsError, TlsSource
from tests.certificates import Authority, workload_api


def test_files_that_cannot_work_are_named_with_the_cause(tmp_path):
    authority = Authority(tmp_path)
    (cert, key), (_, other) = authority.issue("ours"), authority.issue("other")
    old = authority.issue("old", not_after=datetime(2020, 1, 2, tzinfo=UTC))
    early = authority.issue("early", not_before=datetime(2999, 1, 1, tzinfo=UTC))
    assert TlsSource(authority.file, cert, key).load().key
    for source, said in [
        (TlsSource(ca=f"{tmp_path}/none.pem"), "there is no file .*none.pem"),
        (TlsSource(ca=key), "ours.key for TLS: it is not a PEM certificate"),
        (TlsSource(cert=cert), "no unencrypted PEM key"),
        (TlsSource(key=key), "needs its certificate"),
        (TlsSource(cert=cert, key=other), "other.key does not belong to the certificate in .*ours.pem"),
        (TlsSource(None, *old), "old.pem expired on 2020-01-02"),
        (TlsSource(None, *early), "not valid until 2999"),
        (TlsSource(cert=cert, spiffe_socket="x"), "Name only one"),
        (TlsSource(spiffe_socket=f"{tmp_path}/none.sock"), "none.sock gave no identity"),
    ]:
        with pytest.raises(TlsError, match=said):
            source.load()


def test_the_server_follows_its_spiffe_identity_and_a_client_checks_that(scratch):
    authority = Authority(scratch.here)
    scratch.init()

    def ask(url, name):
        context = RotatingContext(TlsSource(authority.file, server_name=f"spiffe://example.test/{name}"))
        return httpx.get(f"{url}/health", verify=context).status_code

    with workload_api(authority, "server", seconds=6) as api:
        api.refuses = True
        serve = ("serve", "--port", "0", "--spiffe-socket", api.socket)
        assert "no identity issued" in scratch.cli(*serve, expect=2).err
        api.refuses = False
        scratch.launch(*serve)
        scratch.until((port := scratch.repo / ".sdd/runtime/server.port").exists)
        url, expired = f"https://127.0.0.1:{port.read_text()}", api.expires + 0.5
        scratch.until(lambda: time.time() > expired)
        assert ask(url, "server") == 200
        with pytest.raises(httpx.ConnectError, match="server, and not spiffe:"):
            ask(url, "other")
