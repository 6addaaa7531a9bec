"""Answering the requests that other processes leave as files: an agent in its signal folder, a command in `.sdd/`.

A request is a JSON object with a `version`, a `kind` and fields of its own. A reply that refuses has `error` and
`exit_code`. `bernstein.agent_requests` and `bernstein.api.client` are the other ends.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import orjson

from bernstein import agent_requests
from bernstein.errors import BernsteinError
from bernstein.runtime.ports import Signals

MOST_AT_ONCE = 50

Json = dict[str, Any]
Handler = Callable[[str, Json], Awaitable[Json | None]]
"""Given a request's id and the request, it returns the reply, or None if there is none yet."""


async def answer(handlers: Mapping[str, Handler], name: str, text: str | bytes) -> Json | None:
    try:
        request = orjson.loads(text)
        if request.get("version", 1) > agent_requests.FORMAT_VERSION:
            raise BernsteinError(
                "That request is from a newer Bernstein than the run. Stop and resume the run."
            )
        return await handlers[request["kind"]](name, request)
    except (ValueError, KeyError, TypeError, AttributeError):
        return {"error": "The run cannot read that request. Is it the same version?", "exit_code": 1}
    except BernsteinError as error:
        return {"error": str(error), "exit_code": error.exit_code}


async def serve(signals: Signals, handlers: Mapping[str, Handler]) -> None:
    """An agent's request goes only once it is answered, so a restart in between answers it again."""
    waiting = [file for file in signals.names() if file.startswith(agent_requests.ASK)]
    for file in waiting[:MOST_AT_ONCE]:
        name = file.removeprefix(agent_requests.ASK)
        if (reply := await answer(handlers, name, signals.read(file) or "")) is not None:
            signals.put(agent_requests.REPLY + name[:100], orjson.dumps(reply).decode())
            signals.take(file)
