"""Marking tasks as done in their list.

A mark is made on the commit that is about to be gated, from the list as the target has it by then. No task's own work
holds one, so parallel tasks cannot conflict over them.
"""

import contextlib
import json
import os
import re
import shlex
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher
from functools import partial
from pathlib import Path, PurePath

import anyio
import anyio.to_thread

from bernstein.config.reader.problems import Problems
from bernstein.config.reader.text import tidy
from bernstein.core.landing import PendingChange, finished_in
from bernstein.core.state import RunState
from bernstein.core.verdicts import Diff
from bernstein.errors import InputError
from bernstein.extras.task_lists.model import TaskList
from bernstein.extras.task_lists.reading import read_list
from bernstein.extras.task_lists.records import backlog_folder, read_backlog_task
from bernstein.extras.task_lists.settings import TaskListSettings
from bernstein.git.repository import MergeResult
from bernstein.plan.model import Plan
from bernstein.runtime.ports import World
from bernstein.text import counted, listed

_MARK = re.compile(r'\[[^\]]?\]|"(?:status|passes)"\s*:\s*(?:"[^"]*"|\w+)|^status:.*\S')
SETTLING_SECONDS = 0.5
"""While a landing updates the checkout, git takes its files for edited."""


def only_marks_the_list(plan: Plan, diff: Diff) -> bool:
    name = PurePath(plan.source or "").name
    return bool(diff) and all(
        it.status == "modified"
        and name in PurePath(it.path).parts
        and it.removed
        and _unmarked(it.removed) == _unmarked(text for _, text in it.added)
        for it in diff
    )


async def files_with_progress(
    world: World, change: PendingChange, onto: str, merged: MergeResult
) -> dict[str, bytes]:
    read, work = world.repository.read, change.work
    plan, files = change.list_plan, {}
    paths = await _paths_of(world, plan, onto, {change.task.id: "", **change.finished}) if plan else []
    for path in dict.fromkeys((*paths, *(it for it in merged.conflicts if it.endswith((".md", ".json"))))):
        if (before := await read(onto, path)) is None:
            continue
        if path not in merged.conflicts:
            after = await read(merged.tree, path)
        else:
            assert work
            base, own = await read(work.base, path), await read(work.commit, path)
            target_was_only_marked = path in paths and _unmarked(_lines(base or b"")) == _unmarked(
                _lines(before)
            )
            after = own if target_was_only_marked else _with_marks_of(before, base, own)
        if after is not None and plan and path in paths:
            after = _without_new_marks(before, after)
            if world.settings.section(TaskListSettings).mark_done and not await _is_edited(
                world, path, before
            ):
                done = {change.task.id: change.task.title, **change.finished}
                after = await anyio.to_thread.run_sync(_marked, plan, path, after, done)
        if after is not None and after != await read(merged.tree, path):
            files[path] = after
    return files


async def describe_unmarked(world: World, run: RunState, plan: Plan) -> list[str]:
    closed, root = finished_in(run, plan), world.repository.root
    if not (
        closed
        and world.settings.section(TaskListSettings).mark_done
        and (source := _in_repository(root, plan))
    ):
        return []
    if plan.format == "beads":
        return [f"beads keeps its own record. To bring it up to date: bd close {shlex.join(closed)}"]
    tip = await world.repository.tip(run.branch)
    stored = {
        path: await world.repository.read(tip, path) for path in await _paths_of(world, plan, tip, closed)
    }
    if not any(stored.values()):
        return [
            f"{source} is not committed, so it was left as it is. A later run skips what has landed all the same."
        ]
    lists = [_read(plan, path, _decoded(data)[0]) for path, data in stored.items() if data]
    left = [
        str(it.id)
        for found in lists
        if found
        for it in found.entries
        if it.id in closed and it.marks and not it.done
    ]
    cause = "no change landed after them, or you had edited it"
    return (
        [f"{source} does not show {counted(len(left), 'task')} as done ({listed(left)}): {cause}."]
        if left
        else []
    )


