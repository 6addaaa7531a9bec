"""Running an experiment's trials. Each takes one case through a real run in a throwaway repository, and grades it."""

import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import anyio

from bernstein.config.model import Settings
from bernstein.core import events as ev
from bernstein.core.agent_reports import Usage
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import FailureKind
from bernstein.errors import BernsteinError, DiskFull
from bernstein.extras.knowledge.lessons import FILE as LESSONS
from bernstein.extras.measure import throwaway
from bernstein.extras.measure.evaluation.experiments import Experiment
from bernstein.extras.measure.evaluation.grading import PREFIX, grader_for
from bernstein.extras.measure.evaluation.recording import as_it_was, recorded_attempts, replaying
from bernstein.extras.measure.evaluation.repositories import START, CaseRepository
from bernstein.extras.measure.evaluation.results import (
    RecordedAttempt,
    Results,
    ResultsFile,
    Trial,
    TrialStarted,
)
from bernstein.extras.measure.evaluation.suites import Case
from bernstein.extras.measure.spending import DAY_IS_SPENT, Spending, left_today
from bernstein.journal import costs, layout
from bernstein.redaction import MASK, is_secret_name
from bernstein.runtime.report import Report


class Unscored(BernsteinError):
    """The trial says nothing about the configuration yet. Its repository is kept, to go on from."""

    def __init__(self, reason: str, *, halts: bool = False) -> None:
        super().__init__(reason)
        self.halts = halts
        """The other trials would fare no better."""


