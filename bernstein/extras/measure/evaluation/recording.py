"""What agents did, taken from a run's record, and a shell script that does it again."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import orjson

from bernstein.config.model import AgentChoice, ModelPolicy, Price, Review, Settings
from bernstein.config.permissions import Permissions
from bernstein.core import events as ev
from bernstein.core.state import RunState
from bernstein.core.values import FailureKind
from bernstein.extras.measure.evaluation.repositories import CaseRepository
from bernstein.extras.measure.evaluation.results import RecordedAttempt, Trial
from bernstein.plan.model import Plan
from bernstein.plan.write import dump_plan
from bernstein.testing.scripted_agent import NO_SCRIPT, Script, write_agent

_MARKED = {FailureKind.QUESTION: "QUESTION", FailureKind.REFUSED: "REFUSED"}
# The pipeline finds these for itself, from the files that the agent leaves.
_FOUND_AGAIN = (None, FailureKind.NO_CHANGE, FailureKind.UNRESOLVED, *_MARKED)
_APPLY = "git reset -q --hard && git clean -fdq && git apply --3way --whitespace=nowarn"


async def recorded_attempts(
    run: RunState, records: Sequence[ev.Record], repo: CaseRepository
) -> list[RecordedAttempt]:
    """Work is saved whole, so an attempt's last session stands for any that were interrupted before it."""
    recording: dict[tuple[str, str, int], RecordedAttempt] = {}
    for ended in (it.event for it in records if isinstance(it.event, ev.AgentEnded)):
        session = run.sessions[ended.session]
        key = ended.task, session.role(run.tasks[ended.task].spec), session.attempt
        work = ended.work or ended.unresolved
        recording[key] = RecordedAttempt(
            task=ended.task,
            role=key[1],
            attempt=session.attempt,
            patch=await repo.patch(work.base, work.commit) if work else "",
            reply=_reply(ended),
            failure=ended.failure.kind if ended.failure else None,
            message=ended.failure.message if ended.failure else "",
        )
    return list(recording.values())


def _reply(ended: ev.AgentEnded) -> str:
    """The journal shortens a reply, so the part that was acted on is written out again."""
    said = ended.summary.partition("BERNSTEIN:")[0].rstrip("`*")
    if ended.verdict:
        verdict = ended.verdict
        return orjson.dumps(
            {"verdict": verdict.decision, "reason": verdict.text, "accepts": verdict.accepts}
        ).decode()
    if ended.work and ended.work.unchanged:
        return f"BERNSTEIN:UNCHANGED {ended.summary}"
    if ended.work and ended.work.dispute:
        return f"{said}\nBERNSTEIN:DISPUTE {ended.work.dispute}"
    if ended.subtasks:
        return f"{said}\nBERNSTEIN:SUBTASKS\n{dump_plan(Plan(name='subtasks', tasks=ended.subtasks))}"
    if ended.failure and ended.failure.kind in _MARKED:
        return f"{said}\nBERNSTEIN:{_MARKED[ended.failure.kind]} {ended.failure.message.partition(': ')[2]}"
    return said


def replaying(folder: Path, recording: Sequence[RecordedAttempt], settings: Settings) -> Settings:
    """The settings, with the script in place of every agent. Gates, checks and retries stay as they are."""
    folder.mkdir(exist_ok=True)
    scripts = []
    for number, made in enumerate(recording):
        crashes = made.failure not in _FOUND_AGAIN
        patch, reply = folder / f"{number}.patch", folder / f"{number}.reply"
        patch.write_bytes(made.patch.encode())
        reply.write_bytes((made.message if crashes else made.reply).encode() + b"\n")
        commands = f"{_APPLY} {shlex.quote(str(patch))} || exit 1\n" if made.patch else ""
        commands += f"cat {shlex.quote(str(reply))}" + (" >&2; exit 1" if crashes else "")
        scripts.append(Script(commands, made.task, made.attempt, made.role))

    # Where there were two reviewers, the last to speak decided.
    reviewed = any(made.role == "reviewer" for made in recording)
    reviewers = (AgentChoice(model="reviewer"),) if reviewed else ()
    sandbox, plain = settings.sandbox, Settings()
    if sandbox.in_use:
        sandbox = sandbox.model_copy(update={"read_only": (*sandbox.read_only, str(folder))})
    return settings.model_copy(
        update={
            name: getattr(plain, name)
            for name in ("effort", "roles", "fallback", "planner", "routing", "cluster")
        }
        | {
            "cli": "generic",
            "model": "recorded",
            "generic": write_agent(folder, scripts),
            "prices": {"generic": Price(input=0, output=0)},  # Or a budget could not be counted.
            "permissions": Permissions(private_data=settings.permissions.private_data),
            "model_policy": ModelPolicy(),
            "review": Review(mode=settings.review.in_force if reviewed else "off", reviewers=reviewers),
            "knowledge": settings.knowledge.model_copy(update={"summarizer": None}),
            "sandbox": sandbox,
        }
    )


def as_it_was(kind: FailureKind, reason: str, attempts: int, recorded: Trial) -> tuple[FailureKind, str]:
    """A script only exits. That its agent had timed out, or run out of money, is known from the recording."""
    last = recorded.takes[-1].failure if recorded.takes else None
    crashed = kind is FailureKind.AGENT_ERROR and attempts == recorded.attempts and recorded.failure is last
    cut_short = NO_SCRIPT in reason and recorded.failure is FailureKind.BUDGET
    if recorded.failure and (crashed or cut_short):
        return recorded.failure, recorded.reason or reason
    return kind, reason
