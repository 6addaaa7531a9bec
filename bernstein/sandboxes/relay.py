"""Runs inside a sandbox that has no network, and passes its connections to the proxy's socket.

    python relay.py SOCKET [HOST:PORT ...] -- COMMAND ...

Each HOST:PORT is on the machine's loopback, and appears at the same place on the sandbox's. This file is
copied in alone, so it uses only the standard library, and only what an image's older Python has.
"""

import contextlib
import os
import signal
import socket
import sys
import threading

CHUNK = 1 << 16


def splice(first: socket.socket, second: socket.socket) -> None:
    """Copies both ways until both have ended."""
    back = threading.Thread(target=_copy, args=(second, first), daemon=True)
    back.start()
    _copy(first, second)
    back.join()


def read_head(connection: socket.socket) -> bytes:
    """An HTTP message's head, and not a byte more."""
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        byte = connection.recv(1)
        if not byte or len(head) > CHUNK:
            raise ConnectionError("no HTTP head")
        head += byte
    return head


def open_tunnel(proxy: socket.socket, target: str, headers: str = "") -> None:
    proxy.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{headers}\r\n".encode())
    if read_head(proxy).split()[1:2] != [b"200"]:
        raise ConnectionError(f"the proxy would not connect to {target}")


def _copy(source: socket.socket, sink: socket.socket) -> None:
    how = socket.SHUT_RDWR
    with contextlib.suppress(OSError):
        while data := source.recv(CHUNK):
            sink.sendall(data)
        how = socket.SHUT_WR
    with contextlib.suppress(OSError):
        sink.shutdown(how)


def _pass_on(client: socket.socket, path: str, target: str) -> None:
    with contextlib.suppress(OSError), client, socket.socket(socket.AF_UNIX) as proxy:
        proxy.connect(path)
        if target:
            open_tunnel(proxy, target)
        splice(client, proxy)


def _serve(listener: socket.socket, path: str, target: str) -> None:
    while True:
        with contextlib.suppress(ConnectionError):
            threading.Thread(target=_pass_on, args=(listener.accept()[0], path, target)).start()


def _listen(target: str) -> socket.socket:
    host, _, port = target.rpartition(":")
    if host.startswith("["):
        return socket.create_server((host.strip("[]"), int(port)), family=socket.AF_INET6)
    return socket.create_server((host.replace("localhost", "127.0.0.1"), int(port)))


def main(path: str, *words: str) -> None:
    targets, command = words[: words.index("--")], words[words.index("--") + 1 :]
    with socket.socket(socket.AF_UNIX) as trial:
        trial.connect(path)
    listeners = {"": _listen("127.0.0.1:0")}
    for target in targets:
        with contextlib.suppress(OSError):  # localhost and 127.0.0.1 may both be named.
            listeners[target] = _listen(target)
    if not os.fork():
        if os.fork():  # As an orphan, it is not a child that the command might wait for.
            os._exit(0)
        for target, listener in listeners.items():
            threading.Thread(target=_serve, args=(listener, path, target)).start()
        return
    os.wait()
    proxy = f"http://127.0.0.1:{listeners[''].getsockname()[1]}"
    for name, value in (("http", proxy), ("https", proxy), ("all", proxy), ("no", "localhost,127.0.0.1,::1")):
        os.environ[f"{name}_proxy"] = os.environ[f"{name.upper()}_PROXY"] = value
    os.environ["NODE_USE_ENV_PROXY"] = "1"
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *command])


if __name__ == "__main__":
    main(*sys.argv[1:])
