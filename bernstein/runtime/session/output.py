"""An agent's output as it comes: parsed into events, summed up, priced, and kept as a redacted transcript."""

import glob
import os
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from operator import add

import anyio.lowlevel
import anyio.to_thread

from bernstein.adapters import contract as agent
from bernstein.core.agent_reports import Usage
from bernstein.core.values import Route, SavedConversation
from bernstein.extension import SessionWatcher
from bernstein.journal.transcript import formatted
from bernstein.process.jobs import REQUEUED
from bernstein.process.tail import Lines
from bernstein.runtime.ports import Job, World
from bernstein.runtime.prompts.sections import bullets, join
from bernstein.text import clip

LONGEST_TRANSCRIPT = 8 << 20
LONGEST_ENTRY = 4000
LONGEST_CYCLE = 3
MOST_SEARCHES = 50
"""For a CLI's own log. It is never found if the agent runs on another machine."""


class AgentOutput:
    def __init__(
        self, world: World, job: Job, route: Route, transcript: str, resumed: SavedConversation | None = None
    ) -> None:
        self._world, self._job, self._transcript = world, job, transcript
        self.route, self.resumed, self._adapter = route, resumed, world.adapter(route.cli)
        self._parser = self._adapter.parser(resumed.usage if resumed else Usage())
        log = world.credentials.account(self._adapter.profile).log
        self._log = _UsageLog(log) if log else None
        self._priced: tuple[list[Usage], Usage] = [], Usage()
        self._stdout, self._stderr = Lines(), Lines()
        self._entries: list[str] = []
        self._written = 0
        self._calls: deque[str] = deque(maxlen=world.settings.max_repeats * LONGEST_CYCLE)
        world.disk.remove(transcript)  # After an adoption, the output is read again from the top.

        self.watchers: Sequence[SessionWatcher] = ()
        self.conversation: str | None = None
        self.model: str | None = None
        self.usage = Usage()
        self.lost: list[Usage] = []
        """What the agent had used at each start that was lost, before its job was queued again."""
        self.result: str | None = None
        self.trouble: agent.Trouble | None = None
        self.trouble_came_last = False
        self.looping_on: str | None = None
        self.said: deque[str] = deque(maxlen=12)
        self._did: deque[str] = deque(maxlen=30)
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

    async def priced_usage(self) -> Usage:
        """Of every start, in dollars where that can be known. It is the CLI's own figure, where it gives one."""
        if self._log and self.conversation:
            self._parse(await anyio.to_thread.run_sync(self._log.new_lines, self.conversation), [])
        if (parts := [*self.lost, self.usage]) != self._priced[0]:
            self._priced = parts, reduce(add, [await self._with_cost(part) for part in parts])
        return self._priced[1]

    async def _with_cost(self, usage: Usage) -> Usage:
        if usage.cost_usd is not None or not (usage.tokens or self._world.settings.prices):
            return usage
        return replace(usage, cost_usd=await self._world.price(self.route, self.model, usage))

    def summary(self) -> str:
        """What a fresh conversation needs of one whose context is full. Its work is in the worktree already."""
        parts = {
            "What it said, oldest first": [clip(it, 600) for it in self.said],
            "What it did last": self._did,
        }
        return join(*(f"{title}:\n{bullets(items)}" for title, items in parts.items() if items))

    def remark(self, text: str) -> None:
        self._enter("note", text)
        self._save()

    def _parse(self, out: list[bytes], err: list[bytes]) -> None:
        for line in out:
            if line == REQUEUED and self._job.queued_until:
                self.lost.append(self.usage)
                self._parser, self.usage = self._adapter.parser(Usage()), Usage()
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
            if False in [watcher.accepts(event) for watcher in self.watchers]:
                continue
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
            if 0 < period * repeats <= len(calls) and calls[-period:] * repeats == calls[-period * repeats :]:
                self.looping_on = shown

    def _enter(self, kind: str, text: str, *, always: bool = False) -> None:
        if self._written > LONGEST_TRANSCRIPT * (2 if always else 1) or not text.strip():
            return
        # Cut generously first and exactly last, so that no cut can leave half of a key unrecognised.
        text = clip(self._world.redact(clip(text, 16 * LONGEST_ENTRY)), LONGEST_ENTRY).strip()
        self._entries.append(formatted(now := self._world.now(), kind, text))
        self._written += len(self._entries[-1])
        self.last_words.append(text)
        if kind in ("says", "tool"):
            (self.said if kind == "says" else self._did).append(text if kind == "says" else text[:200])
        if self._written > LONGEST_TRANSCRIPT and not always:
            self._entries.append(
                formatted(now, "note", "the transcript is full: only results and errors follow")
            )

    def _save(self) -> None:
        if self._entries:
            self._world.disk.append(self._transcript, "".join(self._entries).encode(errors="replace"))
            self._entries.clear()


class _UsageLog:
    """The log that a CLI keeps for itself, where only that names its model and its tokens so far."""

    def __init__(self, pattern: str) -> None:
        self._pattern, self._searches = pattern, 0
        self._path: str | None = None
        self._offset, self._lines = 0, Lines()

    def new_lines(self, conversation: str) -> list[bytes]:
        """It blocks. Unlike a job's output the file is the user's, so it is only ever read."""
        if self._path is None and self._searches < MOST_SEARCHES:
            self._searches += 1
            found = glob.iglob(self._pattern.replace("{conversation}", glob.escape(conversation)))
            with suppress(ValueError):
                self._path = next(found, None)
        if self._path is None or not os.path.isfile(self._path):
            return []
        with suppress(OSError), open(self._path, "rb") as file:
            file.seek(self._offset)
            data = file.read()
            self._offset += len(data)
            return self._lines.feed(data)
        return []
