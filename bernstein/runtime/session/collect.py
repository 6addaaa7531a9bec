"""Saving what an agent left, and reporting it. What the agent says of its own work is never evidence."""

import re
from dataclasses import replace
from functools import partial

from bernstein.core.agent_reports import AgentErrorKind
from bernstein.core.events import AgentEnded
from bernstein.core.values import Failure, FailureKind, Purpose, Work
from bernstein.errors import DiskFull
from bernstein.git.command import GitError
from bernstein.git.repository import WORK_REFS
from bernstein.runtime.context import ASK_TIMEOUT, Context, InspectCheckout
from bernstein.runtime.ports import Job, World
from bernstein.runtime.session import replies
from bernstein.runtime.session.output import AgentOutput
from bernstein.runtime.session.prompt import SessionInput
from bernstein.runtime.session.tests_first import with_tests
from bernstein.runtime.session.watchdog import AgentExit
from bernstein.text import clip, listed
from bernstein.workspaces.collect import FOLDER_DELETED, Collected, Expected

LONGEST_ANSWER = 20_000
_MARKER = re.compile(rb"^(<{7}|\|{7}|>{7}) [0-9a-f]{7}", re.MULTILINE)


async def save_work(world: World, given: SessionInput, job: Job) -> Collected:
    if given.turn.purpose is Purpose.REVIEW:
        return Collected()
    ref, base = f"{WORK_REFS}/{given.run}/{given.session.id}", job.note.base
    if not world.workspaces.exists(job.note.worktree):
        saved = await world.repository.resolve(ref)
        work = Work(saved, await world.repository.resolve(f"{saved}^") or base, ref) if saved else None
        return Collected(work, FOLDER_DELETED)
    failures = (it.failure for it in given.failed_attempts if it.failure.kind is FailureKind.SENT_BACK)
    asked_about = {path for failure in failures for path in failure.files}
    tool_files = world.adapter(given.route.cli).profile.tool_files
    expected = Expected(base, ref, tool_files, given.task.files, asked_about)
    collect = partial(world.workspaces.collect, job.note.worktree, expected)
    for extension in world.extensions:
        collect = partial(extension.wrap_collect, world, given.session.id, job, collect)
    return await collect()


