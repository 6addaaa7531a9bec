"""A job's output on its way into the workflow's history: without keys, and within the history's limits."""

import io
from collections.abc import Callable

from bernstein.process.bridge import OutputRelay
from bernstein.process.jobs import Job
from bernstein.sandboxes.contract import Stream

MESSAGE_BYTES = 256 << 10
MOST_BYTES, MOST_PACKED_BYTES = 64 << 20, 8 << 20
"""For each attempt. Temporal ends a workflow whose history passes 50 MB."""
KEPT_OF_A_FLOOD = 768 << 10
STREAMS: tuple[Stream, ...] = ("stdout", "stderr")
PROMPT_MESSAGES = 6000
"""Until the history has this many, an agent's requests do not wait for the pause to end."""


def pause_after(messages: int) -> float:
    """A workflow takes 10,000 signals. At this pace, a job that never stops talking has those for a day."""
    return 0.1 + messages / 500


class OutputBuffer:
    def __init__(self, job: Job, scrub: Callable[[str], str]) -> None:
        self._job, self._scrub = job, scrub
        self._sinks = {stream: io.BytesIO() for stream in STREAMS}
        self._outputs = [OutputRelay(stream, bytes, self._sinks[stream]) for stream in STREAMS]
        self._held = dict.fromkeys(STREAMS, b"")
        self._skipped = dict.fromkeys(STREAMS, 0)
        self._sent = 0
        self.packed = 0
        """How much the messages so far have added to the history."""

    def collect(self, *, last: bool = False) -> list[tuple[Stream, str]]:
        """The pieces to send, each small enough for a message. It blocks."""
        for output in self._outputs:
            while output.pass_on(self._job) and last:
                pass
            if last:
                output.finish()
        return [(stream, piece) for stream in STREAMS for piece in self._pieces(stream, last)]

    def _pieces(self, stream: Stream, last: bool) -> list[str]:
        sink = self._sinks[stream]
        data, self._held[stream] = self._held[stream] + sink.getvalue(), b""
        sink.seek(0)
        sink.truncate()
        room = min(MOST_BYTES - self._sent, MOST_PACKED_BYTES - self.packed)
        if self._skipped[stream] or len(data) > max(room, KEPT_OF_A_FLOOD if last else 0):
            # From here on only the end is kept, which is where an agent's result and a gate's verdict are.
            kept = data if len(data) <= KEPT_OF_A_FLOOD else data[-KEPT_OF_A_FLOOD:].partition(b"\n")[2]
            self._skipped[stream] += len(data) - len(kept)
            if not last:
                self._held[stream] = kept
                return []
            data = b"[%d bytes of output were skipped]\n%s" % (self._skipped[stream], kept)
        self._sent += len(data)
        text = "\n".join(map(self._scrub, data.decode(errors="replace").split("\n")))
        return [text[start : start + MESSAGE_BYTES] for start in range(0, len(text), MESSAGE_BYTES)]
