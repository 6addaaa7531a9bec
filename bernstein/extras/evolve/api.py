"""The rounds of `bernstein --evolve`. Each step is stored as it ends, so the same call goes on after a crash."""

import os
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from bernstein.api.history import History
from bernstein.api.ledger import Ledger
from bernstein.core.requests import NoSuchTask
from bernstein.core.statuses import TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import Evidence
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.evolve import drafting, safety, trials, verdict
from bernstein.extras.evolve.findings import FEWEST_TASKS, Findings, findings_in
from bernstein.extras.evolve.landing import landing_request
from bernstein.extras.evolve.rounds import FOLDER, Outcome, Round, load_rounds
from bernstein.extras.evolve.settings import EvolveSettings
from bernstein.extras.knowledge.api import Knowledge
from bernstein.extras.knowledge.skills import PROJECT
from bernstein.extras.measure import throwaway
from bernstein.extras.measure.evaluation import statistics, suites
from bernstein.extras.measure.evaluation.experiments import Experiment, with_agents_checked
from bernstein.extras.measure.evaluation.repositories import with_full_commits
from bernstein.extras.measure.evaluation.results import Results, read_results
from bernstein.extras.measure.evaluation.scores import compare
from bernstein.extras.measure.spending import left_today
from bernstein.extras.team.names import MANIFEST
from bernstein.git.command import GitError
from bernstein.git.repository import edited_tree
from bernstein.journal import lock
from bernstein.runtime import start
from bernstein.runtime.project import Project
from bernstein.runtime.run import Run
from bernstein.text import command, counted, listed, money, one_line

_OWN_GOLDEN = "bernstein/extras/measure/evaluation/golden.yaml"


class Pause(Exception):
    """The loop cannot go on now, and has lost nothing."""

    def __init__(self, state: Literal["idle", "halted", "budget", "waiting"], reason: str) -> None:
        super().__init__(reason)
        self.state = state


@dataclass
class _Ended(Exception):
    outcome: Outcome
    reason: str


