"""How every optional part attaches, built in or not. docs/reference/extending.md has an example.

Each command loads every extension, so a module that defines one imports what it needs inside its methods.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from bernstein import plugins
from bernstein.errors import BernsteinError

if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
    from pathlib import Path

    from bernstein.adapters.contract import AgentEvent, Launch, Profile
    from bernstein.api.history import PastRun
    from bernstein.api.orchestrator import Options, Orchestrator
    from bernstein.api.runs import Runs
    from bernstein.cli.foreground import RunCommand
    from bernstein.config.model import GateSpec, Settings
    from bernstein.core.events import AgentEnded, Record
    from bernstein.core.landing import PendingChange
    from bernstein.core.state import RunState
    from bernstein.core.values import PromptInput
    from bernstein.core.verdicts import Diff
    from bernstein.extras.server.service import Service
    from bernstein.gates.contract import GatePlugin
    from bernstein.git.repository import MergeResult
    from bernstein.plan.model import Plan, Signal, Task
    from bernstein.process.jobs import JobSpec
    from bernstein.process.note import JobNote
    from bernstein.runtime.context import Context
    from bernstein.runtime.file_requests import Handler
    from bernstein.runtime.ports import Job, JobHost, Jobs, World
    from bernstein.runtime.preflight.checks import ProposedRun
    from bernstein.runtime.project import Project
    from bernstein.runtime.prompts.sections import Audience
    from bernstein.runtime.session.launch import AgentSpec
    from bernstein.runtime.session.watchdog import RunningAgent
    from bernstein.runtime.start import RunRequest
    from bernstein.sandboxes.contract import SandboxBackend
    from bernstein.workspaces.collect import Collected
    from bernstein.workspaces.linked import LinkedRepository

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


@dataclass(frozen=True)
class Skill:
    """Guidance for the role of the same name."""

    name: str
    description: str
    body: str
    from_project: bool = False
    folder: Path | None = None
    """It may have `references/` and `scripts/`."""


class PromptSection(NamedTuple):
    title: str
    text: str
    """If it is empty, the section is left out."""
    inputs: Sequence[PromptInput] = ()
    """What it was made from. They are recorded, and the task sinks to their lowest trust class.

    A file among them is not shown again as a context file.
    """
    shared: bool = False
    """It is the same for every task, so it comes early, where providers can cache it."""


class PromptFilter:
    """Keeps something out of every prompt. Override what you need."""

    def text(self, text: str) -> str:
        """For what files hold, gates printed and agents said."""
        return text

    def patch(self, patch: str) -> str:
        return self.text(patch)

    def hides(self, path: str) -> bool:
        """Whether a context file is left out."""
        return False


class AgentSetup:
    """An extension's part in starting one agent. Override what you need."""

    variables: Mapping[str, str] = MappingProxyType({})
    """For this agent alone."""

    def launch(self, launch: Launch) -> Launch:
        """What the agent's adapter is asked for."""
        return launch

    def job(self, spec: JobSpec) -> JobSpec:
        """What is started on this machine. A sandbox, if there is one, is within its command."""
        return spec


class SessionWatcher:
    """An extension's part in one agent's session. Override what you need."""

    urgent = False
    """The agent stands still until it is answered, so its requests and output are read more often."""
    waited = 0.0
    """Seconds that the agent has waited for it, which are no part of the agent's time."""
    waited_until = 0.0
    """When the agent last waited for it, which counts as a sign of life."""
    violation: str | None = None
    """Set it to end the agent, and to let nothing of it land."""

    def requests(self) -> Mapping[str, Handler]:
        """By kind, what it answers of that which the agent sends with `bernstein.agent_requests`."""
        return {}

    def accepts(self, event: AgentEvent) -> bool:
        """It is shown all that the agent reports, from the top after an adoption. False drops the event."""
        return True

    async def poll(self) -> None:
        """Called after each round of requests."""

    def amend(self, ended: AgentEnded) -> AgentEnded:
        """The last word on the result of a task's agent, before it is recorded."""
        return ended


