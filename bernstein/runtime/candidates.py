"""Building the commit that the gates judge: a change, merged onto those ahead of it, with its message."""

from collections.abc import Sequence

from bernstein.core import proof
from bernstein.core.landing import PendingChange
from bernstein.core.speculative_queue import CandidateCommit
from bernstein.core.values import Failure, FailureKind
from bernstein.core.verdicts import SHOWN_OF_EACH_GATE, GateResult, Proof
from bernstein.environments.contract import SetupFailed
from bernstein.git.command import GitError
from bernstein.git.messages import commit_message
from bernstein.git.repository import (
    PERSON_TRAILER,
    PROOF_TRAILER,
    RUN_TRAILER,
    SPEC_TRAILER,
    TASK_TRAILER,
    UNDO_TRAILER,
    MergeResult,
)
from bernstein.plan.model import UNTRUSTED
from bernstein.redaction import publishable
from bernstein.runtime.context import Context
from bernstein.runtime.new_gates import GatesAt, gates_after
from bernstein.runtime.workspaces import combine, paths_in, relocked_tree
from bernstein.text import clip, listed

WORK_LOST = Failure(FailureKind.WORK_LOST, "git no longer has all of its work, so it is done again")


async def build(
    context: Context, change: PendingChange, onto: str, gates: GatesAt
) -> CandidateCommit | Failure:
    try:
        return await _build(context, change, onto, gates)
    except GitError:
        if change.work and not await context.world.repository.is_whole(change.work):
            return WORK_LOST
        raise


async def _build(
    context: Context, change: PendingChange, onto: str, gates: GatesAt
) -> CandidateCommit | Failure:
    world, repository, work = context.world, context.world.repository, change.work
    if change.unchanged:
        return CandidateCommit(onto, await repository.tree_of(onto), gates=gates.specs)
    if work and not await repository.resolve(work.commit):
        return WORK_LOST
    merged = await combine(world, onto, work) if work else MergeResult(await repository.tree_of(onto))
    amended: dict[str, bytes] = {}
    for extension in world.extensions:
        amended |= await extension.amend_change(world, change, onto, merged)
    if work and (files := tuple(path for path in merged.conflicts if path not in amended)):
        landings = await repository.landings(onto, work.base, files)
        partners = [it.task for it in landings if it.run == context.run]
        message = f"it conflicts with {listed(partners) or 'the target'} in {listed(files)}"
        return Failure(FailureKind.CONFLICT, message, merged.notes, files=files, partners=tuple(partners))
    tree = await repository.with_contents(merged.tree, amended) if amended else merged.tree
    message = _message(context, change, change.evidence.proof)
    commit = await repository.commit(tree, onto, message)
    diff = await repository.diff(onto, commit)
    try:
        if (relocked := await relocked_tree(context, commit, paths_in(diff))) and relocked != tree:
            tree, commit = relocked, await repository.commit(relocked, onto, message)
            diff = await repository.diff(onto, commit)
    except SetupFailed as error:
        said = clip(error.output, SHOWN_OF_EACH_GATE)
        return Failure(
            FailureKind.GATE, f"its dependencies cannot be installed: {error}", said, gate="install"
        )
    if amended:  # The checks judge what the author did.
        authored = paths_in(await repository.diff(work.base, work.commit)) if work else ()
        diff = tuple(it for it in diff if it.path not in amended or it.path in authored)
    return CandidateCommit(
        commit,
        tree,
        onto,
        message,
        diff,
        await gates_after(context, commit, gates, diff if gates.commit == onto else None),
    )


def _message(context: Context, change: PendingChange, shown: Sequence[Proof]) -> str:
    task, work = change.task, change.work
    trailers = {TASK_TRAILER: task.id, RUN_TRAILER: context.run}
    trailers |= {UNDO_TRAILER: change.undoes} if change.undoes else {SPEC_TRAILER: task.fingerprint}
    trailers |= {} if change.plain_revert else {PROOF_TRAILER: proof.in_words(shown)}
    trailers |= {PERSON_TRAILER: work.by} if work and work.by else {}
    # A ticket's text is not ours to publish.
    description = "" if task.trust in UNTRUSTED else task.description
    said = ("", "") if change.bare_message else (description, change.author_summary)
    title, own, asked, done = (
        publishable(it, context.world.redact) for it in (task.title, work.message if work else "", *said)
    )
    return commit_message("" if change.bare_message else title, trailers, own, asked=asked, done=done)


async def final_commit(
    context: Context,
    change: PendingChange,
    built: CandidateCommit,
    parent: str,
    results: Sequence[GateResult],
) -> str:
    """The tree that passed, with a message that names its proof. That is known only once it has been gated."""
    message = _message(context, change, proof.after_gates(change.evidence, change.work, results).proof)
    if (parent, message) == (built.parent, built.message):
        return built.commit
    return await context.world.repository.commit(built.tree, parent, message)
