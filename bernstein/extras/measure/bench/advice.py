"""What would have shortened a run, read off the spans that set its length."""

import math
from collections import Counter
from collections.abc import Iterator

from bernstein.extras.measure.bench.figures import Figures, deciding_chain
from bernstein.extras.measure.bench.tables import seconds
from bernstein.extras.measure.bench.timeline import Span, Timeline
from bernstein.text import listed

LEAST_SHARE = 0.1
LEAST_SECONDS = 1.0


def advice_for(timeline: Timeline, figures: Figures) -> list[str]:
    """The largest saving first. Each is the most that one change could save, so they do not add up."""
    least = max(LEAST_SHARE * figures.makespan, LEAST_SECONDS)
    found = sorted(_savings(timeline, figures), key=lambda it: -it[0])
    return [f"{seconds(saving)}: {text}" for saving, text in found if saving >= least]


def _savings(timeline: Timeline, figures: Figures) -> Iterator[tuple[float, str]]:
    chain, overhead = list(deciding_chain(timeline)), figures.overhead
    yield (
        _waited_for_dependencies(timeline, chain),
        "tasks waited while their dependencies were gated or reviewed. With `plan_ahead: true` they start meanwhile.",
    )
    if figures.critical_path:
        enough = math.ceil(figures.work / figures.critical_path)
        yield (
            figures.bound - figures.critical_path,
            f"tasks waited for an agent. This plan can keep {enough} busy: try `--max-agents {enough}`.",
        )
    if timeline.gate_seconds:
        gate, spent = Counter(timeline.gate_seconds).most_common(1)[0]
        yield (
            overhead["gates"] * spent / sum(timeline.gate_seconds.values()),
            f"the gate {gate} was the slowest. Split it into gates with `inputs`, so that a change runs only its part.",
        )
    yield (
        overhead["queue"],
        "changes waited for the gates, or were gated again. If cores were free, raise `merge_queue.window`. "
        "If not, `merge_queue.batch` gates several as one.",
    )
    yield (
        overhead["review"],
        "reviews. A task needs none if its own `test_passes` signal fails before the change and passes after it.",
    )
    redone = list(dict.fromkeys(span.task for span in chain if span.kind == "rework"))
    remedy = (
        "List each task's `files` to keep them apart." if figures.conflicts else "`bernstein recap` says why."
    )
    yield overhead["rework"], f"{listed(redone)} had to be worked on again. {remedy}"
    yield (
        overhead["prepare"],
        "preparing workspaces. Name the folders that your set-up fills in `worktree_setup.keep_dirs`.",
    )
    yield overhead["idle"], "the run was stopped, or waited for your answer or for a provider's limit to end."


def _waited_for_dependencies(timeline: Timeline, chain: list[Span]) -> float:
    """`chain` runs backwards, so a dependent's spans come before those that it waited for."""
    needs = {task.id: task.depends_on for task in timeline.tasks}
    waited, waiting = 0.0, ""
    for span in chain:
        if span.kind in ("work", "rework"):
            waiting = span.task
        elif span.kind in ("gates", "queue", "review") and span.task in needs.get(waiting, ()):
            waited += span.seconds
    return waited
