"""Following tasks that were added to a run which another process carries out."""

import contextlib
import signal
from functools import partial

import anyio
from anyio.abc import TaskStatus

from bernstein.api.event_lines import is_headline, line_for
from bernstein.api.orchestrator import Orchestrator
from bernstein.api.tasks import AddedTasks
from bernstein.api.types import UNDER_WAY
from bernstein.cli.foreground import OutputMode, run_output
from bernstein.cli.summary import show_summary
from bernstein.cli.text import one_line, say, say_json

GOES_ON = "Watch with `bernstein live`, or end the run with `bernstein stop`."


async def follow_added(orchestrator: Orchestrator, added: AddedTasks, mode: OutputMode, *, wait: bool) -> int:
    """Gives the exit code that a run of only those tasks would have. Ctrl-C ends the waiting, not the work."""
    history, error = orchestrator.history, mode.json_status
    others = [
        it for it in history.latest_run().tasks.values() if it.status in UNDER_WAY and it.id not in added.ids
    ]
    for other in (it for it in others if it.spec.alone):
        say(one_line(f"{other.id} runs alone, so nothing starts until it is over."), error=error)
    async with anyio.create_task_group() as group:
        if wait:
            await group.start(_leave_on_signal, group.cancel_scope)
            await _show_until_over(orchestrator, added, mode)
        group.cancel_scope.cancel()
    report = await history.report_on(added)
    if report.state == "running":
        say(f"The work goes on in run {report.run_id}. {GOES_ON}", error=error)
    else:
        say(error=error)
        is_whole = len(report.tasks) == len((await history.run_state(report.run_id)).tasks)
        show_summary(report, error=error, subject="Run" if is_whole else "This part of run")
    if mode.json_status:
        say_json(report)
    return report.exit_code if wait else 0


async def _leave_on_signal(scope: anyio.CancelScope, *, task_status: TaskStatus[None]) -> None:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        task_status.started()
        await anext(signals)
        scope.cancel()


async def _show_until_over(orchestrator: Orchestrator, added: AddedTasks, mode: OutputMode) -> None:
    history, shown = orchestrator.history, 0
    with run_output(mode) as (write, refresh):
        async with anyio.create_task_group() as showing:
            if refresh:
                showing.start_soon(refresh, partial(history.report_on, added))
            async with contextlib.aclosing(history.follow_added(added)) as reports:
                async for report in reports:
                    names, records = {it.id for it in report.tasks}, history.current().records
                    news = [it for it in records[shown:] if it.task in names and it.run == added.run]
                    write(
                        [line for it in news if (not refresh or is_headline(it)) and (line := line_for(it))]
                    )
                    shown = len(records)
            showing.cancel_scope.cancel()
