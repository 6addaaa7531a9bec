"""A timeline in plain characters, one line a lane."""

import math
from collections import Counter, defaultdict

from bernstein.extras.measure.bench.tables import seconds
from bernstein.extras.measure.bench.timeline import Timeline

KEY = "# work  ~ rework  r review  = gates  x failed  - prepare or save  ^ landed"
MOST_LANES = 24

_MARKS = {"work": "#", "rework": "~", "review": "r", "gates": "=", "prepare": "-", "save": "-"}
_LABEL = 11


def sketch(timeline: Timeline, columns: int) -> list[str]:
    width = max(columns - _LABEL - 2, 20)
    scale = width / (timeline.seconds or 1)
    # Each cell shows what filled most of it, and a failure however brief.
    cells: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    for span in (span for span in timeline.spans if span.lane):
        start, end = span.start * scale, span.end * scale
        last = min(max(math.ceil(end) - 1, 0), width - 1)
        for cell in range(min(int(start), last), last + 1):
            cells[span.lane, cell][_MARKS[span.kind]] += round(1000 * (min(end, cell + 1) - max(start, cell)))
        if span.has_failed:
            cells[span.lane, last]["x"] = 1001
    for landing in timeline.landings:
        cells["landings", min(int(landing.at * scale), width - 1)]["^"] = 1

    def row(lane: str) -> str:
        marks = (cells[lane, cell].most_common(1) or [(" ", 0)] for cell in range(width))
        return f"{lane:<{_LABEL}}{''.join(mark[0][0] for mark in marks)}".rstrip()

    lines: list[str] = []
    for kind in ("agent", "gates"):
        lanes = [lane for lane in timeline.lanes() if lane.startswith(kind)]
        lines += map(row, lanes[:MOST_LANES])
        lines += [f"... and {len(lanes) - MOST_LANES} more"] * (len(lanes) > MOST_LANES)
    return [*lines, row("landings"), f"{'':<{_LABEL}}0{seconds(timeline.seconds):>{width - 1}}"]
