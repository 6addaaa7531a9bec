"""A copy of the user's uncommitted work, in case an agent finds its way into the checkout."""

import contextlib
import math
import os
import shutil
import tempfile
from pathlib import Path

from bernstein.git.repository import Repository
from bernstein.git.work_tree import WorkTree

BACKUP_REFS = "refs/bernstein/uncommitted"
BACKUPS_KEPT = 10
LARGEST_UNTRACKED_FILE = 5_000_000


async def snapshot(repository: Repository, *, largest: float = math.inf) -> tuple[str, str]:
    """Trees of what is staged, if that has no conflict, and of the files. Larger untracked ones are left out."""
    with tempfile.TemporaryDirectory() as folder:
        checkout = WorkTree(repository, repository.root, Path(folder, "index"))
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(repository.git_dir / "index", checkout.index)
        staged = (await checkout.git("write-tree", ok=(0, 128))).stdout.decode().strip()  # Not in a conflict.
        await checkout.git("add", "--update")
        packages = ("--exclude=node_modules", "--exclude=site-packages")
        new = (await checkout.git("ls-files", "-z", "--others", "--exclude-standard", *packages)).stdout
        small = (
            path for path in new.split(b"\0")[:-1] if _is_small(repository.root / os.fsdecode(path), largest)
        )
        await checkout.update_index("--add", "--remove", lines=small)
        return staged, await checkout.write_tree()


async def back_up(repository: Repository, run: str) -> str:
    """Returns the ref. Its commit has the files, and that one's parent has what was staged."""
    staged, tree = await snapshot(repository, largest=LARGEST_UNTRACKED_FILE)
    ref, commit = f"{BACKUP_REFS}/{run}", repository.objects.commit
    head, before = await repository.resolve("HEAD"), await repository.resolve(ref)
    parent = await commit(staged, head, "Staged changes\n") if staged else head
    saved = await commit(tree, parent, f"Uncommitted work at run {run}\n", also=[before] if before else ())
    await repository.objects.change_refs(f"update {ref} {saved}")
    older = [name for name in await repository.refs(BACKUP_REFS) if name != ref]
    await repository.drop_refs(older[: -(BACKUPS_KEPT - 1)])
    return ref


def _is_small(path: Path, largest: float) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK) and path.stat().st_size <= largest
