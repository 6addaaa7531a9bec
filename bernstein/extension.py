"""The seam through which every optional part attaches, built in or not. docs/extending.md has an example.

Each command loads every extension, so a module that defines one imports what it needs inside its methods.
"""

from __future__ import annotations

import os
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from bernstein import plugins

if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Mapping, Sequence

    from pydantic import BaseModel

    from bernstein.adapters.contract import Profile
    from bernstein.api.orchestrator import Options, Orchestrator
    from bernstein.cli.foreground import RunCommand
    from bernstein.config.model import Settings
    from bernstein.core.events import Record
    from bernstein.core.state import RunState
    from bernstein.runtime.context import Context
    from bernstein.runtime.ports import JobHost, World
    from bernstein.runtime.preflight.checks import ProposedRun
    from bernstein.runtime.project import Project
    from bernstein.runtime.start import RunRequest

    Observe = Callable[[Record], Awaitable[None]]
    Proceed = Callable[[RunCommand], Awaitable[int]]

GROUP = "bernstein.extensions"


class Command(NamedTuple):
    """A click command. Its module is imported only when it is called, and has it under its name, with `_` for `-`."""

    name: str
    heading: str
    """In `bernstein --help`. Without one it is not listed."""
    module: str
    summary: str


class Extension:
    """Override what you need. The members stand in the order in which a run meets them."""

    commands: Sequence[Command] = ()

    def settings(self) -> Mapping[str, type[BaseModel]]:
        """Its top-level sections of bernstein.yaml, by key."""
        return {}

    def routes(self) -> Sequence[Any]:
        """FastAPI routers for the task server, which asks each caller for a token."""
        return ()

    def api(self, project: Project) -> Any:
        """What `orchestrator.extension(NAME)` returns."""
        return None

    async def before_planning(self, orchestrator: Orchestrator, options: Options, target: str | None) -> None:
        """Raise to keep `bernstein run` from paying for a plan."""

    async def wrap_run_command(self, command: RunCommand, proceed: Proceed) -> int:
        """Do something around `bernstein run` and `bernstein resume`, and return the exit code."""
        return await proceed(command)

    def choose_target(self, project: Project, request: RunRequest) -> str | None:
        """The branch to land on, where the user has named none."""
        return None

    def preflight(self, run: ProposedRun) -> Sequence[str]:
        """Raise to refuse a run before it spends anything, or return warnings."""
        return ()

    def check_agent(self, settings: Settings, profile: Profile) -> None:
        """Raise to refuse an agent."""

    def job_host(self, project: Project, settings: Settings) -> JobHost | None:
        """Where agents and gates run, if not on this machine."""
        return None

    def observers(self, context: Context) -> Mapping[str, Observe]:
        """By name. Each is a supervised actor that gets every record, and its failure never ends the run."""
        return {}

    async def on_run_end(self, world: World, run: RunState) -> Sequence[str]:
        """The run's lock is still held. Return warnings: what has landed stays landed."""
        return ()


class Installed(NamedTuple):
    extensions: dict[str, Extension]
    broken: list[plugins.BrokenPlugin]
    """No run starts while there is one, since it may be what enforces a rule."""


@cache
def installed() -> Installed:
    """The folders of `bernstein/extras/`, and then other packages' entry points."""
    found = Installed({}, [])
    folders = os.listdir(os.path.join(os.path.dirname(__file__), "extras"))
    built_in = sorted(name for name in folders if name[0].isalpha())
    for name in (*built_in, *plugins.names(GROUP)):
        try:
            if name in found.extensions:
                raise ValueError("a built-in extension has that name")
            if name in built_in:
                extension = import_module(f"bernstein.extras.{name}").extension
            else:
                extension = plugins.load(GROUP, name)
            if not isinstance(extension, Extension):
                raise TypeError("it is not an instance of bernstein.extension.Extension")
            found.extensions[name] = extension
        except plugins.BrokenPlugin as error:
            found.broken.append(error)
        except Exception as error:
            found.broken.append(plugins.BrokenPlugin(GROUP, name, error))
    return found


def extensions() -> list[Extension]:
    return list(installed().extensions.values())
