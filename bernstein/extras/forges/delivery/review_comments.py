"""Review comments from people with write access become a follow-up commit."""

from bernstein.extras.forges.clients.forge import Pull
from bernstein.extras.forges.delivery.comments import CommentThread, by_writers
from bernstein.extras.forges.delivery.follow_ups import FollowUp
from bernstein.extras.forges.delivery.markup import Marker, digest
from bernstein.extras.forges.delivery.session import ForgeSession, StageResult
from bernstein.extras.forges.delivery.tickets import CAUTION, TRUST, quoted
from bernstein.forges.contract import Comment
from bernstein.plan.model import Task
from bernstein.text import counted

MOST_AT_ONCE = 40
_ADVICE = "To try again, reply `/bernstein revise` and what should change."


async def follow_up(session: ForgeSession, pull: Pull) -> StageResult:
    forge = (await session.upstream()).forge
    conversation = await CommentThread.read(session, forge.conversation(pull))
    reviews = [comment for comment in await forge.review_comments(pull) if comment.body.strip()]
    asked = [comment for comment in await conversation.commands("revise") if comment.body]
    comments = sorted([*await by_writers(forge, reviews), *asked], key=lambda comment: comment.at)

    if last := conversation.note("review"):
        names = last.marker["comments"].split(",")
        again = FollowUp(session, pull, conversation, last.marker, _heading(len(names)), _ADVICE, last)
        if await again.is_unfinished():
            left = [comment for comment in comments if comment.id in names]
            if left or await again.is_pushed():
                return await again.run(_task(session, last.marker, left))
            await again.report("dropped", "They were withdrawn.")
    taken = {name for note in conversation.notes("review") for name in note.marker["comments"].split(",")}
    new = [comment for comment in comments if comment.id not in taken][:MOST_AT_ONCE]
    if not new:
        return StageResult(f"{pull.url} has no new review comments.")
    ids = ",".join(comment.id for comment in new)
    marker = Marker("review", {"task": f"review-{pull.number}-{digest(ids)[:8]}", "comments": ids})
    return await FollowUp(session, pull, conversation, marker, _heading(len(new)), _ADVICE).run(
        _task(session, marker, new)
    )


def _heading(count: int) -> str:
    return f"Follow-up on {counted(count, 'review comment')}"


def _task(session: ForgeSession, marker: Marker, comments: list[Comment]) -> Task:
    said = (quoted(session, f"On {it.place or 'the whole change'}:\n{it.body}", 6000) for it in comments)
    opening = f"This branch is under review. Make the changes that the review below asks for. {CAUTION}"
    description = "\n\n".join([opening, *said])
    return Task(id=marker["task"], title="Address review comments", description=description, trust=TRUST)
