"""Lists that are records with a status: Task Master, Ralph's prd.json, beads and Backlog.md."""

import contextlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import orjson

from bernstein.config.reader.node import Node
from bernstein.config.reader.parse import parse
from bernstein.config.reader.problems import Problems, quote
from bernstein.config.reader.text import read_text, split_front_matter
from bernstein.errors import InputError
from bernstein.extras.task_lists.model import (
    CANCELLED_WORDS,
    DEFERRED_WORDS,
    DONE_WORDS,
    Entry,
    Mark,
    TaskList,
    keep_written_order,
    replace_on_line,
)
from bernstein.extras.task_lists.sections import joined
from bernstein.plan.steps import headline

Record = dict[str, Any]
JsonPath = tuple[str | int, ...]

_NOT_CURRENT = r"(?i)(?:^|/)(?:archived?|completed|done|drafts?|templates?|\.[^/]*)/"
_PRIORITIES = {"critical": 1, "high": 2, "medium": 3, "low": 4}
_BOOKKEEPING = (
    r"id|title|status|passes|priority|dependencies|depends_?[oO]n|parentId|source_repo"
    r"|\w+(?:At|_at|_by|_count|_hash)"
)
_NEEDS = ("dependsOn", "depends_on", "dependencies", "blockedBy", "blocked_by")
_BLOCKING = ("blocks", "conditional-blocks", "waits-for")
_NOT_WORK = (
    "message",
    "gate",
    "molecule",
    "event",
    "agent",
    "role",
    "rig",
    "convoy",
    "merge-request",
    "slot",
)


def tags_in(document: object) -> dict[str, JsonPath]:
    """Where a Task Master file has its tasks. Its older layout has no tags."""
    if not isinstance(document, dict):
        return {}
    places = {"": document} if "tasks" in document else document
    return {
        tag: (tag, "tasks") if tag else ("tasks",)
        for tag, value in places.items()
        if isinstance(value, dict) and isinstance(value.get("tasks"), list)
    }


def read_task_master(document: Record, tag: str, path: str, problems: Problems) -> TaskList:
    tags = tags_in(document)
    tag = tag or _current_tag(document, tags, Path(path), problems)
    if tag not in tags:
        raise problems.fatal(None, f"It has no tag {quote(tag)}.", f"It has: {', '.join(tags) or 'none'}.")
    entries, earlier = [], set[str | None]()
    for at, record in enumerate(_records(document, tags[tag], problems)):
        entry = _entry(record, problems)
        # A dependency such as `3.2` is on a subtask of 3.
        needs = [str(it).partition(".")[0] for it in _list(record.get("dependencies"))]
        needs += [it for it in _needs_of_subtasks(record) if it in earlier]
        earlier.add(entry.id)
        entry.needs += [name for name in dict.fromkeys(needs) if name != entry.id]
        places = [(*tags[tag], at, "status")] * ("status" in record)
        for index, subtask in enumerate(_list(record.get("subtasks"))):
            if isinstance(subtask, dict) and "status" in subtask and not _is_over(subtask["status"]):
                places.append((*tags[tag], at, "subtasks", index, "status"))
        entry.marks = [_set_json(place, '"done"') for place in places]
        entries.append(entry)
    about = (document[tag] if tag else document).get("metadata")
    notes = {"": str(about.get("description", ""))} if isinstance(about, dict) else {}
    return TaskList(f"taskmaster:{tag}" if tag else "taskmaster", entries, notes=notes)


def _needs_of_subtasks(record: Record) -> list[str]:
    """A bare number there is another subtask of the same task."""
    subtasks = (it for it in _list(record.get("subtasks")) if isinstance(it, dict))
    names = (str(name) for it in subtasks for name in _list(it.get("dependencies")))
    return [it.partition(".")[0] for it in names if "." in it]


