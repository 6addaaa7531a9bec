"""The entries of `allow_hosts`, and which connections they let through."""

import ipaddress
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from bernstein.errors import InputError

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_NAME = re.compile(r"\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*")


@dataclass(frozen=True)
class HostRule:
    host: str
    port: int | None

    @staticmethod
    def parse(entry: str) -> "HostRule":
        text = endpoint(entry) if "://" in entry else entry.strip().lower()
        with_port = re.fullmatch(r"(?:\[(.+)\]|([^:]+)):([0-9]{1,5})", text)
        host = (with_port[1] or with_port[2]) if with_port else text.strip("[]")
        rule = HostRule(host.removesuffix("."), int(with_port[3]) if with_port else None)
        if not (rule.addresses or _NAME.fullmatch(rule.host)) or (
            with_port and not 0 < int(with_port[3]) < 65536
        ):
            raise InputError(
                f"sandbox.allow_hosts: {entry!r} is not a host. "
                "Write api.example.com, *.example.com, 10.0.0.0/8 or 127.0.0.1:11434."
            )
        if rule.is_loopback and (rule.port or 0) < 1024:
            raise InputError(
                f"sandbox.allow_hosts: {entry!r} is this machine, so it needs a port of 1024 or more, "
                "as in 127.0.0.1:11434."
            )
        return rule

    @property
    def addresses(self) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
        try:
            return ipaddress.ip_network(self.host, strict=False)
        except ValueError:
            return None

    @property
    def is_loopback(self) -> bool:
        return self.host == "localhost" or bool(self.addresses and self.addresses.is_loopback)

    @property
    def is_wildcard(self) -> bool:
        return self.host.startswith("*")

    def covers(self, host: str, port: int) -> bool:
        if self.port not in (None, port):
            return False
        if self.addresses:
            literal = address(host)
            return literal is not None and literal in self.addresses
        if self.is_wildcard:
            return host.endswith(self.host[1:])
        return host == self.host


def address(host: str) -> Address | None:
    try:
        found = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(found, "ipv4_mapped", None) or found


def is_local(found: Address) -> bool:
    return not found.is_global


def may_lead_to(rules: Iterable[HostRule], found: Address, *, airgap: bool) -> bool:
    """Whoever owns a name under a wildcard could point it at this machine, or at its network."""
    if is_local(found):
        return any(not rule.is_wildcard for rule in rules)
    return not airgap


def endpoint(url: str) -> str:
    """A URL's `host:port`."""
    try:
        parts = urlsplit(url.strip())
        host, port = parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        host = None
    if not host:
        raise InputError(
            "A sandbox was given an address with no host in it. Write it as https://HOST:PORT/PATH."
        )
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
