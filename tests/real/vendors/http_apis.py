"""The six vendors that speak HTTP, each as its SDK's generated models, or the Worker's source, describe it."""

import base64
import io
import json
import re
import struct
import subprocess
import tarfile
import time
from urllib.parse import parse_qsl

from tests.real.vendors.cloud import KEY, Cloud, Refused, Reply, as_json, route

_TIME = "2026-01-01T00:00:00Z"
_NOTHING = Reply(b"", status=204)


class E2B(Cloud):
    def variables(self):
        return {"E2B_API_KEY": KEY, "E2B_API_URL": self.url, "E2B_SANDBOX_URL": self.url}

    def error(self, status, message):
        return {"code": status, "message": message}

    def check_key(self, request):
        inside = request.headers["E2b-Sandbox-Id"]
        if request.headers["X-Access-Token" if inside else "X-API-Key"] != (
            f"for-{inside}" if inside else KEY
        ):
            raise Refused(401, "Invalid API key")

    def _view(self, box):
        return {
            "templateID": "base", "sandboxID": box.id, "clientID": "c", "envdVersion": "0.6.4",
            "envdAccessToken": f"for-{box.id}", "startedAt": _TIME, "endAt": _TIME, "cpuCount": 2, "memoryMB": 512,
            "diskSizeMB": 1024, "state": "running", "pausedRetentionSeconds": None, "expiresAt": None,
            "metadata": box.labels,
        }  # fmt: skip

    @route("POST /v2/sandboxes")
    def _create(self, request):
        asked = request.json
        assert not asked.get("autoPause")
        box = self.create(asked["metadata"]["bernstein-name"], asked["metadata"], asked["timeout"], asked)
        return as_json(self._view(box), 201)

    @route("GET /v2/sandboxes")
    def _list(self, request):
        found = self.live(**dict(parse_qsl(request.query["metadata"])))
        boxes, more = self.page(found, request.query.get("nextToken"))
        return as_json(list(map(self._view, boxes)), **({"X-Next-Token": more} if more else {}))

    @route("POST /v2/sandboxes/(.+)/connect")
    def _connect(self, request, id):
        box = self.box(id)
        box.ends = max(box.ends, time.monotonic() + request.json.get("timeout", 300))
        return self._view(box)

    @route("DELETE /sandboxes/(.+)")
    def _kill(self, request, id):
        self.end(id)
        return _NOTHING

    @route("POST /process.Process/Start")
    def _start(self, request):
        process = json.loads(request.body[5:])["process"]
        done = self.run(request.headers["E2b-Sandbox-Id"], [process["cmd"], *process["args"]])
        output, end = base64.b64encode(done.stdout).decode(), {"exitCode": done.returncode, "exited": True}
        events = [{"start": {"pid": 1}}, {"data": {"stdout": output}}, {"end": end}]
        frames = [*((0, json.dumps({"event": it}).encode()) for it in events), (2, b"{}")]
        body = b"".join(struct.pack(">BI", flag, len(it)) + it for flag, it in frames)
        return Reply(body, "application/connect+json")

    @route("GET /health")
    def _health(self, request):
        self.box(request.headers["E2b-Sandbox-Id"])
        return _NOTHING

    @route("POST /files")
    def _write(self, request):
        self.box(request.headers["E2b-Sandbox-Id"]).write(path := request.query["path"], request.form["file"])
        return [{"name": path.rpartition("/")[2], "type": "file", "path": path}]

    @route("GET /files")
    def _read(self, request):
        return Reply(self.box(request.headers["E2b-Sandbox-Id"]).read(request.query["path"]))


