"""A run, with what a pull request says of it."""

import hashlib
from dataclasses import dataclass

import anyio.to_thread

from bernstein.api.orchestrator import Orchestrator
from bernstein.core.state import RunState
from bernstein.extras.forges.publishing import ROUNDS, STORIES
from bernstein.runtime.report import Report


@dataclass(frozen=True)
class FinishedRun:
    state: RunState
    report: Report
    gates: dict[str, dict[str, str]]
    """For each landed commit, each gate's status."""
    receipt: str | None
    """Its SHA-256."""
    branch: str
    target: str

    @property
    def commits(self) -> list[str]:
        return [task.commit for task in self.report.tasks if task.commit]

    @property
    def is_whole(self) -> bool:
        is_short = any(goal.shortfall for goal in self.report.goals)
        return not is_short and all(task.status == "closed" for task in self.report.tasks)

    @property
    def only_amends(self) -> bool:
        """It has nothing but follow-ups and reverts."""
        return all(
            task.prior_work.undoes or any(it.request for it in task.spec.builds_on)
            for task in self.state.tasks.values()
        )

    @property
    def plan(self) -> str:
        prints = " ".join(task.fingerprint for task in self.state.plan.tasks)
        return hashlib.sha256(prints.encode()).hexdigest()[:12]


async def finished_run(
    orchestrator: Orchestrator, name: str | None = None, *, exact: bool = False
) -> FinishedRun:
    """By default the latest, but for those that only split or amend a pull request."""
    audit, history = orchestrator.audit, orchestrator.history
    latest = await history.report()
    derived = tuple(orchestrator.settings.forge.branch_prefix + it for it in (STORIES, ROUNDS))
    if name:
        name = await anyio.to_thread.run_sync(audit.find_run, name)
    elif latest.target.startswith(derived):
        name = next((it.id for it in await history.runs() if not it.target.startswith(derived)), None)
    asked = report = await history.report(name) if name else latest
    commits = {task.commit for task in report.tasks}
    verified = await anyio.to_thread.run_sync(
        lambda: [line for line in audit.lines(types=["change.verified"]) if line.data["commit"] in commits]
    )
    if verified and not exact and all(task.skipped for task in report.tasks):
        # It found everything done, so the run that did the work is the one to tell of.
        earlier = await history.report(verified[-1].run)
        report = earlier if {task.commit for task in earlier.tasks} == commits else report
    state = (await anyio.to_thread.run_sync(audit.restore, report.run_id)).state.run
    assert state
    gates = {it.data["commit"]: {g["gate"]: g["status"] for g in it.data["gates"]} for it in verified}
    receipt = report.receipt and hashlib.sha256((orchestrator.root / report.receipt).read_bytes()).hexdigest()
    return FinishedRun(state, report, gates, receipt, asked.branch, asked.target)
