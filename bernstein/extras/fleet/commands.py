"""`fleet`: several repositories at a glance, with the one that needs attention first."""

import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import anyio
import click
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from bernstein.api.orchestrator import Orchestrator
from bernstein.api.types import WITH_AGENT, Card, Report, TaskStatus
from bernstein.cli.common import json_option
from bernstein.cli.foreground import OutputMode
from bernstein.cli.text import columns, counted, duration, money, one_line, say, say_json
from bernstein.errors import BernsteinError, InputError, NoRunYet

REFRESH_SECONDS = 1
# The most pressing first.
_STATES = {
    "needs you": "bold magenta",
    "broken": "bold red",
    "killed": "bold red",
    "paused": "bold yellow",
    "failed": "red",
    "failing": "red",
    "stopped": "yellow",
    "running": "cyan",
    "succeeded": "green",
    "no run": "dim",
}
_HEADINGS = ["Repository", "State", "Landed", "Agents", "Cost", "Age", "What"]


@dataclass(frozen=True)
class RepositoryStatus:
    path: str
    state: str
    what: str = ""
    run_id: str | None = None
    landed: int = 0
    tasks: int = 0
    agents: int = 0
    cost_usd: float | None = None
    started_at: float | None = None


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--once", is_flag=True, help="Print the table and exit, as it does without a terminal.")
@json_option
def fleet(paths: tuple[Path, ...], once: bool, as_json: bool) -> None:
    """Watch the latest run of each repository, with the one that needs attention first.

    Each of PATHS is a repository, or a folder that has repositories in it. By default it is this folder.
    """
    places = list(dict.fromkeys(it.resolve() for path in paths or [Path()] for it in _repositories(path)))
    anyio.run(_show, places, as_json, once or not OutputMode().has_terminal)


def _repositories(path: Path) -> list[Path]:
    if not path.is_dir():
        raise InputError(f"{path} is not a folder. Name repositories, or folders that have them.")
    inside = [] if (path / ".git").exists() else sorted(it.parent for it in path.glob("*/.git"))
    return inside or [path]


async def _show(places: Sequence[Path], as_json: bool, once: bool) -> None:
    async with AsyncExitStack() as stack:
        opened: dict[Path, Orchestrator] = {}

        async def status_of(place: Path) -> RepositoryStatus:
            try:
                if place not in opened:
                    opened[place] = await stack.enter_async_context(Orchestrator(place))
                return await _status_of(opened[place])
            except NoRunYet:
                return RepositoryStatus(str(place), "no run")
            except (BernsteinError, OSError) as error:
                return RepositoryStatus(str(place), "broken", str(error))

        async def read_all() -> list[RepositoryStatus]:
            found = {it.path: it for it in [await status_of(place) for place in places]}
            return sorted(
                found.values(), key=lambda it: (list(_STATES).index(it.state), -(it.started_at or 0))
            )

        if as_json:
            say_json(await read_all())
        elif once:
            say("\n".join(columns([_HEADINGS, *_rows(await read_all())], "")))
        else:
            with Live(console=Console(highlight=False), auto_refresh=False) as live:
                while True:
                    began = time.thread_time()
                    live.update(_table(await read_all(), live.console.width), refresh=True)
                    await anyio.sleep(max(REFRESH_SECONDS, 10 * (time.thread_time() - began)))


async def _status_of(orchestrator: Orchestrator) -> RepositoryStatus:
    report = await orchestrator.history.report()
    return RepositoryStatus(
        str(orchestrator.root),
        *_most_pressing(report, orchestrator.approvals.pending()),
        run_id=report.run_id,
        landed=report.landed_count,
        tasks=sum(not it.skipped for it in report.tasks),
        agents=report.count(*WITH_AGENT),
        cost_usd=report.cost_usd,
        started_at=report.started_at,
    )


def _most_pressing(report: Report, cards: list[Card]) -> tuple[str, str]:
    live = report.state == "running"
    if cards:
        return "needs you", f"{counted(len(cards), 'card')}: {cards[0].action}"
    if asking := [task for task in report.tasks if task.waits_for_user]:
        return "needs you", f"{asking[0].id}: {asking[0].reason}"
    if report.was_killed:
        return "killed", "`bernstein resume` takes it up"
    if report.paused and live:
        return "paused", "; ".join(report.paused.values())
    if failed := [task for task in report.tasks if task.status is TaskStatus.FAILED]:
        return "failing" if live else report.state, f"{failed[0].id}: {failed[0].reason}"
    return report.state, report.name if live else report.reason or report.name


def _rows(found: Sequence[RepositoryStatus]) -> list[list[str]]:
    names = [Path(it.path).name for it in found]
    return [
        [
            name if names.count(name) == 1 else "/".join(Path(it.path).parts[-2:]),
            it.state,
            *(
                [
                    f"{it.landed}/{it.tasks}",
                    str(it.agents or ""),
                    money(it.cost_usd),
                    duration(time.time() - it.started_at),
                ]
                if it.started_at
                else [""] * 4
            ),
            it.what,
        ]
        for name, it in zip(names, found, strict=True)
    ]


def _table(found: Sequence[RepositoryStatus], width: int) -> Table:
    table = Table(box=None, pad_edge=False, expand=True, header_style="bold dim")
    for name in _HEADINGS[:-1]:
        table.add_column(
            name, no_wrap=True, max_width=width // 4, justify="left" if name in _HEADINGS[:2] else "right"
        )
    table.add_column(_HEADINGS[-1], no_wrap=True, ratio=1)
    for row in _rows(found):
        table.add_row(
            *(Text(one_line(text), _STATES[text] if index == 1 else "") for index, text in enumerate(row))
        )
    return table
