"""What a run's commits did to the project's dependencies. Others' commits between them do not count."""

from collections.abc import Iterable, Iterator

import anyio.to_thread

from bernstein.extras.audit import manifests
from bernstein.journal.history import Json
from bernstein.runtime.ports import Repository


async def dependency_changes(repository: Repository, landed: Iterable[tuple[str, str]]) -> Json:
    """A receipt's `dependencies`. `landed` has each task with its commit."""
    changes: list[Json] = []
    unread: list[Json] = []
    for task, commit in landed:
        if not (parent := await repository.resolve(f"{commit}^")):
            unread.append({"task": task, "file": "", "reason": "its commit is not in the repository"})
            continue
        files = await repository.diff(parent, commit)
        for path in sorted({name for it in files for name in (it.path, it.old_path) if name}):
            if not (known := manifests.reader_of(path)):
                continue
            (ecosystem, read), place = known, {"task": task, "file": path.encode(errors="replace").decode()}
            if read is None:
                unread.append(place | {"reason": "it is of a kind that has no reader"})
                continue
            before, after = [
                await anyio.to_thread.run_sync(manifests.versions, read, await repository.read(it, path))
                for it in (parent, commit)
            ]
            if before is None or after is None:
                unread.append(place | {"reason": "it is not well formed"})
            else:
                changes += (place | {"ecosystem": ecosystem} | it for it in _differences(before, after))
    return {"version": manifests.VERSION, "changes": changes, "unread": unread}


def _differences(before: dict[str, list[str]], after: dict[str, list[str]]) -> Iterator[Json]:
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name, []), after.get(name, [])
        if old != new:
            change = "changed" if old and new else "added" if new else "removed"
            yield {"name": name, "change": change, "before": old, "after": new}