class TrialRunner:
    def __init__(
        self,
        experiment: Experiment,
        results_file: ResultsFile,
        environment: Mapping[str, str],
        warn: Callable[[str], None],
        spending: Spending | None = None,
    ) -> None:
        self._experiment, self._results_file = experiment, results_file
        self._environment, self._warn, self._spending = environment, warn, spending

    async def run(self, case: Case, repeat: int, money_left: float | None) -> Trial:
        earlier = self._results_file.results.unfinished.get((case.id, repeat))
        kept = Path(earlier.folder) if earlier and _is_ours(Path(earlier.folder)) else None
        folder = kept or Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
        began = TrialStarted(case=case.id, repeat=repeat, fingerprint=case.fingerprint, folder=str(folder))
        try:
            try:
                trial = await self._attempt(case, began, money_left, resuming=kept is not None)
            finally:
                await self._paid(folder)
            self._results_file.add(trial := self._without_keys(await self._graded(case, trial, folder)))
        finally:
            if self._results_file.results.unfinished.get((case.id, repeat)) != began:
                shutil.rmtree(folder, ignore_errors=True)
        return trial

    async def _paid(self, folder: Path) -> None:
        if self._spending and self._experiment.played_by == "configured":
            await self._spending.record_sessions(folder / "repository")

    async def _attempt(
        self, case: Case, began: TrialStarted, money_left: float | None, *, resuming: bool
    ) -> Trial:
        experiment, folder = self._experiment, Path(began.folder)
        repo = CaseRepository(folder / "repository", case, self._environment)
        settings, lessons = case.adapt(experiment.settings), repo.path / layout.FOLDER / LESSONS
        if not resuming:
            await repo.build(settings.worktree_setup, check_out=True)
            (folder / "inherited").write_bytes(inherited := self._inherited(began.repeat))
            if inherited:
                lessons.parent.mkdir(parents=True)
                lessons.write_bytes(inherited)
        recorded = experiment.recorded(case, began.repeat)
        if recorded or experiment.played_by == "reference":
            attempts_made = recorded.takes if recorded else [await self._reference(case, settings)]
            settings = replaying(folder / "player", attempts_made, settings)
        binding = money_left is not None and (not settings.budget or money_left < settings.budget)
        settings = settings.model_copy(update={"budget": money_left}) if binding else settings

        async with repo.orchestrator(settings) as orchestrator:
            if not resuming or (report := await orchestrator.status()).state != "succeeded":
                live = await (orchestrator.resume() if resuming else orchestrator.start(case.plan))
                self._results_file.add(began)
                async for record in live.events():
                    if costs.is_paid(record.event):
                        await self._paid(folder)
                report = await live.wait()
            run, records = orchestrator.history.state().run, await orchestrator.history.events()
        assert run
        for warning in report.warnings:
            self._warn(warning)
        landed, attempts = (
            report.tasks[0].status is TaskStatus.CLOSED,
            sum(it.attempts for it in report.tasks),
        )
        kind, reason = (None, None) if landed else _why_not(report, binding)
        if recorded and kind and reason:
            kind, reason = as_it_was(kind, reason, attempts, recorded)
        failure = run.tasks[case.id].failure
        known = lessons.read_bytes() if lessons.exists() else b""
        return Trial(
            **began.model_dump(exclude={"folder"}),
            landed=landed,
            solved=None if landed else False,
            failure=kind,
            reason=reason,
            output=failure.output[-4000:] if failure and not landed else "",
            attempts=attempts,
            cost_usd=0.0 if recorded or experiment.played_by == "reference" else report.cost_usd,
            seconds=_seconds(records),
            routes=tuple(dict.fromkeys(str(it.route) for it in run.sessions.values() if it.route)),
            lessons_given=len(_lessons_given(records)),
            taught=known.removeprefix((folder / "inherited").read_bytes()).decode(errors="replace"),
            patch=await repo.patch(run.base, f"refs/heads/{run.branch}") if landed else "",
            takes=tuple(await recorded_attempts(run, records, repo)),
        )

    async def _graded(self, case: Case, trial: Trial, folder: Path) -> Trial:
        judge, found = self._experiment.judge, dict[str, object]()
        try:
            if trial.landed and (case.test_command or judge):
                settings = case.adapt(self._experiment.settings)
                async with grader_for(case, settings, self._environment, judge) as grader:
                    commit = await grader.repo.with_patch(START, trial.patch, "work")
                    if case.test_command and (failed := await grader.hidden_tests(commit)):
                        found = {"solved": False, "failure": FailureKind.HIDDEN_TESTS, **vars(failed)}
                    elif case.test_command:
                        found = {"solved": True}
                    if judge:
                        found["opinion"] = opinion = await grader.opinion(judge, commit, trial.patch)
                        if self._spending:
                            usage = Usage(cost_usd=opinion.cost_usd)
                            await self._spending.record(f"{folder.name}/judge", "reviewer", judge, usage)
        except BernsteinError as error:
            raise Unscored(str(error), halts=isinstance(error, DiskFull)) from None
        trial = trial.model_copy(update=found)
        if recorded := self._experiment.recorded(case, trial.repeat):
            same = (trial.solved, trial.failure) == (recorded.solved, recorded.failure)
            trial = trial.model_copy(update={"as_recorded": same})
        return trial

    def _inherited(self, repeat: int) -> bytes:
        trials = self._results_file.results.trials if self._experiment.suite.share_lessons else []
        return "".join(it.taught for it in trials if it.repeat == repeat).encode()

    async def _reference(self, case: Case, settings: Settings) -> RecordedAttempt:
        with throwaway.scratch(PREFIX) as folder:
            apart = CaseRepository(folder / "repository", case, self._environment)
            await apart.build(settings.worktree_setup, check_out=False)
            try:
                patch = await apart.patch(START, await apart.reference())
            except BernsteinError as error:
                raise Unscored(str(error), halts=isinstance(error, DiskFull)) from None
        return RecordedAttempt(
            task=case.id, role=case.role, attempt=1, patch=patch, reply="Applied the reference."
        )

    def _without_keys(self, trial: Trial) -> Trial:
        """Only the user's own keys are masked: a patch with all that looks like one masked would not apply."""
        keys = [it for name, it in self._environment.items() if is_secret_name(name) and len(it) >= 12]

        def masked(patch: str) -> str:
            for key in keys:
                patch = patch.replace(key, MASK)
            return patch

        attempts_made = tuple(it.model_copy(update={"patch": masked(it.patch)}) for it in trial.takes)
        return trial.model_copy(update={"patch": masked(trial.patch), "takes": attempts_made})


