"""From an issue to a pull request. Each call does the stage that is due, which it learns from the forge alone."""

import re
from dataclasses import dataclass, replace

from bernstein.errors import InputError
from bernstein.extras.forges.clients.forge import Pull
from bernstein.extras.forges.clients.sites import issue_at
from bernstein.extras.forges.delivery.comments import CommentThread, OwnComment, reporting_obstacle
from bernstein.extras.forges.delivery.description import outcome_of, task_list
from bernstein.extras.forges.delivery.finished import finished_run
from bernstein.extras.forges.delivery.markup import Marker, inert
from bernstein.extras.forges.delivery.proposals import (
    SHORTEST_ID,
    approval_of,
    plan_in,
    post_plan,
    ticket_digest,
)
from bernstein.extras.forges.delivery.pulls import PullOptions, base_for, deliver
from bernstein.extras.forges.delivery.review_comments import follow_up
from bernstein.extras.forges.delivery.session import ForgeSession, StageResult
from bernstein.extras.forges.delivery.tickets import goal_of, plan_for
from bernstein.extras.forges.publishing import ISSUES, publishing_of
from bernstein.forges.contract import Comment, Ticket
from bernstein.journal import layout
from bernstein.plan.model import Plan

MOST_REQUESTS = 5


async def issue_number(session: ForgeSession, url: str) -> int:
    site = (await session.upstream()).site
    found = issue_at(url, site)
    if found and found[0].is_same(site):
        return found[1]
    raise InputError(
        f"--pr takes an issue of {site.url}/{site.repository}, since that is where write access is checked. "
        "For any other ticket, use --run --merge pr."
    )


async def advance(
    session: ForgeSession, number: int, wanted: PullOptions, *, fresh: bool = False
) -> StageResult:
    with await publishing_of(session.orchestrator).lock_forge():
        tracker = (await session.upstream()).forge.issue(number)
        ticket, conversation = await tracker.ticket(), await CommentThread.read(session, tracker)
        return await _Issue(session, number, ticket, conversation, wanted).advance(fresh)


