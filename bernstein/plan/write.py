"""Writes plans and tasks as YAML that a person can edit and that loads back equal."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import yaml

from bernstein.config.reader.parse import FORMAT_VERSION
from bernstein.plan.model import SET_BY_THE_RUN, Plan, Signal, Task

_OPERAND_KEYS = {"path_exists": "path", "file_contains": "path", "test_passes": "command", "page": "path"}


def dump_plan(plan: Plan) -> str:
    header = plan.model_dump(mode="json", exclude_defaults=True, exclude={"tasks", "source", "branch"})
    if plan.branch:
        header["repos"] = [{"path": ".", "branch": plan.branch}]
    if plan.budget:
        # Three decimals alone would be refused as a possible thousands separator.
        header["budget"] = f"${plan.budget:.2f}" if round(plan.budget, 2) == plan.budget else f"{plan.budget}"
        header["budget"] += "0" if re.search(r"\.\d{3}$", header["budget"]) else ""
    stages = _stages(plan.tasks)
    work = {"stages": stages} if stages else {"steps": [_step(task) for task in plan.tasks]}
    return dump_yaml({"version": FORMAT_VERSION} | header | work)


def dump_task(task: Task) -> str:
    return dump_yaml(_step(task))


def _stages(tasks: Sequence[Task]) -> list[dict[str, Any]] | None:
    """The tasks as stages, if each is in one and no stage is interrupted by another."""
    runs = [(name, list(members)) for name, members in groupby(tasks, lambda task: task.stage)]
    ids = {name: tuple(task.id for task in members) for name, members in runs}
    if "" in ids or len(ids) < len(runs):
        return None
    stage_of = {task.id: task.stage for task in tasks}
    stages = []
    for name, members in runs:
        needed, covered = _needed_stages(members, ids, stage_of)
        steps = [_step(task, covered, in_stage=True) for task in members]
        stages.append({"name": name} | ({"depends_on": needed} if needed else {}) | {"steps": steps})
    return stages


def _needed_stages(
    members: Sequence[Task], ids: dict[str, tuple[str, ...]], stage_of: dict[str, str]
) -> tuple[list[str], int]:
    """The whole stages that every member's dependencies begin with, and how many ids they cover."""
    lists = list({id(task.depends_on): task.depends_on for task in members}.values())
    needed: list[str] = []
    covered = 0
    while covered < len(lists[0]) and (stage := stage_of.get(lists[0][covered])):
        end = covered + len(ids[stage])
        if any(names[covered:end] != ids[stage] for names in lists):
            break
        needed.append(stage)
        covered = end
    return needed, covered


def _step(task: Task, covered: int = 0, *, in_stage: bool = False) -> dict[str, Any]:
    apart = {"depends_on", "signals", *SET_BY_THE_RUN, *(["stage"] if in_stage else [])}
    step = task.model_dump(mode="json", exclude_defaults=True, exclude=apart)
    if own := task.depends_on[covered:]:
        step["depends_on"] = list(own)
    if task.signals:
        step["completion_signals"] = [_signal(signal) for signal in task.signals]
    return step


def _signal(signal: Signal) -> dict[str, Any]:
    written = signal.model_dump(mode="json", exclude_defaults=True)
    return {_OPERAND_KEYS.get(signal.type, key) if key == "value" else key: v for key, v in written.items()}


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> yaml.Node:
        # Only double quotes can escape the characters that a reader takes for spaces or line ends.
        style = '"' if re.search("[\x85\xa0\u2028\u2029]", text) else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def sequence(self, items: list[Any]) -> yaml.Node:
        brief = all(isinstance(item, str) and " " not in item for item in items) and len(str(items)) < 80
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=brief)

    def number(self, number: float) -> yaml.Node:
        return self.represent_int(int(number)) if number.is_integer() else self.represent_float(number)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(list, _Dumper.sequence)
_Dumper.add_representer(float, _Dumper.number)


def dump_yaml(document: object) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1_000_000)
