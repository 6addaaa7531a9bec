"""A real server on a free loopback port: in this process, or as the real command."""

import json
import socket
from contextlib import asynccontextmanager
from dataclasses import dataclass

import anyio
import httpx

from bernstein import Orchestrator, Run
from bernstein.extras.server.address import find_url
from bernstein.server import Listener, Options, open_server

PLAN = r"```yaml\nsteps:\n- {id: a, title: First}\n- {id: b, title: Second, depends_on: [a]}\n```"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def master(scratch):
    return bearer((scratch.repo / ".sdd/runtime/auth.token").read_text())


def new(name, **fields):
    return {"id": name, "title": f"Do {name}", "description": "As it says."} | fields


def adding(name):
    return f"diff --git a/{name} b/{name}\nnew file mode 100644\n--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+text\n"


@dataclass
class Served:
    http: httpx.AsyncClient
    orchestrator: Orchestrator
    run: Run

    async def ask(self, method, path, body=None, expect=200, **options):
        response = await self.http.request(method, path, json=body, **options)
        assert response.status_code == expect, response.text
        return response.json() if "json" in response.headers["content-type"] else response.text

    async def get(self, path, expect=200, **options):
        return await self.ask("GET", path, None, expect, **options)

    async def post(self, path, body=None, expect=200, **options):
        return await self.ask("POST", path, body, expect, **options)

    async def add(self, name, **fields):
        return await self.post("/tasks", new(name, **fields), 201)

    async def token(self, role, **fields):
        return bearer((await self.post("/tokens", {"name": role, "role": role} | fields, 201))["token"])

    async def until(self, path, condition):
        with anyio.fail_after(60):
            while not condition(found := await self.get(path)):
                await anyio.sleep(0.05)
        return found

    async def reaches(self, task, status):
        return await self.until(f"/tasks/{task}", lambda it: it["status"] == status)


@asynccontextmanager
async def served(scratch, options=None, send_buffer=None, **run_options):
    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        run = await orchestrator.open(**run_options)
        with Listener(port=0) as listener:
            if send_buffer:
                listener.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, send_buffer)
            async with open_server(orchestrator, listener, options or Options(rate_limit=0)):
                headers = master(scratch) if not options or options.auth else {}
                async with httpx.AsyncClient(
                    base_url=listener.url, headers=headers, timeout=60, trust_env=False, verify=False
                ) as http:
                    yield Served(http, orchestrator, run)


def launch(scratch, *flags, verify=False):
    """The process, and an admin's client once it answers."""
    running = scratch.launch("serve", "--port", "0", *flags)
    scratch.until(lambda: find_url(scratch.repo) or running.process.poll() is not None)
    assert running.process.poll() is None, running.finish(None).err
    headers = bearer(token) if (token := scratch.env.get("BERNSTEIN_AUTH_TOKEN")) else master(scratch)
    return running, httpx.Client(
        base_url=find_url(scratch.repo), headers=headers, timeout=60, trust_env=False, verify=verify
    )


class Events:
    """A stream's events as (id, name, data)."""

    def __init__(self):
        self.seen, self._fields = [], {}

    def take(self, line):
        name, _, value = line.partition(": ")
        if name:
            self._fields[name] = value
        elif not line and (fields := self._fields):
            self._fields = {}
            self.seen.append((int(fields.get("id", 0)), fields.get("event"), json.loads(fields["data"])))
            return self.seen[-1]
        return None

    @property
    def numbers(self):
        return [number for number, name, _ in self.seen if name not in ("heartbeat", "reset")]
