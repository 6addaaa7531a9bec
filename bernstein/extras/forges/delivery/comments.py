"""Reading a conversation: our own comments by their markers, and commands from people with write access."""

import contextlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass, replace

from bernstein.errors import BernsteinError
from bernstein.extras.forges.clients.forge import Forge
from bernstein.extras.forges.delivery.errors import Interrupted, for_comment
from bernstein.extras.forges.delivery.markup import Marker, digest, inert, marker_of
from bernstein.extras.forges.delivery.session import ForgeSession
from bernstein.forges.contract import Comment, ForgeError, Thread

_COMMAND = re.compile(r"\s*/bernstein(?:[ \t]+(\S+))?(?:\s+(.*))?", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class OwnComment:
    comment: Comment
    marker: Marker


def command_in(text: str) -> tuple[str, str] | None:
    """The verb and the rest. A command begins its comment, so a quoted one is none."""
    found = _COMMAND.fullmatch(text)
    return ((found[1] or "").lower().rstrip(".!,:"), (found[2] or "").strip()) if found else None


async def by_writers(forge: Forge, comments: Iterable[Comment]) -> list[Comment]:
    comments = list(comments)
    may = {user: await forge.may_write(user) for user in dict.fromkeys(it.author for it in comments)}
    return [comment for comment in comments if may[comment.author]]


@contextlib.asynccontextmanager
async def reporting_obstacle(
    session: ForgeSession, marker: Marker, put: Callable[[str, Marker], Awaitable[object]]
) -> AsyncIterator[None]:
    """So that a comment does not go on saying that an agent is at work, once an error has ended the stage."""
    try:
        yield
    except (Interrupted, ForgeError):
        raise
    except BernsteinError as error:
        said = inert(session.mask(for_comment(error)), 500)
        text = f"This is held up, and is tried again when Bernstein next looks.\n\n{said}"
        with contextlib.suppress(ForgeError):
            await put(text, marker.but(state="held", why=digest(said)[:8]))
        raise


class CommentThread:
    def __init__(
        self, session: ForgeSession, thread: Thread, comments: list[Comment], notes: list[OwnComment]
    ) -> None:
        self._session, self._thread, self.comments, self._notes = session, thread, comments, notes

    @staticmethod
    async def read(session: ForgeSession, thread: Thread) -> "CommentThread":
        me, comments = await thread.me(), await thread.comments()
        own = (comment for comment in comments if comment.author.id == me.id != "")
        notes = [OwnComment(comment, marker) for comment in own if (marker := marker_of(comment.body))]
        return CommentThread(session, thread, comments, notes)

    def notes(self, kind: str) -> list[OwnComment]:
        return [note for note in self._notes if note.marker.kind == kind]

    def note(self, kind: str) -> OwnComment | None:
        return next(reversed(self.notes(kind)), None)

    async def commands(self, verb: str) -> list[Comment]:
        """Each with what follows the verb as its text."""
        said = ((comment, command_in(comment.body)) for comment in self.comments)
        asked = [replace(comment, body=words[1]) for comment, words in said if words and words[0] == verb]
        return await by_writers((await self._session.upstream()).forge, asked)

    async def put(self, note: OwnComment | None, text: str, marker: Marker) -> OwnComment:
        """Post, or rewrite `note`. If it has this marker already, nothing is sent."""
        if note and note.marker == marker:
            return note
        body = f"{text}\n\n{marker}"
        comment = await (self._thread.edit(note.comment, body) if note else self._thread.post(body))
        await self._session.record("updated" if note else "commented", comment.url, str(marker))
        written = OwnComment(comment, marker)
        self._notes = [written if it is note else it for it in self._notes] + ([] if note else [written])
        return written
