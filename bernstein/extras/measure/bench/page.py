"""The pages of `bench` and `trace`: one file each, with no script and nothing to fetch."""

from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files

from bernstein.extras.measure.bench import tables
from bernstein.extras.measure.bench.charts import speed_up_chart, timeline_chart
from bernstein.extras.measure.bench.figures import Figures
from bernstein.extras.measure.bench.results import Results
from bernstein.extras.measure.bench.timeline import KINDS, Timeline

_TERMS = (
    "The makespan runs from the first task's start to the last landing. The bound is the longer of the critical "
    "path and the work divided by the agents. Efficiency is the bound over the makespan. Utilisation is the "
    "share of their time in which agents ran."
)
_CHAIN = "Only time on the chain of events that set the makespan is counted."


def bench_page(results: Results) -> str:
    parts = [_paragraph(text, "note") for text in (results.label, *tables.caveats(results))]
    if results.rows:
        typical = [results.typical(row) for row in results.rows]
        length = max(trial.timeline.seconds for trial in typical)
        parts += [
            _table(tables.speed_table(results)),
            _paragraph(f"{_TERMS} Figures are means, and the spread is one standard deviation."),
            _paragraph(" ".join(tables.explanations(results)), ""),
            "<h2>Speed-up</h2>",
            _legend({"work": "measured, from slowest to fastest run", "limit": "with no overhead"}),
            speed_up_chart(results.rows),
            *_overhead(tables.overhead_by_agents(results)),
            "<h2>Timelines of the runs nearest the mean</h2>",
            _key_to([trial.timeline for trial in typical]),
        ]
        for trial in typical:
            parts += [f"<h3>{tables.agents(trial.agents)}</h3>", timeline_chart(trial.timeline, length)]
    return _page(f"Benchmark: {results.name}", [*parts, _paragraph(f"Measured on {results.machine}.")])


def trace_page(timeline: Timeline, figures: Figures) -> str:
    parts = [_paragraph(tables.run_summary(timeline, figures), "")]
    if figures.makespan:
        parts += [_table(tables.run_table(figures)), _paragraph(f"{_TERMS} Speed-up is work over makespan.")]
        parts += ["<h2>Timeline</h2>", _key_to([timeline]), timeline_chart(timeline, timeline.seconds)]
        parts += _overhead(tables.overhead_table({"time": figures.overhead}))
    return _page(f"Trace: {timeline.name}", parts)


def _overhead(table: tables.Table) -> list[str]:
    return ["<h2>Where the overhead went</h2>", _table(table), _paragraph(_CHAIN)]


def _key_to(timelines: Sequence[Timeline]) -> str:
    drawn = {"failed" if span.failure else span.kind for timeline in timelines for span in timeline.spans}
    names = {kind: KINDS[kind] for kind in ("work", "rework", "review", "gates")}
    known = {**names, "prepare": "preparing and saving", "failed": "failed or conflicted", "land": "landed"}
    return _legend({style: name for style, name in known.items() if style in drawn})


def _legend(entries: Mapping[str, str]) -> str:
    keys = (f'<span><i class="{style}"></i>{name}</span>' for style, name in entries.items())
    return f'<p class="legend">{"".join(keys)}</p>'


def _paragraph(text: str, style: str = "soft") -> str:
    return f'<p class="{style}">{escape(text)}</p>'


def _table(table: tables.Table) -> str:
    rows = (
        "".join(f"<td>{escape(cell)}</td>" if number else f"<th>{escape(cell)}</th>" for cell in row)
        for number, row in enumerate(table)
    )
    return f'<div class="wide" tabindex="0"><table>{"".join(f"<tr>{row}</tr>" for row in rows)}</table></div>'


def _page(title: str, parts: Sequence[str]) -> str:
    style = files("bernstein.extras.measure.bench").joinpath("page.css").read_text(encoding="utf-8")
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
            f"<title>{escape(title)}</title>\n<style>\n{style}</style>\n<h1>{escape(title)}</h1>",
            *parts,
            "</html>\n",
        ]
    )