class Daytona(Cloud):
    unique_names = True

    def variables(self):
        return {"DAYTONA_API_KEY": KEY, "DAYTONA_V2_API_URL": self.url, "DAYTONA_SANDBOX_EVENTS": "off"}

    def error(self, status, message):
        code = {"code": "LIMIT_EXCEEDED"} if status == 429 else {}
        return {"statusCode": status, "message": message, "source": "DAYTONA_API", **code}

    def _view(self, box):
        return {
            "id": box.id, "name": box.name, "labels": box.labels, "status": "running", "class": "linux",
            "toolbox_proxy_url": f"{self.url}/toolbox", "persistent": False, "created_at": _TIME, "updated_at": _TIME,
            "cpu": 1, "cores_max": 2, "memory_mib": 1024, "disk_mib": 1024, "port_map": [], "region_id": "us",
        }  # fmt: skip

    @route("POST /sandboxes")
    def _create(self, request):
        from daytona.v2._gen.api.models.create_sandbox_request import CreateSandboxRequest

        asked, life = request.json, request.json["lifecycle_policy"]
        CreateSandboxRequest.from_dict(asked)
        (name,) = (it for key, it in asked["labels"].items() if key.endswith("name"))
        assert life["on_timeout"] == "delete" and request.headers["Idempotency-Key"]
        return as_json(self._view(self.create(name, asked["labels"], life["timeout_seconds"], asked)), 201)

    @route("GET /sandboxes/search")
    def _search(self, request):
        found = self.live(**json.loads(request.query["labels"]))
        boxes, more = self.page(found, request.query.get("cursor"))
        return {
            "sandboxes": list(map(self._view, boxes)),
            "next_cursor": more,
            "total": len(found),
            "total_relation": "eq",
        }

    @route("GET /sandboxes/batch-wait")
    def _wait(self, request):
        return {
            "sandboxes": [self._view(it) for it in self.live() if it.id in request.query["ids"].split(",")]
        }

    @route("POST /sandboxes/(.+)/access-token")
    def _token(self, request, id):
        self.box(id)
        grant = {"operations": ["toolbox"], "ports": [], "expires_at": "2100-01-01T00:00:00Z"}
        return {"access_token": KEY, "token_type": "Bearer", **grant}

    @route("GET /sandboxes/([^/]+)")
    def _get(self, request, id):
        return self._view(self.box(id))

    @route("DELETE /sandboxes/(.+)")
    def _delete(self, request, id):
        self.end(id)
        return _NOTHING

    @route("POST /toolbox/(.+)/processes")
    def _run(self, request, id):
        from daytona.v2._gen.toolbox.models.create_process_request import CreateProcessRequest

        done = self.run(id, CreateProcessRequest.from_dict(request.json).argv)
        frame = {
            "channel": "stdout",
            "cursor": "1",
            "data": done.stdout.decode(errors="replace"),
            "timestamp": 0,
        }
        return {
            "id": "p", "createdAt": _TIME, "cwd": "/", "keepLogs": "on_exit_ttl", "kind": "exec", "state": "terminal",
            "stdin": "closed", "truncatedHead": False, "reason": "exited", "exitCode": done.returncode,
            "logs": {"eof": True, "frames": [frame], "nextCursor": "2", "truncatedHead": False},
        }  # fmt: skip

    @route("POST /toolbox/(.+)/files/upload")
    def _write(self, request, id):
        self.box(id).write(request.query["path"], request.form["file"])
        return {}

    @route("GET /toolbox/(.+)/files/download")
    def _read(self, request, id):
        return Reply(self.box(id).read(request.query["path"]))


