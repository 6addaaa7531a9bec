"""What a run needs from the user, each thing with the commands that deal with it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from bernstein.core import approvals, budget, goals
from bernstein.core.decide import merge_command
from bernstein.core.decision import blocked_by
from bernstein.core.history import is_parked
from bernstein.core.proof import is_unproven
from bernstein.core.state import RunState
from bernstein.core.statuses import SETTLED, GoalStatus, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import Card, FailureKind
from bernstein.journal import layout
from bernstein.text import command, counted, one_line

NeedKind = Literal[
    "question",
    "card",
    "failed",
    "suspended",
    "merge",
    "edits",
    "goal",
    "resume",
    "sync",
    "unproven",
    "finding",
    "caveat",
]
"""The most urgent first."""
TO_READ: tuple[NeedKind, ...] = ("unproven", "finding", "caveat")
"""These are about work that has landed. Nothing waits for them."""
MOST_CAVEATS = 3

_SYNC = "Dependencies have changed. Run `{}` to update your own."
_AND = "` and `"
_MARKED_CAVEAT = re.compile(r"(?im)^[\s>*_-]*caveats?[*_]*:[*_]*\s*(\S.*)$")
_NONE = re.compile(r"(?i)(none|nothing|n/a)\W*")
_DOUBT = re.compile(
    r"(?i)\b(mind that|note that|be aware|beware|caveat|left out|untested|unsure|not sure|i assumed|i doubt"
    r"|(i|we) (did not|didn't|could not|couldn't|was unable|have not|haven't)"
    r"|not (been )?(tested|verified|implemented|handled|covered))\b"
)


@dataclass(frozen=True)
class Action:
    command: str
    """It works as it stands, in a shell, in the repository. Words in capitals are for the user to replace."""
    purpose: str

    def __str__(self) -> str:
        return f"{self.command}  # {self.purpose}"


@dataclass(frozen=True)
class Need:
    kind: NeedKind
    task: str | None
    """None if it is about the run."""
    text: str
    actions: tuple[Action, ...]
    """The likeliest first."""
    card: str | None = None
    """The id of the card to answer."""


def needs_of(run: RunState, state: str, now: float, *, is_latest: bool = True) -> list[Need]:
    """Only the latest run can be resumed, and only its cards can be answered."""
    cards = approvals.pending(run, now) if is_latest else []
    found = [_of_card(run, card) for card in cards if card.expires_at is not None]
    waivers = {card.task: card for card in cards if card.expires_at is None}
    for task in run.tasks.values():
        if task.status is not TaskStatus.CLOSED:
            found += _of_unlanded(run, task, waivers.get(task.id), is_latest)
        elif task.queue_number:
            found += _of_landed(task, () if is_latest else ("--run", run.id))
    found += _of_run(run, state, now, is_latest)
    return by_urgency(found)


def by_urgency(needs: Sequence[Need]) -> list[Need]:
    return sorted(needs, key=lambda need: get_args(NeedKind).index(need.kind))


def sync_warning(commands: Sequence[str]) -> str:
    return _SYNC.format(_AND.join(commands))


def caveats_in(closing_words: str) -> list[str]:
    """Authors are asked to mark theirs. For one that marks none, it is the sentences that voice a doubt."""
    if marked := _MARKED_CAVEAT.findall(closing_words):
        return [one_line(it) for it in marked if not _NONE.fullmatch(it)]
    sentences = re.split(r"(?<=[.!?])\s+|\n\s*(?:\n|[-*] )", closing_words)
    return [one_line(it) for it in sentences if _DOUBT.search(it)][:MOST_CAVEATS]


def _of_card(run: RunState, card: Card) -> Need:
    has_change = card.kind in ("landing", "review", "findings") and not run.tasks[card.task].needs_no_change
    name = card.task if has_change else card.id  # A task may have several tool calls waiting.
    actions = (
        Action(command("diff", card.task), "see the change")
        if has_change
        else Action("bernstein pending", "see the whole card"),
        Action(command("approve", name), "say yes"),
        Action(command("reject", name), "say no"),
    )
    return Need("card", card.task or None, card.action, actions, card.id)


def _of_unlanded(run: RunState, task: TaskState, waiver: Card | None, is_latest: bool) -> Iterator[Need]:
    cause, reason = blocked_by(task), task.reason or task.spec.title
    checkout = Action(command("task checkout", task.id), "finish it by hand")
    if task.by_hand and (cause is FailureKind.SUSPENDED or task.status is TaskStatus.FAILED):
        if task.status is TaskStatus.FAILED:
            reason = f"taken over by {task.by_hand.by}, after {reason}"
        ways = [
            replace(checkout, purpose="print its folder"),
            Action(command("task submit", task.id), "send that through the gates"),
            *([Action(command("approve", task.id), "let it land as it is")] if waiver else []),
            Action(command("task resume", task.id), "hand it back to an agent"),
        ]
        yield Need("suspended", task.id, reason, tuple(ways), waiver.id if waiver else None)
    elif cause in (FailureKind.QUESTION, FailureKind.REFUSED):
        answer = Action(command("steer", task.id, "YOUR ANSWER"), "let its agent go on")
        yield Need("question", task.id, reason, (answer,))
    elif cause is FailureKind.SUSPENDED:
        yield Need("suspended", task.id, reason, (Action(command("task resume", task.id), "let it go on"),))
    elif task.status is TaskStatus.FAILED:
        actions = [
            Action(command("dead-letter show", task.id), "see why"),
            Action(command("dead-letter retry", task.id), "try again"),
            checkout,
            *([Action(command("approve", task.id), "let it land as it is")] if waiver else []),
        ]
        waiting = len(run.task_index.dependents(task.id))
        reason += f" ({counted(waiting, 'task')} waiting for it)" if waiting else ""
        yield Need("failed", task.id, reason, tuple(actions), waiver.id if waiver else None)
    elif not is_latest and task.refs and task.status is not TaskStatus.CANCELLED:
        onward = Action(command("task resume", task.id), "go on with the work that is kept")
        yield Need("resume", task.id, reason, (onward,))


def _of_landed(task: TaskState, in_run: Sequence[str]) -> Iterator[Need]:
    texts: list[tuple[NeedKind, str]] = []
    if is_unproven(task):
        texts.append(("unproven", "no check needs this change, and it had no review"))
    texts += [("finding", it) for it in by_file([it.described for it in task.evidence.findings])]
    if task.commit and (caveats := caveats_in(task.author_summary)):
        texts.append(("caveat", " ".join(caveats)))
    for kind, text in texts:
        actions = [Action(command("diff", task.id, flags=in_run), "read the change")] if task.commit else []
        if kind == "caveat" or not actions:
            more = command("task follow-up", task.id, "WHAT TO CHANGE", flags=in_run)
            actions.append(Action(more, "ask for more"))
        yield Need(kind, task.id, text, tuple(actions))


def by_file(findings: Sequence[str]) -> list[str]:
    """A file's findings share a line."""
    files: dict[str, list[str]] = {}
    for finding in findings:
        files.setdefault(finding.partition(":")[0], []).append(finding)
    return [first + (f" (and {len(rest)} more there)" if rest else "") for first, *rest in files.values()]


