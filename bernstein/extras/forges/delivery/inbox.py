"""`/bernstein` commands that a webhook told of.

A delivery only wakes us: who wrote what is read again from the forge. It waits in a file, since the forge wants
its answer at once, and the journal may be locked for as long as a planner takes.
"""

import contextlib
import time
import traceback
from collections.abc import Callable
from dataclasses import asdict, dataclass

import anyio
import orjson

from bernstein.api.orchestrator import Orchestrator
from bernstein.errors import BernsteinError
from bernstein.extras.forges.clients.forge import Pull
from bernstein.extras.forges.delivery import issues
from bernstein.extras.forges.delivery.autofix import fix
from bernstein.extras.forges.delivery.comments import CommentThread, by_writers, command_in
from bernstein.extras.forges.delivery.errors import Interrupted, for_comment, is_transient
from bernstein.extras.forges.delivery.markup import Marker, inert
from bernstein.extras.forges.delivery.pulls import PullOptions, our_marker
from bernstein.extras.forges.delivery.review_comments import follow_up
from bernstein.extras.forges.delivery.session import ForgeSession, StageResult, open_forge_session
from bernstein.extras.forges.publishing import Busy, publishing_of
from bernstein.journal import layout
from bernstein.journal.codec import NewerFormat
from bernstein.journal.disk import Folder, read
from bernstein.journal.lock import AlreadyRunning

FORMAT_VERSION = 1
MOST_WAITING = 500
MOST_REMEMBERED = 5000
RETRY_SECONDS = 30
PATIENCE = 86400
_WAITING, _DONE = f"{layout.WEBHOOKS}/waiting", f"{layout.WEBHOOKS}/done"
_HELP = (
    "On an issue, the commands are `/bernstein plan` and `/bernstein approve`. "
    "On an open pull request that Bernstein opened, they are `/bernstein revise` with what should change, "
    "and `/bernstein fix`."
)


@dataclass(frozen=True)
class QueuedCommand:
    number: int
    on_pull: bool
    comment: int
    at: float

    @property
    def file(self) -> str:
        return f"{self.comment:020d}.json"


class Inbox:
    def __init__(self, orchestrator: Orchestrator, say: Callable[[str], None]) -> None:
        self._orchestrator, self._say = orchestrator, say
        self._disk = Folder(orchestrator.root / layout.FOLDER)
        self._news = anyio.Event()

    async def add(self, queued: QueuedCommand) -> bool:
        """False for a comment that we have heard of before. It returns once the command would survive a crash."""
        disk, name = self._disk, f"{_WAITING}/{queued.file}"
        if disk.size(name) or disk.size(f"{_DONE}/{queued.file}"):
            return False
        if len(disk.names(_WAITING)) >= MOST_WAITING:
            raise Busy(f"{MOST_WAITING} commands are waiting. Deliver this one again later.")
        disk.create()
        disk.write(name, orjson.dumps({"version": FORMAT_VERSION, **asdict(queued)}))
        await disk.sync(name)
        self._news.set()
        return True

    async def keep_working(self) -> None:
        while True:
            self._news = anyio.Event()
            is_empty = await self.work()
            with anyio.move_on_after(None if is_empty else RETRY_SECONDS):
                await self._news.wait()

    async def work(self) -> bool:
        """Take each command that waits, and return whether none has to be tried again."""
        is_empty, disk = True, self._disk
        for file in disk.names(_WAITING):
            data = read(disk, f"{_WAITING}/{file}")
            try:
                queued = _read_queued(data)
            except NewerFormat as error:
                self._say(f"{_WAITING}/{file} goes on waiting. {error}")
                continue
            if queued and not await self._take(queued):
                is_empty = False
                continue
            disk.write(f"{_DONE}/{file}", data)
            disk.remove(f"{_WAITING}/{file}")
        for file in disk.names(_DONE)[:-MOST_REMEMBERED]:
            disk.remove(f"{_DONE}/{file}")
        return is_empty

    async def _take(self, queued: QueuedCommand) -> bool:
        try:
            async with open_forge_session(self._orchestrator, say=self._say) as session:
                self._say((await run_command(session, queued)).text)
        except BernsteinError as error:
            self._say(f"Comment {queued.comment}: {error}")
            return not is_transient(error) or time.time() - queued.at > PATIENCE
        except Exception:  # One command must not hold up those behind it, now or after a restart.
            self._say(f"Comment {queued.comment} met a bug, and is dropped.\n{traceback.format_exc()}")
        return True


def _read_queued(data: bytes) -> QueuedCommand | None:
    with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError):
        fields = orjson.loads(data)
        if (version := fields.pop("version")) > FORMAT_VERSION:
            raise NewerFormat(f"inbox format {version}")
        return QueuedCommand(**fields)
    return None


async def run_command(session: ForgeSession, queued: QueuedCommand) -> StageResult:
    forge = (await session.upstream()).forge
    pull = await forge.pull(queued.number) if queued.on_pull else None
    if queued.on_pull and pull is None:
        return StageResult(f"Comment {queued.comment} is on a pull request from a fork, and is ignored.")
    thread = forge.conversation(pull) if pull else forge.issue(queued.number)
    conversation = await CommentThread.read(session, thread)
    said = await by_writers(forge, (it for it in conversation.comments if it.id == str(queued.comment)))
    if not (command := said and command_in(said[0].body)):
        return StageResult(
            f"Comment {queued.comment} is no command from someone with write access, and is ignored."
        )

    async def answer(text: str, state: str) -> None:
        earlier = next(
            (it for it in conversation.notes("answer") if it.marker["to"] == str(queued.comment)), None
        )
        if earlier or state != "done":
            await conversation.put(
                earlier, text, Marker("answer", {"to": str(queued.comment), "state": state})
            )

    try:
        outcome = await _stage(session, queued, pull, command[0])
    except BernsteinError as error:
        if isinstance(error, Busy | AlreadyRunning):
            await answer("This waits until the repository's latest run is over.", "waiting")
        elif not is_transient(error):
            what = (
                "was stopped"
                if isinstance(error, Interrupted)
                else f"failed: {inert(session.mask(for_comment(error)), 500)}"
            )
            await answer(f"This command {what}", "failed")
        raise
    await (answer("This command has been carried out.", "done") if outcome else answer(_HELP, "unknown"))
    return outcome or StageResult(f"Comment {queued.comment} is not a command that applies there.")


async def _stage(
    session: ForgeSession, queued: QueuedCommand, pull: Pull | None, verb: str
) -> StageResult | None:
    if pull is None:
        return (
            await issues.advance(session, queued.number, PullOptions())
            if verb in ("plan", "approve")
            else None
        )
    stage = {"revise": follow_up, "fix": fix}.get(verb)
    if not (stage and pull.state == "open" and await our_marker((await session.upstream()).forge, pull)):
        return None
    with await publishing_of(session.orchestrator).lock_forge():
        return await stage(session, pull)
