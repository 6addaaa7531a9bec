"""A plan's graph as text for a terminal, and as Mermaid."""

import re
from collections.abc import Sequence

from bernstein.cli.forecast import finish_minutes, waves
from bernstein.cli.text import counted, one_line
from bernstein.plan.graph import critical_path, minutes
from bernstein.plan.model import Plan, Task
from bernstein.text import listed

_WHOLE_UP_TO = 60
"""Tasks. A larger plan is shortened."""
_WAVES_SHOWN, _TASKS_SHOWN = 12, 5


def draw_plan(plan: Plan, max_agents: int) -> str:
    tasks = [task for task in plan.tasks if not task.done]
    ticked = f", and {len(plan.tasks) - len(tasks)} ticked off" if len(tasks) < len(plan.tasks) else ""
    layers = waves(tasks)
    heading = (
        f"{one_line(plan.name)}: {counted(len(tasks), 'task')} in {counted(len(layers), 'wave')}{ticked}"
    )
    if not tasks:
        return heading
    path = critical_path(tasks)
    graph = _graph(layers, {task.id for task in path}, whole=len(tasks) <= _WHOLE_UP_TO)
    return "\n".join([heading, "", *graph, "", *_outlook(tasks, path, max_agents)])


def _graph(layers: list[list[Task]], critical: set[str], *, whole: bool) -> list[str]:
    numbers = list(range(len(layers)))
    if not whole and len(layers) > _WAVES_SHOWN:
        numbers[_WAVES_SHOWN - 3 : -2] = []
    shown = {at: layers[at] if whole else _sample(layers[at], critical) for at in numbers}
    id_width = max(len(task.id) for tasks in shown.values() for task in tasks)
    title_width = max(len(_title(task)) for tasks in shown.values() for task in tasks)
    margin = len(f"  Wave {len(layers)} ")
    lines = []
    for at, tasks in shown.items():
        if at and at - 1 not in shown:
            lines.append(f"{'':{margin}} ⋮  {len(layers) - len(shown):,} more waves")
        rows = [
            f"{'●' if task.id in critical else '○'} {task.id:{min(id_width, 28)}}  "
            f"{_title(task):{title_width}}  {_notes(task)}".rstrip()
            for task in tasks
        ]
        if hidden := len(layers[at]) - len(tasks):
            rows.append(f"… {hidden:,} more")
        joints = ["─┬─", *[" ├─"] * (len(rows) - 2), " └─"] if len(rows) > 1 else ["───"]
        labels = [f"  Wave {at + 1}", *[""] * (len(rows) - 1)]
        lines += [f"{it:{margin}}{joint} {row}" for it, joint, row in zip(labels, joints, rows, strict=True)]
    return lines


def _sample(tasks: list[Task], critical: set[str]) -> list[Task]:
    if len(tasks) <= _TASKS_SHOWN + 1:
        return tasks
    return sorted(tasks, key=lambda task: task.id not in critical)[:_TASKS_SHOWN]


def _title(task: Task) -> str:
    title = one_line(task.title)
    return title if len(title) <= 44 else title[:43].rstrip() + "…"


def _notes(task: Task) -> str:
    needs = task.depends_on
    return "  ".join(
        filter(None, [f"← {listed(needs, 3)}" if needs else "", "(runs alone)" if task.alone else ""])
    )


def _outlook(tasks: Sequence[Task], path: Sequence[Task], max_agents: int) -> list[str]:
    ids = [task.id for task in path]
    if len(ids) > 8:
        ids[4:-2] = [f"({len(ids) - 6:,} more)"]
    serial, parallel = sum(map(minutes, tasks)), finish_minutes(tasks, max_agents)
    guessed = "" if all(task.estimated_minutes for task in tasks) else ", judging by each task's scope"
    return [
        f"● Critical path: {' → '.join(ids)} ({_span(sum(map(minutes, path)))})",
        f"Expected speed-up: {serial / parallel:.1f}× with {counted(max_agents, 'agent')} "
        f"({_span(parallel)} against {_span(serial)} one at a time{guessed})",
    ]


def _span(length: float) -> str:
    if length < 60:
        return f"{length:.2g}m"
    hours, rest = divmod(round(length), 60)
    return f"{hours:,}h{rest:02d}m" if rest else f"{hours:,}h"


def draw_mermaid(plan: Plan) -> str:
    """Nodes are numbered, since a task's id may be one of Mermaid's keywords."""
    nodes = {task.id: f"t{at}" for at, task in enumerate(plan.tasks)}
    lines = [f'{nodes[task.id]}["{_escaped(task.id)}<br/>{_escaped(_title(task))}"]' for task in plan.tasks]
    waiters: dict[int, list[Task]] = {}
    for task in plan.tasks:
        waiters.setdefault(id(task.depends_on), []).append(task)
    for at, group in enumerate(waiters.values()):
        needs, after = [nodes[name] for name in group[0].depends_on], [nodes[task.id] for task in group]
        if len(needs) * len(after) > 2 * (len(needs) + len(after)):
            # Two wide stages meet in a junction, or their arrows would be a square of their width.
            lines += [f'j{at}((" "))', *(f"{need} --- j{at}" for need in needs)]
            needs = [f"j{at}"]
        lines += [f"{need} --> {node}" for need in needs for node in after]
    for name, style, tasks in (
        ("critical", "stroke:#d97706,stroke-width:3px", critical_path([t for t in plan.tasks if not t.done])),
        ("done", "stroke-dasharray:4", [task for task in plan.tasks if task.done]),
    ):
        if tasks:
            lines += [f"classDef {name} {style}", f"class {','.join(nodes[it.id] for it in tasks)} {name}"]
    return "\n    ".join(["flowchart LR", *lines])


def _escaped(text: str) -> str:
    return re.sub(r"[^\w ,./'-]", lambda found: f"#{ord(found[0])};", text)
