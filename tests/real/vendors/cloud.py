"""What the fake vendors share: sandboxes that run real processes, an account's limits, and an HTTP server.

Each sandbox has a mount namespace, so that it alone sees its /tmp/bernstein and /workspace, as on a machine of its own.
"""

import contextlib
import json
import os
import re
import secrets
import shutil
import subprocess
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import psutil

KEY = "made-up-vendor-key"
# A root of its own, with the system's programs, the image's, and nothing of the test's.
_BOOT = """
cd "$1" && mkdir -p usr etc dev proc tmp workspace image home/user
for it in usr etc dev; do mount --rbind "/$it" "$it"; done
for it in bin sbin lib lib64; do ln -s "usr/$it" "$it"; done
mount --bind "$2" image && mount --bind "$2" usr/local/bin && mount -t proc proc proc &&
  exec chroot . sh -c 'echo up; while :; do sleep 600 & wait; done'
"""


class Refused(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


@dataclass
class Box:
    id: str
    name: str
    labels: dict
    disk: Path
    ends: float
    asked: dict
    """The request that made it."""
    boot: subprocess.Popen
    init: int = 0
    alive: bool = True

    def start(self, argv, **pipes):
        self._check()
        enter = ["/usr/bin/nsenter", f"--target={self.init}", "--mount", "--pid", "--root", "--wd"]
        return subprocess.Popen(
            [*enter, *argv], env={"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp"}, **pipes
        )

    def run(self, argv):
        process = self.start(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, err = process.communicate()
        return subprocess.CompletedProcess(argv, process.returncode, out, err)

    def write(self, path, data):
        self._check()
        (self.disk / path.lstrip("/")).write_bytes(data)

    def read(self, path):
        self._check()
        try:
            return (self.disk / path.lstrip("/")).read_bytes()
        except FileNotFoundError:
            raise Refused(404, f"{path} does not exist") from None

    def end(self):
        if self.alive:
            self.alive = False
            os.kill(self.init, 9)
            self.boot.communicate()
            shutil.rmtree(self.disk)

    def _check(self):
        if not self.alive:
            raise Refused(410, "the sandbox has ended")


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        boundary = self.headers.get_param("boundary").encode()
        parts = (it.partition(b"\r\n\r\n") for it in self.body.split(b"--" + boundary)[1:-1])
        return {re.search(rb' name="(.*?)"', head)[1].decode(): data[:-2] for head, _, data in parts}


@dataclass
class Reply:
    body: bytes
    type: str = "application/octet-stream"
    status: int = 200
    headers: dict = field(default_factory=dict)


def as_json(value, status=200, **headers):
    return Reply(json.dumps(value).encode(), "application/json", status, headers)


def route(pattern):
    def mark(method):
        method.pattern = re.compile(pattern)
        return method

    return mark


class Cloud:
    """A subclass speaks one vendor's protocol."""

    longest_life = 24 * 3600
    largest_body = 32 << 20
    unique_names = False
    full = 429
    """The status when the account has as many sandboxes as it may."""

    def __init__(self, folder):
        self.folder, self.image, self.boxes = folder, folder / "image", []
        self.image.mkdir(parents=True)
        self.most_boxes, self.is_down = 20, False
        self.after_create = lambda: None
        """Called before the answer is sent."""
        self.commands, self.crashes = [], []
        self._lock = threading.RLock()

    def settings(self):
        return {}

    def create(self, name, labels, seconds, asked):
        if seconds > self.longest_life:
            raise Refused(400, f"the timeout cannot be greater than {self.longest_life} seconds")
        with self._lock:
            if self.unique_names and name in self.left():
                raise Refused(409, "a sandbox with that name is running")
            if len(self.live()) >= self.most_boxes:
                raise Refused(self.full, "you have reached the maximum number of concurrent sandboxes")
            disk = self.folder / (id := f"sb-{secrets.token_hex(13)}")
            disk.mkdir()
            argv = [
                "/usr/bin/unshare",
                "--mount",
                "--pid",
                "--fork",
                "sh",
                "-c",
                _BOOT,
                "sh",
                disk,
                self.image,
            ]
            boot = subprocess.Popen(
                argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env={"PATH": "/usr/sbin:/usr/bin"}
            )
            assert boot.stdout.readline() == b"up\n"
            (init,) = psutil.Process(boot.pid).children()
            self.boxes.append(
                box := Box(id, name, labels, disk, time.monotonic() + seconds, asked, boot, init.pid)
            )
        self.after_create()
        return box

    def live(self, **labels):
        with self._lock:
            for box in self.boxes:
                if box.ends < time.monotonic():
                    box.end()
            return [box for box in self.boxes if box.alive and labels.items() <= box.labels.items()]

    def box(self, key):
        for box in self.live():
            if key in (box.id, box.name):
                return box
        raise Refused(404, f"The sandbox {key} was not found")

    def end(self, key):
        with self._lock:
            (box := self.box(key)).end()
            return box

    def run(self, key, argv):
        self.commands.append(argv)
        return self.box(key).run(argv)

    def page(self, boxes, cursor):
        """One at a time, so that a client has to follow the pages."""
        start = int(cursor or 0)
        return boxes[start : start + 1], str(start + 1) if start + 1 < len(boxes) else None

    def left(self):
        return [box.name for box in self.live()]

    def check_key(self, request):
        if request.headers["Authorization"] != f"Bearer {KEY}":
            raise Refused(401, "the key is not valid")

    def answer(self, request):
        try:
            if self.is_down:
                raise Refused(503, "the service is down")
            self.check_key(request)
            if len(request.body) > self.largest_body:
                raise Refused(413, "the body is too large")
            for method in filter(lambda it: hasattr(it, "pattern"), vars(type(self)).values()):
                if found := method.pattern.fullmatch(f"{request.method} {request.path}"):
                    reply = method(self, request, *found.groups())
                    return reply if isinstance(reply, Reply) else as_json(reply)
            raise LookupError(f"no route for {request.method} {request.path}")
        except Refused as refusal:
            return as_json(self.error(refusal.status, str(refusal)), refusal.status)
        except Exception as error:
            self.crashes.append(repr(error))
            return as_json(self.error(400, repr(error)), 400)

    @contextlib.contextmanager
    def listening(self):
        with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
            server.cloud = self
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            yield server.server_port
            server.shutdown()

    @contextlib.contextmanager
    def serving(self):
        with self.listening() as port:
            self.url = f"http://127.0.0.1:{port}"
            try:
                yield self
            finally:
                for box in self.live():
                    box.end()
        assert not self.crashes, self.crashes


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def _serve(self):
        url = urlsplit(self.path)
        request = Request(
            self.command, unquote(url.path), dict(parse_qsl(url.query)), self.headers, self._body()
        )
        reply = self.server.cloud.answer(request)
        with contextlib.suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {
                "Content-Type": reply.type,
                "Content-Length": len(reply.body),
                **reply.headers,
            }.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)

    do_GET = do_POST = do_PUT = do_DELETE = _serve

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        pieces = []
        while size := int(self.rfile.readline(), 16):
            pieces.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(pieces)

    def log_message(self, *_):
        pass
