"""The words that the bot says. Whatever an agent may have written stays on one line, after a label of ours."""

import shlex
import socket
from pathlib import Path

from bernstein.api.history import Recap
from bernstein.api.types import Card, Need, Report, RunState, how_many_landed, unproven_first
from bernstein.cli.summary import NEED_SECTIONS, headline, need_line, outcome_of, state_of, urgency, why_of
from bernstein.cli.tasks import drawn
from bernstein.extras.chat.service import Message
from bernstein.text import money, one_line

_COMMANDS = {
    "goal TEXT": "plan it and run it",
    "answer TASK TEXT": "answer its agent, or steer it",
    "approve CARD [NOTE]": "say yes to a card",
    "reject CARD [NOTE]": "with a note, an agent tries again",
    "diff TASK": "show its change",
    "recap [RUN]": "what needs you, and what landed",
    "stop": "stop the run, and keep its work",
    "handoff": "go on in a terminal",
}


def usage(prefix: str, title: str = "Commands") -> Message:
    return Message(title, "\n".join(f"{prefix}{name}: {about}" for name, about in _COMMANDS.items()))


def status(report: Report, run: RunState) -> Message:
    lines = [f"Planning: {it.text}" for it in run.goals.values() if it.planning == "planning"]
    if report.tasks:
        lines.append(f"Work: {report.name}")
        lines.append(f"{how_many_landed(report.tasks, report.branch)}, cost {money(report.cost_usd)}")
    lines += [f"Why: {why}"] if (why := why_of(report)) else []
    lines += [f"Paused: {it}" for it in report.paused.values()]
    lines += [f"[{state_of(it)[0]}] {it.id}: {it.title}" for it in sorted(report.tasks, key=urgency)[:100]]
    return Message(f"Run {run.id}: {outcome_of(report)}", _joined(lines) or "No tasks yet.")


def card(card: Card, prefix: str) -> Message:
    hints = [f"See the change: {prefix}diff {card.task}"] * (card.kind in ("landing", "review", "findings"))
    hints.append(f"Reject with a note: {prefix}reject {card.id} NOTE")
    return Message(f"Card {card.id} waits for you", f"{drawn(card)}\n\n{_joined(hints)}", card.digest)


def closed(shown: Message, outcome: str, by: str) -> Message:
    body = shown.body.partition("\n\n")[0] + (
        f"\n\n{outcome.capitalize()} by {one_line(by)[:60]}" if by else ""
    )
    return Message(f"Card {shown.card[:8]}: {outcome}", body)


def question(need: Need, prefix: str) -> Message:
    return Message(
        "An agent asks you", _joined([need_line(need), "", f"{prefix}answer {need.task} YOUR ANSWER"])
    )


def recap(account: Recap) -> Message:
    lines = [headline(account), *([f"Why: {why}"] if (why := why_of(account)) else [])]
    for heading, kinds, _ in NEED_SECTIONS:
        if needs := [it for it in account.needs_you if it.kind in kinds]:
            lines += ["", f"{heading}:"]
            lines += [f"- {need_line(it)}" + (f" (card {it.card})" if it.card else "") for it in needs]
    lines.append("")
    for task in unproven_first(account.tasks):
        proof = f" (proof: {task.proof_in_words})" if task.proof else ""
        lines.append(f"[{state_of(task)[0]}] {task.id}: {task.title}{proof}")
        lines += [f"- No change: {task.answer}"] if task.answer else []
    return Message(f"Recap of run {account.run_id}", _joined(lines))


def handoff(root: Path, report: Report | None) -> Message:
    """It has no token of `bernstein handoff`, with which anyone in the channel could become an operator."""
    lines = [
        f"# On {socket.gethostname()}:",
        f"cd {shlex.quote(str(root))}",
        *(report.next if report else ()),
    ]
    if report and report.state == "running":
        lines.append("bernstein handoff emit  # or open it in a browser")
    return Message("Go on in a terminal", _joined(lines))


def _joined(lines: list[str]) -> str:
    return "\n".join(map(one_line, lines))