class Evolution:
    def __init__(self, project: Project) -> None:
        self._project, self._repository, self._history = project, project.repository, History(project)
        self._folder = project.disk.path / FOLDER
        self._settings = project.config().settings.section(EvolveSettings)
        self._suites = {
            name: suites.GOLDEN_FILE
            if name == suites.GOLDEN
            else self._repository.root / os.path.expanduser(name)
            for name in (self._settings.suite, self._settings.golden)
        }
        self.stored = load_rounds(project.disk)

    async def lock(self) -> ExitStack:
        """Whatever changes the rounds needs it held."""
        self._project.check_is_user()
        self._project.disk.create()
        try:
            return await lock.acquire(self._folder / "lock")
        except lock.AlreadyRunning:
            raise BernsteinError("Another `bernstein --evolve` is at work in this repository.") from None

    def spent(self) -> float:
        """By every round there has been: on drafting, on evaluating and on reviews."""
        tasks = {it.task for it in self.stored.rounds}
        charges = Ledger(self._project).charges()
        return round(sum(it.cost_usd or 0 for it in charges if it.purpose == "evolve" or it.task in tasks), 6)

    async def findings(self) -> Findings:
        """Since the latest change that was kept, as older runs had another configuration."""
        kept = self._in_force()
        return await findings_in(self._history, Knowledge(self._project), kept and kept[1])

    def why_idle(self, found: Findings) -> str | None:
        since = f" since {kept[0].task} landed" if (kept := self._in_force()) else ""
        if found.tasks < FEWEST_TASKS:
            return (
                f"There is too little record: agents have finished {counted(found.tasks, 'task')}{since}, "
                f"and it takes {FEWEST_TASKS}. Run more plans first."
            )
        return None if found.lines else f"The record of {found.tasks} tasks{since} shows no waste."

    async def reset(self) -> None:
        """Close the breaker, and drop a round that has not come as far as the merge queue."""
        if (current := self.stored.under_way) and not await self._task(current):
            self.stored.end(current, "dropped", "You reset the loop.", self._settings.max_failures)
        self.stored.halted, self.stored.failures = None, 0
        await self._save()

    async def advance(self, budget: float, tell: Callable[[str], None], run_code: str | None = None) -> Round:
        """Take a round on until it has an outcome, or is ready for `land`. Raises `Pause`."""
        self.check_breaker()
        current = self.stored.under_way or await self._begin(budget, tell)
        try:
            if task := await self._task(current):
                _end_if_over(task)
            else:
                await self._check_unchanged(current)
            if current.risk is None:
                tell(f"Round {current.number}: an agent drafts a change.")
                await self._draft(current, budget)
                tell(f"Its risk is {current.risk}. The agent says: {current.summary}")
            if current.gain is None:
                await self._check_may_run(current, run_code)
                current.gain = await self._evaluate(current, budget, tell)
                await self._save()
                tell(current.gain)
            self._left(budget)
        except _Ended as ended:
            await self._end(current, ended)
        return current

    async def request(self, current: Round, budget: float) -> start.RunRequest:
        """For `land`. Raises `Pause` while another run is in the way."""
        task, latest = await self._task(current), self._project.latest_run()
        if self._project.is_live() or (latest.agents and current.task not in latest.tasks):
            raise Pause(
                "waiting", f"{current.task} waits for run {latest.id} to end. The same command goes on."
            )
        evidence = task.evidence if task else Evidence()
        paid = (task and task.usage.cost_usd) or 0  # A run that is resumed counts this itself.
        return await landing_request(self._project, current, self._left(budget) + paid, evidence)

    async def land(self, request: start.RunRequest) -> Run:
        return await start.start(self._project, request)

    async def settle(self, current: Round) -> None:
        """After the run of `land`. Raises `Pause` if the task has neither landed nor failed."""
        task = await self._task(current)
        try:
            if task:
                _end_if_over(task)
        except _Ended as ended:
            return await self._end(current, ended)
        why = (task and task.reason) or "its run has ended"
        raise Pause("waiting", f"{current.task} has not landed yet: {why}. The same command goes on.")

    def check_breaker(self) -> None:
        if why := self.stored.halted:
            raise Pause("halted", f"The breaker is open. {why} `bernstein --evolve --reset` closes it.")

    async def _begin(self, budget: float, tell: Callable[[str], None]) -> Round:
        found, repository = await self.findings(), self._repository
        await self._check_for_regression(found)
        if why := self.why_idle(found):
            raise Pause("idle", why)
        self._left_today(budget)
        if (repository.root / MANIFEST).exists():
            raise InputError(
                f"{MANIFEST} pins the prompts and models that a draft would change. Remove it while you evolve, "
                "and then run `bernstein knowledge pin`."
            )
        await repository.prepare_to_commit()
        base, settings = await self._head(), self._project.config().settings
        committed = await safety.configuration_at(repository, base)
        if (committed.settings, committed.skills) != (settings, safety.skills_in(repository.root)):
            raise InputError(
                f"A draft is compared with what is committed. Commit bernstein.yaml and {PROJECT}."
            )
        loaded = {name: await self._suite(name) for name in self._suites}
        for suite in loaded.values():
            with_agents_checked(settings, suite, None, self._project.environment)
        has, needs = len(loaded[self._settings.suite].cases), verdict.fewest_cases(self.stored.evaluated + 1)
        if has < needs:
            raise Pause(
                "waiting",
                f"The suite {self._settings.suite} has {counted(has, 'case')}, and it takes {needs} to tell the next "
                "draft's gain from noise. Add some with `bernstein eval add-case`.",
            )
        inside = [it for it in map(Path.resolve, self._suites.values()) if it.is_relative_to(repository.root)]
        hidden = [*(str(it.relative_to(repository.root)) for it in inside), _OWN_GOLDEN]
        tree = await edited_tree(repository.git, base, "update-index", "--force-remove", "--", *hidden)
        is_own = await repository.read(base, safety.OWN_MARK) is not None
        current = Round(
            number=len(self.stored.rounds) + 1,
            base=base,
            shown=await repository.commit(tree, None, "Start\n"),
            brief=drafting.brief(
                found.lines, self.stored.rounds, loaded[self._settings.suite], is_own=is_own
            ),
            locks=safety.locks(settings, self._suites),
            first_try=(found.first_try, found.tasks),
        )
        await repository.set_ref(f"refs/bernstein/evolve/{current.number}", current.shown)
        self.stored.rounds.append(current)
        await self._save()
        for line in found.lines:
            tell(f"  {line}")
        return current

    async def _draft(self, current: Round, budget: float) -> None:
        repository, file = self._repository, self._file(current, "drafting")
        present = await safety.configuration_at(repository, current.base)
        await self._run(drafting.drafting(current, repository, present.settings), file, budget)
        await self._check_unchanged(current)
        [trial] = read_results(file).trials
        if not trial.patch:
            raise _Ended("no_draft", f"The agent made no change that passed the gates: {trial.reason}")
        current.summary = one_line(trial.takes[-1].reply).strip()[-300:] or "A change with no description"
        try:
            apply = ("apply", "--cached", "--whitespace=nowarn")
            tree = await edited_tree(repository.git, current.base, *apply, stdin=trial.patch.encode())
        except GitError as error:
            raise _Ended("no_draft", f"The draft does not apply: {error.said}") from None
        current.draft = await repository.commit(tree, current.base, f"{current.summary}\n")
        await repository.set_ref(f"refs/bernstein/evolve/{current.number}", current.draft)
        diff = await repository.diff(current.base, current.draft)
        is_own = await repository.read(current.base, safety.OWN_MARK) is not None
        if not (locked := safety.locked_files(diff, self._suites, repository.root, is_own=is_own)):
            try:
                drafted = await safety.configuration_at(repository, current.draft)
            except InputError as error:
                raise _Ended("no_draft", f"The draft cannot be read: {error}") from None
            locked = safety.differing(*map(safety.locked_settings, (present.settings, drafted.settings)))
        if locked:
            raise _Ended("locked", f"The draft changes what is locked: {listed(locked)}.")
        current.risk = safety.risk_of(
            diff, {it.role for it in (await self._suite(self._settings.suite)).cases}
        )
        await self._save()

    async def _check_may_run(self, current: Round, run_code: str | None) -> None:
        """Evaluating code runs it as the orchestrator, outside any sandbox."""
        if current.risk != "high" or current.may_run:
            return
        assert current.draft
        if not (run_code and len(run_code) >= 12 and current.draft.startswith(run_code)):
            raise Pause(
                "waiting",
                f"The draft changes Bernstein's code, and evaluating it runs that code with your rights. Read it "
                f"with `git show {current.draft[:12]}`. Then add `--run-code {current.draft[:12]}` to this "
                "command, or drop it with `bernstein --evolve --reset`.",
            )
        current.may_run = True
        await self._save()

    async def _evaluate(self, current: Round, budget: float, tell: Callable[[str], None]) -> str:
        """The gain, in words. The golden suite is only paid for once there is one."""
        own, golden = self._settings.suite, self._settings.golden
        results = await self._both(current, own, "suite", budget, tell)
        gains, figures = verdict.judge(*results, self.stored.evaluated)
        if gains and golden != own:
            results = await self._both(current, golden, "golden", budget, tell)
        compared = compare(*results)
        if compared.regression and (gains or golden == own):
            raise _Ended("golden_loss", f"On the golden suite, it loses {listed(compared.lost)}.")
        if not gains:
            raise _Ended("no_gain", figures)
        scripted = " SCRIPTED agents did this work." if compared.b.agents != "real" else ""
        return f"{figures} It solves no fewer of the golden suite.{scripted}"

    async def _both(
        self, current: Round, name: str, kind: str, budget: float, tell: Callable[[str], None]
    ) -> tuple[Results, Results]:
        """The present state and the draft take turns, so that a drift in load or prices affects both alike."""
        assert current.draft
        suite, environment = await self._suite(name), self._project.environment
        tell(
            f"Evaluating the present state and the draft on {name}: {counted(len(suite.cases), 'case')} each."
        )
        files = [self._file(current, f"{kind}-{side}") for side in ("present", "draft")]
        async with AsyncExitStack() as stack:
            sides = []
            for commit, file in zip((current.base, current.draft), files, strict=True):
                given, code = await safety.configuration_at(self._repository, commit), None
                if current.risk == "high":
                    code = await stack.enter_async_context(
                        trials.code_of(self._repository, commit, environment)
                    )
                sides.append((given.settings, trials.with_skills(suite, given.skill_files), file, code))
            for place in range(len(suite.cases)):
                for settings, own, file, code in sides[:: -1 if place % 2 else 1]:
                    one = replace(own, cases=own.cases[place : place + 1])
                    try:
                        await self._run(
                            Experiment(one, settings, repeats=self._settings.repeats), file, budget, code
                        )
                    except InputError as error:
                        if file == files[0]:
                            raise
                        raise _Ended("no_gain", f"The draft cannot be run. {error}") from None
        await self._check_unchanged(current)
        return read_results(files[0]), read_results(files[1])

    async def _run(self, experiment: Experiment, file: Path, budget: float, code: Path | None = None) -> None:
        wanted = {(case.id, repeat) for each in experiment.rounds() for case, repeat in each}
        if file.exists() and file.stat().st_size and wanted <= read_results(file).ended.keys():
            return
        allowed = self._left_today(budget) + self._counted_by(file)
        environment = self._project.environment
        settings = throwaway.with_plugins_of(self._repository.root, throwaway.quiet(experiment.settings))
        settings = with_agents_checked(settings, experiment.suite, None, environment)
        experiment = replace(experiment, settings=settings, budget=allowed)
        run = partial(trials.run_with, code, self._project) if code else self.run_here
        if halt := await run(experiment, file):
            self._left_today(budget)
            # Not "waiting": with --interval, each cycle would pay for one more trial that nothing counts.
            if any(it.cost_usd is None for it in read_results(file).trials):
                raise Pause(
                    "budget",
                    "An agent did not say what it cost, so --budget cannot be counted. Use agents that do, "
                    "and drop the round with `bernstein --evolve --reset`.",
                )
            raise Pause(
                "waiting",
                f"{experiment.suite.cases[0].id} was not scored: {halt.rstrip('.')}. The same command goes on, "
                "and `bernstein --evolve --reset` drops the round.",
            )

    async def run_here(self, experiment: Experiment, file: Path) -> str | None:
        return await trials.run_here(self._project, experiment, file)

    def _counted_by(self, file: Path) -> float:
        """What an evaluation that goes on from this file takes off its budget: ended trials, and one that it resumes."""
        if not (file.exists() and file.stat().st_size):
            return 0
        results = read_results(file)
        folders = (Path(it.folder) for it in results.unfinished.values())
        kept = tuple(f"{it.name}/" for it in folders if it.exists())
        begun = (it for it in Ledger(self._project).charges() if it.session.startswith(kept))
        return sum(it.spent for it in results.trials) + sum(it.cost_usd or 0 for it in begun)

    async def _check_unchanged(self, current: Round) -> None:
        """An agent that has no sandbox can write outside its workspace, and the user may have moved on."""
        try:
            changed = safety.differing(
                current.locks, safety.locks(self._project.config().settings, self._suites)
            )
        except InputError:
            changed = ["bernstein.yaml"]
        if changed:
            self.stored.halted = (
                f"During round {current.number}, what is locked has changed: {listed(changed)}."
            )
            raise _Ended("dropped", self.stored.halted)
        then, now = [
            await safety.configuration_at(self._repository, it) for it in (current.base, await self._head())
        ]
        if then != now:
            raise _Ended("dropped", "The settings or skills have changed since it began.")

    async def _check_for_regression(self, found: Findings) -> None:
        kept = self._in_force()
        if not kept or kept[0].regressed or found.tasks < FEWEST_TASKS:
            return
        counts = kept[0].first_try, (found.first_try, found.tasks)
        before, after = (statistics.rate([1] * some + [0] * (of - some)) for some, of in counts)
        if after.high < before.low:
            kept[0].regressed = True
            self.stored.halted = (
                f"Since {kept[0].task} landed, {after.value:.0%} of tasks land at the first attempt, and "
                f"{before.value:.0%} did before. `{command('undo', kept[0].task or '')}` takes it back."
            )
            await self._save()
            self.check_breaker()

    def _in_force(self) -> tuple[Round, str] | None:
        """The latest change that has landed and not been undone, with its run."""
        landed = {it.task: it.run for it in self._project.state().landed.values()}
        return next(((it, landed[it.task]) for it in self.stored.rounds[::-1] if it.task in landed), None)

    def _left(self, budget: float) -> float:
        if (spent := self.spent()) >= budget:
            raise Pause(
                "budget", f"Evolving has spent {money(spent)} of {money(budget)}. A higher --budget goes on."
            )
        return budget - spent

    def _left_today(self, budget: float) -> float:
        left, today = self._left(budget), left_today(self._project)
        if today is None:
            return left
        if today <= 0:
            limit = money(self._project.config().settings.daily_budget or 0)
            raise Pause("waiting", f"The daily_budget of {limit} is spent. Wait for tomorrow, or raise it.")
        return min(left, today)

    async def _task(self, current: Round) -> TaskState | None:
        try:
            return (await self._history.run_with(current.task)).tasks[current.task] if current.task else None
        except NoSuchTask:
            return None

    async def _head(self) -> str:
        if commit := await self._repository.resolve("HEAD"):
            return commit
        raise InputError("This branch has no commit. Switch to the one that your runs land on.")

    async def _suite(self, name: str) -> suites.EvalSuite:
        return await with_full_commits(suites.load_suite(str(self._suites[name])), self._project.environment)

    def _file(self, current: Round, name: str) -> Path:
        return self._folder / str(current.number) / f"{name}.jsonl"

    async def _end(self, current: Round, ended: _Ended) -> None:
        self.stored.end(current, ended.outcome, ended.reason, self._settings.max_failures)
        await self._save()

    async def _save(self) -> None:
        await self.stored.save(self._project.disk)


def _end_if_over(task: TaskState) -> None:
    if task.status is TaskStatus.CLOSED:
        raise _Ended("kept", f"It has landed. `{command('undo', task.id)}` takes it back.")
    if task.status in (TaskStatus.FAILED, TaskStatus.CANCELLED):
        raise _Ended("not_landed", f"{task.id} did not land: {task.reason}")
