"""A2A's agent card and JSON-RPC methods. A message becomes a task, or a goal if it asks for a plan."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import orjson
from fastapi import HTTPException, Request, Response
from pydantic import ValidationError

from bernstein.api.orchestrator import Orchestrator
from bernstein.api.types import Refused, TaskStatus
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.server import a2a, bodies
from bernstein.extras.server.a2a import Json
from bernstein.extras.server.routes.common import Anyone, Call, Viewer, as_json, new_router
from bernstein.extras.server.routes.tasks import new_task, submit
from bernstein.extras.server.stream import EventStream, Write
from bernstein.plan.steps import headline

if TYPE_CHECKING:
    from bernstein.extras.server.a2a_signing import CardSigner

KEYS = "/.well-known/jwks.json"

router = new_router("a2a")
public = new_router("a2a", public=True)

_BODY = {
    "content": {"application/json": {"schema": {"description": "A JSON-RPC request."}}},
}
NOT_FOUND, NOT_CANCELABLE, NO_PUSH, UNSUPPORTED, CONTENT_TYPE, VERSION = (
    -32001, -32002, -32003, -32004, -32005, -32009,
)  # fmt: skip
PARSE, INVALID_REQUEST, NO_METHOD, INVALID_PARAMS, INTERNAL = -32700, -32600, -32601, -32602, -32603


class RpcError(Exception):
    def __init__(self, code: int, message: str) -> None:
        self.code, self.message = code, message


def _signer(orchestrator: Orchestrator) -> "CardSigner":
    from bernstein.extras.server.a2a_signing import CardSigner

    return CardSigner(orchestrator.secret_for("the A2A card"))


@public.get("/.well-known/agent-card.json")
async def agent_card(service: Anyone, request: Request) -> dict[str, Any]:
    # The guard has checked the Host.
    """The signed A2A card."""
    base = f"{request.url.scheme}://{request.url.netloc}{request.scope.get('root_path', '')}"
    card = a2a.card(f"{base}/a2a", service.orchestrator.root.name, needs_token=service.options.auth)
    return _signer(service.orchestrator).signed(card, base + KEYS)


@public.get(KEYS)
async def card_keys(service: Anyone) -> dict[str, Any]:
    """The public key that the agent card is signed with."""
    return {"keys": [_signer(service.orchestrator).public_key]}


@router.post(
    "/a2a",
    name="a2a",
    response_model=Json,
    responses={200: {"content": {"text/event-stream": {}}}},
    openapi_extra={"requestBody": _BODY},
)
async def json_rpc(call: Viewer, request: Request) -> Response:
    """A2A 1.0 over JSON-RPC. Sending and cancelling need an operator."""
    asked = None
    try:
        rpc = await request.json()
        if not (isinstance(rpc, dict) and rpc.get("jsonrpc") == "2.0" and isinstance(rpc.get("method"), str)):
            raise RpcError(INVALID_REQUEST, "This is not a JSON-RPC 2.0 request.")
        if not isinstance(rpc.get("id"), str | int):
            raise RpcError(INVALID_REQUEST, "A request needs an id.")
        asked = rpc["id"]
        # With no version, the method's name tells: those of 0.3 have a slash.
        wanted = request.headers.get("a2a-version") or request.query_params.get("A2A-Version") or "1"
        if [*wanted.split("."), "0"][:2] != a2a.PROTOCOL.split(".") or "/" in rpc["method"]:
            raise RpcError(VERSION, f"This agent speaks A2A {a2a.PROTOCOL}.")
        return await _answer(call, asked, rpc["method"], rpc.get("params", {}))
    except RpcError as error:
        code, message = error.code, error.message
    except orjson.JSONDecodeError:
        code, message = PARSE, "The body is not JSON."
    except ValidationError as error:
        problem = error.errors()[0]
        code, message = INVALID_PARAMS, f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}."
    except BernsteinError as error:
        code, message = (
            INVALID_PARAMS if isinstance(error, InputError) else INTERNAL,
            str(error),
        )
    return as_json(orjson.dumps({"jsonrpc": "2.0", "id": asked, "error": {"code": code, "message": message}}))


def _result(asked: str | int, result: Json) -> bytes:
    return orjson.dumps({"jsonrpc": "2.0", "id": asked, "result": result})


async def _answer(call: Call, asked: str | int, method: str, params: object) -> Response:
    if method in ("SendMessage", "SendStreamingMessage", "CancelTask") and call.grant.role == "viewer":
        raise HTTPException(403, "This needs the role operator, and the token has viewer.")
    match method:
        case "GetTask":
            return as_json(_result(asked, _get_task(call, a2a.Named.model_validate(params).id)))
        case "CancelTask":
            return as_json(_result(asked, await _cancel_task(call, a2a.Named.model_validate(params).id)))
        case "ListTasks":
            return as_json(_result(asked, _list_tasks(call, a2a.Listing.model_validate(params))))
        case "SendMessage" | "SendStreamingMessage":
            request = a2a.Send.model_validate(params)
            if method == "SendMessage" and request.configuration.return_immediately:
                return as_json(_result(asked, {"task": _get_task(call, await _send_message(call, request))}))
            call.check_subscribers()
            name = await _send_message(call, request)
            if method == "SendMessage":
                return EventStream(call.service.hub, partial(_wait, call, asked, name), "application/json")
        case "SubscribeToTask":
            call.check_subscribers()
            name = _unfinished(call, a2a.Named.model_validate(params).id)["id"]
        case "GetExtendedAgentCard":
            raise RpcError(UNSUPPORTED, "The public card is the only one.")
        case _ if "PushNotification" in method:
            raise RpcError(NO_PUSH, "This agent does not push. Subscribe or poll.")
        case _:
            raise RpcError(NO_METHOD, "There is no such method.")
    return EventStream(call.service.hub, partial(_stream, call, asked, name))


async def _wait(call: Call, asked: str | int, name: str, write: Write) -> None:
    """The spaces that JSON allows before a document keep the connection from looking idle."""
    await write(_result(asked, {"task": await _follow(call, name, lambda _: write(b" "))}))


async def _stream(call: Call, asked: str | int, name: str, write: Write) -> None:
    before: Json = {}

    async def tell(task: Json) -> None:
        ids = {"taskId": name, "contextId": task["contextId"]}
        news: list[Json] = [] if before else [{"task": task}]
        if before:
            new = [it for it in task["artifacts"] if it not in before["artifacts"]]
            news += [{"artifactUpdate": {**ids, "artifact": it, "lastChunk": True}} for it in new]
            news += [{"statusUpdate": {**ids, "status": task["status"]}}] * (
                task["status"] != before["status"]
            )
        before.update(task)
        await write(b"".join(b"data: %s\n\n" % _result(asked, it) for it in news) or b": waiting\n\n")

    await _follow(call, name, tell)


def _get_task(call: Call, name: str) -> Json:
    if task := a2a.task_of(call.service.run, call.service.history, name):
        return task
    raise RpcError(NOT_FOUND, "The latest run has no such task.")


def _unfinished(call: Call, name: str, code: int = UNSUPPORTED) -> Json:
    task = _get_task(call, name)
    if task["status"]["state"] in a2a.FINAL:
        raise RpcError(code, "That task has ended.")
    return task


def _sent(call: Call) -> dict[str, Json]:
    """The labels of what came by A2A, by id."""
    service = call.service
    labels = {name: it.labels for name, it in service.history.tasks.items()}
    labels |= {name: it.labels for name, it in service.run.sent_goals.items()}
    return {name: it for name, it in labels.items() if "message" in it}


async def _send_message(call: Call, request: a2a.Send) -> str:
    """Returns the task's id. The same message again names the same task."""
    message = request.message
    if request.configuration.task_push_notification_config:
        raise RpcError(NO_PUSH, "This agent does not push. Subscribe or poll.")
    if any(part.text is None for part in message.parts):
        raise RpcError(CONTENT_TYPE, "Only text parts are read.")
    text = "\n\n".join(part.text or "" for part in message.parts).strip()
    if not text:
        raise RpcError(INVALID_PARAMS, "The message is empty.")
    if message.task_id:
        await _follow_up(call, message, text)
        return message.task_id
    mark = {"by": call.grant.name, "message": message.message_id}
    if earlier := [name for name, labels in _sent(call).items() if mark.items() <= labels.items()]:
        return earlier[0]
    mark["context"] = message.context_id
    if message.metadata.plan:
        return (await call.orchestrator.goals.send(text, mark, message.metadata.trust)).id
    body = bodies.TaskBody(title=headline(text), description=text, trust=message.metadata.trust)
    new = new_task(call, body)
    return (await submit(call, replace(new, labels={**new.labels, **mark})))[0]


