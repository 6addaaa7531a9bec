"""Finds the stages and steps of a YAML or JSON plan."""

from collections.abc import Collection
from typing import Any

from bernstein.config.reader.node import Node
from bernstein.config.reader.report import Report, quote
from bernstein.config.reader.shapes import INVALID, read
from bernstein.plan.link import Stage
from bernstein.plan.repositories import check_repository, own_repository
from bernstein.plan.spellings import STAGE
from bernstein.plan.steps import Step, read_step, references


def as_mapping(root: Node) -> Node:
    """A plan may be just its list of stages or steps, or sit under a `plan` key."""
    if isinstance(root.value, list):
        staged = any(item.get("steps") or item.get("tasks") for item in root.value)
        return root.holding({"stages" if staged else "steps": root})
    inner = root.get("plan")
    if inner and isinstance(inner.value, dict) and len(root.entries()) == 1:
        return inner
    return root


def take_stages(header: dict[str, Any], report: Report) -> list[Stage]:
    """Reads the keys of a plan that hold its work, and leaves only its `branch` in their place."""
    own, header["branch"] = own_repository(header.pop("repos", None), report)
    stages = [
        stage
        for number, node in enumerate(_listed(header.pop("stages", None), "name"), 1)
        if (stage := _read_stage(node, number, own, report))
    ]
    for key in ("steps", "tasks"):
        if (node := header.pop(key, None)) is not None:
            steps = _read_steps(node, own, report)
            if key == "tasks" and _is_task_list(node):
                for step in steps:
                    step.fields.setdefault("alone", True)
            stages.append(Stage("", node.line, steps))
    return sorted(stages, key=lambda stage: stage.line)


def _read_stage(node: Node, number: int, own: Collection[str], report: Report) -> Stage | None:
    values = read(STAGE, node, report)
    if values is INVALID:
        return None
    name = values.get("name") or values.get("title") or f"Stage {number}"
    check_repository(values.get("repo"), own, report)
    steps = _read_steps(values.get("steps"), own, report)
    for step in steps:
        step.fields.setdefault("stage", name)
    if not steps:
        _report_empty(name, node, report)
    return Stage(name, node.line, steps, references(values.get("depends_on"), report))


def _report_empty(name: str, node: Node, report: Report) -> None:
    cause = f"The stage {quote(name)} has no steps."
    stray = [key for key, entry in node.entries().items() if entry.value and not STAGE.knows(key)]
    if stray:
        # Its work is probably under a mistyped key, and a run without it would look complete.
        report.error(node.line, cause, f"List them under `steps`; {quote(stray[0])} is not a key of a stage.")
    elif (node.get("title") or node.get("description")) and not (node.get("steps") or node.get("tasks")):
        report.error(node.line, cause, "If it is a step, list it under `steps`. If not, add `steps: []`.")
    else:
        report.warn(node.line, cause)


def _read_steps(node: Node | None, own: Collection[str], report: Report) -> list[Step]:
    return [step for item in _listed(node, "id") if (step := read_step(item, report, own))]


def _listed(node: Node | None, name_key: str) -> list[Node]:
    """The items of a list, or of a mapping from their names to the rest of them."""
    if node is None:
        return []
    if not isinstance(node.value, dict) or not all(isinstance(v.value, dict) for v in node.value.values()):
        return node.items()
    return [
        item.holding({name_key: item.holding(name)} | item.entries()) for name, item in node.value.items()
    ]


def _is_task_list(tasks: Node) -> bool:
    """The YAML twin of a Markdown task list, where a task runs alone unless it is marked."""
    items = tasks.items()
    if any(item.get("parallel_safe") or item.get("parallel") for item in items):
        return True
    titles = ("title", "name", "goal", "instruction")
    return all(
        item.get("id") and item.get("description") and not any(map(item.get, titles)) for item in items
    )