class Extension:
    """Override what you need. The members stand in the order in which a run meets them."""

    commands: Sequence[Command] = ()
    mcp_servers: Sequence[str] = ()
    """Names that steps and roles may use with no entry in the settings. `set_up_agent` supplies them."""
    enforces_permissions = False
    """It keeps the `permissions` settings. Without one that does, no agent starts under them."""

    def settings(self) -> Mapping[str, Any]:
        """Its top-level keys of bernstein.yaml, each with a pydantic model for `settings.section(MODEL)`.

        A section stays out of the journal unless its model has `recorded: ClassVar[bool] = True`. For a key that
        is no section, give a type such as `tuple[str, ...]`, and read it as an attribute of the settings.
        """
        return {}

    async def routes(self, service: Service) -> Sequence[Any]:
        """FastAPI routers for the task server. Reading needs a viewer's token, and anything else an operator's.

        `service` has the `orchestrator`, and `in_background` for work that lasts as long as the server. Raise to
        keep the server from starting.
        """
        return ()

    def api(self, project: Project) -> Any:
        """What `orchestrator.extension(NAME)` returns."""
        return None

    def find_plans(self, root: Path) -> Sequence[str]:
        """Files that `init`, and a `run` with nothing to do, should suggest. From the repository's root."""
        return ()

    def read_plan(self, path: str, text: str, format: str | None) -> Plan | None:
        """None unless the file is in a format of its own. A folder has no text."""
        return None

    async def locate_plan(self, plan: Plan, folder: Path, environment: Mapping[str, str]) -> Plan:
        """A plan that has `repos`, with their paths from that folder checked and made absolute."""
        return plan

    async def before_planning(self, orchestrator: Orchestrator, options: Options, target: str | None) -> None:
        """Raise to keep `bernstein run` from paying for a plan."""

    async def wrap_run_command(self, command: RunCommand, proceed: Proceed) -> int:
        """Do something around `bernstein run` and `bernstein resume`, and return the exit code."""
        return await proceed(command)

    def runs(self, project: Project, plan: Plan | None, run: str | None) -> Runs | None:
        """Its own way to start this plan or, without one, to deal with this run, by default the latest."""
        return None

    def linked_repositories(self, project: Project) -> Sequence[LinkedRepository]:
        """Those that each workspace has a copy of beside it. Their agents may not act as this one's user."""
        return ()

    def choose_target(self, project: Project, request: RunRequest) -> str | None:
        """The branch to land on, where the user has named none."""
        return None

    def complete_settings(self, root: Path, settings: Settings) -> Settings:
        """A run's settings, with what follows from its own."""
        return settings

    async def preflight(self, run: ProposedRun) -> Sequence[str]:
        """Raise to refuse a run before it spends anything, or return warnings."""
        return ()

    def check_task(self, settings: Settings, task: Task) -> None:
        """Raise to refuse a task that arrives during the run."""

    def check_agent(self, settings: Settings, profile: Profile) -> None:
        """Raise to refuse an agent."""

    def skills(self, root: Path, settings: Settings) -> Iterable[Skill]:
        """Guidance for roles in the repository at `root`, read as a run starts."""
        return ()

    def sandbox_backends(self) -> Mapping[str, SandboxBackend]:
        """More values for `sandbox.backend`, by name."""
        return {}

    def job_host(self, project: Project, settings: Settings) -> JobHost | None:
        """Where agents and gates run, if not on this machine."""
        return None

    async def clean_up(self, root: Path, jobs: Jobs, environment: Mapping[str, str]) -> Sequence[str]:
        """Free what jobs that have ended still hold, and say what could not be freed.

        It is called as a run starts, as it ends, and by `bernstein cleanup`.
        """
        return ()

    def observers(self, context: Context) -> Mapping[str, Observe]:
        """By name. Each is a supervised actor that gets every record, and its failure never ends the run."""
        return {}

    async def prompt_sections(self, world: World, audience: Audience) -> Sequence[PromptSection]:
        """More for any agent's prompt. Only a task's author, tester or resolver has `audience.session`."""
        return ()

    async def prompt_filter(self, world: World, commit: str) -> PromptFilter | None:
        """For any prompt about the repository at this commit."""
        return None

    async def set_up_agent(
        self, world: World, name: str, agent: AgentSpec, note: JobNote
    ) -> AgentSetup | None:
        """Called before any agent starts. Raise a `BernsteinError` to keep it from starting."""
        return None

    async def watch_session(self, agent: RunningAgent) -> SessionWatcher | None:
        """Called for each agent that is started or adopted. Keep what must last with `job.note.with_part`."""
        return None

    async def wrap_collect(
        self, world: World, name: str, job: Job, collect: Callable[[], Awaitable[Collected]]
    ) -> Collected:
        """Do something around committing an agent's work, which may happen more than once in a session."""
        return await collect()

    def is_bookkeeping(self, plan: Plan, diff: Diff) -> bool:
        """Whether an agent that changed only this has changed nothing."""
        return False

    async def amend_change(
        self, world: World, change: PendingChange, onto: str, merged: MergeResult
    ) -> Mapping[str, bytes]:
        """New contents for files of the commit that is about to be gated. Each also ends a conflict in that file."""
        return {}

    def signal_gate(
        self, world: World, run: str, task: Task, signal: Signal, spec: GateSpec
    ) -> GatePlugin | None:
        """The gate for a signal that must hold for `task` to land, if it checks that type."""
        return None

    async def on_run_end(self, world: World, run: RunState) -> Sequence[str]:
        """The run's lock is still held. Return warnings: what has landed stays landed."""
        return ()

    def describe_past_run(self, project: Project, run: PastRun) -> None:
        """Add to what `history.runs()` says of a run. It is called in a thread."""


def check_permissions_enforced(settings: Settings, present: Iterable[Extension]) -> None:
    if settings.permissions.in_force and not any(it.enforces_permissions for it in present):
        raise BernsteinError(
            "`permissions` are set, and the extension that enforces them is missing. Install Bernstein again."
        )


class Installed(NamedTuple):
    extensions: dict[str, Extension]
    broken: list[plugins.BrokenPlugin]
    """No run starts while there is one, since it may be what enforces a rule."""

    def load(self, name: str, loader: Callable[[str], object]) -> None:
        try:
            if name in self.extensions:
                raise ValueError("a built-in extension has that name")
            if not isinstance(extension := loader(name), Extension):
                raise TypeError("it is not an instance of bernstein.extension.Extension")
            self.extensions[name] = extension
        except plugins.BrokenPlugin as error:
            self.broken.append(error)
        except Exception as error:
            self.broken.append(plugins.BrokenPlugin(GROUP, name, error))


def built_in() -> Installed:
    """The folders of `bernstein/extras/`."""
    folders = sorted(os.listdir(os.path.join(os.path.dirname(__file__), "extras")))
    found = Installed({}, [])
    for name in (it for it in folders if it[0].isalpha()):
        found.load(name, lambda name: import_module(f"bernstein.extras.{name}").extension)
    return found


@cache
def installed() -> Installed:
    """The built-in ones, and then other packages' entry points."""
    found = built_in()
    for name in plugins.names(GROUP):
        found.load(name, partial(plugins.load, GROUP))
    return found


def extensions() -> list[Extension]:
    return list(installed().extensions.values())
