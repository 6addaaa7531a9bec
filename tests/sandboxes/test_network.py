"""The allow-list and its proxy, against listeners of the test's own."""

import ipaddress
import socket

import pytest

from bernstein.errors import InputError
from bernstein.sandboxes import hosts
from bernstein.sandboxes.contract import Policy
from bernstein.sandboxes.proxy import Proxy
from tests.sandboxes.listeners import serving


@pytest.mark.parametrize(
    ("entry", "covered", "not_covered"),
    [
        ("API.example.test", ["api.example.test:443", "api.example.test:80"], ["x.api.example.test:443"]),
        (
            "*.example.test:443",
            ["a.b.example.test:443"],
            ["example.test:443", "badexample.test:443", "a.example.test:80"],
        ),
        ("https://example.test/v1", ["example.test:443"], ["example.test:80", "example.test.evil.test:443"]),
        ("10.1.0.0/16", ["10.1.2.3:22", "::ffff:10.1.2.3:22"], ["10.2.0.1:22", "10.1.2.3.example.test:22"]),
        ("[::1]:8000", ["::1:8000"], ["::1:8001", "127.0.0.1:8000"]),
    ],
)
def test_what_an_entry_covers(entry, covered, not_covered):
    targets = [target.rpartition(":") for target in covered + not_covered]
    rule = hosts.HostRule.parse(entry)
    assert [f"{host}:{port}" for host, _, port in targets if rule.covers(host, int(port))] == covered


@pytest.mark.parametrize(
    "entry",
    ["", "a b", "a:0", "a:99999", "a*.test", "a/b", "localhost", "127.0.0.1:80", "http://", "http://a:b"],
)
def test_what_is_no_entry(entry):
    with pytest.raises(InputError):
        hosts.HostRule.parse(entry)


def test_behind_the_air_gap_a_listed_name_leads_only_to_local_addresses():
    rules, public, private = (
        [hosts.HostRule.parse("a.test")],
        *map(ipaddress.ip_address, ("1.2.3.4", "10.0.0.1")),
    )
    assert [hosts.may_lead_to(rules, it, airgap=True) for it in (public, private)] == [False, True]
    assert hosts.may_lead_to(rules, public, airgap=False)


@pytest.fixture
def ask(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)

    def ask(allowed, request):
        (tmp_path / "proxy").unlink(missing_ok=True)
        Proxy(Policy("allowlist", allowed), tmp_path / "proxy", lambda _: None)
        with socket.socket(socket.AF_UNIX) as client:
            client.connect("proxy")
            client.sendall(f"{request}\r\n\r\n".encode())
            with client.makefile("rb") as answer:
                return int(answer.readline().split()[1])

    return ask


def test_the_proxy_connects_only_to_what_is_listed(ask):
    with serving() as (port, asked):
        listed = [f"127.0.0.1:{port}"]
        assert ask(listed, f"GET http://127.0.0.1:{port}/yes?a=1 HTTP/1.1") == 200
        assert ask(listed, f"CONNECT 127.0.0.1:{port} HTTP/1.1") == 200
        assert ask(listed, f"GET http://localhost:{port}/no HTTP/1.1\r\nHost: {listed[0]}") == 403
        assert ask(listed, f"GET http://{listed[0]}@localhost:{port}/no HTTP/1.1") == 403
        assert [ask(["*"], f"CONNECT {host}:{port} HTTP/1.1") for host in ("localhost", "127.0.0.1")] == [
            403,
            403,
        ]
        assert [ask(listed, line) for line in ("", "GET / HTTP/1.1", "CONNECT a:b HTTP/1.1")] == [400] * 3
    assert asked == ["/yes?a=1"]


def test_the_users_own_proxy_is_used(ask, monkeypatch):
    with serving() as (port, asked):
        monkeypatch.setenv("https_proxy", f"http://me:made%2Dup@127.0.0.1:{port}")
        assert ask(["model.test"], "CONNECT model.test:443 HTTP/1.1") == 200
        assert ask(["model.test"], "CONNECT other.test:443 HTTP/1.1") == 403
    assert asked == ["model.test:443 Basic bWU6bWFkZS11cA=="]
