"""MCP's Tasks extension. A task's id is a handle, and all else is read from the journal, so a restart loses nothing."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar

import orjson
from mcp import MCPError
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.extension import Extension, MethodBinding
from mcp.server.mcpserver.server import require_client_extension
from mcp.types import (
    INVALID_PARAMS,
    INVALID_REQUEST,
    CallToolRequestParams,
    CallToolResult,
    ElicitResult,
    RequestParams,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel, Field, ValidationError

from bernstein.api.orchestrator import Orchestrator
from bernstein.api.progress import Progress
from bernstein.api.types import Card
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.mcp.replies import MOST_TASKS, Tools
from bernstein.extras.mcp.server import Json, Role, caller, has_forms, lacking
from bernstein.extras.mcp.steering import question_for
from bernstein.extras.server.bodies import Name, Note
from bernstein.text import one_line

POLL_MILLISECONDS = 2000
_SENDING = ("bernstein_run", "bernstein_create_task", "bernstein_follow_up", "bernstein_scenario")

Request = ServerRequestContext[Any, Any]


class _Named(RequestParams):
    task_id: Name


class _Update(_Named):
    input_responses: dict[str, Any]


class Decision(BaseModel):
    """The form for a card."""

    decision: Literal["approve", "reject"] = Field(title="Decision")
    note: Note = Field("", title="Note", description="After a rejection with a note, an agent tries again.")


class Answer(BaseModel):
    """The form for an agent's question."""

    answer: Note = Field(title="Answer", min_length=1)


@dataclass(frozen=True)
class _Ask:
    message: str
    task: str
    card: Card | None = None

    def request(self) -> Json:
        schema = (Decision if self.card else Answer).model_json_schema()
        form = {key: schema[key] for key in ("type", "properties", "required")}
        params = {"mode": "form", "message": self.message, "requestedSchema": form}
        return {"method": "elicitation/create", "params": params}


_Params = TypeVar("_Params", bound=_Named)


