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

    def call(self, method: str, **params: object) -> Fields:
        """Serves the peer's own requests and notifications while it waits."""
        assert self._process.stdout
        self._calls += 1
        self._send(id=self._calls, method=method, params=params)
        for line in self._process.stdout:
            message = decode(line)
            if message["method"].text:
                self._serve(message)
            elif message["id"].value == self._calls:
                if message["error"]:
                    raise CallFailed(message["error"])
                return message["result"]
        raise PeerGone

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
