"""Starting, resuming, stopping and reporting a run of several repositories, from any of them."""

import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from bernstein.api.dry_run import Preview, dry_run
from bernstein.api.history import History, NoSuchRun, Recap
from bernstein.api.runs import Runs
from bernstein.config.load import load_config
from bernstein.config.merge import effective
from bernstein.config.model import Overrides, Settings
from bernstein.config.sandbox import NO_SANDBOX
from bernstein.core.state import RunState
from bernstein.errors import BernsteinError, InputError, NoRunYet
from bernstein.extras.repos.parts import Member, locate, part_of, with_tasks
from bernstein.extras.repos.record import FORMAT_VERSION, RunRecord, find, latest_id
from bernstein.extras.repos.report import combined, combined_dry_run, combined_recap
from bernstein.extras.repos.run import CombinedRun, Part, named
from bernstein.git.command import Git
from bernstein.git.repository import Repository
from bernstein.plan.model import Plan
from bernstein.runtime import start
from bernstein.runtime.project import Project
from bernstein.runtime.report import Report
from bernstein.runtime.run import Run
from bernstein.runtime.start import RunRequest
from bernstein.sandboxes.registry import backend_named


class CombinedRuns(Runs):
    def __init__(self, project: Project, record: RunRecord | None) -> None:
        """`record` is None only for starting a plan where the latest run was not of several repositories."""
        super().__init__(project)
        self._found = record

    @property
    def _record(self) -> RunRecord:
        assert self._found
        return self._found

    async def start(self, request: RunRequest) -> Run:
        await self._choose(request)
        return await self._carry_out(stay_open=request.stay_open)

    async def resume(self, overrides: Overrides, *, stay_open: bool) -> Run:
        self._found = _with_flags(self._record, overrides)
        if self._was_displaced():
            self._found = self._record.model_copy(update={**_new_run(), "fresh": False})
        return await self._carry_out(stay_open=stay_open)

    async def dry_run(self, request: RunRequest) -> Preview:
        await self._choose(request)
        with ExitStack() as stack:
            previews = await self._check(self._open_all(stack))
        return combined_dry_run(self._record, previews, self._max_agents())

    def latest_request(self) -> RunRequest:
        return RunRequest(self._record.plan, self._record.overrides, self._record.target)

    async def status(self) -> Report:
        reports = {}
        for member in self._record.working:
            with suppress(NoRunYet, NoSuchRun):
                reports[member.name] = await History(self._reader(member)).report(self._record.run)
        return self._combine(reports)

    async def recap(self, history: History, run: str | None) -> Recap:
        recaps = {}
        with ExitStack() as stack:
            for name, project in self._open_all(stack).items():
                with suppress(NoRunYet, NoSuchRun):
                    recaps[name] = await History(project).recap(self._record.run)
        return combined_recap(self._combine(dict(recaps)), recaps)

    async def stop(self, *, hard: bool, reason: str, wait: bool) -> bool:
        with ExitStack() as stack:
            own = [Runs(it) for it in self._open_all(stack).values() if latest_id(it) == self._record.run]
            # All are told before any is waited for.
            rounds = (False, True) if wait else (False,)
            stopped = [await it.stop(hard=hard, reason=reason, wait=waits) for waits in rounds for it in own]
        return any(stopped)

    async def _choose(self, request: RunRequest) -> None:
        """The interrupted run of the same plan, or else a new one."""
        home, earlier = self._project.repository, self._found
        plan, members = await locate(request.plan, home.root, self._project.environment)
        if (
            earlier
            and (earlier.plan.tasks, earlier.plan.repos) == (plan.tasks, plan.repos)
            and request.target in (None, earlier.target)
            and (earlier.fresh or not request.fresh)
            and self._was_interrupted()
        ):
            self._found = _with_flags(earlier, request.overrides).model_copy(update={"plan": plan})
            return
        for member in with_tasks(plan, members) if request.target else ():
            members[members.index(member)] = member.model_copy(update={"target": request.target})
        self._found = RunRecord(
            version=FORMAT_VERSION,
            **_new_run(),
            home=Member(name=home.root.name, root=home.root, git_dir=home.git_dir, common=home.common),
            members=tuple(members),
            plan=plan,
            overrides=request.overrides,
            target=request.target,
            fresh=request.fresh,
        )

    def _was_displaced(self) -> bool:
        """One of its repositories has had another run since. A new run then takes the work over."""
        record = self._record
        return any(
            latest_id(self._reader(it)) not in (record.run, record.follows[it.root]) for it in record.working
        )

    def _was_interrupted(self) -> bool:
        def is_unfinished(project: Project) -> bool:
            run = project.state().run
            if run is None or run.id != self._record.run:
                return True
            return run.state in ("running", "stopped") or run.answered_since_end

        projects = [self._reader(it) for it in self._record.working]
        return not self._was_displaced() and any(map(is_unfinished, projects))

    async def _carry_out(self, *, stay_open: bool) -> Run:
        self._project.check_is_user()
        with ExitStack() as stack:
            projects, locks, parts = self._open_all(stack), {}, []
            for name, project in projects.items():
                with named(name):
                    locks[name] = stack.enter_context(await project.lock())
                locks[name].callback(project.keep_ignored)
            previews = await self._check(projects)
            requests = self._requests()
            follows = {it.repository.root: latest_id(it) for it in (self._project, *projects.values())}
            self._found = self._record.model_copy(update={"follows": follows | self._record.follows})
            self._change_members({name: {"target": it.target} for name, it in previews.items()})
            await self._record.save()
            for name, project in projects.items():
                with named(name):
                    parts.append(
                        Part(name, project, await start.open_or_reopen(project, requests[name]), locks[name])
                    )
            await self._note_branches({name: it.latest_run() for name, it in projects.items()})
            run = CombinedRun(
                parts,
                self._max_agents(),
                stay_open=stay_open,
                on_branches=self._note_branches,
                combine=self._combine,
            )
            return self._project.host(run, stack)

    async def _check(self, projects: dict[str, Project]) -> dict[str, Preview]:
        """Every repository, before anything is recorded in any."""
        previews, requests = {}, self._requests()
        for name, project in projects.items():
            with named(name):
                if requests[name].waits_for:
                    _check_sees_others(project, _settings(project, self._record))
        for name, project in projects.items():
            with named(name):
                previews[name] = await dry_run(project, requests[name])
        return previews

    def _requests(self) -> dict[str, RunRequest]:
        record, requests = self._record, {}
        settings = [self._settings(it) for it in (record.home, *record.working)]
        # As between a plan and the settings, the lowest holds. Zero lifts the one from before a resume.
        budgets = {
            name: min(filter(None, (getattr(it, name) for it in settings)), default=0)
            for name in ("budget", "hard_budget")
        }
        for member in record.working:
            plan, waits_for = part_of(record.plan, member.name)
            requests[member.name] = RunRequest(
                plan,
                record.overrides.model_copy(update=budgets),
                member.target,
                record.fresh,
                with_backlog=False,
                stay_open=True,
                part_of=record.run,
                waits_for=waits_for,
            )
        return requests

    async def _note_branches(self, runs: dict[str, RunState]) -> None:
        before = self._record.members
        self._change_members({name: {"target": it.target, "branch": it.branch} for name, it in runs.items()})
        if self._record.members != before:
            await self._record.save()

    def _change_members(self, changes: dict[str, dict[str, str]]) -> None:
        members = tuple(it.model_copy(update=changes.get(it.name)) for it in self._record.members)
        self._found = self._record.model_copy(update={"members": members})

    def _combine(self, reports: dict[str, Report]) -> Report:
        try:
            most = self._max_agents()
        except BernsteinError:  # Settings that are being edited must not hide how the run stands.
            most = max((it.agent_limit for it in reports.values()), default=1)
        return combined(self._record, reports, most)

    def _max_agents(self) -> int:
        return self._settings(self._record.home).max_agents

    def _settings(self, member: Member) -> Settings:
        project = self._reader(member)
        with named(member.name):
            return _settings(project, self._record)

    def _open_all(self, stack: ExitStack) -> dict[str, Project]:
        projects = {it.name: self._open(it) for it in self._record.working}
        for project in projects.values():
            stack.enter_context(closing(project.repository))
        return projects

    def _open(self, member: Member) -> Project:
        own = self._project
        if not member.git_dir.exists():
            raise BernsteinError(
                f"Run {self._record.run} works in {member.name}, which is no longer at {member.root}. "
                "Put it back, or mend the plan's `repos` and run the plan again."
            )
        repository = Repository(Git(member.root, own.environment), member.root, member.git_dir, member.common)
        project = Project(
            repository, own.environment, own.given_settings if member.root == own.repository.root else None
        )
        project.linked = lambda: self._record.linked_to(member.root)
        project.on_progress = lambda step: own.on_progress(f"[{member.name}] {step}")
        return project

    def _reader(self, member: Member) -> Project:
        """For its journal and settings. It is kept, so that a live view reads only what is new."""
        readers: dict[Path, Project] = self._project.cache.setdefault(__name__, {})
        if member.root not in readers:
            readers[member.root] = self._open(member)
        return readers[member.root]


