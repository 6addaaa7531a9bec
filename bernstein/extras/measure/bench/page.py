"""The pages of `bench` and `trace`: one file each, with no script and nothing to fetch. Charts are inline SVG."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from importlib.resources import files

from bernstein.extras.measure.bench import tables
from bernstein.extras.measure.bench.figures import Figures
from bernstein.extras.measure.bench.summary import BenchmarkSummary, Means
from bernstein.extras.measure.bench.tables import agents, seconds
from bernstein.extras.measure.bench.timeline import AGENT_KINDS, KINDS, Span, Timeline

_TERMS = (
    "The makespan runs from the first task's start to the last landing. The bound is the longer of the critical "
    "path and the work divided by the agents. Efficiency is the bound over the makespan. Utilisation is the "
    "share of their time in which agents ran."
)
_CHAIN = "Only time on the chain of events that set the makespan is counted."
_WIDTH, _CURVE_WIDTH = 960, 520
_LEFT, _RIGHT, _AXIS, _LANE = 72, 24, 24, 22
_LETTER, _VALUE_WIDTH = 6.8, 44
_CLOCK_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400)


def bench_page(results: BenchmarkSummary) -> str:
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
            _speed_up_chart(results.rows),
            *_overhead(tables.overhead_by_agents(results)),
            "<h2>Timelines of the runs nearest the mean</h2>",
            _key_to([trial.timeline for trial in typical]),
        ]
        for trial in typical:
            parts += [f"<h3>{agents(trial.agents)}</h3>", _timeline_chart(trial.timeline, length)]
    return _page(f"Benchmark: {results.name}", [*parts, _paragraph(f"Measured on {results.machine}.")])


def trace_page(timeline: Timeline, figures: Figures) -> str:
    parts = [_paragraph(tables.run_summary(timeline, figures), "")]
    if figures.makespan:
        parts += [_table(tables.run_table(figures)), _paragraph(f"{_TERMS} Speed-up is work over makespan.")]
        parts += ["<h2>Timeline</h2>", _key_to([timeline]), _timeline_chart(timeline, timeline.seconds)]
        parts += _overhead(tables.overhead_table({"time": figures.overhead}))
    return _page(f"Trace: {timeline.name}", parts)


def _overhead(table: tables.Table) -> list[str]:
    return ["<h2>Where the overhead went</h2>", _table(table), _paragraph(_CHAIN)]


def _key_to(timelines: Sequence[Timeline]) -> str:
    drawn = {"failed" if span.has_failed else span.kind for timeline in timelines for span in timeline.spans}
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


def _speed_up_chart(rows: Sequence[Means]) -> str:
    height, bottom, most = 300, 258, max(max(row.agents for row in rows), 2)
    left, right = 44, _CURVE_WIDTH
    highest = max(max(row.speed_up, row.best_speed_up) for row in rows)
    step = _round_step(highest / 5)
    top = math.ceil(highest / step + 0.3) * step

    def x(count: float) -> float:
        return left + 24 + (count - 1) / (most - 1) * (right - left - 48)

    def y(speed_up: float) -> float:
        return bottom - speed_up / top * (bottom - 12)

    parts = [_text((left + right) / 2, height - 4, "agents")]
    for tick in (step * n for n in range(round(top / step) + 1)):
        parts += [
            _line(left, y(tick), right, y(tick)),
            _text(left - 8, y(tick) + 4, f"{tick:g}x", "end"),
        ]
    for style, values in (
        ("limit", [it.best_speed_up for it in rows]),
        ("measured", [it.speed_up for it in rows]),
    ):
        points = " ".join(
            f"{x(row.agents):.1f},{y(value):.1f}" for row, value in zip(rows, values, strict=True)
        )
        parts.append(f'<polyline class="{style}" points="{points}"/>')
    labelled = math.inf
    for row in reversed(rows):
        at, level = x(row.agents), y(row.speed_up)
        baseline = row.speed_up * row.makespan.mean
        parts += [
            _line(at, y(baseline / row.makespan.max), at, y(baseline / row.makespan.min), "measured"),
            f'<circle class="work" cx="{at:.1f}" cy="{level:.1f}" r="4">'
            f"<title>{agents(row.agents)}: {row.speed_up:.2f}x, {seconds(row.makespan.mean)}</title></circle>",
        ]
        if labelled - at >= _VALUE_WIDTH:  # Doubling numbers of agents crowd together at the left.
            labelled = at
            parts += [
                _text(
                    at, level + (22 if level + 26 < bottom else -12), f"{row.speed_up:.2f}x", style="value"
                ),
                _text(at, bottom + 18, str(row.agents)),
            ]
    return _svg("curve", _CURVE_WIDTH, height, "Speed-up by number of agents", parts)


def _timeline_chart(timeline: Timeline, length: float) -> str:
    """`length` is the time that the full width stands for."""
    lanes = {lane: _AXIS + row * _LANE for row, lane in enumerate([*timeline.lanes(), "landings"])}
    height, scale = lanes["landings"] + _LANE, (_WIDTH - _LEFT - _RIGHT) / (length or 1)
    titles = {task.id: task.title for task in timeline.tasks}
    parts = [_text(_LEFT - 8, top + 14, lane, "end") for lane, top in lanes.items()]
    for at, label in _clock_ticks(length or 1):
        parts += [_line(_LEFT + at * scale, _AXIS - 4, _LEFT + at * scale, height)]
        parts += [_text(_LEFT + at * scale, _AXIS - 10, label)]
    # What is too brief to see is drawn wider than it was, and last, so that nothing covers it.
    for span in sorted(timeline.spans, key=lambda span: -span.seconds):
        if span.lane and (span.seconds * scale >= 0.2 or span.kind not in ("prepare", "save")):
            parts.append(_bar(span, titles.get(span.task, ""), lanes[span.lane], scale))
    for landing in timeline.landings:
        tip = escape(f"{landing.task} landed as {landing.commit[:8]} at {seconds(landing.at)}")
        start = f"M{_LEFT + landing.at * scale:.1f} {lanes['landings'] + 3}"
        parts.append(f'<path class="land" d="{start}l5 7-5 7-5-7z"><title>{tip}</title></path>')
    chart = _svg("timeline", _WIDTH, height, "Timeline of agents, gates and landings", parts)
    return f'<div class="wide" tabindex="0">{chart}</div>'


def _bar(span: Span, title: str, top: float, scale: float) -> str:
    left, width = _LEFT + span.start * scale, max(span.seconds * scale, 3 if span.failure else 1)
    what = f"{KINDS[span.kind]}, {seconds(span.seconds)}" + (f": {span.failure}" if span.failure else "")
    tip = escape("\n".join(filter(None, (f"{span.task}: {title}", what, span.detail))))
    bar = (
        f'<rect class="{"failed" if span.has_failed else span.kind}" x="{left:.1f}" y="{top + 1}" '
        f'width="{width:.1f}" height="{_LANE - 4}"><title>{tip}</title></rect>'
    )
    room = int((width - 6) / _LETTER)
    if room < min(len(span.task), 4) or span.kind not in (*AGENT_KINDS, "gates"):
        return bar
    name = span.task if len(span.task) <= room else span.task[: room - 2] + "…"
    return bar + _text(left + 4, top + 14, name, "start", "on-bar")


def _clock_ticks(length: float) -> Iterator[tuple[float, str]]:
    rough = length / 10
    step = next((it for it in _CLOCK_STEPS if it >= rough), 0) if rough >= 1 else _round_step(rough)
    step = step or _round_step(rough / 86400) * 86400
    size, unit = (3600, "h") if step >= 3600 else (60, "m") if step >= 60 else (1, "s")
    return ((step * n, f"{step * n / size:g}{unit}") for n in range(int(length / step) + 1))


def _round_step(rough: float) -> float:
    power = 10.0 ** math.floor(math.log10(rough))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)


def _line(x1: float, y1: float, x2: float, y2: float, style: str = "grid") -> str:
    return f'<path class="{style}" d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}"/>'


def _text(x: float, y: float, text: str, anchor: str = "middle", style: str = "label") -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _svg(style: str, width: float, height: float, label: str, parts: Sequence[str]) -> str:
    body = "\n".join(parts)
    return f'<svg class="{style}" viewBox="0 0 {width} {height}" role="img" aria-label="{label}">{body}</svg>'
