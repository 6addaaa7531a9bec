"""The heading and the rows of tasks. Words from a run enter only through `plain` and `cell`, as text."""

import math
from collections import Counter
from collections.abc import Sequence

from rich.text import Text

from bernstein.api.types import TO_READ, Report, TaskReport, TaskStatus
from bernstein.cli.summary import (
    LOOKS,
    activity_of,
    asks_you,
    need_line,
    outcome_of,
    spent_on,
    state_of,
    totals_of,
    why_of,
)
from bernstein.extras.tui.watching import WatchedRun
from bernstein.text import clean, counted, duration, money, one_line

RUN_STYLES = {"running": "cyan", "succeeded": "green", "failed": "red", "stopped": "yellow"}
_BARS = "▁▂▃▄▅▆▇█"


def plain(text: str, style: str = "") -> Text:
    return Text.assemble((clean(text).expandtabs(4), style))


def cell(text: str, width: int, style: str = "", *, right: bool = False) -> Text:
    shown = plain(one_line(text[:2000]), style)
    shown.truncate(max(width, 1), overflow="ellipsis")
    shown.align("right" if right else "left", max(width, 1))
    return shown


def sparkline(spending: Sequence[tuple[float, float]], start: float, seconds: float, width: int) -> str:
    """What was spent in each equal part of the run."""
    parts = [0.0] * width
    seconds = max([seconds, *(at - start for at, _ in spending)])  # A run's seconds leave out its stops.
    for at, dollars in spending:
        parts[max(0, min(width - 1, int((at - start) / (seconds or 1) * width)))] += dollars
    most = max(parts) or 1
    return "".join(_BARS[math.ceil(part / most * (len(_BARS) - 1))] for part in parts)


def heading(watch: WatchedRun, width: int) -> list[Text]:
    if (report := watch.report) is None:
        return [
            plain("No run yet.", "bold"),
            plain("Press n to send a task, or start `bernstein run`.", "dim"),
        ]
    # A question has the colour of a card, as in the rows.
    counts = Counter(TaskStatus.PENDING_APPROVAL if asks_you(it) else it.status for it in report.tasks)
    spent = "cost unknown" if report.cost_usd is None else money(report.cost_usd)
    cost = spent + (f" of {money(report.budget_usd)}" if report.budget_usd else "")
    spark = sparkline(watch.history.spending, report.started_at, report.seconds, min(24, max(4, width // 7)))
    right = Text.assemble((spark, "yellow"), " ", (cost, "bold"))
    state = outcome_of(report)
    left = Text.assemble(
        (f" {state.removeprefix('is ')} ", f"bold reverse {RUN_STYLES.get(state, 'yellow')}"),
        " ",
        plain(one_line(report.name)[:200], "bold"),
        plain(
            one_line(f"→ {report.branch} · {report.run_id}{' (earlier)' * watch.is_earlier}").join(" " * 2),
            "dim",
        ),
    )
    left.truncate(max(1, width - right.cell_len - 1), overflow="ellipsis", pad=True)
    said = " " + " · ".join([*totals_of(report), f"{len(report.queue)} queued", duration(report.seconds)])
    lines = [left + " " + right, _bar(counts, max(4, width - len(said))) + said]
    return lines + [cell(text, width, style) for text, style in _alerts(watch, report)[:2]]


def _bar(counts: Counter[TaskStatus], width: int) -> Text:
    bar, so_far, total = Text(), 0, counts.total()
    for status in sorted(LOOKS, key=lambda it: it is not TaskStatus.CLOSED):
        so_far += counts[status]
        style = LOOKS[status][1].replace("default", "dim")
        bar.append("━" * (math.ceil(width * so_far / (total or 1)) - len(bar)), style)
    return bar + plain("━" * (width - len(bar)), "dim")


def _alerts(watch: WatchedRun, report: Report) -> list[tuple[str, str]]:
    alerts = []
    if cards := watch.cards:
        alerts.append((f"Press a to answer {counted(len(cards), 'card')}: {cards[0].action}", "bold magenta"))
    if others := [it for it in report.needs_you if it.kind not in ("card", *TO_READ)]:
        alerts.append((f"Needs you ({len(others)}; press 0): {need_line(others[0])}", "bold magenta"))
    alerts += [(f"On {report.branch} itself, {it}", "yellow") for it in report.running_gates if not it.task]
    alerts += [(f"Paused: {reason}", "bold yellow") for reason in report.paused.values()]
    for goal in watch.goals[-3:]:
        if goal.error or (goal.planning == "planning" and watch.is_live):
            alerts.append(
                (f"Goal not planned: {goal.error}", "red")
                if goal.error
                else (f"Planning: {goal.text}", "cyan")
            )
    why = None if watch.is_live else why_of(report)
    return alerts + ([(f"Why: {why}", "yellow")] if why else [])


class Columns:
    def __init__(self, tasks: Sequence[TaskReport], width: int) -> None:
        self._name = max(4, min(width // 5, max((len(task.id) for task in tasks), default=0)))
        self._agent = 18 if width >= 100 else 0
        self._rest = width - self._name - self._agent - (32 if self._agent else 31)

    def heading(self) -> Text:
        return self._row("Task", ("State", ""), "Agent", "Time", "Cost", ("Activity", ""))

    def row(self, task: TaskReport, queue: list[str]) -> Text:
        return self._row(task.id, state_of(task), *spent_on(task), activity_of(task, queue))

    def _row(
        self,
        name: str,
        state: tuple[str, str],
        agent: str,
        seconds: str,
        cost: str,
        activity: tuple[str, str],
    ) -> Text:
        cells = [
            cell(name, self._name) + " ",
            cell(state[0], 12, state[1]),
            *([cell(agent, self._agent)] if self._agent else []),
            cell(seconds, 6, right=True),
            cell(cost, 7, right=True),
            Text(" ") + cell(activity[0], self._rest, activity[1]),
        ]
        return Text(" ").join(cells)