def _in_repository(root: Path, plan: Plan) -> str | None:
    path = Path(os.path.realpath(root / (plan.location or "")))
    return path.relative_to(root).as_posix() if plan.location and path.is_relative_to(root) else None


async def _paths_of(world: World, plan: Plan, commit: str, ids: Collection[str]) -> list[str]:
    """The list's file, or those of these tasks if each has its own."""
    root = world.repository.root
    if plan.format == "beads" or not (source := _in_repository(root, plan)):
        return []
    if not (root / source).is_dir():
        return [source]
    folder, wanted = backlog_folder(root / source).relative_to(root), {it.lower() for it in ids}
    paths = map(PurePath, await world.repository.paths(commit))
    return [
        str(it) for it in paths if it.is_relative_to(folder) and it.stem.partition(" ")[0].lower() in wanted
    ]


async def _is_edited(world: World, path: str, committed: bytes) -> bool:
    """In the user's checkout. A commit that touched it could then not land there."""
    if path not in await world.repository.uncommitted():
        return False
    with contextlib.suppress(OSError):
        own = (world.repository.root / path).read_bytes()
        if own and _unmarked(_lines(own)) != _unmarked(_lines(committed)):
            return True
    await anyio.sleep(SETTLING_SECONDS)
    return path in await world.repository.uncommitted()


def _marked(plan: Plan, path: str, data: bytes, done: dict[str, str]) -> bytes:
    """`done` has titles by id, so that a task that has been rewritten since is not taken for done."""
    text, encoding = _decoded(data)
    if (found := _read(plan, path, text)) is None:
        return data
    new = {it for it in found.entries if not it.done and done.get(str(it.id)) == it.title}
    marks = [mark for it in new for mark in it.marks]
    marks += [
        mark
        for members, mark in found.groups
        if new.intersection(members) and all(it.done or it in new for it in members)
    ]
    for mark in marks:
        text = mark(text)
    return text.encode(encoding, "surrogateescape" if encoding == "utf-8" else "strict")


def _read(plan: Plan, path: str, text: str) -> TaskList | None:
    """None if someone has made it unreadable since the run began."""
    problems = Problems(path)
    try:
        if plan.format == "backlog":
            return TaskList("backlog", [read_backlog_task(tidy(text, problems), problems)[0]])
        read = partial(read_list, path, tidy(text, problems))
        with contextlib.suppress(InputError):
            if (found := read(None, Problems(path))) and found.format == plan.format:
                return found
        return read(plan.format, problems)
    except InputError:
        return None


def _decoded(data: bytes) -> tuple[str, str]:
    """With an encoding that gives the same bytes again."""
    encoding = json.detect_encoding(data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if data.startswith(b"\xff") else "-be"
    return data.decode(encoding, "surrogateescape" if encoding == "utf-8" else "replace"), encoding


def _lines(data: bytes) -> list[str]:
    return data.decode(errors="surrogateescape").split("\n")


def _joined(lines: Iterable[str]) -> bytes:
    return "\n".join(lines).encode(errors="surrogateescape")


def _unmarked(lines: Iterable[str]) -> list[str]:
    return [_MARK.sub("", line).rstrip() for line in lines]


def _without_new_marks(before: bytes, after: bytes) -> bytes:
    """An agent's own marks prove nothing, and one on another task would have that skipped."""
    if before == after:
        return after
    old, new = _lines(before), _lines(after)
    for start, place, size in SequenceMatcher(
        None, _unmarked(old), _unmarked(new), False
    ).get_matching_blocks():
        new[place : place + size] = old[start : start + size]
    return _joined(new)


def _with_marks_of(target: bytes, base: bytes | None, changed: bytes | None) -> bytes | None:
    """To git, marks on neighbouring lines conflict, as when one is undone. None if more than marks changed."""
    old, new, lines = _lines(base or b""), _lines(changed or b""), _lines(target)
    if _unmarked(old) != _unmarked(new):
        return None
    for start, place, size in SequenceMatcher(
        None, _unmarked(old), _unmarked(lines), False
    ).get_matching_blocks():
        for step in (it for it in range(size) if old[start + it] != new[start + it]):
            lines[place + step] = new[start + step]
    return _joined(lines)
