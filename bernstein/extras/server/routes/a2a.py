"""A2A's agent card, and its JSON-RPC endpoint."""

from functools import partial
from typing import Any

import orjson
from fastapi import HTTPException, Request, Response
from pydantic import ValidationError

from bernstein.errors import BernsteinError, InputError
from bernstein.extras.server.a2a import methods, shapes
from bernstein.extras.server.a2a.methods import RpcError
from bernstein.extras.server.a2a.shapes import Json
from bernstein.extras.server.routes.common import Anyone, Call, Viewer, as_json, new_router
from bernstein.extras.server.stream import EventStream, Write

router = new_router("a2a")
public = new_router("a2a", public=True)

_BODY = {
    "content": {"application/json": {"schema": {"description": "A JSON-RPC request."}}},
}


@public.get("/.well-known/agent-card.json")
async def agent_card(service: Anyone, request: Request) -> dict[str, Any]:
    # The guard has checked the Host.
    url = f"{request.url.scheme}://{request.url.netloc}{request.scope.get('root_path', '')}/a2a"
    return shapes.card(url, service.orchestrator.root.name, needs_token=service.options.auth)


@router.post(
    "/a2a",
    response_model=Json,
    responses={200: {"content": {"text/event-stream": {}}}},
    openapi_extra={"requestBody": _BODY},
)
async def a2a(call: Viewer, request: Request) -> Response:
    """A2A 1.0 over JSON-RPC. Sending and cancelling need an operator."""
    asked = None
    try:
        rpc = await request.json()
        if not (isinstance(rpc, dict) and rpc.get("jsonrpc") == "2.0" and isinstance(rpc.get("method"), str)):
            raise RpcError(methods.INVALID_REQUEST, "This is not a JSON-RPC 2.0 request.")
        if not isinstance(rpc.get("id"), str | int):
            raise RpcError(methods.INVALID_REQUEST, "A request needs an id.")
        asked = rpc["id"]
        # With no version, the method's name tells: those of 0.3 have a slash.
        wanted = request.headers.get("a2a-version") or request.query_params.get("A2A-Version") or "1"
        if [*wanted.split("."), "0"][:2] != shapes.PROTOCOL.split(".") or "/" in rpc["method"]:
            raise RpcError(methods.VERSION, f"This agent speaks A2A {shapes.PROTOCOL}.")
        return await _answer(call, asked, rpc["method"], rpc.get("params", {}))
    except RpcError as error:
        code, message = error.code, error.message
    except orjson.JSONDecodeError:
        code, message = methods.PARSE, "The body is not JSON."
    except ValidationError as error:
        problem = error.errors()[0]
        code, message = methods.INVALID_PARAMS, f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}."
    except BernsteinError as error:
        code, message = (
            methods.INVALID_PARAMS if isinstance(error, InputError) else methods.INTERNAL,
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
            return as_json(_result(asked, methods.get(call, shapes.Named.model_validate(params).id)))
        case "CancelTask":
            return as_json(_result(asked, await methods.cancel(call, shapes.Named.model_validate(params).id)))
        case "ListTasks":
            return as_json(_result(asked, methods.listing(call, shapes.Listing.model_validate(params))))
        case "SendMessage" | "SendStreamingMessage":
            request = shapes.Send.model_validate(params)
            if method == "SendMessage" and request.configuration.return_immediately:
                return as_json(_result(asked, {"task": methods.get(call, await methods.send(call, request))}))
            call.check_subscribers()
            name = await methods.send(call, request)
            if method == "SendMessage":
                return EventStream(call.service.hub, partial(_wait, call, asked, name), "application/json")
        case "SubscribeToTask":
            call.check_subscribers()
            name = methods.unfinished(call, shapes.Named.model_validate(params).id)["id"]
        case "GetExtendedAgentCard":
            raise RpcError(methods.UNSUPPORTED, "The public card is the only one.")
        case _ if "PushNotification" in method:
            raise RpcError(methods.NO_PUSH, "This agent does not push. Subscribe or poll.")
        case _:
            raise RpcError(methods.NO_METHOD, "There is no such method.")
    return EventStream(call.service.hub, partial(_stream, call, asked, name))


async def _wait(call: Call, asked: str | int, name: str, write: Write) -> None:
    """The spaces that JSON allows before a document keep the connection from looking idle."""
    await write(_result(asked, {"task": await methods.follow(call, name, lambda _: write(b" "))}))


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

    await methods.follow(call, name, tell)
