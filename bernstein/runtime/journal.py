"""The journal actor: the only writer of the record during a run."""

from bernstein.core.events import RunEnded
from bernstein.journal import layout
from bernstein.journal.log import Journal
from bernstein.runtime import messages as msg
from bernstein.runtime.context import Context
from bernstein_actors import Actor


class JournalActor(Actor[msg.Load | msg.Append]):
    def __init__(self, context: Context, opened: list[Journal]) -> None:
        """`opened` holds the journal as the run's start left it. Only the first incarnation finds it there."""
        self._context = context
        self._untouched = opened.pop() if opened else None
        self._journal: Journal | None = None

    async def receive(self, message: msg.Load | msg.Append) -> None:
        world, feed = self._context.world, self._context.feed
        if isinstance(message, msg.Load):
            # A coordinator that crashed may have decided things that were never written.
            self._journal, self._untouched = self._untouched or Journal(world.disk, world.key), None
            await world.disk.sync(layout.LOG)
            feed.publish([], self._journal.position.seq)
            message.reply.resolve(self._journal.state)
        elif self._journal and not message.reply.abandoned:
            records = await self._journal.append(message.entries)
            if not message.reply.abandoned:  # While its asker waits, the state stands still.
                self._journal.checkpoint(closing=any(isinstance(it.event, RunEnded) for it in records))
            feed.publish(records, self._journal.position.seq)
            message.reply.resolve(records)