class Vercel(Cloud):
    longest_life, unique_names = 5 * 3600, True

    def variables(self):
        return {"VERCEL_TOKEN": KEY, "VERCEL_TEAM_ID": "team", "VERCEL_PROJECT_ID": "project"}

    def settings(self):
        return {"url": self.url}

    def error(self, status, message):
        return {"error": {"code": "bad_request", "message": message}}

    def _view(self, box):
        status = "running" if box.alive else "stopped"
        return {
            "sandbox": {"name": box.name, "currentSessionId": box.id, "status": status, "tags": box.labels},
            "session": {"id": box.id, "status": status, "cwd": "/workspace"},
        }

    @route("POST /v3/sandboxes")
    def _create(self, request):
        asked = request.json
        assert asked["persistent"] is False and request.query["teamId"] == "team"
        return self._view(self.create(asked["name"], asked["tags"], asked["timeout"] / 1000, asked))

    @route("GET /v2/sandboxes")
    def _list(self, request):
        """Those that have stopped are listed too."""
        key, _, value = request.query["tags"].partition(":")
        self.live()
        found = [it for it in self.boxes if it.labels.get(key) == value and "deleted" not in it.asked]
        boxes, more = self.page(found, request.query.get("cursor"))
        return {
            "sandboxes": [self._view(it)["sandbox"] for it in boxes],
            "pagination": {"count": 1, "next": more},
        }

    @route("GET /v2/sandboxes/([^/]+)")
    def _get(self, request, name):
        assert request.query.get("resume") != "true"
        return self._view(self.box(name))

    @route("DELETE /v2/sandboxes/([^/]+)")
    def _delete(self, request, name):
        (box := self.end(name)).asked["deleted"] = True
        return self._view(box)

    @route("POST /v2/sandboxes/sessions/(.+)/cmd")
    def _run(self, request, id):
        name, args = request.json["command"], request.json["args"]
        done = self.run(id, [name, *args])
        command = {"id": "c", "name": name, "args": args, "cwd": "/", "sessionId": id, "startedAt": 0}
        output = {"stream": "stdout", "data": done.stdout.decode(errors="replace")}
        lines = [{"command": command}, output, {"command": command | {"exitCode": done.returncode}}]
        return Reply("".join(f"{json.dumps(it)}\n" for it in lines).encode(), "application/x-ndjson")

    @route("POST /v2/sandboxes/sessions/(.+)/fs/write")
    def _write(self, request, id):
        with tarfile.open(fileobj=io.BytesIO(request.body), mode="r:gz") as archive:
            for member in archive:
                self.box(id).write(request.headers["x-cwd"] + member.name, archive.extractfile(member).read())
        return {}

    @route("POST /v2/sandboxes/sessions/(.+)/fs/read")
    def _read(self, request, id):
        return Reply(self.box(id).read(request.json["path"]))


class Runloop(Cloud):
    longest_life = 48 * 3600

    def variables(self):
        return {"RUNLOOP_API_KEY": KEY, "RUNLOOP_BASE_URL": self.url}

    def error(self, status, message):
        return {"message": message}

    def _view(self, box):
        from runloop_api_client.types import DevboxView

        view = {
            "id": box.id, "name": box.name, "metadata": box.labels, "status": "running" if box.alive else "shutdown",
            "capabilities": [], "create_time_ms": 0, "state_transitions": [],
            "launch_parameters": box.asked["launch_parameters"],
        }  # fmt: skip
        return DevboxView.model_validate(view).to_dict()

    @route("POST /v1/devboxes/create_and_await_running")
    def _create(self, request):
        asked, life = request.json, request.json["launch_parameters"]["keep_alive_time_seconds"]
        return self._view(self.create(asked["name"], asked["metadata"], life, asked))

    @route("GET /v1/devboxes")
    def _list(self, request):
        after = (
            [it.id for it in self.boxes].index(id) + 1 if (id := request.query.get("starting_after")) else 0
        )
        found = [
            it for it in self.live() if it in self.boxes[after:] and request.query["status"] == "running"
        ]
        return {"devboxes": list(map(self._view, found[:1])), "has_more": len(found) > 1}

    @route("POST /v1/devboxes/(.+)/shutdown")
    def _shutdown(self, request, id):
        return self._view(self.end(id))

    @route("POST /v1/devboxes/(.+)/execute")
    def _execute(self, request, id):
        done = self.run(id, ["bash", "-c", request.json["command"]])
        last = done.stdout.decode(errors="replace").splitlines(True)[-int(request.query.get("last_n", 100)) :]
        result = {"exit_status": done.returncode, "stdout": "".join(last)}
        return {"devbox_id": id, "execution_id": "e", "status": "completed", **result}

    @route("POST /v1/devboxes/(.+)/upload_file")
    def _write(self, request, id):
        self.box(id).write("/home/user/" + request.form["path"].decode(), request.form["file"])
        return {}

    @route("POST /v1/devboxes/(.+)/download_file")
    def _read(self, request, id):
        return Reply(self.box(id).read("/home/user/" + request.json["path"]))