async def _follow_up(call: Call, message: a2a.Message, text: str) -> None:
    task = _unfinished(call, message.task_id)
    if message.context_id not in ("", task["contextId"]):
        raise RpcError(INVALID_PARAMS, "That task belongs to another context.")
    goal = call.service.run.sent_goals.get(message.task_id)
    if goal and goal.planning == "planning":
        raise RpcError(UNSUPPORTED, "It is still being planned.")
    names = list(goal.tasks) if goal else [message.task_id]
    for name in [it for it in names if call.service.run.tasks[it].status is not TaskStatus.CLOSED]:
        with contextlib.suppress(Refused):  # It has ended meanwhile.
            await call.orchestrator.tasks.steer(name, bodies.SteerBody(message=text).message)


async def _cancel_task(call: Call, name: str) -> Json:
    _unfinished(call, name, NOT_CANCELABLE)
    try:
        if goal := call.service.run.sent_goals.get(name):
            await call.orchestrator.goals.cancel(goal.id)
        else:
            await call.orchestrator.tasks.cancel(name, f"cancelled by {call.grant.name}")
    except Refused as error:
        raise RpcError(NOT_CANCELABLE, str(error)) from None
    return _get_task(call, name)


def _list_tasks(call: Call, request: a2a.Listing) -> Json:
    after = request.status_timestamp_after
    found = [
        task if request.include_artifacts else {key: it for key, it in task.items() if key != "artifacts"}
        for task in (_get_task(call, name) for name in _sent(call))
        if request.context_id in ("", task["contextId"])
        and request.state in ("TASK_STATE_UNSPECIFIED", task["status"]["state"])
        and (
            not after or datetime.fromisoformat(task["status"]["timestamp"]).timestamp() >= after.timestamp()
        )
    ]
    found.sort(key=_cursor, reverse=True)
    # An offset would skip or repeat tasks, since each moves to the front as it changes.
    rest = [it for it in found if _cursor(it) < request.page_token] if request.page_token else found
    page = rest[: request.page_size]
    token = _cursor(page[-1]) if len(rest) > len(page) else ""
    return {
        "tasks": page,
        "nextPageToken": token,
        "pageSize": request.page_size,
        "totalSize": len(found),
    }


def _cursor(task: Json) -> str:
    return f"{task['status']['timestamp']}/{task['id']}"


async def _follow(call: Call, name: str, tell: Callable[[Json], Awaitable[None]]) -> Json:
    """Tells of the task as it stands, again and again, until it ends or needs input. Returns it as it is then."""
    hub, resting = call.service.hub, (*a2a.FINAL, a2a.INPUT_REQUIRED)
    while True:
        seq, task = hub.look(), _get_task(call, name)
        await tell(task)
        if task["status"]["state"] in resting or hub.closed or not call.service.tokens.holds(call.grant):
            return task
        await hub.wait_past(seq)
