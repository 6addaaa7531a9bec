"""How well a lesson's tags fit a task's."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from bernstein.core.knowledge import ROOT


@dataclass(frozen=True, slots=True)
class Tags:
    roles: frozenset[str]
    folders: frozenset[str]
    gates: frozenset[str]

    @staticmethod
    def of(tags: Collection[str]) -> "Tags":
        kinds = ("role:", "folder:", "gate:")
        return Tags(*(frozenset([tag for tag in tags if tag.startswith(kind)]) for kind in kinds))

    def with_neighbours(self, folders: Iterable[str]) -> "Tags":
        """With those of the folders that lie inside its own, or hold them."""
        own = [f"{folder}/" for folder in self.folders]
        near = (
            it
            for it in folders
            if any(f"{it}/".startswith(mine) or mine.startswith(f"{it}/") for mine in own)
        )
        return replace(self, folders=self.folders.union(near))

    def fit(self, lesson: "Tags") -> int:
        """Zero if unrelated. A role alone relates them only where one of the two does not say where it works."""
        same_role = not self.roles.isdisjoint(lesson.roles)
        same_gate = not self.gates.isdisjoint(lesson.gates)
        for_this_role = same_role or not lesson.roles
        # Too much lies at the top of a repository for that alone to relate two tasks.
        if not self.folders.isdisjoint(lesson.folders) and (
            for_this_role or self.folders & lesson.folders != {ROOT}
        ):
            return 2 + 2 * same_gate + same_role
        if same_gate and for_this_role:
            return 2 + same_role
        if same_role:
            return not (self.folders and lesson.folders)
        return not (lesson.roles or lesson.folders or lesson.gates)