class Tasks(Extension):
    identifier = "io.modelcontextprotocol/tasks"

    def __init__(self, orchestrator: Orchestrator, *, may_answer: bool) -> None:
        self._orchestrator, self._tools, self._may_answer = orchestrator, Tools(orchestrator), may_answer

    def methods(self) -> Sequence[MethodBinding]:
        return [
            self._method("tasks/get", _Named, "viewer", self._get),
            self._method("tasks/update", _Update, "operator", self._update),
            self._method("tasks/cancel", _Named, "operator", self._cancel),
        ]

    def _method(
        self,
        name: str,
        kind: type[_Params],
        role: Role,
        handle: Callable[[Request, _Params], Awaitable[Json]],
    ) -> MethodBinding:
        async def checked(ctx: Request, params: _Params) -> Json:
            require_client_extension(ctx, self.identifier)
            if refusal := lacking(role, ctx):
                raise MCPError(INVALID_REQUEST, refusal)
            try:
                return await handle(ctx, params)
            except BernsteinError as error:
                raise MCPError(INVALID_PARAMS, str(error)) from None

        return MethodBinding(name, kind, checked, frozenset(MODERN_PROTOCOL_VERSIONS))

    async def intercept_tool_call(
        self, params: CallToolRequestParams, ctx: Request, call_next: CallNext
    ) -> HandlerResult:
        result, client = await call_next(ctx), ctx.session.client_capabilities
        is_wanted = ctx.protocol_version in MODERN_PROTOCOL_VERSIONS and self.identifier in (
            (client and client.extensions) or ()
        )
        sent = result.structured_content if isinstance(result, CallToolResult) else None
        only_looks = params.name == "bernstein_scenario" and (params.arguments or {}).get("action") != "run"
        if not (is_wanted and params.name in _SENDING and sent) or only_looks:
            return result
        task = await self._get(ctx, _Named(task_id=sent["run_id"]))
        seed = {key: value for key, value in task.items() if key not in ("result", "inputRequests")}
        said = " ".join([task["statusMessage"], *sent.get("warnings", ())])
        return seed | {"resultType": "task", "status": "working", "statusMessage": said}

    async def _get(self, ctx: Request, params: _Named) -> Json:
        history, handle = self._orchestrator.history, params.task_id
        progress = await history.progress(handle)
        run = await history.run_state(progress.run.run_id)
        goal = run.sent_goals.get(handle.partition("/")[2])
        began = goal.accepted_at if goal else progress.run.started_at
        task = {
            "taskId": handle,
            "statusMessage": _in_words(progress),
            "createdAt": _time(began),
            "lastUpdatedAt": _time(max([began, *(run.tasks[it.id].since for it in progress.tasks)])),
            "ttlMs": None,
            "pollIntervalMs": POLL_MILLISECONDS,
        }
        if progress.state == "cancelled":
            return task | {"status": "cancelled"}
        if asks := self._asks(ctx, progress):
            return task | {
                "status": "input_required",
                "inputRequests": {k: v.request() for k, v in asks.items()},
            }
        if not self._has_ended(progress):
            return task | {"status": "working"}
        # Work that did not land is a tool's error. The status `failed` is for errors of the protocol.
        outcome = await self._tools.progress(handle)
        result = {
            "resultType": "complete",
            "content": [{"type": "text", "text": orjson.dumps(outcome).decode()}],
            "structuredContent": outcome,
            "isError": progress.state != "succeeded",
        }
        return task | {"status": "completed", "result": result}

    def _is_latest(self, progress: Progress) -> bool:
        return self._orchestrator.history.latest_run().id == progress.run.run_id

    def _has_ended(self, progress: Progress) -> bool:
        """An MCP task cannot start again, so work that an answer or `resume` would take up has not ended."""
        can_go_on = progress.state == "stopped" or progress.cards or progress.questions
        return progress.is_over and not (can_go_on and self._is_latest(progress))

    def _asks(self, ctx: Request, progress: Progress) -> dict[str, _Ask]:
        """Each key stands for exactly what was shown, so a late or repeated answer does nothing."""
        can_answer = self._may_answer and has_forms(ctx.session.client_capabilities)
        if not (can_answer and self._is_latest(progress)) or lacking("operator", ctx):
            return {}
        asks = {
            f"card-{it.digest}": _Ask(question_for(it), it.task, it) for it in progress.cards[:MOST_TASKS]
        }
        tasks, with_card = self._orchestrator.history.latest_run().tasks, {it.task for it in progress.cards}
        for task in (it for it in progress.questions[:MOST_TASKS] if it.id not in with_card):
            message = f"Task {task.id} waits for you: {one_line(task.reason or '')}"
            asks[f"question-{task.id}-{tasks[task.id].since}"] = _Ask(message, task.id)
        return asks

    async def _update(self, ctx: Request, params: _Update) -> Json:
        orchestrator = self._orchestrator
        # An unknown task is an error, with no answers too.
        await orchestrator.history.progress(params.task_id)
        for key, response in params.input_responses.items():
            ask = self._asks(ctx, await orchestrator.history.progress(params.task_id)).get(key)
            try:
                if ask is None or (reply := ElicitResult.model_validate(response)).action != "accept":
                    continue
                form = (Decision if ask.card else Answer).model_validate(reply.content)
            except ValidationError as error:
                problem = error.errors()[0]
                raise InputError(f"{'.'.join(map(str, (key, *problem['loc'])))}: {problem['msg']}.") from None
            if isinstance(form, Answer):
                live = await orchestrator.tasks.steer(ask.task, form.answer)
            else:
                assert ask.card
                approved, by = form.decision == "approve", f"{caller(ctx)[0]}, confirmed by the user"
                live = await orchestrator.approvals.answer(ask.card.digest, approved, form.note, by=by)
                live = live or not (approved or form.note)
            await self._tools.taken(live)
        return {}

    async def _cancel(self, ctx: Request, params: _Named) -> Json:
        if not self._has_ended(await self._orchestrator.history.progress(params.task_id)):
            if not (goal := params.task_id.partition("/")[2]):
                raise InputError("That is a whole run. End it with bernstein_shutdown_orchestrator.")
            await self._orchestrator.goals.cancel(goal, "cancelled over MCP")
        return {}


def _in_words(progress: Progress) -> str:
    landed = sum(it.status == "closed" for it in progress.tasks)
    parts = [
        f"{progress.state}: {progress.reason}." if progress.reason else f"{progress.state}.",
        f"Landed: {landed} of {len(progress.tasks)}." if progress.tasks else "",
        "It waits for the user: see `bernstein pending`." if progress.cards or progress.questions else "",
        "`bernstein resume` goes on, unless a later run has begun." if progress.state == "stopped" else "",
    ]
    return one_line(" ".join(filter(None, parts)))


def _time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S.%f}Z"
