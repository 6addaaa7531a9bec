"""Whether a run could start here. Unlike the preflight, it goes on after the first problem."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bernstein.adapters.contract import Profile
from bernstein.adapters.providers import CLOUD_SETTINGS
from bernstein.adapters.registry import Registry
from bernstein.api.agents import finder, provider_of
from bernstein.config.load import LOCATIONS, load_config
from bernstein.config.model import Overrides, Settings
from bernstein.core import routing
from bernstein.core.values import Route
from bernstein.errors import BernsteinError, InputError
from bernstein.gates.detect import CannotRunGates
from bernstein.git.command import Git
from bernstein.git.repository import Repository
from bernstein.journal import layout, log
from bernstein.journal.disk import RESERVE_BYTES
from bernstein.plan.model import Plan, Task
from bernstein.process.environment import select
from bernstein.redaction import Redactor, is_secret_name
from bernstein.runtime.credentials import Credentials
from bernstein.runtime.keychain import Keychain
from bernstein.runtime.preflight.agents import AvailableAgents
from bernstein.runtime.preflight.checks import find_target, preflight
from bernstein.runtime.preflight.gates import gates_at
from bernstein.runtime.project import Project

Level = Literal["ok", "warning", "error"]
COMFORTABLE_BYTES = 1 << 30
# For a message that does not end in a fix of its own.
_FIXES = {
    "git": "Run `git status` here, and mend what it reports.",
    "settings": "Change or remove that line. `bernstein config` shows what is in effect.",
    "agents": "Change the agent's settings in bernstein.yaml. `bernstein agents` lists the choices.",
    "logins": "Export the key's variable in your shell.",
    "gates": "Mend that, or change `quality_gates` or `worktree_setup` in bernstein.yaml.",
    "disk": "Check the folder's permissions.",
    "runs": "`bernstein audit verify` says more.",
}


@dataclass(frozen=True)
class DoctorFinding:
    check: str
    level: Level
    """An error would stop a run from starting."""
    message: str
    fix: str | None = None


async def examine(path: Path, environment: Mapping[str, str]) -> list[DoctorFinding]:
    doctor = _Doctor(path, environment)
    try:
        await doctor.check_all()
    finally:
        if doctor.project:
            doctor.project.repository.close()
    return sorted(dict.fromkeys(doctor.findings), key=lambda finding: list(_FIXES).index(finding.check))


class _Doctor:
    def __init__(self, path: Path, environment: Mapping[str, str]) -> None:
        self.findings: list[DoctorFinding] = []
        self.project: Project | None = None
        self._root, self._environment = path, environment
        self._redact = Redactor(environment)
        self._stored: dict[str, str] = {}

    async def check_all(self) -> None:
        await self._check_git()
        self._check_disk()
        with self._checking("logins", "warning"):
            self._stored = Keychain(self._environment).read(["*"])
        settings = self._check_settings()
        if settings and self.project and (address := self.project.job_host(settings).address):
            await self._check_the_rest(self.project, settings)  # It asks the workers.
            if all(finding.level != "error" for finding in self.findings):
                self._note("agents", "ok", f"The workers at {address} can run them")
        elif settings and self.project:
            with self._checking("gates"):
                await self.project.probe_job_host(
                    settings, Overrides()
                )  # The agents may be only in a sandbox.
                self._check_agents(settings)
                await self._check_gates(self.project, settings)
            await self._check_the_rest(self.project, settings)
        elif settings:
            self._check_agents(settings)
        if self.project:
            with self._checking("disk"):
                self._check_workspaces(self.project)
            with self._checking("runs"):
                await self._check_runs(self.project)

    async def _check_git(self) -> None:
        with self._checking("git"):
            version = await Git(self._root, self._environment).output("version")
            repository = await Repository.discover(self._root, self._environment)
            self.project, self._root = Project(repository, dict(self._environment)), repository.root
            with self._checking("git"):
                await repository.prepare_to_commit()
                self._note("git", "ok", f"{version}, able to commit in {self._root}")
            branch, base = await find_target(repository, None)
            if base is None:
                self._note(
                    "git", "warning", f"{branch} has no commits, so agents see no files.", "Commit them."
                )
            else:
                self._note("git", "ok", f"Work lands on {branch}")
                changes = (await repository.git.output("status", "--porcelain")).splitlines()
                if any(change.split(maxsplit=1)[1] not in LOCATIONS for change in changes):
                    cause = "There are uncommitted changes. They are safe, but agents do not see them."
                    self._note("git", "warning", cause, "Commit those that the work depends on.")

    def _check_settings(self) -> Settings | None:
        with self._checking("settings"):
            config = load_config(self._root)
            self._note(
                "settings",
                "ok",
                f"Read {config.path}" if config.path else "The defaults, with no bernstein.yaml",
            )
            for warning in config.warnings:
                if "has no effect" in warning:
                    self._note("settings", "warning", warning, "Remove the key.")
                else:
                    self._relay("settings", "warning", warning)
            return config.settings
        return None

    def _check_agents(self, settings: Settings) -> None:
        project = self.project
        which = project.which if project and project.probe else finder(self._root, self._environment)
        available = AvailableAgents(settings, Overrides(), {**self._environment, **self._stored}, which)
        tasks = _a_task_for_each_role(settings)
        with self._checking("agents"):
            available.settle(tasks)
        settings = available.settings
        choices = (*settings.fallback, *settings.review.reviewers, settings.planner)
        routes = [routing.route_for(settings, Overrides(), task) for task in tasks]
        for route in dict.fromkeys([*routes, *(routing.pinned(settings, choice) for choice in choices)]):
            if route.cli != "auto":
                with self._checking("agents"):
                    profile = available.check(route)
                    is_inside = project and project.probe and project.probe.has(profile.binary)
                    where = "in the sandbox" if is_inside else f"at {which(profile.binary)}"
                    self._note("agents", "ok", f"{profile.name} is {where}")
                    self._check_login(available.credentials, profile, route)
        for warning in available.warnings:
            self._relay("agents", "warning", warning)
        if others := [name for name in Registry(settings).first_installed(which) if name != settings.cli]:
            self._note("agents", "ok", f"Also installed: {', '.join(others)}")

    def _check_login(self, credentials: Credentials, profile: Profile, route: Route) -> None:
        """By what is in sight. No provider is asked."""
        account, withheld = credentials.account(profile), credentials.withheld(profile, route)
        if account.cloud:
            given = ", ".join(sorted(select(self._environment, (*account.variables, *CLOUD_SETTINGS))))
            self._note(
                "logins",
                "ok",
                f"{profile.name} uses {account.cloud.name}, with {given or 'the login on disk'}",
            )
            return
        if account.problem:
            self._note("logins", "warning", f"{account.problem}.", f"To mend it, {profile.login}.")
            return
        variables = (route.api_key_env,) if route.api_key_env else (*profile.variables, *account.variables)
        if withheld and not route.api_key_env:
            keys = " and ".join(withheld)
            self._note(
                "logins", "ok", f"{profile.name} uses your subscription. To bill {keys}, add it to pass_env"
            )
            return
        for place, values in (("the environment", self._environment), ("the keychain", self._stored)):
            if found := [
                name for name, key in select(values, variables).items() if key and is_secret_name(name)
            ]:
                self._note("logins", "ok", f"{profile.name} gets {', '.join(sorted(found))} from {place}")
                return
        if account.saved_login:
            self._note("logins", "ok", f"{profile.name} has a saved login")
        elif route.base_url or profile.provider in ("generic", "ollama"):
            self._note("logins", "ok", f"{profile.name} is given no key, and may need none")
        else:
            fix = f"If it is not logged in: {profile.login or 'see its manual'}."
            if profile.key_variable:
                fix += f" Or store a key: `bernstein connect {provider_of(profile.key_variable)}`."
            cause = f"No key or saved login for {profile.name} is in sight, though it may keep one elsewhere."
            self._note("logins", "warning", cause, fix)

    async def _check_gates(self, project: Project, settings: Settings) -> None:
        head = await project.repository.resolve("HEAD")
        gates, warnings = await gates_at(project, settings, project.workspaces(settings), head)
        for gate in gates:
            self._note("gates", "ok", f"{gate.name}: {gate.command or 'built in'}")
        for warning in warnings:
            self._relay("gates", "warning", warning)

    async def _check_the_rest(self, project: Project, settings: Settings) -> None:
        """The run's own preflight, so that a clean bill of health means that a run starts."""
        if all(finding.level != "error" for finding in self.findings):
            with self._checking("settings"):
                keyed = Project(project.repository, {**self._environment, **self._stored})
                plan, base = Plan(name="", tasks=()), await project.repository.resolve("HEAD")
                await preflight(keyed, plan, _a_task_for_each_role(settings), Overrides(), base)

    def _check_disk(self) -> None:
        usage = shutil.disk_usage(self._root)
        room, fix = f"{usage.free / 1e9:.1f} GB free", "Free some space. `bernstein cleanup` may help."
        if not os.access(self._root, os.W_OK):
            self._note("disk", "error", f"{self._root} cannot be written to.", _FIXES["disk"])
        elif usage.free < min(RESERVE_BYTES, usage.total // 50):
            self._note("disk", "error", f"The disk is full, with {usage.free / 1e6:.0f} MB free.", fix)
        elif usage.free < COMFORTABLE_BYTES:
            self._note("disk", "warning", f"There is only {room}, and each agent needs a checkout.", fix)
        else:
            self._note("disk", "ok", room)

    def _check_workspaces(self, project: Project) -> None:
        pool = project.workspaces(Settings())
        own, orphaned = pool.disk_use()
        self._note("disk", "ok", f"Workspaces take {own / 1e6:.0f} MB, in {pool.folder}")
        if orphaned:
            cause = f"Workspaces of repositories that are gone take {orphaned / 1e6:.0f} MB."
            self._note("disk", "warning", cause, "Free them with `bernstein cleanup`.")

    async def _check_runs(self, project: Project) -> None:
        if project.is_live():
            fix = "Watch it with `bernstein live`, or end it with `bernstein stop`."
            self._note("runs", "warning", "A run is live, and only one can be.", fix)
        elif project.disk.size(layout.LOG) or project.disk.size(layout.HEAD):
            records = log.verify(project.disk, project.key())
            self._note("runs", "ok", f"The audit chain holds: {records} records")
            if (run := project.state().run) and run.state in ("running", "stopped"):
                self._note(
                    "runs", "warning", f"Run {run.id} was interrupted.", "Go on with `bernstein resume`."
                )

    @contextmanager
    def _checking(self, check: str, level: Level = "error") -> Iterator[None]:
        try:
            yield
        except (InputError, CannotRunGates) as error:
            for problem in error.problems:
                self._relay(check, level, str(problem))
        except (BernsteinError, OSError) as error:
            self._relay(check, level, str(error))

    def _relay(self, check: str, level: Level, text: str) -> None:
        """Our messages give the cause in their first sentence, and the fix after it."""
        cause, *fix = re.split(r"(?<=\.) (?=[A-Z`])", text, maxsplit=1)
        self._note(check, level, cause, fix[0] if fix else _FIXES[check])

    def _note(self, check: str, level: Level, message: str, fix: str | None = None) -> None:
        self.findings.append(DoctorFinding(check, level, self._redact(message), fix and self._redact(fix)))


def _a_task_for_each_role(settings: Settings) -> list[Task]:
    roles = [role for role in settings.roles if role not in ("reviewer", "resolver", "tester")]
    return [Task(id=f"for {role}", title=role, role=role) for role in ("any other role", *roles)]