def _current_tag(document: Record, tags: Mapping[str, JsonPath], path: Path, problems: Problems) -> str:
    """The one that Task Master itself is on, or else the only one that has open work."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        if (current := orjson.loads((path.parent.parent / "state.json").read_bytes())["currentTag"]) in tags:
            return str(current)
    open_ = [
        tag
        for tag, place in tags.items()
        if not all(_is_over(it.get("status")) for it in _records(document, place, problems))
    ]
    if len(open_) > 1:
        raise problems.fatal(
            None,
            f"The tags {', '.join(open_)} all have open tasks.",
            f"Choose one: --format taskmaster:{open_[0]}",
        )
    return next(iter(open_ or tags), "")


def stories_in(document: object) -> JsonPath | None:
    """Where a Ralph file has its stories. Its many forks differ in that, and all have `passes`."""
    places: dict[JsonPath, object] = (
        {(key,): it for key, it in document.items()} if isinstance(document, dict) else {(): document}
    )
    passing = (
        place
        for place, value in places.items()
        if any(isinstance(it, dict) and "passes" in it for it in _list(value))
    )
    return next(passing, ("userStories",) if ("userStories",) in places else None)


def read_ralph(document: Any, problems: Problems) -> TaskList:
    if (place := stories_in(document)) is None:
        raise problems.fatal(None, "It has no `userStories`.", "Check the --format.")
    records = list(enumerate(_records(document, place, problems)))
    if all(isinstance(it.get("priority"), int | float) for _, it in records):
        records.sort(key=lambda it: it[1]["priority"])
    entries = []
    for at, record in records:
        entry = _entry(record, problems)
        entry.done = (
            record["passes"] in (True, "true") or (entry.done and _is_cancelled(record.get("status")))
            if "passes" in record
            else entry.done
        )
        entry.marks = [_set_json((*place, at, "passes"), "true")] * ("passes" in record)
        entry.needs += _named_needs(record)
        entries.append(entry)
    # A story that does not say what it needs may need any before it.
    if not any(it.needs for it in entries) or any(it.keys().isdisjoint(_NEEDS) for _, it in records[1:]):
        keep_written_order(entries)
    about = {key: it for key, it in document.items() if key not in (*place, "branchName")} if place else {}
    return TaskList("ralph", entries, str(about.get("project", about.get("name", ""))), {"": _as_text(about)})


def read_beads(text: str, problems: Problems) -> TaskList:
    """The file is an export of beads' database, which would overwrite any mark of ours."""
    issues: dict[str, Record] = {}
    lines = {}
    for number, line in enumerate(text.split("\n"), 1):
        try:
            issue = orjson.loads(line) if line.strip() else {"_type": "blank"}
            if issue.get("_type", "issue") == "issue":
                issues[issue["id"]], lines[issue["id"]] = issue, number
        except (ValueError, LookupError, TypeError, AttributeError):
            problems.error(
                number, "This line is not a beads issue.", "Write the file again with `bd export`."
            )

    def linked(issue: Record, kinds: Collection[str]) -> list[str]:
        links = (
            it
            for it in _list(issue.get("dependencies"))
            if isinstance(it, dict) and it.get("type", "blocks") in kinds
        )
        names = [str(it.get("depends_on_id")) for it in links] + _named_needs(issue) * ("blocks" in kinds)
        return [it for it in names if it in issues]

    children: dict[str, list[str]] = {}
    parents = {name: linked(issue, ["parent-child"])[:1] for name, issue in issues.items()}
    for name, above in parents.items():
        for parent in above:
            children.setdefault(parent, []).append(name)
    is_work = {
        name: it.get("issue_type") not in _NOT_WORK
        and it.get("status") != "pinned"
        and not (it.get("ephemeral") or it.get("is_template"))
        for name, it in issues.items()
    }
    is_task = {
        name: is_work[name] and not (name in children and it.get("issue_type") == "epic")
        for name, it in issues.items()
    }
    listed = TaskList("beads", [])
    for name, issue in (it for it in issues.items() if is_task[it[0]]):
        entry, ancestors = _entry(issue, problems, lines[name]), _reachable(parents, name)
        entry.priority = issue["priority"] + 1 if issue.get("priority") in range(5) else None
        # What blocks a parent blocks its children, and an epic stands for the tasks in it.
        blockers = [
            it
            for holder in (name, *ancestors)
            for it in linked(issues[holder], _BLOCKING)
            if it not in ancestors
        ]
        needs = [
            task
            for it in (*blockers, *children.get(name, ()))
            for task in ([it] if is_task[it] else _reachable(children, it))
        ]
        entry.needs += [it for it in dict.fromkeys(needs) if is_task[it] and it != name]
        entry.deferred |= not entry.done and any(issues[it].get("status") == "deferred" for it in ancestors)
        entry.deferred |= not entry.done and any(
            not is_work[it] and not _is_over(issues[it].get("status")) for it in blockers
        )
        if ancestors:
            entry.section = f"{ancestors[0]}: {issues[ancestors[0]].get('title', '')}"
            listed.notes.setdefault(entry.section, joined([entry.section, _as_text(issues[ancestors[0]])]))
        listed.entries.append(entry)
    return listed


