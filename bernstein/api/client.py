"""Getting a request to the run, whether it is live in some process or not live at all."""

import contextlib
import secrets
import time
from typing import Any

import anyio
import orjson
from pydantic import ValidationError

from bernstein import agent_requests
from bernstein.core.decision import Refused, RunIsOver
from bernstein.core.events import InputEvent
from bernstein.core.requests import find_task
from bernstein.errors import BernsteinError, InputError
from bernstein.journal import codec, costs, layout
from bernstein.journal.disk import read
from bernstein.journal.id_table import IdTable
from bernstein.journal.lock import AlreadyRunning
from bernstein.runtime.control import take_request
from bernstein.runtime.project import Project
from bernstein.runtime.run import record
from bernstein_actors import ActorDied

PATIENCE = 60
POLL_SECONDS = 0.03
SEND_HOLD = "send-"
"""How the ids begin of the holds that senders take while work is on its way."""


class NoLiveRun(Refused):
    def __init__(self, message: str = "No run is live. `bernstein serve` keeps one open.") -> None:
        super().__init__(message)


def check_storable(event: InputEvent) -> None:
    """A request that the journal could not write, or could not read back, would end the run."""
    try:
        stored = orjson.loads(codec.packed({"data": event}, ids := IdTable()))
        codec.decode_event(event.type, stored["data"], ids)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
    except TypeError as error:
        raise InputError(f"Give only valid Unicode, and what JSON can hold: {error}.") from None


async def tell(project: Project, event: InputEvent) -> None:
    """For a request that only a live run can take."""
    if not await ask_live(project, event):
        raise NoLiveRun


async def submit(project: Project, event: InputEvent) -> bool:
    """Returns whether a live run took it. Otherwise it is recorded, and takes effect on `resume`."""
    if not costs.is_paid(event):
        project.latest_run()
    while True:
        if await ask_live(project, event):
            return True
        try:
            async with project.journal() as journal:
                await record(journal, event, time.time())
                if costs.is_paid(event):
                    costs.complete(project.disk)
                return False
        except AlreadyRunning:
            if not project.is_live():
                raise


async def ask_live(project: Project, event: InputEvent) -> bool:
    """False if no run is live, or it ended before it had taken the request."""
    if not project.live_run:  # Taking the run's lock has shown who we are.
        project.check_is_user()
    check_storable(event)
    if (task := getattr(event, "task", None)) and (run := project.state().run):
        find_task(run, task)  # Another process's answer would not say what kind of error this is.
    if project.live_run:
        with contextlib.suppress(RunIsOver, ActorDied):
            await take_request(project.live_run.context, event)
            return True
    return await ask_by_file(project, event.type, event) is not None


async def ask_by_file(project: Project, kind: str, data: object = None) -> dict[str, Any] | None:
    """The live run's answer, if there is such a run."""
    if not project.is_live():
        return None
    disk, name = project.disk, f"{time.time_ns()}-{secrets.token_hex(4)}"
    request, answer = f"{layout.REQUESTS}/{name}", f"{layout.ANSWERS}/{name}"
    # If we are killed, the request must not wait for some later run. A run of the first release reads `type`.
    envelope = agent_requests.envelope(kind, type=kind, data=data, expires_at=time.time() + PATIENCE)
    disk.write(request, codec.packed(envelope, IdTable()))
    try:
        with anyio.move_on_after(PATIENCE):
            while project.is_live() and not disk.size(answer):
                await anyio.sleep(POLL_SECONDS)
            return _read_answer(read(disk, answer))
        raise BernsteinError(
            f"The live run did not answer in {PATIENCE} s. Its pid is in .sdd/{layout.LOCK}."
        )
    finally:
        disk.remove(request)
        disk.remove(answer)


def _read_answer(data: bytes) -> dict[str, Any] | None:
    answer: dict[str, Any] | None = orjson.loads(data) if data else None
    if answer and "error" in answer:
        raise (InputError if answer["exit_code"] == InputError.exit_code else Refused)(answer["error"])
    return answer
