"""A2A's methods. A message becomes a task, or a goal if it asks for a plan."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import datetime

from bernstein.api.types import Refused, TaskStatus
from bernstein.extras.server import bodies
from bernstein.extras.server.a2a import shapes
from bernstein.extras.server.a2a.shapes import Json
from bernstein.extras.server.routes.common import Call
from bernstein.extras.server.routes.tasks import new_task, submit
from bernstein.plan.steps import headline

NOT_FOUND, NOT_CANCELABLE, NO_PUSH, UNSUPPORTED, CONTENT_TYPE, VERSION = (
    -32001, -32002, -32003, -32004, -32005, -32009,
)  # fmt: skip
PARSE, INVALID_REQUEST, NO_METHOD, INVALID_PARAMS, INTERNAL = -32700, -32600, -32601, -32602, -32603


class RpcError(Exception):
    def __init__(self, code: int, message: str) -> None:
        self.code, self.message = code, message


def get(call: Call, name: str) -> Json:
    if task := shapes.task_of(call.service.run, call.service.history, name):
        return task
    raise RpcError(NOT_FOUND, "The latest run has no such task.")


def unfinished(call: Call, name: str, code: int = UNSUPPORTED) -> Json:
    task = get(call, name)
    if task["status"]["state"] in shapes.FINAL:
        raise RpcError(code, "That task has ended.")
    return task


def _sent(call: Call) -> dict[str, Json]:
    """The labels of what came by A2A, by id."""
    service = call.service
    labels = {name: it.labels for name, it in service.history.tasks.items()}
    labels |= {name: it.labels for name, it in service.run.sent_goals.items()}
    return {name: it for name, it in labels.items() if "message" in it}


async def send(call: Call, request: shapes.Send) -> str:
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
    body = bodies.NewTask(title=headline(text), description=text, trust=message.metadata.trust)
    new = new_task(call, body)
    return (await submit(call, replace(new, labels={**new.labels, **mark})))[0]


async def _follow_up(call: Call, message: shapes.Message, text: str) -> None:
    task = unfinished(call, message.task_id)
    if message.context_id not in ("", task["contextId"]):
        raise RpcError(INVALID_PARAMS, "That task belongs to another context.")
    goal = call.service.run.sent_goals.get(message.task_id)
    if goal and goal.planning == "planning":
        raise RpcError(UNSUPPORTED, "It is still being planned.")
    names = list(goal.tasks) if goal else [message.task_id]
    for name in [it for it in names if call.service.run.tasks[it].status is not TaskStatus.CLOSED]:
        with contextlib.suppress(Refused):  # It has ended meanwhile.
            await call.orchestrator.tasks.steer(name, bodies.Steer(message=text).message)


async def cancel(call: Call, name: str) -> Json:
    unfinished(call, name, NOT_CANCELABLE)
    try:
        if goal := call.service.run.sent_goals.get(name):
            await call.orchestrator.goals.cancel(goal.id)
        else:
            await call.orchestrator.tasks.cancel(name, f"cancelled by {call.grant.name}")
    except Refused as error:
        raise RpcError(NOT_CANCELABLE, str(error)) from None
    return get(call, name)


def listing(call: Call, request: shapes.Listing) -> Json:
    after = request.status_timestamp_after
    found = [
        task if request.include_artifacts else {key: it for key, it in task.items() if key != "artifacts"}
        for task in (get(call, name) for name in _sent(call))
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


async def follow(call: Call, name: str, tell: Callable[[Json], Awaitable[None]]) -> Json:
    """Tells of the task as it stands, again and again, until it ends or needs input. Returns it as it is then."""
    hub, resting = call.service.hub, (*shapes.FINAL, shapes.INPUT_REQUIRED)
    while True:
        seq, task = hub.look(), get(call, name)
        await tell(task)
        if task["status"]["state"] in resting or hub.closed or not call.service.tokens.holds(call.grant):
            return task
        await hub.wait_past(seq)
