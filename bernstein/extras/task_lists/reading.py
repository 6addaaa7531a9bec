"""Telling a list's format, and turning the list into a plan."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson

from bernstein.config.reader.parse import parse
from bernstein.config.reader.problems import BadValue, Problems, quote
from bernstein.config.reader.suggest import did_you_mean
from bernstein.config.reader.text import read_text, split_front_matter
from bernstein.errors import InputError
from bernstein.extras.task_lists import records
from bernstein.extras.task_lists.model import Entry, TaskList
from bernstein.extras.task_lists.sections import joined
from bernstein.plan.ids import distinguish, parse_id, slug
from bernstein.plan.load import plan_header, with_tasks
from bernstein.plan.model import Plan
from bernstein.plan.steps import Stage, Step
from bernstein.text import counted, listed

MARKDOWN_FORMATS = ("spec-kit", "kiro", "openspec", "bmad", "ralphex", "superpowers", "headings", "todo")
FORMATS = (*MARKDOWN_FORMATS, "backlog", "taskmaster", "ralph", "beads")
_BESIDE = (
    "spec.md", "plan.md", "requirements.md", "bugfix.md", "design.md", "proposal.md", "research.md", "data-model.md",
    "quickstart.md", "contracts", "specs", "progress.txt",
)  # fmt: skip
_USUAL_PLACES = (
    "[Tt][Oo][Dd][Oo].md", "tasks.md", "TASKS.md", "PLAN.md", "prd.json", "scripts/ralph/prd.json", "specs/*/tasks.md",
    ".specify/specs/*/tasks.md", ".kiro/specs/*/tasks.md", "openspec/changes/*/tasks.md", ".taskmaster/tasks/tasks.json",
    "tasks/tasks.json", ".beads/issues.jsonl", "backlog/tasks", ".backlog/tasks", "docs/plans/*.md",
    "docs/superpowers/plans/*.md", "docs/stories/*.md", "_bmad-output/implementation-artifacts/[0-9]*.md",
)  # fmt: skip
MOST_LISTS_READ = 40
_OUR_KEYS = {
    "depends_on",
    "completion_signals",
    "parallel_safe",
    "role",
    "cli",
    "budget",
    "stages",
    "max_agents",
}


def read_plan(path: str, text: str, asked: str | None) -> Plan | None:
    problems = Problems(path)
    if (found := read_list(path, text, asked, problems)) is None:
        return None
    is_markdown = found.format in MARKDOWN_FORMATS
    front_matter = _split(text)[0] if is_markdown else ""
    plan, stages = plan_header(parse(front_matter, problems), problems, found.title)
    entries = _without_deferred(found, problems)
    stages.append(Stage("", 1, _steps(entries, is_markdown)))
    used = {"", *(it.section for it in entries if not it.done)}
    notes = {name: text for name, text in found.notes.items() if name in used}
    file = Path(os.path.realpath(path))
    root = next((it for it in file.parents if (it / ".git").exists()), None)
    location = str(file.relative_to(root) if root else file)
    notes[""] = joined([_where_it_is(file, location), notes.get("", "")])
    if found.entries and not entries:
        raise problems.fatal(None, "All its tasks are deferred.", "Give one another status.")
    fix = "Write each like `- [ ] T001 Add the loader`." if is_markdown else "Add some with its own tool."
    plan = with_tasks(plan, stages, fix, problems)
    return plan.model_copy(update={"format": found.format, "notes": notes, "location": location})


def read_list(path: str, text: str, asked: str | None, problems: Problems) -> TaskList | None:
    """None for a plan in Bernstein's own YAML or JSON. Each entry has its id."""
    name, _, tag = (asked or "").partition(":")
    if name and (name not in FORMATS or (tag and name != "taskmaster")):
        hint = did_you_mean(name, FORMATS) or f"There are: bernstein, {', '.join(FORMATS)}."
        raise InputError(f"There is no format {quote(asked or '')}. {hint}")
    file = Path(path)
    suffix, start = file.suffix.lower(), text.lstrip()[:1]
    if name == "backlog" or (not name and (file.is_dir() or records.is_backlog_task(text))):
        found: TaskList | None = records.read_backlog(file, text, problems)
    elif name == "beads" or (
        not name and (suffix == ".jsonl" or re.match(r'\s*\{.*"issue_type".*\}\s*(?:\n\{|\Z)', text))
    ):
        found = records.read_beads(text, problems)
    elif name in MARKDOWN_FORMATS or (not name and _is_markdown(suffix, text)):
        from bernstein.extras.task_lists.markdown_formats import read_markdown  # Its library is slow to load.

        found = read_markdown(_split(text)[1], file, name, problems)
    else:
        is_json = name or start in ("{", "[") or suffix == ".json"
        found = _read_json(path, text, name, tag, problems) if is_json else None
    if found:
        _name_entries(found.entries, problems)
    return found


def _is_markdown(suffix: str, text: str) -> bool:
    has_boxes = suffix not in (".yaml", ".yml", ".json") and re.search(r"(?m)^[-*+] \[[ xX]\] ", text)
    return suffix in (".md", ".markdown", ".mdx") or bool(has_boxes)


def _split(text: str) -> tuple[str, str]:
    front_matter, body = split_front_matter(text)
    is_yaml = re.match(r"\s*+(?:#.*+\n\s*+)*+[\w-]+:", front_matter)  # Else those were horizontal rules.
    return (front_matter, body) if is_yaml else ("", text)


