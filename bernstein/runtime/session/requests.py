"""Answering what a live agent asks through its signal folder. `bernstein.agent_requests` is the other end."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import orjson

from bernstein import agent_requests
from bernstein.core import events as ev
from bernstein.core.values import PromptInput
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.knowledge import facts
from bernstein.runtime.context import Context
from bernstein.runtime.ports import Signals
from bernstein.runtime.session.brief import Brief
from bernstein.runtime.session.recall import may_read

MOST_AT_ONCE = 50
MOST_FACTS_SHOWN = 30

Request = dict[str, Any]
Handler = Callable[[str, Request], Awaitable[Request | None]]
"""Given a request and its id, it returns the reply, or None to be asked again later."""


async def serve(signals: Signals, handlers: Mapping[str, Handler]) -> None:
    """A request goes only once it is answered, so a restart in between answers it again."""
    waiting = [name for name in signals.names() if name.startswith(agent_requests.ASK)]
    for name in waiting[:MOST_AT_ONCE]:
        number = name.removeprefix(agent_requests.ASK)
        if (reply := await _answer(handlers, number, signals.read(name) or "")) is not None:
            signals.put(agent_requests.REPLY + number[:100], orjson.dumps(reply).decode())
            signals.take(name)


async def _answer(handlers: Mapping[str, Handler], number: str, text: str) -> Request | None:
    try:
        request = orjson.loads(text)
        if request.get("version", 1) > agent_requests.FORMAT_VERSION:
            raise BernsteinError(
                "That request is from a newer Bernstein than the run. Stop and resume the run."
            )
        return await handlers[request["kind"]](number, request)
    except (ValueError, KeyError, TypeError, AttributeError):
        return {"error": "The run cannot read that request."}
    except BernsteinError as error:
        return {"error": str(error)}


class RequestServer:
    def __init__(self, context: Context, brief: Brief, **others: Handler) -> None:
        self._context, self._brief = context, brief
        self._signals = context.world.jobs.signals(brief.session.id)
        self._handlers: dict[str, Handler] = {
            "publish": self._publish,
            "lookup": self._lookup,
            "skill": self._skill,
            **others,
        }

    async def serve(self) -> None:
        await serve(self._signals, self._handlers)

    async def _publish(self, number: str, request: Request) -> Request:
        redact = self._context.world.redact
        text, tags = facts.checked(redact(request["text"]), map(redact, request["tags"]))
        (refusal,) = await self._context.submit(ev.FactPublished(self._brief.task.id, text, tags))
        if refusal:
            raise refusal
        return {"text": "Published."}

    async def _lookup(self, number: str, request: Request) -> Request:
        brief, tags = self._brief, facts.normalised(request["tags"])
        found = await self._context.read_state(lambda state: facts.tagged(state.facts.values(), tags))
        found = [fact for fact in found if may_read(self._context.world, brief, fact.trust)][
            :MOST_FACTS_SHOWN
        ]
        await self._note([PromptInput("fact", fact.hash, fact.trust) for fact in found])
        return {"text": "\n".join(map(facts.described, found)) or "There is no such fact."}

    async def _skill(self, number: str, request: Request) -> Request:
        skills = self._context.world.skills
        skill = skills.get(request["name"].strip().lower())
        if skill is None:
            raise InputError(f"There is no such skill. There are: {', '.join(skills)}.")
        await self._note(
            [PromptInput("skill", skill.name, "workspace" if skill.from_project else "operator")]
        )
        return {"text": skill.body}

    async def _note(self, inputs: list[PromptInput]) -> None:
        if inputs:
            await self._context.submit(
                ev.InputsAdded(self._brief.task.id, self._brief.session.id, tuple(inputs))
            )