@dataclass
class _Issue:
    session: ForgeSession
    number: int
    ticket: Ticket
    conversation: CommentThread
    wanted: PullOptions

    async def advance(self, fresh: bool) -> StageResult:
        note, forge = self.conversation.note("plan"), (await self.session.upstream()).forge
        pulls = await forge.pulls_from(self._branch(note)) if note else []
        if note and (pull := next((it for it in pulls if it.state == "open"), None)):
            await self._link(note, pull)
            return replace(await follow_up(self.session, pull), pull=pull)
        if not self.ticket.is_open:
            return StageResult(f"{self.ticket.url} is closed.", is_last=True)
        requests = await self.conversation.commands("plan")
        if note is None or fresh or (requests and int(requests[-1].id) > note.marker.number("asked")):
            return await self._propose(requests, fresh)
        if pulls:
            return StageResult(
                f"{pulls[0].url} is {pulls[0].state}. `/bernstein plan` starts anew.",
                is_last=True,
                pull=pulls[0],
            )
        plan, approval = plan_in(note), await approval_of(self.session, self.conversation, self.number, note)
        if approval:
            return await self._carry_out(note, plan, approval)
        changed = ticket_digest(self.ticket) != note.marker["ticket"]
        hint = "\nThe issue has changed since. --fresh or `/bernstein plan` plans it anew." if changed else ""
        return StageResult(f"The plan waits for approval: {note.comment.url}{hint}")

    def _branch(self, note: OwnComment) -> str:
        prefix = self.session.settings.forge.branch_prefix
        return f"{prefix}{ISSUES}{self.number}-{note.marker['plan'][:SHORTEST_ID]}"

    async def _propose(self, requests: list[Comment], fresh: bool) -> StageResult:
        """The planner reads the branch that the work will start from, whatever is checked out here."""
        session, branch = self.session, f"{self.session.settings.forge.branch_prefix}planning-{self.number}"
        _, tip = await base_for(session, self.wanted.base)
        await session.check_push(f"{session.settings.forge.branch_prefix}{ISSUES}{self.number}")
        await session.repository.objects.change_refs(f"update refs/heads/{branch} {tip}")
        try:
            goal = goal_of(session, self.ticket, requests[-MOST_REQUESTS:])
            plan = await plan_for(session, goal, fresh=fresh, target=branch)
        finally:
            await session.repository.drop_refs([f"refs/heads/{branch}"])
        note = await post_plan(
            session, self.conversation, self.ticket, plan, requests[-1].id if requests else ""
        )
        return StageResult(f"Posted the plan, which now waits for approval: {note.comment.url}")

    async def _carry_out(self, note: OwnComment, plan: Plan, approval: Comment) -> StageResult:
        session, branch, status = self.session, self._branch(note), self.conversation.note("run")
        base, base_tip = await base_for(session, self.wanted.base)
        local = await session.repository.resolve(f"refs/heads/{branch}")
        given = re.sub(r"[^A-Za-z0-9-]", ".", approval.id)
        marker = Marker("run", {"plan": note.marker["plan"], "approval": given, "state": "working"})
        has_work = local and not await session.repository.contains(base_tip, local)
        if status and status.marker == marker.but(state="failed") and not has_work:
            return StageResult(
                f"Nothing landed, and it waits for a new `/bernstein approve`: {status.comment.url}", 3
            )
        pushed = None if local else await session.fetch(branch)
        if pushed:  # By a machine that did not live to open the pull request.
            there = {it.task for it in await session.repository.landings(pushed, base_tip)}
            tasks = tuple(task.model_copy(update={"done": task.id in there}) for task in plan.tasks)
            plan = plan.model_copy(update={"tasks": tasks})
        session.check_free(branch)
        session.check_user_is_not_asked()
        by = f"[the plan]({note.comment.url}), which {inert(approval.author.name)} approved"
        async with reporting_obstacle(session, marker, self._report):
            if not (has_work or pushed):
                session.check_budget(branch)
            await session.check_push(branch)
            if local:
                await session.check_nothing_private(
                    local, await session.landed_on(branch), "Push them first."
                )
            # One that is held stays so, or each look would rewrite it twice.
            if not (status and (status.marker["state"], status.marker["approval"]) == ("held", given)):
                await self._report(f"Working on {by}.", marker)
            report = await session.run(self._with_its_cost(plan), branch, pushed or base_tip)
            run = await finished_run(session.orchestrator, report.run_id)
            if not any(task.status == "closed" for task in report.tasks):
                advice = "To try again, reply `/bernstein approve`."
                text = "\n\n".join((outcome_of(run), task_list(run, session.mask), advice))
                status = await self._report(text, marker.but(state="failed"))
                return StageResult(f"Nothing landed, so there is no pull request: {status.comment.url}", 3)
            wanted = replace(self.wanted, base=base, draft=True, opening=f"For {self.ticket.url}, by {by}.")
            sent = await deliver(session, run, wanted)
        if sent.pull:
            await self._link(note, sent.pull)
        return replace(sent, exit_code=report.exit_code)

    def _with_its_cost(self, plan: Plan) -> Plan:
        """A run takes over the cost of planning from the file that its plan was saved in."""
        for latest in self.session.orchestrator.history.state().planning[-1:]:
            if latest.path and f": {self.ticket.url}\n" in latest.goal:
                return plan.model_copy(update={"source": f"{layout.FOLDER}/{latest.path}"})
        return plan

    async def _link(self, note: OwnComment, pull: Pull) -> None:
        marker = Marker("run", {"plan": note.marker["plan"], "state": "done", "pull": str(pull.number)})
        await self._report(f"The work on [the plan]({note.comment.url}) is in {pull.url}", marker)

    async def _report(self, text: str, marker: Marker) -> OwnComment:
        """In the one comment that says how the work stands."""
        return await self.conversation.put(self.conversation.note("run"), text, marker)
