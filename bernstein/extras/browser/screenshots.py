"""Where the screenshots of a task's `page` signals are kept. Each check replaces those of the last."""

from collections.abc import Mapping

from bernstein.core.values import slug
from bernstein.errors import BernsteinError
from bernstein.journal.disk import Disk, read
from bernstein.runtime.ports import World

FOR_REVIEWER = ".bernstein-screenshots"


def folder_of(run: str, task: str) -> str:
    return f"runs/{run}/screenshots/{slug(task)}"


def keep(disk: Disk, run: str, task: str, number: int, pictures: Mapping[str, bytes]) -> list[str]:
    """`number` is the signal's among its task's, from 1. Returns the paths that a reviewer will have."""
    for when, data in pictures.items():
        disk.remove(name := f"{folder_of(run, task)}/{number}-{when}.jpg")
        if data:
            disk.write(name, data)
    return [f"{FOR_REVIEWER}/{number}-{when}.jpg" for when, data in pictures.items() if data]


def give_to_reviewer(world: World, variables: Mapping[str, str], workspace: str) -> None:
    """In its workspace, which is all that some agents and sandboxes let it read."""
    folder = folder_of(variables.get("BERNSTEIN_RUN_ID", ""), variables.get("BERNSTEIN_TASK_ID", ""))
    if pictures := {
        f"{FOR_REVIEWER}/{it}": read(world.disk, f"{folder}/{it}") for it in world.disk.names(folder)
    }:
        try:
            world.workspaces.edit(workspace, pictures)
        except (OSError, ValueError) as error:
            raise BernsteinError(
                f"The change has a file or link in the way of {FOR_REVIEWER}: {error}"
            ) from None