def _read_json(path: str, text: str, name: str, tag: str, problems: Problems) -> TaskList | None:
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if not (name or re.search(r'"(?:userStories|passes|testStrategy|subtasks)"\s*:', text)):
            return None
        raise problems.fatal(error.lineno, f"This is not valid JSON: {error.msg}.", "Mend it here.") from None
    if name == "ralph" or (not name and records.stories_in(document) is not None):
        return records.read_ralph(document, problems)
    tags = records.tags_in(document)
    keys = {key for it in document["tasks"] if isinstance(it, dict) for key in it} if "" in tags else set()
    if not name and (not tags or ("" in tags and keys.isdisjoint(("status", "testStrategy", "subtasks")))):
        return None
    if not name and (ours := sorted(_OUR_KEYS & {*keys, *document})):
        cause = f"It has statuses, as a Task Master file does, and `{ours[0]}`, as a plan of ours does."
        raise problems.fatal(
            None, cause, "Pass --format taskmaster, or --format bernstein to run every task."
        )
    return records.read_task_master(document, tag, path, problems)


def _name_entries(entries: list[Entry], problems: Problems) -> None:
    """A made id depends on the title alone where it can, so that it survives changes to the rest."""
    unnamed = dict.fromkeys(it for it in entries if it.id is None)
    for entry in entries:
        try:
            entry.id = slug(entry.title) if entry.id is None else parse_id(entry.id)
        except BadValue as error:
            raise problems.fatal(entry.line or None, error.cause, error.fix) from None
    uses, twins = Counter(it.id for it in entries), Counter[str]()
    if twice := next((it for it in entries if not it.line and uses[it.id] > 1 and it not in unnamed), None):
        raise problems.fatal(None, f"Several tasks have the id {quote(str(twice.id))}.", "Give each its own.")
    for entry in (it for it in unnamed if uses[it.id] > 1):
        name = distinguish(
            str(entry.id), entry.section, entry.title, re.sub(r"\[[xX]\]", "[ ]", entry.text), "", ""
        )
        twins[name] += 1
        entry.id = name if twins[name] == 1 else f"{name}-{twins[name]}"


def _without_deferred(found: TaskList, problems: Problems) -> list[Entry]:
    waiting: dict[str | None, list[Entry]] = {}
    for entry in (it for it in found.entries if not it.done):
        for need in entry.needs:
            waiting.setdefault(_id_of(need), []).append(entry)
    left_out = [it for it in found.entries if it.deferred and not it.done]
    for entry in left_out:
        left_out += [it for it in waiting.pop(entry.id, ()) if not it.deferred]
    if names := list(dict.fromkeys(str(it.id) for it in left_out)):
        cause = f"{counted(len(names), 'task')} will not run, being deferred or waiting for one that is: {listed(names)}."
        problems.warn(left_out[0].line, cause)
    dropped = set(left_out)
    without: dict[int, tuple[Sequence[Entry], list[Entry]]] = {}  # Tasks side by side share one list.
    for entry in found.entries if dropped else ():
        if id(after := entry.after) not in without:
            kept = list(after)
            while not dropped.isdisjoint(kept):
                kept = list(
                    dict.fromkeys(task for it in kept for task in (it.after if it in dropped else [it]))
                )
            without[id(after)] = after, kept
        entry.after = without[id(after)][1]
    return [it for it in found.entries if it not in dropped]


def _steps(entries: list[Entry], is_markdown: bool) -> list[Step]:
    shared: dict[int, list[tuple[str, int]]] = {}  # Tasks that stand side by side share one list.
    known = {it.id for it in entries}
    steps = []
    for entry in entries:
        fields: dict[str, Any] = {
            "id": entry.id,
            "title": entry.title,
            "description": entry.text,
            "stage": entry.section,
        }
        fields |= {
            "done": entry.done,
            "alone": entry.alone and not entry.needs_a_person,
            "story": entry.story,
        }
        fields |= {"priority": entry.priority} if entry.priority else {}
        fields |= (
            {"only_checks": entry.only_checks, "needs_a_person": entry.needs_a_person}
            if not entry.done
            else {}
        )
        # Nobody minds what a finished record waited for, and that may be long gone.
        names = [
            name for name in map(_id_of, entry.needs) if not entry.done or (is_markdown and name in known)
        ]
        if id(entry.after) not in shared:
            shared[id(entry.after)] = [(str(it.id), it.line) for it in entry.after]
        steps.append(
            Step(entry.line, fields, [(name, entry.line) for name in names], shared[id(entry.after)])
        )
    return steps


def _id_of(need: Entry | str) -> str:
    return need if isinstance(need, str) else str(need.id)


def _where_it_is(file: Path, location: str) -> str:
    beside = [name for name in _BESIDE if name != file.name and file.with_name(name).exists()]
    paths = [location, *(str(Path(location).with_name(name)) for name in beside)]
    also = f" Beside it are {', '.join(paths[1:])}: read what bears on your task." if beside else ""
    rule = "Do only this task, and do not mark any as done there: that is done for you."
    return f"This task is from {paths[0]}.{also} {rule}"


def find_lists(root: Path) -> list[str]:
    """Those in the usual places that have open work, the newest first."""
    found = {path for pattern in _USUAL_PLACES for path in root.glob(pattern)}
    newest = sorted(found, key=lambda path: (-path.lstat().st_mtime, path))[:MOST_LISTS_READ]
    return [path.relative_to(root).as_posix() for path in newest if _has_open_work(path)]


def _has_open_work(path: Path) -> bool:
    problems = Problems(str(path))
    try:
        found = read_list(str(path), "" if path.is_dir() else read_text(path, problems), None, problems)
    except InputError as error:
        return "--format" in str(error) and "no boxes" not in str(error)
    return bool(found and any(it.is_open for it in found.entries))
