"""`trace`."""

import shutil
from pathlib import Path

import click
import orjson

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import OUTPUT_FILE, in_repository, json_option
from bernstein.cli.text import clean, columns, say, say_json
from bernstein.extras.measure.bench import tables
from bernstein.extras.measure.bench.advice import advice_for
from bernstein.extras.measure.bench.figures import figures_of
from bernstein.extras.measure.bench.page import trace_page
from bernstein.extras.measure.bench.sketch import KEY, sketch
from bernstein.extras.measure.bench.timeline import Timeline, chrome_trace
from bernstein.extras.measure.bench.tracing import current_timeline


@click.command()
@click.argument("run", default="latest")
@json_option
@click.option("--html", type=OUTPUT_FILE, help="Write a page with the timeline.")
@click.option("--chrome", type=OUTPUT_FILE, help="Write a trace for Perfetto or chrome://tracing.")
def trace(run: str, as_json: bool, html: Path | None, chrome: Path | None) -> None:
    """Draw the agents, gates and landings of RUN, and say where its time went and what would shorten it.

    RUN is a run's id, or any part of it that is unique, or a task of it. By default it is the latest, even if still live.
    """
    timeline = recorded_timeline(run)
    figures = figures_of(timeline)
    advice = advice_for(timeline, figures)
    if as_json:
        say_json(timeline.document() | {"figures": figures, "advice": advice})
    else:
        say(tables.run_summary(timeline, figures))
        if figures.makespan:
            say("\n".join(["", *sketch(timeline, min(shutil.get_terminal_size().columns, 160)), KEY]))
            show_tables(tables.run_table(figures), tables.overhead_table({"time": figures.overhead}))
        if advice:
            say("\n".join(["\nWhat would shorten it, by at most:", *(f"  {it}" for it in advice)]))
    if html:
        write_file(html, clean(trace_page(timeline, figures)).encode(errors="replace"))
    if chrome:
        write_file(chrome, orjson.dumps(chrome_trace(timeline)))


def recorded_timeline(run: str) -> Timeline:
    async def read(orchestrator: Orchestrator) -> Timeline:
        history = orchestrator.history
        return await current_timeline(
            orchestrator, history.latest_run().id if run == "latest" else await history.find_run_or_task(run)
        )

    return in_repository(read)


def show_tables(*shown: tables.Table) -> None:
    for table in shown:
        say("\n".join(["", *columns(table)]))


def write_file(path: Path, data: bytes) -> None:
    path.write_bytes(data)
    say(f"Wrote {path}", error=True)