def _named_needs(record: Record) -> list[str]:
    """Forks, and files written by hand, list ids under any of these keys."""
    listed = (_list(record.get(key)) for key in _NEEDS)
    return list(dict.fromkeys(str(it) for names in listed for it in names))


def _reachable(links: Mapping[str, Sequence[str]], start: str) -> list[str]:
    found, seen = [start], {start}
    for name in found:
        new = [it for it in links.get(name, ()) if it not in seen]
        seen.update(new)
        found += new
    return found[1:]


def _split(text: str) -> tuple[str, str]:
    """In some files, the first heading is on the line that ends the front matter."""
    return split_front_matter(re.sub(r"(?m)^---(?=#)", "---\n", text, count=1))


def is_backlog_task(text: str) -> bool:
    front_matter, _ = _split(text)
    return all(re.search(rf"(?m)^{key}:", front_matter) for key in ("id", "title", "status"))


def read_backlog_task(text: str, problems: Problems) -> tuple[Entry, str | None]:
    """With the id of its parent."""
    front_matter, body = _split(text)
    # Backlog.md takes `assignee: @ann`, which YAML does not.
    header = parse(re.sub(r"(?<=[\s\[])@(?=\w)", "", front_matter), problems)
    record = _plain(header)
    entry = _entry({key: record.get(key) for key in ("id", "title", "status", "priority")}, problems)
    related = {key: record.get(key) for key in ("references", "documentation", "modified_files")}
    entry.text = joined([re.sub(r"(?m)^<!--.*-->$", "", body), _as_text(related)])
    entry.needs += map(str, _list(record.get("dependencies")))
    entry.deferred |= str(record.get("status")).lower() == "draft"
    if status := header.get("status"):
        entry.marks = [replace_on_line(status.line, r"""(status:\s*["']?)[^"'#]*[^"'#\s]""", r"\1Done")]
    return entry, record.get("parent_task_id") or record.get("parent")


def read_backlog(path: Path, text: str, problems: Problems) -> TaskList:
    """One task's file, or all that are in a folder. A parent runs after its subtasks."""
    folder = backlog_folder(path) if path.is_dir() else path.parent
    tasks: dict[Path, tuple[Entry, str | None]] = (
        {} if path.is_dir() else {path: read_backlog_task(text, problems)}
    )
    if path.is_dir() or tasks[path][0].needs:
        for file in _backlog_files(folder):
            try:
                if file != path and is_backlog_task(other := read_text(file, own := Problems(str(file)))):
                    tasks[file] = read_backlog_task(other, own)
                    own.raise_errors()
                elif path.is_dir() and re.match(r"\w+-\d", file.name):
                    cause = (
                        f"{quote(file.name)} has no id, title and status in front matter, so it is left out."
                    )
                    problems.warn(0, cause)
            except InputError as error:
                problems.errors += error.problems if path.is_dir() else ()
    files: dict[str | None, Path] = {}
    for file, (entry, _) in tasks.items() if path.is_dir() else ():
        if (first := files.setdefault(entry.id, file)) != file:
            cause = f"{quote(first.name)} and {quote(file.name)} both have the id {entry.id}."
            raise problems.fatal(None, cause, "Give one a new number, in its name and in its `id`.")
    by_number = {_number(entry.id): entry for entry, _ in tasks.values()}
    listed = TaskList(
        "backlog", [entry for file, (entry, _) in tasks.items() if path.is_dir() or file == path]
    )
    for entry in listed.entries:
        # One that is not in the folder has been moved to completed/ or archive/.
        entry.needs = [
            by_number[it] for it in map(_number, entry.needs) if it in by_number and not by_number[it].done
        ]
        if not path.is_dir() and entry.needs and not entry.done:
            names = ", ".join(str(getattr(it, "id", it)) for it in entry.needs)
            raise problems.fatal(None, f"{entry.id} waits for {names}.", f"Run that first, or run {folder}.")
    parents = {
        entry: parent
        for entry, name in tasks.values()
        if path.is_dir() and name and (parent := by_number.get(_number(name))) and parent is not entry
    }
    # What a parent waits for, its subtasks wait for too, unless that is one of them.
    inherited = {
        parent: [it for it in parent.needs if isinstance(it, Entry) and parents.get(it) is not parent]
        for parent in dict.fromkeys(parents.values())
    }
    for entry, parent in parents.items():
        entry.needs = [it for it in dict.fromkeys([*entry.needs, *inherited[parent]]) if it is not parent]
        parent.needs.append(entry)
        entry.section = f"{parent.id}: {parent.title}"
        listed.notes.setdefault(entry.section, joined([entry.section, parent.text]))
    return listed


