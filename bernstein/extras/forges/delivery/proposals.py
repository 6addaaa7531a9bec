"""A plan as a comment, and its approval. The comment holds the whole plan, so what runs is what was read."""

import re

from bernstein.errors import BernsteinError
from bernstein.extras.forges.delivery.comments import CommentThread, OwnComment, by_writers
from bernstein.extras.forges.delivery.errors import Held
from bernstein.extras.forges.delivery.markup import Marker, digest, fenced, inert, visible
from bernstein.extras.forges.delivery.session import ForgeSession
from bernstein.extras.forges.delivery.tickets import TRUST, commands_of
from bernstein.forges.contract import Comment, Ticket
from bernstein.plan.load import parse_plan
from bernstein.plan.model import Plan
from bernstein.plan.write import dump_plan
from bernstein.runtime.session.replies import as_proposed
from bernstein.text import counted

LONGEST_COMMENT = 60_000
SHORTEST_ID = 8


def ticket_digest(ticket: Ticket) -> str:
    return digest(f"{ticket.title}\n{ticket.body}")[:12]


async def post_plan(
    session: ForgeSession, conversation: CommentThread, ticket: Ticket, plan: Plan, asked: str
) -> OwnComment:
    # Agents get this copy of the goal and not the ticket, which its author can change at any time.
    text = session.mask(visible(dump_plan(plan))).rstrip()
    plan, name = parse_plan(text, source="the plan"), digest(text)
    commands = "\n".join(f"- {inert(command, 2000)}" for command in commands_of(plan))
    parts = [
        f"### Plan `{name[:SHORTEST_ID]}`: {counted(len(plan.tasks), 'task')}",
        "An agent wrote this from the issue. Nothing runs until someone with write access has read and approved it.",
        fenced(text, "yaml"),
        f"Approving it also lets these shell commands run:\n\n{commands}" if commands else "",
        "Once its tasks have landed, an agent checks the work against `description`. It may add tasks for what is "
        "missing, and those bring no shell commands."
        if plan.check_goal and session.settings.max_goal_checks
        else "",
        f"To approve, give this comment a 👍, or reply `/bernstein approve {name[:SHORTEST_ID]}`. "
        "For another plan, reply `/bernstein plan` and what should change.",
    ]
    if len(body := "\n\n".join(filter(None, parts))) > LONGEST_COMMENT:
        raise BernsteinError(
            f"The plan is too long for a comment ({LONGEST_COMMENT:,} characters). Split the issue."
        )
    # A comment keeps its reactions when it is rewritten, so those from before now are void.
    before = conversation.note("plan")
    since = f"{await (await session.upstream()).forge.clock():.0f}" if before else ""
    fields = {"plan": name, "ticket": ticket_digest(ticket), "asked": asked, "since": since}
    return await conversation.put(before, body, Marker("plan", fields))


def plan_in(note: OwnComment) -> Plan:
    found = re.search(r"(?ms)^(`{3,})yaml\n(.*?)\n\1$", note.comment.body.replace("\r\n", "\n"))
    if not found or digest(found[2]) != note.marker["plan"]:
        raise Held(
            f"The plan in {note.comment.url} was edited after it was posted, so no approval covers it. "
            "Undo the edit, or reply `/bernstein plan` and what should change."
        )
    plan = parse_plan(found[2], source=note.comment.url)
    tasks = tuple(as_proposed(task).model_copy(update={"trust": TRUST}) for task in plan.tasks)
    return Plan(name=plan.name, description=plan.description, check_goal=plan.check_goal, tasks=tasks)


async def approval_of(
    session: ForgeSession, conversation: CommentThread, issue: int, note: OwnComment
) -> Comment | None:
    """The latest that was given to this very plan."""
    forge, marker = (await session.upstream()).forge, note.marker
    since = marker.number("since")

    def is_later(given: Comment) -> bool:
        return int(given.at) > since

    def fits(command: Comment) -> bool:
        if named := re.match(r"`?([0-9a-f]{6,64})\b", command.body.lower()):
            return marker["plan"].startswith(named[1])
        return is_later(command) and int(command.id) > int(note.comment.id)

    thumbs = await by_writers(forge, filter(is_later, await forge.thumbs_up(issue, note.comment)))
    words = filter(fits, await conversation.commands("approve"))
    return max(reversed([*thumbs, *words]), key=lambda given: given.at, default=None)