def _of_run(run: RunState, state: str, now: float, is_latest: bool) -> Iterator[Need]:
    if run.diverted:
        merge = Action(merge_command(run), "once your own changes are committed")
        yield Need("merge", None, f"the work is on {run.branch}, because {run.diverted}", (merge,))
    before, _, after = _SYNC.partition("{}")
    for warning in (it for it in run.warnings if it.startswith(before) and it.endswith(after)):
        commands = warning.removeprefix(before).removesuffix(after).split(_AND)
        actions = tuple(Action(it, "update your own packages") for it in commands)
        yield Need("sync", None, "what landed has changed the dependencies", actions)
    spent = (
        state == "running" and run.stay_open and not run.shares_agents and budget.exhausted_budget(run, now)
    )
    if spent:  # Any other run would end, and say so then.
        text, fix = f"the {spent.setting} is spent, so no more tasks start", "to go on with more money"
        flags = [f"--{spent.setting.replace('_', '-')}", f"{2 * spent.spent:.2f}"]
        if spent.setting == "daily_budget":
            text, fix, flags = f"{text} until tomorrow", "after you raise daily_budget", []
        onward = Action(command("resume", flags=["--serve", *flags]), fix)
        yield Need("resume", None, text, (Action("bernstein stop", "the work is kept"), onward))
    if state == "running" or not is_latest:
        return
    for goal in (it for it in run.goals.values() if it.status is GoalStatus.UNMET):
        source = run.plan_with(goal).source if goal.plan or goal.id not in run.sent_goals else None
        again = command("run", source) if source else command("run", flags=("--goal", "WHAT IS MISSING"))
        purpose = "check the goal again, and go on with it" if source else "plan the rest"
        yield Need("goal", None, f"the goal is not met: {goal.reason}", (Action(again, purpose),))
    if resume := _resume(run, state, now):
        yield Need("resume", None, resume[0], (resume[1],))


def _resume(run: RunState, state: str, now: float) -> tuple[str, Action] | None:
    tasks, resume = run.tasks.values(), "bernstein resume"
    unfinished = any(task.status not in SETTLED | {TaskStatus.PLANNED} for task in tasks)
    unfinished |= bool(run.unplanned or goals.due(run))
    unfinished |= any(it.status is GoalStatus.NO_VERDICT for it in run.goals.values())
    if run.shares_agents and run.target_failure and run.is_all_closed:
        log = f"{layout.FOLDER}/{layout.gate_log(run.id, 'target', 0)}"
        return f"{run.branch} fails its gates: see {log}", Action(
            resume, "after you mend it, to check it again"
        )
    if unfinished and (spent := budget.exhausted_budget(run, now)):
        text = f"the {spent.setting} is spent"
        if spent.setting == "daily_budget":
            return text, Action(resume, "tomorrow, or after you raise daily_budget")
        more = f"{resume} --{spent.setting.replace('_', '-')} {2 * spent.spent:.2f}"
        return text, Action(more, "go on with more money")
    if any(blocked_by(task) is FailureKind.BUDGET for task in tasks):
        return "a task has spent its budget", Action(resume, "after you raise task_budget; the work is kept")
    causes = {*map(blocked_by, tasks), run.target_failure.kind if unfinished and run.target_failure else None}
    if FailureKind.TARGET_RED in causes:
        when = f"after you mend {run.target}, or set quality_gates.tolerate_existing_failures"
        return f"{run.target} fails its own gates", Action(resume, f"{when}; the finished work is kept")
    for task in tasks:
        if is_parked(task) or blocked_by(task) in (FailureKind.SETUP, FailureKind.GATE_BROKEN):
            return f"{task.id}: {task.reason}", Action(resume, "after you mend the cause; the work is kept")
    if approvals.awaited(run, now) and state != "stopped":
        return "the run has stopped waiting for your answer", Action(resume, "once you have answered")
    return ("the run is not finished", Action(resume, "go on")) if unfinished or state == "stopped" else None
