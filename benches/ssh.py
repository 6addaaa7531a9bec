"""What a task sends to an SSH host. It needs the system's sshd, which it starts on loopback."""

import os
from collections.abc import Iterator
from pathlib import Path

from benches.rig import Figure, lab
from tests.real import sshd

FILES = 5000


def ssh(quick: bool) -> Iterator[Figure]:
    if not os.path.exists(sshd.SSHD):
        return
    sandbox = {"backend": "ssh", "options": {"host": "box"}}
    with lab(":", files=FILES, sandbox=sandbox, review="off") as it, sshd.serving(it.folder / "host") as host:
        it.env["PATH"] = f"{host.client}:{it.env['PATH']}"
        sent, wire = [], _count_bytes(host)
        for task in ("first", "second"):
            it.run({task: ()}, 1)
            sent.append(wire.stat().st_size - sum(sent))
    yield Figure(
        f"A second task over SSH, on {FILES:,} files, with the check before its run",
        f"{sent[1] / 1e3:,.1f} kB sent, {sent[1] / sent[0]:.2%} of the first",
        "Under 1%",
        sent[1] < sent[0] / 100,
        f"The first task: {sent[0] / 1e3:,.0f} kB",
    )


def _count_bytes(host: sshd.Host) -> Path:
    """All that `ssh` puts on the wire also goes to this file."""
    wire = host.folder / "wire"
    wire.touch()
    relay = f"exec 3<>/dev/tcp/127.0.0.1/{host.port}; cat <&3 & tee -a {wire} >&3"
    with (host.folder / "config").open("a") as config:
        config.write(f"ProxyCommand bash -c '{relay}; kill $!'\n")
    return wire
