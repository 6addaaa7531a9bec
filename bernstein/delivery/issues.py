"""From an issue to a pull request. Each call does the stage that is due, which it learns from the forge alone."""

import re
from dataclasses import dataclass, replace

from bernstein.delivery.courier import Courier, Step
from bernstein.delivery.description import outcome_of, task_list
from bernstein.delivery.finished import finished_run
from bernstein.delivery.markup import Marker, inert
from bernstein.delivery.notes import Conversation, Note
from bernstein.delivery.proposals import SHORTEST_ID, approval_of, plan_in, post_plan, ticket_digest
from bernstein.delivery.pulls import Wish, base_for, deliver
from bernstein.delivery.reviews import follow_up
from bernstein.delivery.tickets import goal_of, plan_for
from bernstein.errors import InputError
from bernstein.forges.contract import Comment, Pull, Ticket
from bernstein.forges.sites import issue_at
from bernstein.journal import layout
from bernstein.plan.model import Plan

MOST_WISHES = 5


async def issue_number(courier: Courier, url: str) -> int:
    site = (await courier.home()).site
    found = issue_at(url, site)
    if found and found[0].is_same(site):
        return found[1]
    raise InputError(
        f"--pr takes an issue of {site.url}/{site.repository}, since that is where write access is checked. "
        "For any other ticket, use --run --merge pr."
    )


async def advance(courier: Courier, number: int, wish: Wish, *, fresh: bool = False) -> Step:
    with await courier.orchestrator.publishing.turn():
        tracker = (await courier.home()).forge.issue(number)
        ticket, talk = await tracker.ticket(), await Conversation.read(courier, tracker)
        return await _Issue(courier, number, ticket, talk, wish).advance(fresh)


@dataclass
class _Issue:
    courier: Courier
    number: int
    ticket: Ticket
    talk: Conversation
    wish: Wish

    async def advance(self, fresh: bool) -> Step:
        note, forge = self.talk.note("plan"), (await self.courier.home()).forge
        pulls = await forge.pulls_from(self._branch(note)) if note else []
        if note and (pull := next((it for it in pulls if it.state == "open"), None)):
            await self._link(note, pull)
            return await follow_up(self.courier, pull)
        if not self.ticket.is_open:
            return Step(f"{self.ticket.url} is closed.", is_last=True)
        wishes = await self.talk.commands("plan")
        if note is None or fresh or (wishes and int(wishes[-1].id) > note.marker.number("asked")):
            return await self._propose(wishes, fresh)
        if pulls:
            return Step(f"{pulls[0].url} is {pulls[0].state}. `/bernstein plan` starts anew.", is_last=True)
        plan, approval = plan_in(note), await approval_of(self.courier, self.talk, self.number, note)
        if approval:
            return await self._carry_out(note, plan, approval)
        changed = ticket_digest(self.ticket) != note.marker["ticket"]
        hint = "\nThe issue has changed since. --fresh or `/bernstein plan` plans it anew." if changed else ""
        return Step(f"The plan waits for approval: {note.comment.url}{hint}")

    def _branch(self, note: Note) -> str:
        prefix = self.courier.settings.forge.branch_prefix
        return f"{prefix}issue-{self.number}-{note.marker['plan'][:SHORTEST_ID]}"

    async def _propose(self, wishes: list[Comment], fresh: bool) -> Step:
        """The planner reads the branch that the work will start from, whatever is checked out here."""
        courier, branch = self.courier, f"{self.courier.settings.forge.branch_prefix}planning-{self.number}"
        _, tip = await base_for(courier, self.wish.base)
        await courier.repository.objects.change_refs(f"update refs/heads/{branch} {tip}")
        try:
            goal = goal_of(courier, self.ticket, wishes[-MOST_WISHES:])
            plan = await plan_for(courier, goal, fresh=fresh, target=branch)
        finally:
            await courier.repository.drop_refs([f"refs/heads/{branch}"])
        note = await post_plan(courier, self.talk, self.ticket, plan, wishes[-1].id if wishes else "")
        return Step(f"Posted the plan, which now waits for approval: {note.comment.url}")

    async def _carry_out(self, note: Note, plan: Plan, approval: Comment) -> Step:
        courier, branch, status = self.courier, self._branch(note), self.talk.note("run")
        base, base_tip = await base_for(courier, self.wish.base)
        local = await courier.repository.resolve(f"refs/heads/{branch}")
        given = re.sub(r"[^A-Za-z0-9-]", ".", approval.id)
        marker = Marker("run", {"plan": note.marker["plan"], "approval": given, "state": "working"})
        has_work = local and not await courier.repository.contains(base_tip, local)
        if status and status.marker == marker.but(state="failed") and not has_work:
            return Step(
                f"Nothing landed, and it waits for a new `/bernstein approve`: {status.comment.url}", 3
            )
        pushed = None if local else await (await courier.home()).remote.fetch(branch)
        if pushed:  # By a machine that did not live to open the pull request.
            there = {it.task for it in await courier.repository.landings(pushed, base_tip)}
            tasks = tuple(task.model_copy(update={"done": task.id in there}) for task in plan.tasks)
            plan = plan.model_copy(update={"tasks": tasks})
        courier.check_free(branch)
        by = f"[the plan]({note.comment.url}), which {inert(approval.author.name)} approved"
        status = await self.talk.put(status, f"Working on {by}.", marker)
        report = await courier.run(self._with_its_cost(plan), branch, pushed or base_tip)
        run = await finished_run(courier.orchestrator, report.run_id)
        if not any(task.status == "closed" for task in report.tasks):
            parts = (
                outcome_of(run),
                task_list(run, courier.mask),
                "To try again, reply `/bernstein approve`.",
            )
            await self.talk.put(status, "\n\n".join(parts), marker.but(state="failed"))
            return Step(f"Nothing landed, so there is no pull request: {status.comment.url}", 3)
        wish = replace(self.wish, base=base, draft=True, opening=f"For {self.ticket.url}, by {by}.")
        sent = await deliver(courier, run, wish)
        if sent.pull:
            await self._link(note, sent.pull)
        return Step(sent.text, report.exit_code)

    def _with_its_cost(self, plan: Plan) -> Plan:
        """A run takes over the cost of planning from the file that its plan was saved in."""
        planning = self.courier.orchestrator.records.state().planning
        if planning and planning.path and f": {self.ticket.url}\n" in planning.goal:
            return plan.model_copy(update={"source": f"{layout.FOLDER}/{planning.path}"})
        return plan

    async def _link(self, note: Note, pull: Pull) -> None:
        marker = Marker("run", {"plan": note.marker["plan"], "state": "done", "pull": str(pull.number)})
        await self.talk.put(
            self.talk.note("run"), f"The work on [the plan]({note.comment.url}) is in {pull.url}", marker
        )
