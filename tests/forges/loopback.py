"""A small JSON server on loopback that records its requests, for the fakes to build on."""

import json
import re
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: object
    reply: "Reply | None" = None


@dataclass
class Reply:
    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)


def route(method, pattern):
    def mark(function):
        function.route = method, pattern
        return function

    return mark


def iso(at):
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Loopback:
    """Its clock moves only when `later` is called, and is years from the machine's."""

    prefix = ""
    page_size = 2

    def __init__(self):
        self.requests, self.now, self.lose_answer_to = [], 1_700_000_000, None
        self._routes = [it for name in dir(type(self)) if hasattr(it := getattr(type(self), name), "route")]
        service = self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                parts, data = urlsplit(self.path), self.rfile.read(int(self.headers["content-length"] or 0))
                headers = {name.lower(): value for name, value in self.headers.items()}
                query = dict(parse_qsl(parts.query))
                request = Request(self.command, parts.path, query, headers, json.loads(data or b"null"))
                reply = request.reply = service._answer(request)
                if re.search(service.lose_answer_to or "^$", f"{request.method} {request.path}"):
                    service.lose_answer_to = None
                    return
                body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
                self.send_response_only(reply.status)
                own = {"Date": formatdate(service.now, usegmt=True), "Content-Length": len(body)}
                own["Content-Type"] = "application/json"
                for name, value in (own | reply.headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_PATCH = handle_any

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def later(self):
        self.now += 2

    def writes(self):
        return [it for it in self.requests if it.method != "GET" and "query {" not in str(it.body)]

    def refusal(self, request):
        return None

    def paged(self, request, items, wrap=lambda page: page):
        number = int(request.query.get("page", 1))
        more = len(items) > number * self.page_size
        # As behind a proxy, the link names a host that the client was not given.
        link = f"<http://inside.invalid{request.path}?{urlencode(request.query | {'page': number + 1})}>"
        page = items[(number - 1) * self.page_size :][: self.page_size]
        return Reply(wrap(page), headers={"Link": f'{link}; rel="next"'} if more else {})

    def _answer(self, request):
        self.requests.append(request)
        if reply := self.refusal(request):
            return reply
        for function in self._routes:
            method, pattern = function.route
            whole = pattern[1:] if pattern.startswith("^") else self.prefix + pattern
            if method == request.method and (found := re.fullmatch(whole, request.path)):
                values = [int(it) if it.isdecimal() and len(it) < 9 else it for it in found.groups()]
                try:
                    reply = function(self, request, *values)
                except LookupError:
                    break
                return reply if isinstance(reply, Reply) else Reply(reply)
        return Reply({"message": "Not Found"}, 404)
