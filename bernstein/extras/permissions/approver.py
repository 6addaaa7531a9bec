"""Answering an agent's hook, and checking that none of its tool calls went round it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import anyio.to_thread

from bernstein import agent_requests
from bernstein.adapters import hook_program
from bernstein.adapters.contract import AgentEvent, ToolResult, Trouble
from bernstein.core import events as ev
from bernstein.core.agent_reports import AgentErrorKind
from bernstein.core.state import State
from bernstein.core.values import Failure, FailureKind, fingerprint
from bernstein.extension import SessionWatcher
from bernstein.extras.permissions import cards
from bernstein.extras.permissions.actions import UNKNOWN, LookUp, Place
from bernstein.extras.permissions.calls import ParsedCall, read_call
from bernstein.extras.permissions.policy import Behavior, PermissionDecision, PermissionPolicy
from bernstein.extras.permissions.remote import ReportedDisk
from bernstein.extras.permissions.sensitive import files_at
from bernstein.plan.model import UNTRUSTED
from bernstein.process.note import AgentPaths
from bernstein.runtime.file_requests import Handler, Json
from bernstein.runtime.session.watchdog import RunningAgent, without_work

PART = "permissions"
LONGEST_SHOWN = 4000
"""A call that is longer cannot be put on a card, as the user would approve what they had not seen."""
_BYPASSED = (
    "it made a tool call that the permission hook had not allowed, so nothing of it lands. "
    "See whether its own settings turn hooks off or approve tools unasked"
)
_ADVICE = "Do not try to get round this. Go on without it if you can, and say what you could not do."


@dataclass
class _Noted:
    """What must outlive the orchestrator, so it is kept with the job."""

    earned: bool | None = None
    """Whether its role had earned more rules when it began."""
    allowed: dict[str, int] = field(default_factory=dict)
    """Calls, for each start of the agent. What a lost worker was allowed does not cover the next one's."""
    denied: str = ""
    unanswered: bool = False
    waited: float = 0.0
    last_asked: float = 0.0


@dataclass(frozen=True)
class _DecidedCall:
    call: ParsedCall
    decision: PermissionDecision
    place: Place
    paths: AgentPaths

    def answered(self, behavior: Behavior, rule: str) -> "_DecidedCall":
        return replace(self, decision=replace(self.decision, behavior=behavior, rule=rule))


