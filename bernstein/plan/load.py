"""Reads plans and task files. Every function raises InputError with all the problems that it found."""

import gc
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

from bernstein.config.reader.node import Node
from bernstein.config.reader.parse import parse
from bernstein.config.reader.report import Misread, Report
from bernstein.config.reader.text import read_text, split_front_matter, tidy, unfence
from bernstein.config.reader.version import check_version
from bernstein.plan.ids import parse_id
from bernstein.plan.link import Stage, link
from bernstein.plan.model import Plan, Task
from bernstein.plan.spellings import PLAN, STEP
from bernstein.plan.stages import as_mapping, take_stages
from bernstein.plan.steps import read_step

_MARKDOWN = (".md", ".markdown", ".mdx")
_YAML = (".yaml", ".yml", ".json")


def load_plan(path: str | os.PathLike[str]) -> Plan:
    """A YAML or JSON plan, or a Markdown task list."""
    report = Report(os.fspath(path))
    text = read_text(path, report)
    suffix = PurePath(path).suffix.lower()
    if suffix in _MARKDOWN or (suffix not in _YAML and re.search(r"(?m)^[-*+] \[[ xX]\] ", text)):
        return _markdown_plan(text, report)
    return _yaml_plan(text, report)


def parse_plan(text: str, *, source: str) -> Plan:
    """YAML or JSON text, which may sit in a Markdown code block, as a model's answer often does."""
    report = Report(source)
    return _yaml_plan(unfence(tidy(text, report), amid_prose=True), report)


def load_task(path: str | os.PathLike[str]) -> Task:
    """One task, as YAML or as Markdown with front matter. Its dependencies are not checked."""
    return load_task_with_warnings(path)[0]


def load_task_with_warnings(path: str | os.PathLike[str]) -> tuple[Task, tuple[str, ...]]:
    report = Report(os.fspath(path))
    text = read_text(path, report)
    header, body = split_front_matter(text)
    if not header and PurePath(path).suffix.lower() not in _MARKDOWN:
        header, body = text, ""
    root = _with_body(parse(header, report), body, report)
    step = read_step(root, report)
    if step is None:
        raise report.failure()
    try:
        step.fields["id"] = step.fields.get("id") or parse_id(PurePath(path).stem)
    except Misread as error:
        report.error(None, error.cause, "Give the task an `id`, or rename the file.")
    report.raise_problems()
    needs = tuple(dict.fromkeys(name for name, _ in step.needs))
    task: Task = STEP.build(step.fields | {"depends_on": needs}, step.line, report)
    report.raise_problems()
    return task, report.warnings


def _with_body(header: Node, body: str, report: Report) -> Node:
    """A task file's body adds to its description, and its first heading can be its title."""
    if not body.strip():
        return header
    entries = dict(_mapping(header, report).entries())
    heading = re.match(r"\s*#+ +(.*)", body)
    title = header.get("title")
    if heading and (title is None or title.value == heading[1].strip()):
        entries["title"], body = header.holding(heading[1]), body[heading.end() :]
    described = header.get("description") or Node("", header.line, "description")
    if isinstance(described.value, str):
        entries[described.key] = described.holding(f"{described.value.strip()}\n\n{body.strip()}".strip())
    return header.holding(entries)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Looking for cycles in a tree that has none would take a third of a large plan's time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def _yaml_plan(text: str, report: Report) -> Plan:
    header = _header(as_mapping(parse(text, report)), report)
    return _plan(header, take_stages(header, report), "List them under `stages` or `steps`.", report)


@_collector_paused()
def _markdown_plan(text: str, report: Report) -> Plan:
    from bernstein.plan.markdown import read_task_list  # Its patterns take a while to compile.

    front_matter, body = split_front_matter(text)
    if not re.match(r"\s*+(?:#.*+\n\s*+)*+[\w-]+:", front_matter):
        front_matter, body = "", text  # Those were horizontal rules.
    header = _header(parse(front_matter, report), report)
    listed = read_task_list(body, report)
    if listed.title:
        header.setdefault("name", listed.title)
    stages = [*take_stages(header, report), Stage("", 1, listed.steps)]
    return _plan(header, stages, "Write each like `- [ ] T001 Add the loader`.", report)


def _mapping(root: Node, report: Report) -> Node:
    try:
        return root.holding(root.entries())
    except Misread as error:
        raise report.fatal(root.line, error.cause, error.fix) from None


def _header(root: Node, report: Report) -> dict[str, Any]:
    check_version(root, report)
    header = PLAN.values(_mapping(root, report), report)
    header.pop("version", None)
    if title := header.pop("title", None):
        header.setdefault("name", title)
    if isinstance(goal := header.pop("goal", None), str):
        header["description"] = f"{goal.strip()}\n\n{header.get('description', '')}".strip()
    return header


def _plan(header: dict[str, Any], stages: list[Stage], how_to_add: str, report: Report) -> Plan:
    if not report.problems and not any(stage.steps for stage in stages):
        raise report.fatal(None, "The plan has no tasks.", how_to_add)
    header.setdefault("name", PurePath(report.file or "plan").stem)
    found = {"tasks": link(stages, report), "source": report.file, "warnings": report.warnings}
    plan: Plan = PLAN.build(header | found, 1, report)
    report.raise_problems()
    return plan