def _is_ours(folder: Path) -> bool:
    """The path comes from a file, and the folder is removed in the end."""
    made_here = folder.name.startswith(PREFIX) and (folder / "inherited").is_file()
    journal = folder / "repository" / layout.FOLDER / layout.LOG
    return made_here and journal.is_file() and folder.lstat().st_uid == os.getuid()


def _why_not(report: Report, suite_budget_binds: bool) -> tuple[FailureKind, str]:
    # A subtask's failure is the cause of its parent's.
    for task in reversed(report.tasks):
        if task.status is TaskStatus.OPEN or report.state == "stopped":
            out_of_money = (
                report.state == "failed" and not report.paused and "budget" in (report.reason or "")
            )
            if out_of_money and not suite_budget_binds:
                return FailureKind.BUDGET, report.reason or ""
            raise Unscored(
                "the budget is spent" if out_of_money else report.reason or "it was stopped", halts=True
            )
        if task.failure is FailureKind.SETUP:
            raise Unscored(task.reason or "it could not be set up")
        if task.failure and task.failure is not FailureKind.DEPENDENCY:
            return task.failure, task.reason or ""
    waits = any(task.status in (TaskStatus.PENDING_APPROVAL, TaskStatus.PLANNED) for task in report.tasks)
    return FailureKind.NOT_APPROVED if waits else FailureKind.DEPENDENCY, report.reason or ""


def _seconds(records: Sequence[ev.Record]) -> float:
    steps = pairwise(records)
    return round(sum(max(b.at - a.at, 0) for a, b in steps if not isinstance(b.event, ev.RunResumed)), 3)


def _lessons_given(records: Sequence[ev.Record]) -> set[str]:
    starts = (record.event for record in records if isinstance(record.event, ev.AgentStarted))
    return {it.name for started in starts for it in started.inputs if it.kind == "lesson"}


class ProgressListener(Protocol):
    def scored(self, trial: Trial) -> None: ...
    def unscored(self, case: str, reason: str) -> None: ...
    def warned(self, message: str) -> None: ...


def to_do(experiment: Experiment, results: Results) -> list[list[tuple[Case, int]]]:
    """Chains that may run side by side. Trials that share lessons are one chain for each repeat."""
    rounds = [[it for it in each if (it[0].id, it[1]) not in results.ended] for each in experiment.rounds()]
    chains = rounds if experiment.suite.share_lessons else [[it] for each in rounds for it in each]
    return list(filter(None, chains))


async def evaluate(
    experiment: Experiment,
    results_file: ResultsFile,
    listener: ProgressListener,
    environment: Mapping[str, str] | None = None,
    spending: Spending | None = None,
) -> str | None:
    """Returns why it stopped early. Each trial is on disk as it ends, and one that is cancelled can go on later."""
    runner = TrialRunner(
        experiment, results_file, throwaway.variables(environment), listener.warned, spending
    )
    chains = iter(to_do(experiment, results_file.results))
    halts: list[str] = []
    errors: list[BernsteinError] = []

    async def work() -> None:
        for case, repeat in (it for chain in chains for it in chain):
            spent = sum(it.spent for it in results_file.results.trials)
            left = round(experiment.budget - spent, 6) if experiment.budget else None
            if left is not None and left <= 0:
                halts.append("the budget is spent")
            elif spending and (today := left_today(spending.project)) is not None:
                halts.extend([DAY_IS_SPENT] * (today <= 0))
                left = min(today, left or today)
            if halts or errors:
                return
            try:
                listener.scored(trial := await runner.run(case, repeat, left))
                if experiment.budget and trial.cost_usd is None:
                    halts.append("the agent did not say what it cost, so the budget cannot be counted")
            except Unscored as why:
                listener.unscored(case.id, str(why))
                halts.extend([str(why)] * why.halts)
            except BernsteinError as error:  # The trials beside it are paid for, so they may finish.
                errors.append(error)

    async with anyio.create_task_group() as group:
        for _ in range(experiment.jobs):
            group.start_soon(work)
    if errors:
        raise errors[0]
    return halts[0] if halts else None
