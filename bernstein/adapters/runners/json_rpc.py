"""JSON-RPC with a child process, one message to a line."""

import json
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress

from bernstein.adapters.parsing.fields import Fields, decode

Handler = Callable[[Fields], object]


class CallFailed(Exception):
    def __init__(self, error: Fields) -> None:
        details = error["data"]["details"].text or error["data"]["message"].text or error["data"].text
        super().__init__(f"{error['message'].text} {details}".strip())
        self.code = error["code"].value


class PeerGone(Exception):
    pass


class Peer:
    """The child stays in our process group, so whatever ends the runner ends it too."""

    def __init__(self, argv: Sequence[str], handlers: dict[str, Handler]) -> None:
        self._process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._handlers = handlers
        self._calls = 0
        self._reply: Fields | None = None

    def call(self, method: str, **params: object) -> Fields:
        """Serves the peer's own requests and notifications while it waits."""
        self._calls, self._reply = self._calls + 1, None
        self._send(id=self._calls, method=method, params=params)
        reply = self.serve_until(lambda: False)
        if reply["error"]:
            raise CallFailed(reply["error"])
        return reply["result"]

    def serve_until(self, condition: Callable[[], bool]) -> Fields:
        """Or until our own call is answered. Returns that answer, if there is one."""
        assert self._process.stdout
        while self._reply is None and not condition():
            if not (line := self._process.stdout.readline()):
                raise PeerGone
            message = decode(line)
            if message["method"].text:
                self._serve(message)
            elif message["id"].value == self._calls:
                self._reply = message
        return self._reply or Fields(None)

    def notify(self, method: str, **params: object) -> None:
        self._send(method=method, params=params)

    def close(self) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            self._process.terminate()

    def _serve(self, message: Fields) -> None:
        handler = self._handlers.get(message["method"].text)
        if handler:
            reply = {"result": handler(message["params"])}
        else:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
        if message["id"].value is not None:
            self._send(id=message["id"].value, **reply)

    def _send(self, **message: object) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self._process.stdin.flush()
        except BrokenPipeError as error:
            raise PeerGone from error
