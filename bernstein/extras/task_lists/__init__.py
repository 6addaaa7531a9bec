"""Task lists in Markdown, and in other tools' formats. docs/reference/task-lists.md has each format's rules."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bernstein.extension import Extension

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from pathlib import Path

    from bernstein.core.landing import PendingChange
    from bernstein.core.state import RunState
    from bernstein.core.verdicts import Diff
    from bernstein.git.repository import MergeResult
    from bernstein.plan.model import Plan
    from bernstein.runtime.ports import World


class TaskListsExtension(Extension):
    def settings(self) -> Mapping[str, Any]:
        from bernstein.extras.task_lists.settings import TaskListSettings

        return {"task_lists": TaskListSettings}

    def find_plans(self, root: Path) -> Sequence[str]:
        from bernstein.extras.task_lists.reading import find_lists

        return find_lists(root)

    def read_plan(self, path: str, text: str, format: str | None) -> Plan | None:
        if not format and path.lower().endswith((".yaml", ".yml")):
            return None
        from bernstein.extras.task_lists.reading import read_plan

        return read_plan(path, text, format)

    def is_bookkeeping(self, plan: Plan, diff: Diff) -> bool:
        from bernstein.extras.task_lists.progress import only_marks_the_list

        return only_marks_the_list(plan, diff)

    async def amend_change(
        self, world: World, change: PendingChange, onto: str, merged: MergeResult
    ) -> Mapping[str, bytes]:
        if not (change.list_plan or merged.conflicts):
            return {}
        from bernstein.extras.task_lists.progress import files_with_progress

        return await files_with_progress(world, change, onto, merged)

    async def on_run_end(self, world: World, run: RunState) -> Sequence[str]:
        if not (lists := [plan for plan in run.plans if plan.format]):
            return ()
        from bernstein.extras.task_lists.progress import describe_unmarked

        return [it for plan in lists for it in await describe_unmarked(world, run, plan)]


extension = TaskListsExtension()
