"""Whose process is at the other end of a loopback connection."""

import contextlib
import os
import socket
import sys

Address = tuple[str, int]
_ESTABLISHED = "01"
"""A socket that its process has closed is listed as root's."""


def is_our_user(client: Address, server: Address) -> bool:
    """False if it cannot be told."""
    if sys.platform == "linux":
        for table, prefix in (("tcp", b""), ("tcp6", bytes(10) + b"\xff\xff")):
            wanted = [_as_listed(prefix, client), _as_listed(prefix, server), _ESTABLISHED]
            with contextlib.suppress(OSError), open(f"/proc/net/{table}") as lines:
                for fields in map(str.split, lines):
                    if fields[1:4] == wanted:
                        return int(fields[7]) == os.geteuid()
        return False
    import psutil

    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.uids().effective == os.geteuid() and any(
                (it.laddr, it.raddr) == (client, server) for it in process.net_connections("tcp")
            ):
                return True
    return False


def _as_listed(prefix: bytes, address: Address) -> str:
    packed = prefix + socket.inet_aton(address[0])
    return "".join(f"{word:08X}" for word in memoryview(packed).cast("I")) + f":{address[1]:04X}"
