"""One more commit on a pull request, through the ordinary gates.

A round's comment is posted before any money is spent, so it counts even if this machine is never heard of again.
The work lands on a branch of its own, made at the remote's tip: nothing of the user's is moved or pushed.
"""

import contextlib
from dataclasses import dataclass

from bernstein.delivery.courier import Courier, Step
from bernstein.delivery.description import gates_of, task_list
from bernstein.delivery.finished import ROUNDS, finished_run
from bernstein.delivery.markup import Marker
from bernstein.delivery.notes import Conversation, Note
from bernstein.errors import BernsteinError
from bernstein.forges.contract import Pull
from bernstein.git.remote import Diverged
from bernstein.git.repository import Landing
from bernstein.plan.model import Plan, Task
from bernstein.text import money

MOST_REBASES = 3


@dataclass
class Round:
    courier: Courier
    pull: Pull
    talk: Conversation
    marker: Marker
    """Its field `task` is the id of the round's one task."""
    heading: str
    advice: str
    """What to do if it fails."""
    note: Note | None = None

    async def is_unfinished(self) -> bool:
        """It was cut short, or it failed and the user has since got its work to land."""
        if self.marker["state"] == "failed":
            return await self._landing(f"refs/heads/{self._branch(self.pull.commit)}") is not None
        return self.marker["state"] == "working"

    async def is_pushed(self) -> bool:
        return await self._landing(await self._tip()) is not None

    async def play(self, task: Task) -> Step:
        courier = self.courier
        courier.check_free(self._branch(""))
        await self.report("working", "An agent is at work.")
        branches = []
        for _ in range(MOST_REBASES):
            tip = await self._tip()
            if landing := await self._landing(tip):
                break
            branches.append(f"refs/heads/{(branch := self._branch(tip))}")
            if not (landing := await self._landing(branches[-1])):
                report = await courier.run(self._plan(task), branch, tip)
                if not (landing := await self._landing(f"refs/heads/{report.branch}")):
                    tasks = task_list(await finished_run(courier.orchestrator, report.run_id), courier.mask)
                    cost = money(report.cost_usd)
                    return await self.report(
                        "failed", f"Nothing was pushed. Cost: {cost}.\n\n{tasks}\n\n{self.advice}", 3
                    )
            now = await (await courier.home()).forge.pull(self.pull.number)
            if now is None or now.state != "open":
                return await self.report(
                    "dropped", "The pull request was closed meanwhile. Nothing was pushed."
                )
            # If someone has pushed meanwhile, the same change goes through the gates again on top of theirs.
            with contextlib.suppress(Diverged):
                await courier.push(landing.commit, self.pull.head)
                break
        else:
            raise BernsteinError(f"{self.pull.head} keeps moving, so nothing was pushed. Run this again.")
        step = await self.report("done", f"Pushed {landing.commit[:10]}.{await self._details(landing)}")
        if f"refs/heads/{await courier.repository.current_branch()}" not in branches:
            await courier.repository.drop_refs(branches)
        return step

    async def report(self, state: str, text: str, exit_code: int = 0) -> Step:
        self.note = await self.talk.put(
            self.note, f"**{self.heading}**\n\n{text}", self.marker.but(state=state)
        )
        return Step(f"{self.heading}: {text.partition('.')[0].lower()}. {self.note.comment.url}", exit_code)

    def _branch(self, tip: str) -> str:
        return f"{self.courier.settings.forge.branch_prefix}{ROUNDS}{self.marker['task']}-{tip[:8]}"

    def _plan(self, task: Task) -> Plan:
        """That of the interrupted run, if there is one: a log or a comment may read differently by now."""
        latest = self.courier.orchestrator.records.state().run
        if latest and latest.target.startswith(self._branch("")):
            return latest.plan
        return Plan(name=task.title, description=f"For {self.pull.url}", tasks=(task,))

    async def _tip(self) -> str:
        if tip := await (await self.courier.home()).remote.fetch(self.pull.head):
            return tip
        raise BernsteinError(f"The branch of {self.pull.url} is gone.")

    async def _landing(self, tip: str) -> Landing | None:
        repository, base = (
            self.courier.repository,
            f"refs/remotes/{self.courier.settings.forge.remote}/{self.pull.base}",
        )
        found = await repository.landings(tip, base) if await repository.resolve(tip) else []
        return next((landing for landing in found if landing.task == self.marker["task"]), None)

    async def _details(self, landing: Landing) -> str:
        with contextlib.suppress(BernsteinError):  # It was another machine's run.
            run = await finished_run(self.courier.orchestrator, landing.run)
            return f" Run `{landing.run}` cost {money(run.report.cost_usd)}.\n\n{gates_of(run, self.courier.mask)}"
        return ""