class ToolCallApprover(SessionWatcher):
    """Only a task's agent has a context, and so a run that records refusals and shows cards."""

    urgent = True

    def __init__(self, agent: RunningAgent, files: Sequence[str]) -> None:
        assert agent.job.note.hook
        self._agent, self._world, self._name, self._job = agent, agent.world, agent.name, agent.job
        self._context, self._hook, self._files = agent.context, agent.job.note.hook, files
        self._signals = agent.world.jobs.signals(agent.name)
        self._noted = agent.job.note.part(PART, _Noted)
        self.waited, self.waited_until = self._noted.waited, self._noted.last_asked
        self._ran: Counter[str] = Counter()
        self._held: dict[str, _DecidedCall] = {}
        self._knows_its_cards = False
        """Not at first: an orchestrator before this one may have left some."""
        self._answers: dict[str, bool] = {}
        self._answers_as_of = -1

    @staticmethod
    async def of(agent: RunningAgent) -> "ToolCallApprover":
        approver = ToolCallApprover(agent, await files_at(agent.world, agent.job.note.base))
        if agent.context and approver._noted.earned is None and agent.world.settings.permissions.earned.allow:
            approver._noted.earned = await agent.context.read_state(approver._has_earned_more)
            approver._save()
        return approver

    def _has_earned_more(self, state: State) -> bool:
        """A role's record says nothing of what a stranger's text could make it do."""
        assert state.run
        task = state.run.tasks[self._agent.task]
        if any(trust in UNTRUSTED for trust in (task.trust, *(it.trust for it in self._job.note.inputs))):
            return False
        role = state.run.sessions[self._name].role(task.spec)
        return state.streaks.get(role, 0) >= self._world.settings.permissions.earned.after

    def _save(self) -> None:
        self._noted.waited, self._noted.last_asked = self.waited, self.waited_until
        self._job.annotate(self._job.note.with_part(PART, self._noted))

    def requests(self) -> Mapping[str, Handler]:
        return {hook_program.KIND: self._answer}

    async def _answer(self, number: str, request: Json) -> Json | None:
        now = self._world.now()
        asked_at = self._signals.modified(agent_requests.ASK + number) or now
        self.waited += max(0, now - max(asked_at, self.waited_until, self._job.note.began))
        self.waited_until = now
        if not self._job.alive:
            return {"error": "The agent has ended."}
        subject = fingerprint(request)
        name = f"{number[:40]}-{subject[:12]}"  # An answer is for this very call.
        if name not in self._held:
            if not (where := self._hook.current_paths(self._world.jobs.folder(self._name))):
                return {"error": "The run does not know where this agent works."}
            # What a sandbox or a worker has on its disk, only the hook can see.
            disk = ReportedDisk(request["seen"])
            look_up = disk if self._hook.bridged else hook_program.look_up
            decided = await anyio.to_thread.run_sync(
                self._decide, request, where, look_up, abandon_on_cancel=True
            )
            if request.get("masked"):
                decided = decided.answered(
                    "deny", "it holds what looks like a key, which stays on the worker"
                )
            elif disk.is_too_much:
                decided = decided.answered("deny", "it names too many files to look up")
            elif disk.missing:
                return {"look_up": list(disk.missing)}
            elif decided.decision.behavior == "ask" and (why := self._cannot_ask(decided.call)):
                decided = decided.answered("deny", f"{decided.decision.rule}, and {why}")
            if decided.decision.behavior != "ask":
                return await self._reply(name, decided)
            self._held[name] = decided
            await self._hold(name, subject, decided)
        return await self._once_answered(name)

    def _decide(self, request: Json, where: AgentPaths, look_up: LookUp) -> _DecidedCall:
        place = Place.of(where, self._files, look_up)
        call = read_call(request["tool"], request["arguments"], request["cwd"], place)
        policy = PermissionPolicy(
            self._world.settings.permissions,
            place,
            earned=bool(self._noted.earned),
            read_only=self._hook.read_only,
        )
        shown = self._world.redact(call.shown.replace(UNKNOWN, "?"))
        # A card has one line for it, where a comment would seem to cover the command after it.
        call = replace(call, shown=shown.strip().replace("\n", " ⏎ "))
        return _DecidedCall(call, policy(call.actions), place, where)

    def _cannot_ask(self, call: ParsedCall) -> str | None:
        if self._context is None:
            return "nobody can be asked here"
        if len(call.shown) > LONGEST_SHOWN:
            return f"a call of more than {LONGEST_SHOWN} characters cannot be shown for approval"
        if self._noted.unanswered:
            return "nobody answered the last time"
        settings = self._world.settings
        spent = self.waited + settings.timeouts.approval > settings.waiting_allowance()
        return "this agent has waited too long already" if spent else None

    async def _hold(self, name: str, subject: str, decided: _DecidedCall) -> None:
        assert self._context
        redact, call, decision, place = self._world.redact, decided.call, decided.decision, decided.place
        said = next(reversed(self._agent.output.said), "")
        reach = cards.blast_radius(call.actions, place, decided.paths)
        held = ev.ToolCallHeld(
            self._agent.task,
            self._name,
            name,
            subject,
            action=call.shown,
            reason=redact(call.reason or said)[:1000],
            blast_radius=redact(f"{reach} (held by {decision.rule})")[:2000],
            way_back=cards.way_back(call.actions, place),
        )
        await self._context.submit(held)  # After a restart it is refused, and the first card stands.
        self._agent.output.remark(f"waits for approval ({decision.rule}): {call.shown}")

    async def poll(self) -> None:
        """Closes the cards whose request has gone, as with a lost worker. An answer to one would do nothing."""
        if not self._context or (self._knows_its_cards and all(map(self._is_awaited, self._held))):
            return
        context, self._knows_its_cards = self._context, True
        self._held = {name: it for name, it in self._held.items() if self._is_awaited(name)}
        for card in await context.read_run(lambda run: list(run.cards.values())):
            if card.session == self._name and card.call and not self._is_awaited(card.call):
                note = "The agent no longer waits for it."
                await context.submit(ev.Answered(card.task, False, card.digest, note, "bernstein"))

    def _is_awaited(self, call: str) -> bool:
        return self._signals.modified(agent_requests.ASK + call.rpartition("-")[0]) is not None

    async def _once_answered(self, name: str) -> Json | None:
        assert self._context
        context = self._context
        if self._answers_as_of != context.feed.last:  # A card may have been answered since.
            self._answers_as_of = context.feed.last
            self._answers = await context.read_run(lambda run: dict(run.sessions[self._name].answers))
        if name not in self._answers:
            return None
        decided = self._held.pop(name)
        if self._answers[name]:
            return await self._reply(name, decided.answered("allow", ""))
        note = await context.read_run(lambda run: run.sessions[self._name].answer_notes.get(name))
        if note is None:
            self._noted.unanswered = True
        why = "nobody answered in time" if note is None else f"rejected by the user: {note}".rstrip(": ")
        return await self._reply(name, decided.answered("deny", why))

    async def _reply(self, name: str, decided: _DecidedCall) -> Json:
        call, decision = decided.call, decided.decision
        if decision.behavior == "allow":
            allowed, start = self._noted.allowed, str(decided.paths.start)
            allowed[start] = allowed.get(start, 0) + 1
            self._save()
            return {"allow": True}
        action = call.shown[:500]
        self._noted.denied = f"{action[:200]} ({decision.rule})"
        self._save()
        if self._context:
            event = ev.ToolCallDenied(self._agent.task, self._name, name, action, decision.rule)
            await self._context.submit(event)
        self._agent.output.remark(f"denied ({decision.rule}): {action}")
        advice = _ADVICE
        if decision.rule.startswith("unclear"):
            advice = "Write it plainly, with no variable or substitution for a program, path or host."
        elif decision.rule.startswith("sensitive") and any(part.within for part in decision.parts):
            advice = "That folder holds such a file. Name other files, or a narrower folder."
        return {"error": f"Denied ({decision.rule}). {advice}"}

    def accepts(self, event: AgentEvent) -> bool:
        """Some CLIs skip a hook in silence, so the calls that an agent reports are counted."""
        if isinstance(event, ToolResult) and event.ran:
            start = str(len(self._agent.output.lost))
            self._ran[start] += 1
            if self._ran[start] > self._noted.allowed.get(start, 0):
                self.violation = _BYPASSED
        # The CLI reports our refusals as if its own settings had made them.
        refusal = isinstance(event, Trouble) and event.kind is AgentErrorKind.PERMISSION_DENIED
        return not (refusal and self._noted.denied)

    def amend(self, ended: ev.AgentEnded) -> ev.AgentEnded:
        withheld = without_work(ended)
        no_change = ended.failure is not None and ended.failure.kind is FailureKind.NO_CHANGE
        if self._world.settings.permissions.in_force == "plan" and not self._hook.read_only:
            message = f"mode plan lets nothing change. `bernstein logs {ended.task}` shows what it would do"
            finished = no_change or not (ended.failure or ended.interrupted)
            return replace(withheld, failure=Failure(FailureKind.SETUP, message)) if finished else withheld
        if no_change and (denied := self._noted.denied):
            return replace(
                ended, failure=Failure(FailureKind.SETUP, f"it changed nothing, and was denied: {denied}")
            )
        return ended
