"""The one loader of what other packages provide: extensions, agents, gates, sandboxes, trackers and hooks."""

import contextlib
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from bernstein.errors import BernsteinError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints


class BrokenPlugin(BernsteinError):
    def __init__(self, group: str, name: str, error: object) -> None:
        super().__init__(
            f"The plugin {name!r} ({group}) could not be loaded: {error!r}. Mend or uninstall its package."
        )


def names(group: str) -> list[str]:
    return sorted(_entry_points(group).names)


def load(group: str, name: str) -> Any:
    """None if no installed package has it."""
    for point in _entry_points(group).select(name=name):
        try:
            return point.load()
        except Exception as error:  # Importing another package's code can raise anything.
            raise BrokenPlugin(group, name, error) from error
    return None


def _entry_points(group: str) -> "EntryPoints":
    from importlib.metadata import entry_points  # Slow to import.

    return entry_points(group=group)


def missing(extra: str, *modules: str) -> str | None:
    """How to add an install extra, unless its modules are there. The name `bernstein` on a registry is not ours."""
    with contextlib.suppress(ModuleNotFoundError):  # The package above one is missing.
        if all(map(find_spec, modules)):
            return None
    return (
        f"This needs the `{extra}` extra. In Bernstein's checkout, run: pip install '.[{extra}]'\n"
        f"Or from its git repository: pip install 'bernstein[{extra}] @ git+URL'"
    )


def require(extra: str, *modules: str) -> None:
    if advice := missing(extra, *modules):
        raise BernsteinError(advice)
