"""Freeing disk between runs."""

import contextlib
import time
from collections.abc import Iterable
from dataclasses import dataclass

import anyio.to_thread

from bernstein.config.model import Settings
from bernstein.core import events as ev
from bernstein.core.history import unlanded
from bernstein.core.statuses import TaskStatus
from bernstein.errors import BernsteinError
from bernstein.extension import extensions
from bernstein.git.repository import WORK_REFS
from bernstein.git.uncommitted import BACKUP_REFS
from bernstein.journal import layout, lock
from bernstein.runtime.hand_edits import HandEdits
from bernstein.runtime.project import Project
from bernstein.runtime.run import record
from bernstein.workspaces.location import size_of
from bernstein.workspaces.pool import WorkspacePool


@dataclass(frozen=True)
class Cleanup:
    freed_bytes: int
    worktrees: int
    runs: int
    """Earlier runs whose prompts, transcripts and gate output were removed."""
    kept: tuple[str, ...]
    """Refs and folders that hold unlanded work."""
    dropped: tuple[str, ...]
    yours: tuple[str, ...] = ()
    """The folders of tasks that a person has, or has edited. They stay even with `drop_unlanded`."""
    sandboxes: tuple[str, ...] = ()
    """Those on other machines that no job accounted for, and that were destroyed."""
    warnings: tuple[str, ...] = ()


async def clean_up(project: Project, *, drop_unlanded: bool) -> Cleanup:
    disk, repository = project.disk, project.repository
    pool = project.workspaces(Settings())
    before = size_of(disk.path) + sum(pool.disk_use())
    if not disk.path.is_dir():
        with await lock.acquire(repository.common / "bernstein.lock"):
            spare = await pool.clear(())
            strays = await _remove_stray_sandboxes(project, pool, None, ())
            return Cleanup(max(0, before - sum(pool.disk_use())), spare, 0, (), (), _yours(pool), *strays)
    async with project.journal() as journal:
        run = journal.state.run
        jobs = [job for name in (run.agents if run else ()) if (job := project.jobs.attach(name))]
        if jobs and drop_unlanded:
            raise BernsteinError(
                "An interrupted run still has agents. End them first with `bernstein stop --hard`."
            )
        in_use = {job.note.worktree for job in jobs}
        pool.claim(in_use)
        for name in set(project.jobs.names()) - set(run.agents if run else ()):
            await project.jobs.remove(name)
        strays = await _remove_stray_sandboxes(
            project, pool, run.settings if run else None, run.agents if run else ()
        )
        root, environment = repository.root, project.environment
        left = [said for it in extensions() for said in await it.clean_up(root, project.jobs, environment)]
        await HandEdits(repository, project.workspaces(run.settings) if run else pool).let_go_of_finished(
            journal.state
        )
        spare = await pool.clear(in_use)
        disk.remove(layout.PASSES)

        needed = set() if drop_unlanded else {it.run for it in unlanded(journal.state).values()}
        old = [name for name in disk.names("runs") if name not in needed and not (run and name == run.id)]
        for name in old:
            disk.remove(f"runs/{name}")

        # A ref that the journal does not account for may be someone's only copy, so it counts as unlanded.
        tasks = run.tasks.values() if run else ()
        landed = {ref for task in tasks if task.status is TaskStatus.CLOSED for ref in task.refs}
        refs = await repository.refs(WORK_REFS)
        held = [ref for ref in refs if ref not in landed]
        folders = [f".sdd/{layout.UNSAVED}/{name}" for name in disk.names(layout.UNSAVED)]
        if drop_unlanded:
            await record(journal, ev.WorkDiscarded(tuple(held)), time.time())
            disk.remove(layout.UNSAVED)
        backups = await repository.refs(BACKUP_REFS) if drop_unlanded else []
        if doomed := [*backups, *(ref for ref in refs if drop_unlanded or ref in landed)]:
            await repository.drop_refs(doomed)
        if left:
            raise BernsteinError("\n".join(left))
        work = (*held, *folders)
        kept = (*(() if drop_unlanded else work), *(str(pool.path(name)) for name in sorted(in_use)))
        freed = before - size_of(disk.path) - sum(pool.disk_use())
        dropped = (*work, *backups) if drop_unlanded else ()
        return Cleanup(max(0, freed), spare, len(old), kept, dropped, _yours(pool), *strays)


async def _remove_stray_sandboxes(
    project: Project, pool: WorkspacePool, last: Settings | None, agents: Iterable[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Where the settings say, and where the last run's did, which may have come from a flag."""
    used = [last.sandbox] if last else []
    with contextlib.suppress(BernsteinError):  # Broken settings must not keep the disk full.
        used.append(project.config().settings.sandbox)
    if not any(it.in_use for it in used):
        return (), ()
    from bernstein.sandboxes import leftovers

    beside_a_run = map(pool.jobs.folder, pool.jobs.names() if pool.is_reserved() else ())
    jobs = [*map(project.jobs.folder, agents), *beside_a_run]
    done = await anyio.to_thread.run_sync(leftovers.remove, project.repository.root, used, jobs)
    return tuple(done.destroyed), tuple(done.problems)


def _yours(pool: WorkspacePool) -> tuple[str, ...]:
    return tuple(
        str(pool.path(name)) for name in pool.names() if pool.is_task_folder(name) and pool.exists(name)
    )