async def collect_result(
    context: Context, given: SessionInput, job: Job, output: AgentOutput, outcome: AgentExit
) -> AgentEnded:
    world = context.world
    reply = world.redact(output.result or "")
    ended = AgentEnded(
        given.task.id,
        given.session.id,
        failure=outcome.failure and replace(outcome.failure, message=world.redact(outcome.failure.message)),
        trouble=outcome.trouble,
        reset_at=outcome.reset_at,
        interrupted=outcome.interrupted,
        summary=clip(reply, 2000),
        usage=await output.priced_usage(),
        model=output.model,
        conversation=output.conversation,
        seconds=round(world.now() - job.note.began, 3),
        jitter=world.random(),
    )
    if given.turn.purpose is Purpose.REVIEW:
        return replace(ended, verdict=replies.read_verdict(reply))
    try:
        collected = await save_work(world, given, job)
    except GitError as error:
        kept = world.workspaces.set_aside(job.note.worktree)
        failure = Failure(FailureKind.SETUP, f"its work could not be committed, and is in {kept} ({error})")
        return replace(ended, failure=failure, trouble=None, interrupted=False)
    work = collected.work
    if work and not job.note.conflicts and await _is_only_bookkeeping(world, given, work):
        work = None
    if work:
        earlier = given.turn.work
        message = (
            replies.commit_subject(reply)
            or world.redact(work.message)
            or (earlier.message if earlier else "")
        )
        work = replace(work, message=message)
    if work and given.task.attempts > 1:
        diff = await world.repository.diff(work.base, work.commit)
        work = replace(work, lines=sum(len(file.added) + len(file.removed) + file.binary for file in diff))
    if not (ended.failure or ended.interrupted):
        said = replies.read_reply(reply)
        ended = replace(ended, failure=said) if isinstance(said, Failure) else replace(ended, subtasks=said)
    if ended.subtasks:  # Its dependents are shown its words, and must not take the list for an order.
        parts = f"Split into: {listed([it.title for it in ended.subtasks], replies.MOST_SUBTASKS)}."
        ended = replace(ended, summary=clip(f"{reply.partition('BERNSTEIN:')[0].rstrip('`*')}{parts}", 2000))
    if (problem := collected.problem) and ended.failure:
        told = f"{ended.failure.output}\nAlso, {problem.message}. {problem.output}".strip()
        ended = replace(ended, failure=replace(ended.failure, output=told))
    elif problem and not ended.subtasks:
        ended = replace(ended, failure=problem)
    if work and given.tests:
        kept_tests = await with_tests(world.repository, given, work, replies.dispute(reply))
        if isinstance(kept_tests, Work):
            work = kept_tests
        elif not ended.failure:
            ended = replace(ended, failure=kept_tests)
    if left := await _unresolved(world, job, work, replies.kept_paths(reply)):
        failure = Failure(
            FailureKind.UNRESOLVED, f"the conflict in {listed(left)} was not resolved", files=left
        )
        if work and (ended.interrupted or ended.trouble):  # It goes on from where it had got to.
            ended = replace(ended, work=replace(work, conflicts=left))
        else:
            ended = replace(ended, unresolved=work, failure=ended.failure or failure, subtasks=())
    elif work or ended.failure or ended.interrupted or ended.subtasks:
        ended = replace(ended, work=work)
    elif conflicts := job.note.conflicts:
        # Only the target's side is left. That is right if it does both jobs, but it must be said aloud.
        if replies.kept_paths(reply).issuperset(conflicts):
            ended = replace(ended, work=Work(job.note.base, job.note.base))
        else:
            message = (
                "the resolver kept only the target's side, and did not say that it does this task's job too"
            )
            ended = replace(ended, failure=Failure(FailureKind.UNRESOLVED, message, files=tuple(conflicts)))
    elif (replies.says_unchanged(reply) or given.task.only_checks) and not given.tests:
        answer = clip(replies.without_unchanged(reply), LONGEST_ANSWER)
        ended = replace(ended, work=Work(job.note.base, job.note.base, unchanged=True), summary=answer)
    else:
        ended = replace(ended, failure=await _why_no_change(context, output, reply))
    if ended.failure and world.disk.is_nearly_full():
        raise DiskFull
    return ended


async def _unresolved(world: World, job: Job, work: Work | None, kept: set[str]) -> tuple[str, ...]:
    """Some conflicts have no markers. Leaving one as it is would pick a side, so that must be said aloud."""
    left, commit = [], work.commit if work else job.note.base
    given = job.note.tree or job.note.base
    for path in job.note.conflicts:
        after = await world.repository.read(commit, path)
        untouched = after == await world.repository.read(given, path)
        if after is None and "\ufffd" in path:
            # A name that is not UTF-8 cannot be read back. The gates still look for markers.
            untouched = all(it.path != path for it in await world.repository.diff(given, commit))
        if _MARKER.search(after or b"") or (untouched and path not in kept):
            left.append(path)
    return tuple(left)


async def _is_only_bookkeeping(world: World, given: SessionInput, work: Work) -> bool:
    if not given.plan.source or given.plan.source.endswith((".yaml", ".yml")):
        return False
    diff = await world.repository.diff(work.base, work.commit)
    return any(it.is_bookkeeping(given.plan, diff) for it in world.extensions)


async def _why_no_change(context: Context, output: AgentOutput, reply: str) -> Failure:
    if output.trouble and output.trouble.kind is AgentErrorKind.PERMISSION_DENIED:
        return Failure(FailureKind.SETUP, context.world.redact(output.trouble.message))
    message = "the agent changed nothing"
    if elsewhere := await context.workspaces.ask(InspectCheckout, timeout=ASK_TIMEOUT):
        message += f" in its workspace, but these changed in the main checkout: {listed(elsewhere)}"
    if words := " ".join(reply.split()):
        message += f", and said: {'…' if len(words) > 300 else ''}{words[-300:]}"
    return Failure(FailureKind.NO_CHANGE, message)
