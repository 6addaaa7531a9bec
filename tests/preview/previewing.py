"""A project with a small dev server, and `bernstein preview` on it."""

import json
import sys
from urllib.parse import urlsplit

import httpx

SERVER = """
import http.server, json, os, pathlib

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/crash":
            os._exit(7)
        sent = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        self.send_response(302 if self.path == "/away" else 200)
        self.send_header("location", f"http://{self.headers['host']}/there?a=1")
        self.end_headers()
        page = pathlib.Path("page").read_text().strip()
        self.wfile.write(json.dumps(dict(page=page, sent=sent, env={**os.environ}, **self.headers)).encode())

    do_POST = do_GET

http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
FILES = {
    "server.py": SERVER,
    "page": "old",
    "Procfile": f"web: setsid sleep 600 & {sys.executable} server.py\n",
}


def printed(running, stream=".out"):
    return running._log.with_suffix(stream).read_text()


def start(scratch, *arguments):
    running = scratch.launch("preview", "--json", *arguments)
    scratch.until(lambda: printed(running).endswith("\n") or running.process.poll() is not None)
    assert running.process.poll() is None, running.finish(None).err
    return running, json.loads(printed(running))


def enter(link):
    """A client that has followed the link."""
    url = urlsplit(link)
    http = httpx.Client(base_url=f"http://127.0.0.1:{url.port}", trust_env=False, timeout=60)
    assert http.get("/").status_code == 401
    assert http.get(f"{url.path}?{url.query}").status_code == 303
    return http
