"""The one loader of what other packages provide: extensions, agents, gates, sandboxes, trackers and hooks."""

import contextlib
import os
import sys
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
    """How to add an install extra, unless its modules are there."""
    with contextlib.suppress(ModuleNotFoundError):  # The package above one is missing.
        if all(map(find_spec, modules)):
            return None
    # An editable install does not know of an extra that its checkout has gained since.
    wanted = _requirements(extra) or ["--editable", f"{os.path.dirname(os.path.dirname(__file__))}[{extra}]"]
    return f"This needs the `{extra}` extra. To add it, run: {install_command(*wanted)}"


def install_command(*requirements: str) -> str:
    """Adds packages to the environment that we run in, however that was made.

    It names an extra's packages and never our own, since `bernstein` on an index is another project.
    """
    import shlex

    if os.path.exists(os.path.join(sys.prefix, "pipx_metadata.json")):
        words = ["pipx", "inject", os.path.basename(sys.prefix)]
    elif _made_by_uv():
        words = ["uv", "pip", "install", "--python", sys.executable]
    elif find_spec("pip"):
        words = [sys.executable, "-m", "pip", "install"]
    else:
        words = ["pip", "--python", sys.executable, "install"]
    return shlex.join([*words, *requirements])


def _made_by_uv() -> bool:
    with contextlib.suppress(OSError), open(os.path.join(sys.prefix, "pyvenv.cfg"), "rb") as settings:
        return any(line.startswith(b"uv =") for line in settings)
    return False


def _requirements(extra: str) -> list[str]:
    from importlib.metadata import requires

    listed = (it.replace('"', "'").partition(";") for it in requires("bernstein") or ())
    return [name.strip() for name, _, marker in listed if f"extra == '{extra}'" in marker]


def require(extra: str, *modules: str) -> None:
    if advice := missing(extra, *modules):
        raise BernsteinError(advice)
