"""The journal: the write-ahead log, the audit chain and the source of every view, in one file."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bernstein.core.decide import apply
from bernstein.core.events import Event, Record, RunStarted
from bernstein.core.state import RunState, State
from bernstein.errors import JournalLost, NoRunYet
from bernstein.journal import chain, checkpoint, codec, entries, layout
from bernstein.journal import head as signed_head
from bernstein.journal.checkpoint import Position
from bernstein.journal.disk import Disk, read
from bernstein.journal.id_table import IdTable

CHECKPOINT_EVERY = 5000

Entry = tuple[float, str, Sequence[Event]]
"""One decision: its time, its run and its events."""


class Reader:
    """Follows the journal one whole decision at a time, checking the chain as it goes."""

    def __init__(self, disk: Disk, key: bytes, position: Position | None = None) -> None:
        self.disk, self.key = disk, key
        self.position = position or Position()

    def decisions(self) -> Iterator[tuple[list[Record], list[entries.Line]]]:
        """Each decision that has been completed since the last call, decoded and as it is stored."""
        for lines in entries.decisions(self.disk, self.key, self.position):
            records = [line.record() for line in lines]
            self._advance(records, sum(len(it.raw) + 1 for it in lines), chain.claimed_head(lines[-1].raw))
            yield records, lines

    def records(self) -> Iterator[Record]:
        return (record for records, _ in self.decisions() for record in records)

    def _advance(self, records: Sequence[Record], size: int, head: bytes) -> None:
        before = self.position
        run_start = before.run_start
        if isinstance(records[0].event, RunStarted):
            run_start = replace(before, run_start=None)
        self.position = Position(before.offset + size, before.seq + len(records), head.decode(), run_start)


class Follower(Reader):
    """Keeps a state up to date with the journal, starting from the checkpoint where that still fits."""

    def __init__(self, disk: Disk, key: bytes, *, check_history: bool = False, landings: bool = True) -> None:
        """Without `landings` it opens sooner, and `state.landed` is not whole."""
        super().__init__(disk, key)
        self.state = State()
        self.digest = hashlib.sha256()
        self.checkpointed = 0
        saved = checkpoint.load(disk, key, landings=landings)
        if (
            saved
            and signed_head.is_in_log(disk, saved.position)
            and (not check_history or self._hashes_as(saved))
        ):
            self.state, self.position, self.checkpointed = saved.state, saved.position, saved.position.seq
        self.catch_up()

    @property
    def latest_run(self) -> RunState:
        if self.state.run is None:
            raise NoRunYet
        return self.state.run

    def catch_up(self) -> State:
        for records, lines in self.decisions():
            self.digest.update(b"".join(line.raw + b"\n" for line in lines))
            for record in records:
                apply(self.state, record.event, record.at)
        return self.state

    def _hashes_as(self, saved: checkpoint.Checkpoint) -> bool:
        digest, left = hashlib.sha256(), saved.position.offset
        for chunk in self.disk.chunks(layout.LOG):
            digest.update(memoryview(chunk)[:left])
            left -= len(chunk)
            if left <= 0:
                break
        if digest.hexdigest() != saved.digest:
            return False
        self.digest = digest
        return True


class Journal(Follower):
    """The writer. Only the holder of the run lock may make one."""

    def __init__(self, disk: Disk, key: bytes) -> None:
        super().__init__(disk, key, check_history=True)
        signed_head.check(disk, key, self.position.seq)
        if torn := disk.size(layout.LOG) - self.position.offset:
            disk.append(layout.TORN, read(disk, layout.LOG, last=torn) + b"\n")
            disk.truncate(layout.LOG, self.position.offset)

    async def append(self, decided: Sequence[Entry]) -> list[Record]:
        """Write decisions that `state` already reflects. After an error, this object must not be used."""
        if not self.position.seq:
            # A log with no head counts as cut, so the head has to be there first.
            signed_head.save(self.disk, self.key, self.position)
            await self.disk.sync(layout.HEAD)
        if self.disk.size(layout.LOG) != self.position.offset:
            raise JournalLost
        written: list[Record] = []
        lines = []
        for at, run, events in decided:
            records = [Record(self.position.seq + n, at, run, event) for n, event in enumerate(events, 1)]
            head, size, ids = self.position.head.encode(), 0, IdTable()
            for record in records:
                text = codec.encode(record, more=record is not records[-1], ids=ids)
                line, head = chain.seal(self.key, head, text)
                lines.append(line)
                size += len(line)
            self._advance(records, size, head)
            written += records
        data = b"".join(lines)
        self.disk.append(layout.LOG, data)
        self.digest.update(data)
        await self.disk.sync(layout.LOG)
        signed_head.save(self.disk, self.key, self.position)
        return written

    def checkpoint(self, *, closing: bool = False) -> None:
        """Call it only while `state` holds nothing that has not been appended."""
        # Saving costs as much as the run is large, so a larger run saves less often.
        size = len(self.state.run.tasks) if self.state.run else 0
        due = CHECKPOINT_EVERY // 10 if closing else max(CHECKPOINT_EVERY, size)
        if self.position.seq - self.checkpointed >= due:
            checkpoint.save(self.disk, self.key, self.position, self.digest.hexdigest(), self.state)
            self.checkpointed = self.position.seq


def verify(disk: Disk, key: bytes) -> int:
    """Check every line and the signed head, in constant memory. Returns the number of records."""
    head, count = chain.GENESIS, 0
    for count, line in enumerate(chain.whole_lines(disk.chunks(layout.LOG)), 1):
        head = chain.check(key, head, line, count)
    signed_head.check(disk, key, count)
    return count
