"""What a task sends to an SSH host. It needs the system's sshd, which it starts on loopback."""

import os
from collections.abc import Iterator
from pathlib import Path

from benches.rig import Figure, Lab, lab
from tests.real import sshd

FILES = 5000


def ssh(quick: bool) -> Iterator[Figure]:
    if not os.path.exists(sshd.SSHD):
        return
    sandbox = {"backend": "ssh", "options": {"host": "box"}}
    with lab(":", sandbox=sandbox, review="off") as it, sshd.serving(it.folder / "host") as host:
        it.env["PATH"] = f"{host.client}:{it.env['PATH']}"
        _commit_source(it)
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


def _commit_source(it: Lab) -> None:
    """Pieces of Python's own library, since files of one repeated line would compress to nothing."""
    source = b"".join(path.read_bytes() for path in sorted(Path(os.__file__).parent.glob("*.py")))
    size = len(source) // FILES
    for n in range(FILES):
        (it.repo / f"src/{n // 50}").mkdir(parents=True, exist_ok=True)
        (it.repo / f"src/{n // 50}/{n}.txt").write_bytes(source[n * size : (n + 1) * size])
    it.time("sh", "-c", "git add -A && git commit -qm source")


def _count_bytes(host: sshd.Host) -> Path:
    """All that `ssh` puts on the wire also goes to this file."""
    wire = host.folder / "wire"
    wire.touch()
    relay = f"exec 3<>/dev/tcp/127.0.0.1/{host.port}; cat <&3 & tee -a {wire} >&3"
    with (host.folder / "config").open("a") as config:
        config.write(f"ProxyCommand bash -c '{relay}; kill $!'\n")
    return wire
