"""Mending red CI on the pull requests that we opened."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from bernstein.errors import BernsteinError, InputError
from bernstein.extras.forges.clients.forge import CiCheck, Pull
from bernstein.extras.forges.delivery.comments import CommentThread, OwnComment
from bernstein.extras.forges.delivery.errors import Interrupted
from bernstein.extras.forges.delivery.follow_ups import FollowUp
from bernstein.extras.forges.delivery.markup import Marker, inert
from bernstein.extras.forges.delivery.pulls import our_marker
from bernstein.extras.forges.delivery.review_comments import follow_up
from bernstein.extras.forges.delivery.session import ForgeSession, StageResult
from bernstein.extras.forges.delivery.tickets import CAUTION, TRUST, quoted
from bernstein.extras.forges.publishing import Busy, publishing_of
from bernstein.plan.model import Task
from bernstein.text import clean, counted

MOST_LOGS = 4
LOG_CHARACTERS = 12_000


async def our_pull(session: ForgeSession, number: int) -> Pull:
    forge = (await session.upstream()).forge
    pull = await forge.pull(number)
    if pull is None or not await our_marker(forge, pull):
        raise InputError(
            f"There is no pull request {number} that Bernstein opened as {(await forge.me()).name}."
        )
    return pull


async def check_pulls(
    session: ForgeSession, numbers: Sequence[int] = (), *, reviews: bool = False
) -> AsyncIterator[StageResult]:
    """One look at each of our open pull requests, or at those named. One's trouble does not hold up the rest."""
    forge = (await session.upstream()).forge
    if numbers:
        pulls = [await our_pull(session, number) for number in numbers]
    else:
        pulls = [pull for pull in await forge.open_pulls() if await our_marker(forge, pull)]
    if not pulls:
        yield StageResult("No pull request that Bernstein opened is open.")
    for pull in pulls:
        for stage in (follow_up, fix) if reviews and pull.state == "open" else (fix,):
            try:
                with await publishing_of(session.orchestrator).lock_forge():
                    outcome = await stage(session, pull)
            except (Interrupted, Busy):
                raise
            except BernsteinError as error:
                outcome = StageResult(f"{pull.url}: {error}", error.exit_code)
            yield replace(outcome, pull=pull)


async def fix(session: ForgeSession, pull: Pull) -> StageResult:
    if pull.state != "open":
        return StageResult(f"{pull.url} is {pull.state}.")
    upstream, most = await session.upstream(), session.settings.forge.max_fixes
    conversation = await CommentThread.read(session, upstream.forge.conversation(pull))
    checks, latest = await upstream.forge.checks(pull), conversation.note("fix")
    red = [check for check in checks if check.state == "failed"]

    def follow_up_of(marker: Marker, note: OwnComment | None) -> FollowUp:
        number = marker.number("attempt")
        advice = "Autofix gives up on this commit." + (
            " `/bernstein fix` tries again." if number < most else ""
        )
        return FollowUp(session, pull, conversation, marker, f"CI fix {number} of {most}", advice, note)

    if latest and await (last := follow_up_of(latest.marker, latest)).is_unfinished():
        if (red and pull.commit.startswith(last.marker["commit"])) or await last.is_pushed():
            return await last.run(await _task(session, last.marker, red))
        state = "lapsed" if last.marker["state"] == "held" else "dropped"
        await last.report(state, "The failure went away meanwhile.")
    attempts = [note for note in conversation.notes("fix") if note.marker["state"] != "lapsed"]
    # A forge takes a moment to notice a push, and until then it tells of the commit before.
    if any(it.state == "pending" for it in checks) or (red and await session.fetch(pull.head) != pull.commit):
        return StageResult(f"{pull.url} waits for CI.")
    if not red and (stopped := [it for it in checks if it.state == "stopped"]):
        names = ", ".join(f"{clean(it.name)[:80]} ({clean(it.summary)[:80]})" for it in stopped[:20])
        return StageResult(f"{pull.url} is not green, and needs you: CI gave no verdict on {names}.", 3)
    if not red:
        return StageResult(f"{pull.url} is green." if checks else f"{pull.url} has no CI result yet.")
    if len(attempts) >= most:
        names = ", ".join(inert(session.mask(check.name), 80) for check in red[:20])
        text = f"**Autofix gives up** after {counted(len(attempts), 'attempt')}. Still failing: {names}."
        await conversation.put(
            conversation.note("gave-up"), text, Marker("gave-up", {"attempts": str(len(attempts))})
        )
        return StageResult(
            f"{pull.url} is red, and autofix has given up after {counted(len(attempts), 'attempt')}.", 3
        )
    asked = max((int(comment.id) for comment in await conversation.commands("fix")), default=0)
    tried = [
        it
        for it in attempts
        if pull.commit.startswith(it.marker["commit"]) and it.marker["state"] != "dropped"
    ]
    if tried and asked <= tried[-1].marker.number("asked"):
        return StageResult(
            f"{pull.url} is red, and autofix has given up on this commit: {tried[-1].comment.url}", 3
        )
    number = str(len(attempts) + 1)
    name = f"fix-{pull.number}-{number}-{pull.commit[:6]}"
    marker = Marker("fix", {"task": name, "attempt": number, "commit": pull.commit[:12], "asked": str(asked)})
    return await follow_up_of(marker, None).run(await _task(session, marker, red))


async def _task(session: ForgeSession, marker: Marker, red: list[CiCheck]) -> Task:
    forge = (await session.upstream()).forge
    parts = [
        "CI fails on this branch. Find the cause and mend it, without weakening any test or CI setting. "
        f"What the failing jobs said follows. {CAUTION}"
    ]
    for check in red[:MOST_LOGS]:
        log = session.mask(await forge.log(check))[-LOG_CHARACTERS:]
        parts.append(quoted(session, f"{check.name}: {check.summary[:4000]}\n\n{log}", 2 * LOG_CHARACTERS))
    if red[MOST_LOGS:]:
        parts.append(
            "These fail too:\n" + quoted(session, "\n".join(it.name for it in red[MOST_LOGS:]), 2000)
        )
    return Task(id=marker["task"], title="Fix failing CI", description="\n\n".join(parts), trust=TRUST)
