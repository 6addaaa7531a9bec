"""An agent's output as it comes: parsed into events, summed up, and kept as a redacted transcript."""

import time
from collections import deque
from collections.abc import Callable, Iterable

import anyio.lowlevel

from bernstein.adapters import contract as agent
from bernstein.core.judging import clip
from bernstein.core.usage import Usage
from bernstein.process.jobs import AFRESH
from bernstein.process.tail import Lines
from bernstein.runtime.ports import Job, World

LONGEST_TRANSCRIPT = 8 << 20
LONGEST_ENTRY = 4000
LONGEST_CYCLE = 3


class Stream:
    def __init__(
        self,
        world: World,
        job: Job,
        parser: agent.Parser,
        transcript: str,
        wrap: Callable[[agent.Parser], agent.Parser] = lambda parser: parser,
    ) -> None:
        """`wrap` is given the parser of each start of the agent."""
        self._world, self._job, self._parser, self._transcript = world, job, wrap(parser), transcript
        self._wrap = wrap
        self._stdout, self._stderr = Lines(), Lines()
        self._entries: list[str] = []
        self._written = 0
        self._calls: deque[str] = deque(maxlen=world.settings.max_repeats * LONGEST_CYCLE)
        world.disk.remove(transcript)  # After an adoption, the output is read again from the top.

        self.conversation: str | None = None
        self.model: str | None = None
        self.usage = Usage()
        self.lost: list[Usage] = []
        """What the agent had used on each worker that lost it."""
        self.result: str | None = None
        self.trouble: agent.Trouble | None = None
        self.trouble_came_last = False
        self.looping_on: str | None = None
        self.said: deque[str] = deque(maxlen=12)
        self.did: deque[str] = deque(maxlen=30)
        self.last_words: deque[str] = deque(maxlen=40)

    async def pump(self) -> bool:
        """Read all that is new. Returns whether there was any."""
        anything = False
        while True:
            out, err = self._job.read("stdout"), self._job.read("stderr")
            if not out and not err:
                return anything
            anything = True
            self._parse(self._stdout.feed(out), self._stderr.feed(err))
            await anyio.lowlevel.checkpoint()

    async def finish(self, code: int | None) -> None:
        await self.pump()
        self._parse(self._stdout.finish(), self._stderr.finish())
        self._take(self._parser.exited(code))
        self._save()

    def read_log(self, lines: list[bytes]) -> None:
        self._parse(lines, [])

    def remark(self, text: str) -> None:
        self._enter("note", text)
        self._save()

    def _parse(self, out: list[bytes], err: list[bytes]) -> None:
        for line in out:
            if line == AFRESH and (cli := self._job.note.get("restarts_as")):
                self.lost.append(self.usage)
                self._parser, self.usage = self._wrap(self._world.adapter(cli).parser(Usage())), Usage()
                self.result = self.trouble = None
                self.trouble_came_last = False
                self._calls.clear()
                self.conversation = None
            else:
                self._take(self._parser.stdout(line))
        for line in err:
            events = list(self._parser.stderr(line))
            self._take(events)
            if not events and line.strip():
                self._enter("stderr", line.decode(errors="replace"))
        self._save()

    def _take(self, events: Iterable[agent.AgentEvent]) -> None:
        for event in events:
            match event:
                case agent.Began(conversation, model):
                    self.conversation, self.model = conversation or self.conversation, model or self.model
                case agent.Text(text):
                    self._enter("says", text)
                case agent.ToolCall(name, detail, signature):
                    # It is at work again, so neither an earlier result nor an earlier error was the end.
                    self.result = self.trouble = None
                    self._enter("tool", f"{name} {detail}")
                    self._count(f"{name} {signature}", f"{name} {detail}")
                case agent.ToolResult(text):
                    self._enter("output", text)
                case agent.Compacting():
                    self._enter("compacts", "its conversation")
                case agent.Used(usage):
                    self.usage = usage
                case agent.Result(text):
                    self.result, self.trouble_came_last = text, False
                    self._enter("result", text, always=True)
                case agent.Trouble(kind, message):
                    self.trouble, self.trouble_came_last = event, True
                    self._enter("error", f"{kind}: {message}", always=True)

    def _count(self, signature: str, shown: str) -> None:
        self._calls.append(signature)
        repeats, calls = self._world.settings.max_repeats, list(self._calls)
        for period in range(1, LONGEST_CYCLE + 1):
            if (
                repeats
                and calls[-period:] * repeats == calls[-period * repeats :]
                and len(calls) >= period * repeats
            ):
                self.looping_on = shown

    def _enter(self, kind: str, text: str, *, always: bool = False) -> None:
        if self._written > LONGEST_TRANSCRIPT * (2 if always else 1) or not text.strip():
            return
        # Cut generously first and exactly last, so that no cut can leave half of a key unrecognised.
        text = clip(self._world.redact(clip(text, 16 * LONGEST_ENTRY)), LONGEST_ENTRY).strip()
        stamp = time.strftime("%H:%M:%S", time.localtime(self._world.now()))
        self._entries.append(f"{stamp} {kind:<8} " + text.replace("\n", "\n" + " " * 18) + "\n")
        self._written += len(self._entries[-1])
        self.last_words.append(text)
        if kind in ("says", "tool"):
            (self.said if kind == "says" else self.did).append(text if kind == "says" else text[:200])
        if self._written > LONGEST_TRANSCRIPT and not always:
            self._entries.append(f"{stamp} note     the transcript is full: only results and errors follow\n")

    def _save(self) -> None:
        if self._entries:
            self._world.disk.append(self._transcript, "".join(self._entries).encode(errors="replace"))
            self._entries.clear()
