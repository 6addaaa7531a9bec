"""Answering an agent's hook, and checking that none of its tool calls went round it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import anyio.to_thread

from bernstein import agent_requests
from bernstein.adapters import contract as agent
from bernstein.adapters import hook_program
from bernstein.core import events as ev
from bernstein.core.cards import fingerprint
from bernstein.core.values import Failure, FailureKind
from bernstein.extras.permissions import cards, paths
from bernstein.extras.permissions.actions import UNKNOWN, LookUp, Place
from bernstein.extras.permissions.bypass_detector import HookBypassDetector
from bernstein.extras.permissions.calls import Call, read_call
from bernstein.extras.permissions.judge import Answer, Judge, Verdict
from bernstein.extras.permissions.remote import ReportedDisk
from bernstein.runtime.context import Context
from bernstein.runtime.ports import Job, World
from bernstein.runtime.session.launch import waiting_allowance
from bernstein.runtime.session.requests import Request, serve
from bernstein.runtime.session.stream import Stream

LONGEST_SHOWN = 4000
"""A call that is longer cannot be put on a card, as the user would approve what they had not seen."""
_BREACH = (
    "it made a tool call that the permission hook had not allowed, so nothing of it lands. "
    "See whether its own settings turn hooks off or approve tools unasked"
)
_ADVICE = "Do not try to get round this. Go on without it if you can, and say what you could not do."


@dataclass(frozen=True)
class Asking:
    """The run that records refusals and shows cards. A planner has none."""

    context: Context
    task: str


@dataclass(frozen=True)
class _Judged:
    call: Call
    verdict: Verdict
    place: Place
    paths: paths.AgentPaths

    def answered(self, answer: Answer, rule: str) -> "_Judged":
        return replace(self, verdict=replace(self.verdict, answer=answer, rule=rule))


class ToolCallApprover:
    """What must outlive the orchestrator is noted with the job."""

    def __init__(
        self, world: World, name: str, job: Job, files: Sequence[str], asking: Asking | None = None
    ) -> None:
        self._world, self._name, self._job, self._asking = world, name, job, asking
        self._signals, self._terms = world.jobs.signals(name), job.note["guard"]
        self._files, self._bypass_detector = files, HookBypassDetector(job)
        self._held: dict[str, _Judged] = {}
        self._knows_its_cards = False
        """Not at first: an orchestrator before this one may have left some."""
        self._stream: Stream | None = None
        self.has_news = True
        """A card may have been answered since the last look."""
        self._answers: dict[str, bool] = {}
        self.waited: float = job.note.get("waited", 0.0)
        self.last_asked: float = job.note.get("last_asked", 0.0)

    async def serve(self) -> None:
        """For an agent that can ask for nothing else."""
        await serve(self._signals, {hook_program.KIND: self.answer})

    async def answer(self, number: str, request: Request) -> Request | None:
        now = self._world.now()
        asked_at = self._signals.modified(agent_requests.ASK + number) or now
        self.waited += max(0, now - max(asked_at, self.last_asked, self._job.note["began"]))
        self.last_asked = now
        if not self._job.alive:
            return {"error": "The agent has ended."}
        subject = fingerprint(request)
        name = f"{number[:40]}-{subject[:12]}"  # An answer is for this very call.
        if name not in self._held:
            if not (where := paths.current(self._terms, self._world.jobs.folder(self._name))):
                return {"error": "The run does not know where this agent works."}
            # What a sandbox or a worker has on its disk, only the hook can see.
            disk = ReportedDisk(request["seen"])
            look_up = disk if self._terms["bridged"] else hook_program.look_up
            judged = await anyio.to_thread.run_sync(
                self._judged, request, where, look_up, abandon_on_cancel=True
            )
            if request.get("masked"):
                judged = judged.answered("deny", "it holds what looks like a key, which stays on the worker")
            elif disk.is_too_much:
                judged = judged.answered("deny", "it names too many files to look up")
            elif disk.missing:
                return {"look_up": list(disk.missing)}
            elif judged.verdict.answer == "ask" and (why := self._cannot_ask(judged.call)):
                judged = judged.answered("deny", f"{judged.verdict.rule}, and {why}")
            if judged.verdict.answer != "ask":
                return await self._reply(name, judged)
            self._held[name] = judged
            await self._hold(name, subject, judged)
        return await self._once_answered(name)

    def _judged(self, request: Request, where: paths.AgentPaths, look_up: LookUp) -> _Judged:
        place = Place.of(where, self._files, look_up)
        call = read_call(request["tool"], request["arguments"], request["cwd"], place)
        judge = Judge(
            self._world.settings.permissions,
            place,
            earned=self._job.note.get("earned", False),
            read_only=self._terms["read_only"],
        )
        shown = self._world.redact(call.shown.replace(UNKNOWN, "?"))
        # A card has one line for it, where a comment would seem to cover the command after it.
        call = replace(call, shown=shown.strip().replace("\n", " ⏎ "))
        return _Judged(call, judge(call.actions), place, where)

    def _cannot_ask(self, call: Call) -> str | None:
        if self._asking is None:
            return "nobody can be asked here"
        if len(call.shown) > LONGEST_SHOWN:
            return f"a call of more than {LONGEST_SHOWN} characters cannot be shown for approval"
        if self._job.note.get("unanswered"):
            return "nobody answered the last time"
        settings = self._world.settings
        spent = self.waited + settings.timeouts.approval > waiting_allowance(settings)
        return "this agent has waited too long already" if spent else None

    async def _hold(self, name: str, subject: str, judged: _Judged) -> None:
        assert self._asking
        redact, call, verdict, place = self._world.redact, judged.call, judged.verdict, judged.place
        said = self._stream.said[-1] if self._stream and self._stream.said else ""
        reach = cards.blast_radius(call.actions, place, judged.paths)
        held = ev.ToolCallHeld(
            self._asking.task,
            self._name,
            name,
            subject,
            action=call.shown,
            reason=redact(call.reason or said)[:1000],
            blast_radius=redact(f"{reach} (held by {verdict.rule})")[:2000],
            way_back=cards.way_back(call.actions, place),
        )
        await self._asking.context.submit(held)  # After a restart it is refused, and the first card stands.
        self._remark(f"waits for approval ({verdict.rule}): {call.shown}")
        self.has_news = True

    async def close_stale_cards(self) -> None:
        """Those whose request has gone, as it does with a lost worker. An answer to one would do nothing."""
        if not self._asking or (self._knows_its_cards and all(map(self._is_awaited, self._held))):
            return
        context, self._knows_its_cards = self._asking.context, True
        self._held = {name: it for name, it in self._held.items() if self._is_awaited(name)}
        for card in await context.read_run(lambda run: list(run.cards.values())):
            if card.session == self._name and card.call and not self._is_awaited(card.call):
                note = "The agent no longer waits for it."
                await context.submit(ev.Answered(card.task, False, card.digest, note, "bernstein"))

    def _is_awaited(self, call: str) -> bool:
        return self._signals.modified(agent_requests.ASK + call.rpartition("-")[0]) is not None

    async def _once_answered(self, name: str) -> Request | None:
        assert self._asking
        context = self._asking.context
        if self.has_news:
            self.has_news = False
            self._answers = await context.read_run(lambda run: dict(run.sessions[self._name].answers))
        if name not in self._answers:
            return None
        judged = self._held.pop(name)
        if self._answers[name]:
            return await self._reply(name, judged.answered("allow", ""))
        note = await context.read_run(lambda run: run.sessions[self._name].answer_notes.get(name))
        if note is None:
            self._job.annotate(unanswered=True)
        why = "nobody answered in time" if note is None else f"rejected by the user: {note}".rstrip(": ")
        return await self._reply(name, judged.answered("deny", why))

    async def _reply(self, name: str, judged: _Judged) -> Request:
        call, verdict = judged.call, judged.verdict
        times = {"waited": self.waited, "last_asked": self.last_asked}
        if verdict.answer == "allow":
            self._job.annotate(allowed=self._bypass_detector.with_one_more(judged.paths.start), **times)
            return {"allow": True}
        action = call.shown[:500]
        self._job.annotate(denied=f"{action[:200]} ({verdict.rule})", **times)
        if self._asking:
            event = ev.ToolCallDenied(self._asking.task, self._name, name, action, verdict.rule)
            await self._asking.context.submit(event)
        self._remark(f"denied ({verdict.rule}): {action}")
        advice = _ADVICE
        if verdict.rule.startswith("unclear"):
            advice = "Write it plainly, with no variable or substitution for a program, path or host."
        elif verdict.rule.startswith("sensitive") and any(part.within for part in verdict.parts):
            advice = "That folder holds such a file. Name other files, or a narrower folder."
        return {"error": f"Denied ({verdict.rule}). {advice}"}

    def _remark(self, text: str) -> None:
        if self._stream:
            self._stream.remark(text)

    def follow(self, parser: agent.Parser, transcript: str) -> Stream:
        self._stream = Stream(self._world, self._job, parser, transcript, self._bypass_detector.around)
        return self._stream

    @property
    def breach(self) -> str | None:
        return _BREACH if self._bypass_detector.saw_too_many else None

    def judged_end(self, ended: ev.AgentEnded) -> ev.AgentEnded:
        """Work that is withheld stays under its ref, but no later attempt goes on from it."""
        withheld = replace(ended, work=None, unresolved=None, subtasks=(), verdict=None, conversation=None)
        if breach := self.breach:
            kept = ended.work or ended.unresolved
            failure = Failure(FailureKind.SETUP, breach + (f". Its work is at {kept.ref}" if kept else ""))
            return replace(withheld, failure=failure, trouble=None, interrupted=False)
        no_change = ended.failure is not None and ended.failure.kind is FailureKind.NO_CHANGE
        if self._world.settings.permissions.in_force == "plan" and not self._terms["read_only"]:
            message = f"mode plan lets nothing change. `bernstein logs {ended.task}` shows what it would do"
            finished = no_change or not (ended.failure or ended.interrupted)
            return replace(withheld, failure=Failure(FailureKind.SETUP, message)) if finished else withheld
        if no_change and (denied := self._job.note.get("denied")):
            return replace(
                ended, failure=Failure(FailureKind.SETUP, f"it changed nothing, and was denied: {denied}")
            )
        return ended
