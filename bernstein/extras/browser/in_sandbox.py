"""A browser that reaches only the dev server: to check a page, or as an agent's MCP server.

This runs in the sandbox, under the same limits as `dev_server`. All of the browser's connections go through our
SOCKS proxy. Playwright's own list of origins would not do, since it lets redirects through.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from typing import IO, Any

from bernstein.extras.preview.dev_server import NOT_FOUND, DevServer, NotServing
from bernstein.sandboxes.relay import read_head, splice

ADDRESS, RESULT = "http://localhost", "bernstein-page: "
BROWSERS = (
    "chromium", "chromium-browser", "google-chrome", "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)  # fmt: skip
NO_PLAYWRIGHT = (
    "The browser needs Node and Playwright, and `{}` was not found. Run `npm install -g @playwright/mcp`, "
    "or set browser.playwright."
)
UNCONFINED = "browser_run_code_unsafe"
"""This tool runs code in Playwright's own process, which could start a browser without the proxy."""


class _Browser:
    def __init__(self, given: dict[str, Any], log: IO[bytes], environment: dict[str, str]) -> None:
        self.server, self._log, self._allowed = DevServer(given, log, environment), log, given["allow_hosts"]
        listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()
        self.options = {
            "headless": True,
            "chromiumSandbox": False,  # It cannot start within ours, and the page's own server has no more of one.
            "proxy": {"server": f"socks5://127.0.0.1:{listener.getsockname()[1]}", "bypass": "<-loopback>"},
            "args": ["--force-webrtc-ip-handling-policy=disable_non_proxied_udp"],
        }
        if program := given["browser"] or next(filter(None, map(shutil.which, BROWSERS)), None):
            self.options["executablePath"] = shutil.which(program) or program

    def said(self) -> str:
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), 4000, max(0, size - 4000)).decode(errors="replace")

    def _accept(self, listener: socket.socket) -> None:
        while True:
            threading.Thread(target=self._serve, args=(listener.accept()[0],), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        def take(count: int) -> bytes:
            return client.recv(count, socket.MSG_WAITALL)

        def reply(code: int) -> None:
            client.sendall(bytes([5, code, 0, 1, 0, 0, 0, 0, 0, 0]))

        with client, contextlib.suppress(OSError, IndexError, ValueError):
            take(take(2)[1])
            client.sendall(b"\5\0")
            kind = take(4)[3]
            if kind == 3:
                host = take(take(1)[0]).decode()
            else:
                host = socket.inet_ntoa(take(4)) if kind == 1 else socket.inet_ntop(socket.AF_INET6, take(16))
            port = int.from_bytes(take(2), "big")
            try:
                if host in ("localhost", "127.0.0.1") and port in (80, self.server.port):
                    other = self.server.connect()
                elif host in self._allowed or f"{host}:{port}" in self._allowed:
                    other = socket.create_connection((host, port))
                else:
                    reply(2)
                    return
            except NotServing as error:
                reply(0)
                read_head(client)
                head = (
                    "HTTP/1.1 502 Bad Gateway\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close"
                )
                client.sendall(f"{head}\r\n\r\n{error}\n{self.said()}".encode())
                return
            with other:
                reply(0)
                splice(client, other)


def main(given: dict[str, Any]) -> int:
    found = {name: shutil.which(given[name]) for name in ("node", "playwright")}
    if missing := [given[name] for name in found if not found[name]]:
        sys.stderr.write(NO_PLAYWRIGHT.format(missing[0]) + "\n")
        return NOT_FOUND
    given.update(found)
    with tempfile.TemporaryFile("a+b") as log:
        if "check" in given:
            result = _check(given, _Browser(given, log, dict(os.environ)))
            sys.stdout.write(f"\n{RESULT}{json.dumps(result)}\n")
            return 0
        environment = {name: it for name, it in os.environ.items() if name in given["tools"]["variables"]}
        return _offer_tools(given, _Browser(given, log, environment), environment)


def _check(given: dict[str, Any], browser: _Browser) -> dict[str, Any]:
    script, problem = given["check"].pop("script"), None
    try:
        browser.server.connect().close()
    except NotServing as error:
        problem = {
            "outcome": "failed" if error.code not in (None, NOT_FOUND) else "no_server",
            "summary": str(error),
        }
    asked = {**given["check"], "playwright": given["playwright"], "options": browser.options}
    asked["url"] = None if problem else ADDRESS + asked["path"]
    # Its output is a file, which a browser that lingers cannot hold open.
    with tempfile.TemporaryFile("w+") as output:
        subprocess.run([given["node"], "-e", script], input=json.dumps(asked).encode(), stdout=output)
        output.seek(0)
        result: dict[str, Any] = json.loads(
            output.read() or '{"outcome": "broken", "summary": "Playwright crashed"}'
        )
    if problem and result["outcome"] != "broken":
        result = problem
    return {**result, "server": browser.said()}


def _offer_tools(given: dict[str, Any], browser: _Browser, environment: dict[str, str]) -> int:
    # Agents may read within their workspace, and nothing in its .git becomes part of their work.
    with tempfile.TemporaryDirectory(
        prefix="browser-", dir=".git" if os.path.isdir(".git") else None
    ) as folder:
        own = {"browserName": "chromium", "isolated": True, "launchOptions": browser.options}
        with open(config := os.path.join(folder, "config.json"), "w") as file:
            json.dump({"browser": own, "outputDir": os.path.abspath(folder)}, file)
        argv = [given["playwright"], "--config", config]
        tools = subprocess.Popen(argv, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert tools.stdin and tools.stdout
        threading.Thread(target=_pass_requests, args=(tools.stdin,), daemon=True).start()
        for line in tools.stdout:
            message = json.loads(line)
            if listed := message.get("result", {}).get("tools"):
                listed[:] = [it for it in listed if it["name"] != UNCONFINED]
                for it in (it for it in listed if it["name"] == "browser_navigate"):
                    it["description"] += f". {given['tools']['hint']}"
            sys.stdout.write(f"{json.dumps(message)}\n")
            sys.stdout.flush()
        return tools.wait()


def _pass_requests(sink: IO[bytes]) -> None:
    with contextlib.suppress(OSError, ValueError), sink, open(0, "rb", closefd=False) as source:
        for message in map(json.loads, filter(bytes.strip, source)):
            if message.get("method") == "tools/call" and message["params"]["name"] == UNCONFINED:
                message["params"]["name"] += " (turned off)"
            sink.write(f"{json.dumps(message)}\n".encode())
            sink.flush()