def _new_run() -> dict[str, Any]:
    return {"run": start.new_run_id(), "started_at": time.time(), "follows": {}}


def _with_flags(record: RunRecord, flags: Overrides) -> RunRecord:
    overrides = record.overrides.model_copy(update=flags.model_dump(exclude_none=True))
    return record.model_copy(update={"overrides": overrides})


def _settings(project: Project, record: RunRecord) -> Settings:
    own = {"budget": record.plan.budget, "max_agents": record.plan.max_agents}
    return effective(project.config(), own, record.overrides).settings


def _check_sees_others(project: Project, settings: Settings) -> None:
    copying = [
        it for it in settings.sandbox.backends() if it != NO_SANDBOX and not backend_named(it).shares_files
    ]
    if where := project.job_host(settings).address or next(iter(copying), None):
        raise InputError(
            f"its tasks depend on another repository, and {where} would be sent only this one. "
            "Use `--sandbox worktree`, bubblewrap, docker or podman on this machine."
        )


class Repositories:
    """What `orchestrator.extension("repos")` gives."""

    def __init__(self, project: Project) -> None:
        self._project = project

    async def report(self, run: str | None = None) -> Report | None:
        """None unless that run, by default the latest, works in several repositories."""
        record = find(self._project, run)
        return await CombinedRuns(self._project, record).status() if record else None

    async def parts(self, plan: Plan) -> list[tuple[Member, Plan, Settings]]:
        """Each repository that has tasks, with them and its settings."""
        own, found = self._project, []
        plan, members = await locate(plan, own.repository.root, own.environment)
        for member in with_tasks(plan, members):
            with named(member.name):
                config = own.config() if member.root == own.repository.root else load_config(member.root)
            found.append((member, part_of(plan, member.name)[0], config.settings))
        return found
