"""Runs an agent, and passes its plain HTTP requests to one endpoint with our certificate.

    python -m bernstein.extras.endpoints.relay DESCRIPTOR ORIGIN TLS_SOURCE COMMAND ...

It is a part of the agent's job, so it lives exactly as long. It serves only processes of our own user.
"""

import json
import os
import socket
import sys
import threading
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import httpx

from bernstein.errors import BernsteinError
from bernstein.extras.endpoints.peers import is_our_user
from bernstein.http_client import client_options
from bernstein.process.inner import exit_code, start_inner
from bernstein.tls import RotatingContext, TlsSource

REPLY_SECONDS = 1800
_FOR_ONE_HOP = {
    *(
        "connection",
        "content-length",
        "expect",
        "host",
        "keep-alive",
        "proxy-authorization",
        "proxy-connection",
    ),
    *("te", "trailer", "transfer-encoding", "upgrade"),
}


class Relay(ThreadingHTTPServer):
    def __init__(self, listener: socket.socket, origin: str, source: TlsSource) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        listener.set_inheritable(False)
        self.socket, self.host = listener, "{}:{}".format(*listener.getsockname())
        self.origin, self.tls = httpx.URL(origin), RotatingContext(source)
        self.client = httpx.Client(**client_options(REPLY_SECONDS, self.tls))

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return is_our_user(client_address, self.socket.getsockname())

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A broken connection shows at its two ends. Our standard error is the agent's."""


class _Handler(BaseHTTPRequestHandler):
    server: Relay
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _pass_on(self) -> None:
        relay = self.server
        # A web page in the user's browser has the right user too.
        if self.headers["Host"] != relay.host or "Origin" in self.headers or not self.path.startswith("/"):
            return self._refuse(403, "This relay serves one agent.")
        url = relay.origin.copy_with(raw_path=self.path.encode("latin-1"))
        request = httpx.Request(
            self.command,
            url,
            headers=[(name.encode(), it.encode("latin-1")) for name, it in _end_to_end(self.headers.items())],
            content=self._body(),
            extensions={"timeout": relay.client.timeout.as_dict()},
        )
        try:
            relay.tls.refresh()
            answer = relay.client.send(request, stream=True)
        except (httpx.HTTPError, BernsteinError) as error:
            return self._refuse(502, f"Cannot reach {relay.origin}: {error}")
        try:
            self._answer(answer)
        finally:
            answer.close()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _pass_on

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        pieces = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            pieces.append(self.rfile.read(size + 2)[:-2])
        while self.rfile.readline().strip():
            pass
        return b"".join(pieces)

    def _answer(self, answer: httpx.Response) -> None:
        has_body = self.command != "HEAD" and answer.status_code not in (204, 304)
        self.send_response_only(answer.status_code)
        for name, value in _end_to_end((a.decode(), b.decode("latin-1")) for a, b in answer.headers.raw):
            self.send_header(name, value)
        if has_body:
            self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if has_body:
            for piece in filter(None, answer.iter_raw()):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            self.wfile.write(b"0\r\n\r\n")

    def _refuse(self, status: int, message: str) -> None:
        body = httpx.ByteStream(json.dumps({"error": {"message": message}}).encode())
        self._answer(httpx.Response(status, headers={"Content-Type": "application/json"}, stream=body))
        self.close_connection = True

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _end_to_end(headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers if name.lower() not in _FOR_ONE_HOP]


def main(descriptor: str, origin: str, source: str, *argv: str) -> int:
    try:
        relay = Relay(socket.socket(fileno=int(descriptor)), origin, TlsSource(**json.loads(source)))
    except BernsteinError as error:
        sys.stderr.write(f"{error}\n")
        return 126
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ):
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, [exempt, "127.0.0.1"]))
    child = start_inner(argv)
    threading.Thread(target=relay.serve_forever, args=[None], daemon=True).start()
    return exit_code(child)


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))
