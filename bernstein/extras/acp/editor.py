"""What an editor is shown and asked. It renders Markdown, so words from a run go in code blocks."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import acp
from acp import schema

from bernstein.api.event_lines import card_facts
from bernstein.api.types import SETTLED, UNDER_WAY, Card, TaskReport, TaskStatus
from bernstein.text import clean, one_line

_MARKUP = re.compile(r"([\\`*\[\]<>])")


class Editor:
    def __init__(self, client: acp.Client, session: str) -> None:
        self._client, self._session = client, session
        self._plan: list[schema.PlanEntry] = []
        self._calls: dict[str, tuple[str, str]] = {}

    async def say(self, text: str) -> None:
        await self._send(schema.AgentMessageChunk(content=_block(text)))

    async def offer(self, commands: Mapping[str, tuple[str, str | None]]) -> None:
        offered = [
            schema.AvailableCommand.model_validate(
                {"name": name, "description": description, "input": {"hint": hint} if hint else None}
            )
            for name, (description, hint) in commands.items()
        ]
        await self._send(schema.AvailableCommandsUpdate(available_commands=offered))

    async def show(self, run: str, tasks: Sequence[TaskReport], lines: Mapping[str, list[str]]) -> None:
        """The tasks as a plan, and each that has begun as a tool call. Only what has changed is sent."""
        plan = [
            schema.PlanEntry(content=_label(it.title), priority="medium", status=_entry(it)) for it in tasks
        ]
        if plan != self._plan:
            self._plan = plan
            await self._send(schema.AgentPlanUpdate(entries=plan))
        for task in (it for it in tasks if it.status in UNDER_WAY | SETTLED or it.attempts):
            story = "\n".join([*lines.get(task.id, [])[-30:], *filter(None, [task.activity])])
            name, status = f"{run}/{task.id}", _call(task)
            if self._calls.get(name) == (status, story):
                continue
            kind = schema.ToolCallProgress if name in self._calls else schema.ToolCallStart
            self._calls[name] = status, story
            content: list[Any] = [schema.ContentToolCallContent(content=_block(story))] if story else []
            await self._send(
                kind(
                    tool_call_id=name, title=_label(task.title), kind="other", status=status, content=content
                )
            )

    async def ask(self, card: Card, changes: str) -> bool | None:
        """None if the user gave no answer."""
        shown = "\n".join([card.action, *(f"{name}: {text}" for name, text in card_facts(card).items())])
        content: list[Any] = [
            schema.ContentToolCallContent(content=_block(it)) for it in (shown, changes) if it
        ]
        call: dict[str, Any] = {"tool_call_id": card.digest, "title": _label(card.action), "content": content}
        options = [
            schema.PermissionOption(option_id="approve", name="Approve", kind="allow_once"),
            schema.PermissionOption(option_id="reject", name="Reject", kind="reject_once"),
        ]
        await self._send(schema.ToolCallStart(**call, status="pending"))
        try:
            answer = await self._client.request_permission(
                session_id=self._session, tool_call=schema.ToolCallUpdate(**call), options=options
            )
        except (acp.RequestError, ConnectionError, ValueError):
            return None
        return {"approve": True, "reject": False}.get(getattr(answer.outcome, "option_id", ""))

    async def close_card(self, digest: str, *, approved: bool) -> None:
        await self._send(
            schema.ToolCallProgress(tool_call_id=digest, status="completed" if approved else "failed")
        )

    async def _send(self, update: Any) -> None:
        with contextlib.suppress(ConnectionError):
            await self._client.session_update(session_id=self._session, update=update)


def _block(text: str) -> schema.TextContentBlock:
    text = clean(text)
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return schema.TextContentBlock(text=f"{fence}\n{text}\n{fence}\n")


def _label(text: str) -> str:
    return _MARKUP.sub(r"\\\1", one_line(text)[:200])


def _entry(task: TaskReport) -> Literal["pending", "in_progress", "completed"]:
    if task.status is TaskStatus.CLOSED:
        return "completed"
    return "in_progress" if task.status in UNDER_WAY else "pending"


def _call(task: TaskReport) -> Literal["in_progress", "completed", "failed"]:
    if task.status is TaskStatus.CLOSED:
        return "completed"
    return "failed" if task.status in SETTLED else "in_progress"
