"""Modal's two gRPC services, built on the definitions that its SDK ships."""

import asyncio
import base64
import contextlib
import json
import socket
import threading
from collections import defaultdict
from types import SimpleNamespace

from tests.real.vendors.cloud import KEY, Cloud, Refused

_FILE_TOOL = "/__modal/.bin/modal-sandbox-fs-tools"
_CODES = {
    400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 404: "NOT_FOUND", 409: "ALREADY_EXISTS",
    410: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}  # fmt: skip
_TOKEN = f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': 2**33}).encode()).decode()}.made-up"
_SUCCESS = {"status": "GENERIC_STATUS_SUCCESS"}


class Modal(Cloud):
    """Each method with a capital letter answers the call of that name."""

    unique_names = True

    def __init__(self, folder):
        super().__init__(folder)
        self._commands = defaultdict(lambda: SimpleNamespace(done=threading.Event(), output=b""))

    def variables(self):
        return {"MODAL_TOKEN_SECRET": KEY, "MODAL_TOKEN_ID": "ak-made-up", "MODAL_SERVER_URL": self.url}

    def AuthTokenGet(self, request):
        return {"token": _TOKEN}

    def AppGetOrCreate(self, request):
        return {"app_id": "ap-1"}

    def EnvironmentGetOrCreate(self, request):
        return {
            "environment_id": "en-1",
            "metadata": {"name": "main", "settings": {"image_builder_version": "2025.06"}},
        }

    def ImageGetOrCreate(self, request):
        return {"image_id": "im-1", "result": _SUCCESS, "metadata": {"image_builder_version": "2025.06"}}

    def SandboxCreateV2(self, request):
        tags, definition = {it.tag_name: it.tag_value for it in request.tags}, request.definition
        box = self.create(definition.name, tags, definition.timeout_secs, {"definition": str(definition)})
        return {
            "sandbox_id": box.id,
            "task_id": box.id,
            "command_router_access": {"jwt": _TOKEN, "url": self.url},
        }

    def SandboxListPage(self, request):
        found = self.live(**{it.tag_name: it.tag_value for it in request.tags})
        boxes, more = self.page(found, request.page_token)
        return {"sandboxes": [{"sandbox": {"id": it.id}} for it in boxes], "next_page_token": more}

    def SandboxTagsGetV2(self, request):
        (box,) = (it for it in self.boxes if it.id == request.sandbox_id)
        return {"tags": [{"tag_name": key, "tag_value": it} for key, it in box.labels.items()]}

    def SandboxGetTaskIdV2(self, request):
        return {"task_id": self.box(request.sandbox_id).id}

    def SandboxGetCommandRouterAccess(self, request):
        return {"jwt": _TOKEN, "url": self.url}

    def SandboxTerminateV2(self, request):
        self.end(request.sandbox_id)

    def TaskExecStart(self, request):
        command, argv, box = (
            self._commands[request.exec_id],
            list(request.command_args),
            self.box(request.task_id),
        )
        tool = json.loads(argv[1]) if argv[0] == _FILE_TOOL else {}
        if "WriteFile" in tool:
            command.write = lambda data: box.write(tool["WriteFile"]["path"], data)
        else:
            command.output = box.read(tool["ReadFile"]["path"]) if tool else self.run(box.id, argv).stdout
            command.done.set()

    def TaskExecStdinWriteStream(self, start, *rest):
        command = self._commands[start.start.exec_id]
        command.write(b"".join(it.data for it in rest))
        command.done.set()

    def TaskExecWait(self, request):
        self._commands[request.exec_id].done.wait(60)
        return {"code": 0}

    def TaskExecStdioRead(self, request):
        is_stdout = "STDERR" not in str(request)
        output = self._commands[request.exec_id].output[request.offset :] if is_stdout else b""
        return [{"data": output[start : start + (1 << 20)]} for start in range(0, len(output), 1 << 20)]

    def _handler(self, name, reply_type):
        from grpclib import GRPCError, Status

        async def handle(stream):
            requests = [it async for it in stream]
            try:
                if self.is_down:
                    raise Refused(503, "the service is down")
                if stream.metadata.get("x-modal-token-secret") != KEY and not name.startswith("TaskExec"):
                    raise Refused(401, "Token not found")
                replies = await asyncio.to_thread(getattr(self, name), *requests)
            except Refused as refusal:
                raise GRPCError(Status[_CODES[refusal.status]], str(refusal)) from None
            except Exception as error:
                self.crashes.append(repr(error))
                raise GRPCError(Status.UNIMPLEMENTED, repr(error)) from None
            await stream.send_initial_metadata()
            for reply in replies if isinstance(replies, list) else [replies]:
                await stream.send_message(reply_type(**reply or {}))

        return handle

    def __mapping__(self):
        from modal_proto import api_grpc, task_command_router_grpc

        calls = {}
        for service in (api_grpc.ModalClientBase, task_command_router_grpc.TaskCommandRouterBase):
            calls |= service.__mapping__(service)
        return {
            path: it._replace(func=self._handler(path.rpartition("/")[2], it.reply_type))
            for path, it in calls.items()
        }

    @contextlib.contextmanager
    def listening(self):
        from grpclib.server import Server

        async def start():
            await (server := Server([self])).start(sock=listener)
            return server

        listener, loop = socket.create_server(("127.0.0.1", 0)), asyncio.new_event_loop()
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=loop.run_forever, daemon=True).start()
        server = asyncio.run_coroutine_threadsafe(start(), loop).result()
        yield listener.getsockname()[1]
        loop.call_soon_threadsafe(server.close)