class Blaxel(Cloud):
    largest_body, unique_names = 5 << 20, True

    def variables(self):
        return {"BL_API_KEY": KEY, "BL_WORKSPACE": "ours"}

    def settings(self):
        return {"url": self.url}

    def error(self, status, message):
        return {"code": status, "status_code": status, "error": message, "message": message}

    def check_key(self, request):
        if f"Bearer {KEY}" not in (
            request.headers["X-Blaxel-Authorization"],
            request.headers["Authorization"],
        ):
            raise Refused(401, "Unauthorized")

    def _view(self, box):
        metadata = box.asked["metadata"] | {"url": f"{self.url}/run/{box.name}"}
        return {
            "metadata": metadata,
            "spec": box.asked["spec"],
            "status": "DEPLOYED" if box.alive else "DELETING",
        }

    @route("POST /sandboxes")
    def _create(self, request):
        metadata, life = (
            request.json["metadata"],
            int(request.json["spec"]["runtime"]["ttl"].removesuffix("s")),
        )
        if life < 300 or not re.fullmatch("[a-z0-9-]{1,49}", metadata["name"]):
            raise Refused(400, "the name or the ttl is not valid")
        return self._view(self.create(metadata["name"], metadata["labels"], life, request.json))

    @route("GET /sandboxes")
    def _list(self, request):
        boxes, more = self.page(self.live(), request.query.get("cursor"))
        return {
            "data": list(map(self._view, boxes)),
            "meta": {"hasMore": bool(more), "nextCursor": more or ""},
        }

    @route("DELETE /sandboxes/(.+)")
    def _delete(self, request, name):
        return self._view(self.end(name))

    @route("POST /run/([^/]+)/process")
    def _run(self, request, name):
        command, output = request.json["command"], ""
        if request.json.get("waitForCompletion"):
            output = self.run(name, ["sh", "-c", command]).stdout.decode(errors="replace")
        else:
            assert request.json["keepAlive"] and request.json["timeout"]
            self.box(name).start(["setsid", "-f", "sh", "-c", command], stdout=subprocess.DEVNULL).wait()
        return {
            "command": command, "name": "p", "pid": "1", "status": "completed", "exitCode": 0, "stdout": output,
            "stderr": "", "logs": output, "workingDir": "/", "startedAt": _TIME, "completedAt": _TIME,
        }  # fmt: skip

    @route("PUT /run/([^/]+)/filesystem/(.+)")
    def _write(self, request, name, path):
        self.box(name).write(path, request.form["file"])
        return {"message": "written", "path": path}

    @route("GET /run/([^/]+)/filesystem/(.+)")
    def _read(self, request, name, path):
        return Reply(self.box(name).read(path))


class Cloudflare(Cloud):
    full, idle = 503, 600

    def variables(self):
        return {"CLOUDFLARE_SANDBOX_API_KEY": KEY}

    def settings(self):
        return {"url": self.url}

    def error(self, status, message):
        return {"error": message, "code": "invalid_request"}

    def _name(self, id):
        if not re.fullmatch("[a-z2-7]{1,128}", id):
            raise Refused(400, "Invalid sandbox ID format")
        return base64.b32decode(id.upper() + "=" * (-len(id) % 8)).decode()

    def _woken(self, id):
        """Any request starts a container, and keeps it awake."""
        name = self._name(id)
        box = self.box(name) if name in self.left() else self.create(name, {}, self.idle, {})
        box.ends = time.monotonic() + self.idle
        return box

    @route("POST /v1/sandbox/([^/]+)/exec")
    def _exec(self, request, id):
        done = self.run(self._woken(id).id, request.json["argv"])
        events = [("stdout", base64.b64encode(line).decode()) for line in done.stdout.splitlines(True)]
        events.append(("exit", json.dumps({"exit_code": done.returncode})))
        return Reply(
            "".join(f"event: {kind}\ndata: {data}\n\n" for kind, data in events).encode(), "text/event-stream"
        )

    @route("(GET|PUT) /v1/sandbox/([^/]+)/file(/.+)")
    def _file(self, request, method, id, path):
        if not path.startswith("/workspace/"):
            raise Refused(403, "path must resolve to a location within /workspace")
        if method == "GET":
            return Reply(self._woken(id).read(path))
        self._woken(id).write(path, request.body)
        return {"ok": True}

    @route("DELETE /v1/sandbox/([^/]+)")
    def _delete(self, request, id):
        if self._name(id) in self.left():
            self.end(self._name(id))
        return _NOTHING