def backlog_folder(path: Path) -> Path:
    return path / "tasks" if (path / "tasks").is_dir() else path


def _backlog_files(folder: Path) -> list[Path]:
    """People sort `tasks/` into folders of their own, such as one for each epic."""
    found = folder.rglob("*.md") if folder.name == "tasks" else folder.glob("*.md")
    current = (it for it in found if not re.search(_NOT_CURRENT, it.relative_to(folder).as_posix()))
    return sorted(current, key=lambda it: ([int(n) for n in re.findall(r"\d+", it.name)[:3]], it))


def _number(name: object) -> tuple[int, ...] | str:
    """`task-7`, `TASK-007` and `7` are the same task."""
    return tuple(map(int, re.findall(r"\d{1,9}", str(name).rpartition("-")[2]))) or str(name).lower()


def _plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(it) for key, it in node.value.items()}
    return list(map(_plain, node.value)) if isinstance(node.value, list) else node.value


def _entry(record: Record, problems: Problems, line: int = 0) -> Entry:
    name, status = record.get("id"), str(record.get("status", "")).lower()
    title = next((str(record[key]) for key in ("title", "name", "description") if record.get(key)), "")
    if not title.strip():
        problems.error(line or None, f"The task {name} has no title.", "Give it one.")
    entry = Entry(
        line, headline(" ".join(title.split())), _as_text(record), None if name is None else str(name)
    )
    entry.text = entry.text if entry.title == title or title in entry.text else joined([title, entry.text])
    entry.done = _is_over(status)
    # One that is `blocked` by nothing that the file names waits for something that only its owner knows.
    entry.deferred = bool(re.fullmatch(DEFERRED_WORDS, status)) or (
        status == "blocked" and not record.get("dependencies")
    )
    entry.priority = _PRIORITIES.get(str(record.get("priority")).lower())
    return entry


def _is_over(status: object) -> bool:
    return bool(re.fullmatch(rf"\W*(?:{DONE_WORDS}|tombstone)\W*", str(status).lower())) or _is_cancelled(
        status
    )


def _is_cancelled(status: object) -> bool:
    return bool(re.fullmatch(rf"\W*(?:{CANCELLED_WORDS})\W*", re.sub("[_-]", " ", str(status).lower())))


def _as_text(record: Record) -> str:
    """Every field that says something, under its own name."""
    shown = {key: it for key, it in record.items() if it and not re.fullmatch(_BOOKKEEPING, key)}
    return joined(
        _shown(it) if key == "description" else f"{key}:\n{_shown(it)}" for key, it in shown.items()
    )


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_shown(it)}" for key, it in value.items() if it)
    if isinstance(value, list):
        return "\n".join("- " + _shown(it).replace("\n", "\n  ") for it in value)
    return str(value)


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _records(document: Any, place: JsonPath, problems: Problems) -> list[Record]:
    for key in place:
        document = document[key]
    if not isinstance(document, list) or not all(isinstance(it, dict) for it in document):
        raise problems.fatal(
            None, f"`{'.'.join(map(str, place))}` is not a list of tasks.", "Give each an id and a title."
        )
    return document


def _set_json(place: JsonPath, value: str) -> Mark:
    """The value is replaced where it stands, since writing the document anew would change its layout."""

    def mark(text: str) -> str:
        decode, at = json.JSONDecoder().raw_decode, 0

        def after_gap(position: int) -> int:
            return _GAP.match(text, position).end()  # type: ignore[union-attr]

        for key in place:
            at, index = after_gap(after_gap(at) + 1), 0
            while True:
                name, at = (index, at) if isinstance(key, int) else decode(text, at)
                if name == key:
                    break
                at, index = after_gap(decode(text, after_gap(at))[1]), index + 1
        return text[: after_gap(at)] + value + text[decode(text, after_gap(at))[1] :]

    return mark


_GAP = re.compile(r"[\s\ufeff:,]*")
