"""Reads plans and task files. Every function raises InputError with all the problems that it found."""

import gc
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from bernstein.config.reader.node import INVALID, Node
from bernstein.config.reader.parse import parse
from bernstein.config.reader.problems import BadValue, Problems
from bernstein.config.reader.text import read_text, split_front_matter, tidy, unfence
from bernstein.extension import extensions
from bernstein.plan import compat
from bernstein.plan.ids import parse_id
from bernstein.plan.link import link
from bernstein.plan.model import HERE, Plan, Task
from bernstein.plan.steps import PLAN, Stage, build_task, read_step, take_stages

MOST_SUGGESTED = 8
_MARKDOWN = (".md", ".markdown", ".mdx")


def load_plan(path: str | os.PathLike[str], *, format: str | None = None) -> Plan:
    """A YAML or JSON plan, or a task list. Without a `format`, the file itself says which it is."""
    problems = Problems(name := os.fspath(path))
    text = "" if os.path.isdir(path) else read_text(path, problems)
    with _collector_paused():
        for extension in extensions() if format != "bernstein" else ():
            if plan := extension.read_plan(name, text, format):
                return plan
    return _yaml_plan(text, problems, several_repos=True)


def suggest_plans(root: Path) -> str:
    """To end a message with: the commands that would run the task lists here, if there are any."""
    found = [
        os.path.relpath(root / path) for extension in extensions() for path in extension.find_plans(root)
    ]
    commands = "".join(f"\n  bernstein run {shlex.quote(path)}" for path in found[:MOST_SUGGESTED])
    return f"\n\nThese task lists have open work:{commands}" if found else ""


def parse_plan(text: str, *, source: str) -> Plan:
    """YAML or JSON text, which may sit in a Markdown code block, as a model's answer often does."""
    problems = Problems(source)
    return _yaml_plan(unfence(tidy(text, problems), amid_prose=True), problems)


def load_task(path: str | os.PathLike[str]) -> tuple[Task, tuple[str, ...]]:
    """One task, as YAML or as Markdown with front matter, and warnings. Its dependencies are not checked."""
    problems = Problems(os.fspath(path))
    text = read_text(path, problems)
    header, body = split_front_matter(text)
    if not header and PurePath(path).suffix.lower() not in _MARKDOWN:
        header, body = text, ""
    root = _with_body(parse(header, problems), body, problems)
    if (root := root.read(compat.upgrade_step, problems)) is INVALID:
        raise problems.failure()
    step = read_step(root, problems)
    try:
        step.fields["id"] = step.fields.get("id") or parse_id(PurePath(path).stem)
    except BadValue as error:
        problems.error(None, error.cause, "Give the task an `id`, or rename the file.")
        raise problems.failure() from None
    step.fields["depends_on"] = tuple(dict.fromkeys(name for name, _ in step.needs))
    task = build_task(step, problems)
    problems.raise_errors()
    return task, problems.warnings


def _with_body(header: Node, body: str, problems: Problems) -> Node:
    """A task file's body adds to its description, and its first heading can be its title."""
    if not body.strip():
        return header
    if (given := header.read(lambda node, _: node.entries(), problems)) is INVALID:
        raise problems.failure()
    entries = dict(given)
    heading = re.match(r"\s*#+ +(.*)", body)
    title = header.get("title")
    if heading and (title is None or title.value == heading[1].strip()):
        entries["title"], body = header.with_value(heading[1]), body[heading.end() :]
    described = header.get("description") or Node("", header.line, "description")
    if isinstance(described.value, str):
        entries[described.key] = described.with_value(f"{described.value.strip()}\n\n{body.strip()}".strip())
    return header.with_value(entries)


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
def _yaml_plan(text: str, problems: Problems, *, several_repos: bool = False) -> Plan:
    """Only the user's own file may name other repositories, and not an agent's answer or a ticket."""
    plan, stages = plan_header(parse(text, problems), problems, several_repos=several_repos)
    return with_tasks(plan, stages, "List them under `stages` or `steps`.", problems)


def plan_header(
    document: Node, problems: Problems, heading: str | None = None, *, several_repos: bool = False
) -> tuple[Plan, list[Stage]]:
    """The plan without its tasks, and their stages."""
    try:
        document, repos = compat.upgrade(document, problems, several_repos=several_repos)
    except BadValue as error:
        raise problems.fatal(document.line, error.cause, error.fix) from None
    header = PLAN.values(document, problems)
    stages = take_stages(header, problems)
    header.setdefault("name", header.get("title") or heading or PurePath(problems.file or "plan").stem)
    if isinstance(goal := header.get("goal"), str):
        header["description"] = f"{goal.strip()}\n\n{header.get('description', '')}".strip()
    header |= {"tasks": (), "source": problems.file, "branch": repos.branch, "repos": repos.several}
    return PLAN.build(header, document, problems), stages


def with_tasks(plan: Plan, stages: list[Stage], how_to_add: str, problems: Problems) -> Plan:
    if not problems.errors and not any(stage.steps for stage in stages):
        raise problems.fatal(None, "The plan has no tasks.", how_to_add)
    repos = () if plan is INVALID else plan.repos
    tasks = link(stages, problems, next((it.name for it in repos if it.path == HERE), HERE))
    return plan.model_copy(update={"tasks": tasks, "warnings": problems.warnings})
