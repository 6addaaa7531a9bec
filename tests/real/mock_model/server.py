"""A scripted model server on loopback, for driving real agents without a provider."""

import json
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from bernstein.core.agent_reports import Usage
from tests.real.mock_model import protocols
from tests.real.mock_model.script import TO_A_REVIEWER, Json, Script, Step, decide


class MockModel(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.fail_with: int | None = None
        """The HTTP status of every answer from now on."""
        self.retry_after = 1
        self.refuses_tools = False
        self.hangs_on: str | None = None
        """A request that holds this text gets no answer."""
        self.closing = threading.Event()
        self.requests: list[Json] = []
        self.bills: dict[str, Usage] = {}
        """What has been charged, by model."""
        self.scripts: dict[str, Script] = {}
        self.lock = threading.Lock()

    @property
    def charged(self) -> Usage:
        return sum(self.bills.values(), Usage())

    @property
    def last_from_an_author(self) -> str:
        return next(text for text in map(json.dumps, reversed(self.requests)) if TO_A_REVIEWER not in text)

    def script(self, *steps: Step, tester: Sequence[Step] = (), reviewer: Sequence[Step] = ()) -> str:
        """Returns the words that make the model take these steps."""
        cue = f"script-{len(self.scripts)}-cue"
        self.scripts[cue] = Script(steps, tester, reviewer)
        return f"Follow {cue} now."

    def heard(self, text: str) -> bool:
        return any(text in json.dumps(request, ensure_ascii=False) for request in self.requests)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # clients hang up as they please
            super().handle_error(request, client_address)


@contextmanager
def serving() -> Iterator[MockModel]:
    with MockModel() as model:
        threading.Thread(target=model.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield model
        finally:
            model.closing.set()
            model.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: MockModel
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        # 426 makes Codex give up on WebSocket and use plain HTTP.
        self._send(426 if "Upgrade" in self.headers else 404, json.dumps(protocols.error_body(404, None)))

    def do_POST(self) -> None:
        body = json.loads(self._read_body() or b"{}")
        path = self.path.partition("?")[0]
        protocol = next((speak for end, speak in protocols.PROTOCOLS.items() if path.endswith(end)), None)
        if path.endswith(("/count_tokens", ":countTokens")):
            return self._send(200, json.dumps({"input_tokens": 100, "totalTokens": 100}))
        if protocol is None:
            return self._send(404, json.dumps(protocols.error_body(404, None)))
        self.server.requests.append(body)
        if self.server.hangs_on and self.server.hangs_on in json.dumps(body):
            self.server.closing.wait()
        if status := self.server.fail_with:
            return self._send(status, json.dumps(protocols.error_body(status, protocol)))
        if self.server.refuses_tools and body.get("tools"):
            return self._send(400, json.dumps({"error": {"message": "this model does not support tools"}}))
        model = body.get("model") or path.rpartition("/")[2].partition(":")[0]
        whole, events = protocol(decide(body, self.server.scripts), model)
        written = protocols.CACHE_WRITE if protocol is protocols.anthropic else 0
        usage = Usage(protocols.FRESH, protocols.OUTPUT, protocols.CACHE_READ, written)
        with self.server.lock:
            self.server.bills[model] = self.server.bills.get(model, Usage()) + usage
        if body.get("stream") or path.endswith(":streamGenerateContent"):
            return self._send(200, "".join(_frame(*event) for event in events), "text/event-stream")
        return self._send(200, json.dumps(whole))

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return data

    def _send(self, status: int, text: str, content_type: str = "application/json") -> None:
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        if status == 429:
            self.send_header("Retry-After", str(self.server.retry_after))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _frame(name: str | None, data: Json | str) -> str:
    head = f"event: {name}\n" if name else ""
    return f"{head}data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
