"""What the airgap profile allows. Sandboxes hold agents to it, and the orchestrator asks before it connects."""

import socket
from collections.abc import Iterator

from pydantic import BaseModel

from bernstein.config.model import AgentChoice, Settings
from bernstein.errors import InputError
from bernstein.sandboxes import hosts


def local_hosts(settings: Settings) -> list[hosts.HostRule]:
    """Raises unless every host that is allowed is a local one."""
    rules = [hosts.HostRule.parse(it) for it in (*settings.sandbox.allow_hosts, *base_urls(settings))]
    for rule in rules:
        if not _is_local(rule):
            raise InputError(
                f"The airgap profile allows only local endpoints, and {rule.host} is not known to be one. "
                "Name a loopback or private address, or a name that resolves to one."
            )
    return rules


def check_allowed(settings: Settings, what: str, url: str) -> None:
    """For an address that the orchestrator itself would connect to, outside any sandbox."""
    if not settings.sandbox.airgap:
        return
    host, _, port = hosts.endpoint(url).rpartition(":")
    if not any(rule.covers(host.strip("[]"), int(port)) for rule in local_hosts(settings)):
        raise InputError(
            f"The airgap profile does not allow {what} at {host}:{port}. "
            "Remove it, or add it to sandbox.allow_hosts."
        )


def _is_local(rule: hosts.HostRule) -> bool:
    if rule.addresses:
        return (
            rule.addresses.is_private
            if rule.addresses.num_addresses > 1
            else hosts.is_local(rule.addresses[0])
        )
    try:
        places = [] if rule.is_wildcard else socket.getaddrinfo(rule.host, None)
    except (OSError, UnicodeError):
        return False
    found = [hosts.address(str(place[0])) for *_, place in places]
    return bool(found) and all(it and hosts.is_local(it) for it in found)


def base_urls(value: object) -> Iterator[str]:
    """Those of agents alone: an extension's own `base_url` opens no way out of a sandbox."""
    if isinstance(value, AgentChoice) and value.base_url:
        yield value.base_url
    elif isinstance(value, BaseModel | dict | tuple):
        for inner in value if isinstance(value, tuple) else dict(value).values():
            yield from base_urls(inner)
