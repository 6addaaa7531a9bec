"""`plan validate`, `plan show` and `plan schema`. Only `--prompt` needs a repository."""

import os
import re

import click

from bernstein.api.forecast import PlanForecast, forecast
from bernstein.cli.common import format_option, in_repository, json_option, project_root
from bernstein.cli.text import counted, one_line, say, say_json, warn
from bernstein.config.load import load_config
from bernstein.config.model import Settings
from bernstein.config.reader.suggest import did_you_mean
from bernstein.errors import InputError
from bernstein.extension import extensions
from bernstein.plan.graph import critical_path, minutes
from bernstein.plan.load import load_plan
from bernstein.plan.model import Plan, Task
from bernstein.text import listed


@click.group()
def plan() -> None:
    """Check or draw a plan: a YAML file or a task list."""


@plan.command()
@click.argument("file", type=click.Path())
@format_option
@click.option("--json", "as_json", is_flag=True, help="Print the tasks as JSON.")
def validate(file: str, format: str | None, as_json: bool) -> None:
    """Report every problem in FILE, with its line, or else draw it. Exit 2 if it could not be run."""
    loaded = load_plan(file, format=format)
    loaded = located(loaded) if loaded.repos else loaded
    warn(loaded.warnings)
    if as_json:
        fields = ["id", "title", "description", "role", "done", "depends_on"] + ["repo"] * bool(loaded.repos)
        tasks = [{name: getattr(task, name) for name in fields} for task in loaded.tasks]
        say_json({"format": loaded.format or "bernstein", "tasks": tasks})
    else:
        say(draw_plan(loaded, _max_agents(loaded)))
        if done := [one_line(task.id) for task in loaded.tasks if task.done]:
            say(f"\nDone or cancelled, and not run: {listed(done, 12)}")
        read_as = f", read as {loaded.format}" if loaded.format else ""
        say(f"\n{file} is valid{read_as}: {counted(len(loaded.tasks), 'task')}.", colour="green")


@plan.command()
@click.argument("file", type=click.Path())
@format_option
@click.option("--mermaid", is_flag=True, help="Print a Mermaid flowchart.")
@click.option(
    "--max-agents", type=click.IntRange(1, 1000), metavar="N", help="Forecast for this many agents."
)
@click.option(
    "--prompt", "task", metavar="TASK", help="Print what this task's agent would be told, with token counts."
)
@json_option
def show(
    file: str, format: str | None, mermaid: bool, max_agents: int | None, task: str | None, as_json: bool
) -> None:
    """Draw FILE's graph, with its critical path and expected speed-up."""
    if sum((mermaid, max_agents is not None, task is not None)) > 1:
        raise click.UsageError("Give only one of --mermaid, --max-agents and --prompt.")
    if as_json and mermaid:
        raise click.UsageError("Give --mermaid or --json, not both.")
    loaded = load_plan(file, format=format)
    warn(loaded.warnings)
    if task is not None:
        _show_prompt(loaded, task, as_json)
    elif as_json:
        say_json(forecast(loaded, max_agents or _max_agents(loaded)))
    else:
        say(draw_mermaid(loaded) if mermaid else draw_plan(loaded, max_agents or _max_agents(loaded)))


@plan.command()
def schema() -> None:
    """Print the JSON Schema of a plan, for editors."""
    from bernstein.config.reader.schema import json_schema
    from bernstein.plan.steps import PLAN

    say_json(json_schema("Bernstein plan", PLAN))


def located(loaded: Plan) -> Plan:
    """With its repositories found from here."""
    import anyio

    async def locate(found: Plan) -> Plan:
        for extension in extensions():
            found = await extension.locate_plan(found, project_root(), os.environ)
        return found

    return anyio.run(locate, loaded)


def _max_agents(loaded: Plan) -> int:
    try:
        return loaded.max_agents or load_config(project_root()).settings.max_agents
    except InputError:
        warn(["The settings have problems, so this goes by the defaults. `bernstein config` lists them."])
        return Settings().max_agents


def _show_prompt(loaded: Plan, task: str, as_json: bool) -> None:
    if task not in (known := [it.id for it in loaded.tasks]):
        raise InputError(f"The plan has no task {task!r}. {did_you_mean(task, known) or ''}".strip())
    prompt = in_repository(lambda orchestrator: orchestrator.prompt(loaded, task))
    if as_json:
        say_json(prompt)
        return
    say(prompt.text.removesuffix("\n"))
    counts = [*prompt.tokens.items(), ("in all", sum(prompt.tokens.values()))]
    rows = [f"{count:>8,}  {one_line(section)[:68]}" for section, count in counts]
    say("\n".join(["\nEstimated tokens:", *rows]), error=True)


_WHOLE_UP_TO = 60
"""Tasks. A larger plan is shortened."""
_WAVES_SHOWN, _TASKS_SHOWN = 12, 5


def draw_plan(plan: Plan, max_agents: int) -> str:
    tasks, expected = {task.id: task for task in plan.tasks if not task.done}, forecast(plan, max_agents)
    ticked = f", and {len(plan.tasks) - len(tasks)} ticked off" if len(tasks) < len(plan.tasks) else ""
    layers = [[tasks[name] for name in wave] for wave in expected.waves]
    heading = (
        f"{one_line(plan.name)}: {counted(len(tasks), 'task')} in {counted(len(layers), 'wave')}{ticked}"
    )
    if not tasks:
        return heading
    graph = _graph(layers, set(expected.critical_path), whole=len(tasks) <= _WHOLE_UP_TO)
    return "\n".join([heading, "", *graph, "", *_timing(tasks, expected)])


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
    kinds = {
        f"(in {one_line(task.repo or '')})": bool(task.repo),
        "(runs alone)": task.alone,
        "(only checks)": task.only_checks,
        "(for a person)": task.needs_a_person,
    }
    return "  ".join(
        [f"← {listed(needs, 3)}"] * bool(needs) + [note for note, holds in kinds.items() if holds]
    )


def _timing(tasks: dict[str, Task], expected: PlanForecast) -> list[str]:
    ids, serial, parallel = list(expected.critical_path), expected.serial_minutes, expected.minutes
    length = sum(minutes(tasks[name]) for name in ids)
    if len(ids) > 8:
        ids[4:-2] = [f"({len(ids) - 6:,} more)"]
    guessed = "" if all(it.estimated_minutes for it in tasks.values()) else ", judging by each task's scope"
    return [
        f"● Critical path: {' → '.join(ids)} ({_span(length)})",
        f"Expected speed-up: {serial / parallel:.1f}× with {counted(expected.max_agents, 'agent')} "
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
