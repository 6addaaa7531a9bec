"""The live view in a terminal."""

import contextlib
import time
from collections.abc import Awaitable, Callable
from functools import partial

import anyio
import anyio.to_thread
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from bernstein.api.types import Report, TaskReport, TaskStatus
from bernstein.cli.summary import activity_of, spent_on, state_of, style_of, target_checks, totals_of, urgency
from bernstein.cli.text import duration, money, one_line

REFRESH_SECONDS = 0.25


class LiveView:
    def __init__(self, *, error: bool) -> None:
        self._console = Console(stderr=error, highlight=False)
        self._live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def __enter__(self) -> "LiveView":
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):  # The terminal may have been closed.
            self._live.stop()

    def say(self, lines: list[str]) -> None:
        for line in lines:
            clock, _, text = line.partition(" ")
            first, *rest = Text(text, style_of(line)).wrap(
                self._console, max(self._console.width - len(clock) - 1, 10)
            )
            rows = [
                Text.assemble((clock, "dim"), " ", first),
                *(Text(" " * (len(clock) + 1)) + row for row in rest),
            ]
            with contextlib.suppress(OSError):
                self._console.print(Text("\n").join(rows))

    async def keep_fresh(self, status: Callable[[], Awaitable[Report]]) -> None:
        """Returns when the run is over."""
        while True:
            began = time.perf_counter()
            report = await status()
            if report.state != "running":
                return
            picture = draw(report, self._console.width, self._console.height)
            busy = time.perf_counter() - began
            # In a thread, since a terminal that has been paused blocks whoever writes to it.
            await anyio.to_thread.run_sync(partial(self._live.update, picture, refresh=True))
            await anyio.sleep(max(REFRESH_SECONDS, 10 * busy))


def draw(report: Report, width: int, height: int) -> RenderableType:
    footer = [
        _line(f"Merge queue: {' → '.join(report.queue[:20]) or 'empty'}", "yellow" if report.queue else "dim")
    ]
    footer += [_line(f"Paused: {reason}", "bold yellow") for reason in report.paused.values()]
    footer += [_line(it, "yellow") for it in target_checks(report)]
    room = max(3, height - len(footer) - 6)
    chosen = {task.id for task in sorted(report.tasks, key=urgency)[:room]}
    if hidden := len(report.tasks) - len(chosen):
        footer.insert(0, _line(f"… and {hidden} more", "dim"))
    return Group(
        Text(),
        _table([task for task in report.tasks if task.id in chosen], report.queue, width),
        *footer,
        _progress(report),
    )


def _table(tasks: list[TaskReport], queue: list[str], width: int) -> Table:
    priced = any(task.cost_usd for task in tasks)
    table = Table(box=None, pad_edge=False, expand=True, header_style="bold dim")
    if several := any(task.repo for task in tasks):
        table.add_column("Repo", no_wrap=True, max_width=width // 8)
    table.add_column("Task", no_wrap=True, max_width=width // 5)
    table.add_column("State", no_wrap=True, min_width=len("verifying #2"))
    table.add_column("Agent", no_wrap=True, max_width=width // 5)
    table.add_column("Time", justify="right", no_wrap=True, min_width=4)
    if priced:
        table.add_column("Cost", justify="right", no_wrap=True, min_width=5)
    table.add_column("Activity", no_wrap=True, ratio=1)
    for task in tasks:
        agent, seconds, cost = spent_on(task)
        spent = map(_line, (agent, seconds, cost) if priced else (agent, seconds))
        repo = [_line(task.repo or "")] * several
        table.add_row(*repo, _line(task.id), _line(*state_of(task)), *spent, _line(*activity_of(task, queue)))
    return table


def _progress(report: Report) -> Table:
    cost = money(report.cost_usd) + (f" of {money(report.budget_usd)}" if report.budget_usd else "")
    row = Table.grid(padding=(0, 2), expand=True)
    row.add_column(ratio=1)
    row.add_column(no_wrap=True)
    bar = ProgressBar(len(report.tasks), report.count(TaskStatus.CLOSED), complete_style="green")
    row.add_row(bar, " · ".join([*totals_of(report), duration(report.seconds), f"cost {cost}"]))
    return row


def _line(text: str, style: str = "") -> Text:
    return Text(one_line(text), style, no_wrap=True, overflow="ellipsis")
