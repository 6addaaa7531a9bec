"""One more commit on a pull request, through the ordinary gates.

A round's comment is posted before any money is spent, so it counts even if this machine is never heard of again.
The work lands on a branch of its own, made at the remote's tip: nothing of the user's is moved or pushed.
"""

import contextlib
from dataclasses import dataclass

from bernstein.errors import BernsteinError
from bernstein.extras.forges.clients.forge import Pull
from bernstein.extras.forges.delivery.comments import CommentThread, OwnComment, reporting_obstacle
from bernstein.extras.forges.delivery.description import gates_of, task_list
from bernstein.extras.forges.delivery.finished import finished_run
from bernstein.extras.forges.delivery.markup import Marker
from bernstein.extras.forges.delivery.session import ForgeSession, StageResult
from bernstein.extras.forges.publishing import ROUNDS
from bernstein.git.remote import Diverged
from bernstein.git.repository import LandedCommit
from bernstein.plan.model import Plan, Task
from bernstein.runtime.report import Report
from bernstein.text import money

MOST_REBASES = 3


@dataclass
class FollowUp:
    session: ForgeSession
    pull: Pull
    conversation: CommentThread
    marker: Marker
    """Its field `task` is the id of the round's one task."""
    heading: str
    advice: str
    """What to do if it fails."""
    note: OwnComment | None = None

    async def is_unfinished(self) -> bool:
        """It was cut short, or it failed and the user has since got its work to land."""
        if self.marker["state"] == "failed":
            return await self._landing(f"refs/heads/{self._branch(self.pull.commit)}") is not None
        return self.marker["state"] in ("working", "held")

    async def is_pushed(self) -> bool:
        return await self._landing(await self._tip()) is not None

    async def run(self, task: Task) -> StageResult:
        self.session.check_free(self._branch(""))
        self.session.check_user_is_not_asked()
        async with reporting_obstacle(self.session, self.marker, self._put):
            return await self._land_and_push(task)

    async def _land_and_push(self, task: Task) -> StageResult:
        session, branches = self.session, []
        for _ in range(MOST_REBASES):
            tip = await self._tip()
            if landing := await self._landing(tip):
                break
            branches.append(f"refs/heads/{(branch := self._branch(tip))}")
            if not (landing := await self._landing(branches[-1])):
                report = await self._run_agent(task, branch, tip)
                if not (landing := await self._landing(f"refs/heads/{report.branch}")):
                    tasks = task_list(await finished_run(session.orchestrator, report.run_id), session.mask)
                    cost = money(report.cost_usd)
                    return await self.report(
                        "failed", f"Nothing was pushed. Cost: {cost}.\n\n{tasks}\n\n{self.advice}", 3
                    )
            now = await (await session.upstream()).forge.pull(self.pull.number)
            if now is None or now.state != "open":
                return await self.report(
                    "dropped", "The pull request was closed meanwhile. Nothing was pushed."
                )
            # If someone has pushed meanwhile, the same change goes through the gates again on top of theirs.
            with contextlib.suppress(Diverged):
                await session.push(landing.commit, self.pull.head, await session.landed_on(branch))
                break
        else:
            raise BernsteinError(f"{self.pull.head} keeps moving, so nothing was pushed. Run this again.")
        outcome = await self.report("done", f"Pushed {landing.commit[:10]}.{await self._details(landing)}")
        if f"refs/heads/{await session.repository.current_branch()}" not in branches:
            await session.repository.drop_refs(branches)
        return outcome

    async def report(self, state: str, text: str, exit_code: int = 0) -> StageResult:
        url = (await self._put(text, self.marker.but(state=state))).comment.url
        return StageResult(f"{self.heading}: {text.partition('.')[0].lower()}. {url}", exit_code)

    async def _put(self, text: str, marker: Marker) -> OwnComment:
        self.note = await self.conversation.put(self.note, f"**{self.heading}**\n\n{text}", marker)
        return self.note

    def _branch(self, tip: str) -> str:
        return f"{self.session.settings.forge.branch_prefix}{ROUNDS}{self.marker['task']}-{tip[:8]}"

    async def _run_agent(self, task: Task, branch: str, tip: str) -> Report:
        latest = self.session.orchestrator.history.state().run
        if latest and latest.target.startswith(self._branch("")):
            plan = latest.plan  # A log or a comment may read differently by now, and its work would be lost.
        else:
            self.session.check_budget(branch)
            plan = Plan(name=task.title, description=f"For {self.pull.url}", tasks=(task,))
        await self.session.check_push(self.pull.head)
        if self.note is None:  # One that is held stays so, or each look would rewrite it twice.
            await self.report("working", "An agent is at work.")
        return await self.session.run(plan, branch, tip)

    async def _tip(self) -> str:
        if tip := await self.session.fetch(self.pull.head):
            return tip
        raise BernsteinError(f"The branch of {self.pull.url} is gone.")

    async def _landing(self, tip: str) -> LandedCommit | None:
        repository, base = (
            self.session.repository,
            f"refs/remotes/{self.session.settings.forge.remote}/{self.pull.base}",
        )
        found = await repository.landings(tip, base) if await repository.resolve(tip) else []
        return next((landing for landing in found if landing.task == self.marker["task"]), None)

    async def _details(self, landing: LandedCommit) -> str:
        with contextlib.suppress(BernsteinError):  # It was another machine's run.
            run = await finished_run(self.session.orchestrator, landing.run)
            return f" Run `{landing.run}` cost {money(run.report.cost_usd)}.\n\n{gates_of(run, self.session.mask)}"
        return ""
