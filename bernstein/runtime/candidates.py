"""Making the commit that would land, and finding those that already have."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from bernstein.config.model import GateSpec
from bernstein.core import events as ev
from bernstein.core import proof
from bernstein.core.landing import Change
from bernstein.core.speculative_queue import Built
from bernstein.core.state import RunState
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import Failure, FailureKind, Work
from bernstein.core.verdicts import SHOWN_OF_EACH_GATE, Diff, GateResult, Proof
from bernstein.environments.contract import SetupFailed
from bernstein.gates.detect import find_gates, may_bring_gates
from bernstein.gates.files import declares_dependencies
from bernstein.git.command import GitError
from bernstein.git.messages import commit_message
from bernstein.git.repository import (
    PROOF_TRAILER,
    RUN_TRAILER,
    SPEC_TRAILER,
    TASK_TRAILER,
    UNDO_TRAILER,
    MergeResult,
)
from bernstein.plan.model import UNTRUSTED
from bernstein.redaction import publishable
from bernstein.runtime.checkouts import Checkout
from bernstein.runtime.context import Context
from bernstein.runtime.ports import Repository, World
from bernstein.text import clip, listed

WORK_LOST = Failure(FailureKind.WORK_LOST, "git no longer has all of its work, so it is done again")


@dataclass(frozen=True)
class Gates:
    """The gates that hold at a commit."""

    specs: tuple[GateSpec, ...]
    commit: str


async def combine(world: World, onto: str, work: Work) -> MergeResult:
    """A lock file that follows from its manifest is no conflict: it is made again from the target's."""
    repository = world.repository
    combined = await repository.combine(onto, work)
    if not any(map(declares_dependencies, combined.conflicts)):
        return combined
    changed = _paths(await repository.diff(work.base, work.commit))
    follow = world.workspaces.lock_files(await repository.paths(onto), changed)
    if not (locks := [path for path in combined.conflicts if path in follow]):
        return combined
    return MergeResult(
        await repository.with_files_from(onto, combined.tree, locks),
        tuple(path for path in combined.conflicts if path not in locks),
        "".join(it for it in combined.notes.splitlines(True) if not it.rstrip().endswith(tuple(locks))),
    )


async def build(context: Context, change: Change, onto: str, gates: Gates) -> Built | Failure:
    try:
        return await _build(context, change, onto, gates)
    except GitError:
        if change.work and not await context.world.repository.is_whole(change.work):
            return WORK_LOST
        raise


async def _build(context: Context, change: Change, onto: str, gates: Gates) -> Built | Failure:
    world, repository, work = context.world, context.world.repository, change.work
    if change.unchanged:
        return Built(onto, await repository.tree_of(onto), gates=gates.specs)
    if work is None:
        tree = await repository.tree_of(onto)
    elif not await repository.resolve(work.commit):
        return WORK_LOST
    else:
        combined = await combine(world, onto, work)
        if files := combined.conflicts:
            landings = await repository.landings(onto, work.base, files)
            partners = [it.task for it in landings if it.run == context.run]
            message = f"it conflicts with {listed(partners) or 'the target'} in {listed(files)}"
            return Failure(
                FailureKind.CONFLICT, message, combined.notes, files=files, partners=tuple(partners)
            )
        tree = combined.tree
    message = _message(context, change, change.evidence.proof)
    commit = await repository.commit(tree, onto, message)
    diff = await repository.diff(onto, commit)
    try:
        if (relocked := await _relocked(context, commit, _paths(diff))) and relocked != tree:
            tree, commit = relocked, await repository.commit(relocked, onto, message)
            diff = await repository.diff(onto, commit)
    except SetupFailed as error:
        said = clip(error.output, SHOWN_OF_EACH_GATE)
        return Failure(
            FailureKind.GATE, f"its dependencies cannot be installed: {error}", said, gate="install"
        )
    return Built(
        commit,
        tree,
        onto,
        message,
        diff,
        await _gates_at(context, commit, gates, diff if gates.commit == onto else None),
    )


def _message(context: Context, change: Change, shown: Sequence[Proof]) -> str:
    task, work = change.task, change.work
    trailers = {TASK_TRAILER: task.id, RUN_TRAILER: context.run}
    trailers |= {UNDO_TRAILER: change.undoes} if change.undoes else {SPEC_TRAILER: task.fingerprint}
    trailers |= {} if change.plain_revert else {PROOF_TRAILER: proof.in_words(shown)}
    description = (
        "" if task.trust in UNTRUSTED else task.description
    )  # A ticket's text is not ours to publish.
    said = ("", "") if change.bare_message else (description, change.account)
    title, own, asked, done = (
        publishable(it, context.world.redact) for it in (task.title, work.message if work else "", *said)
    )
    return commit_message("" if change.bare_message else title, trailers, own, asked=asked, done=done)


async def final_commit(
    context: Context, change: Change, built: Built, parent: str, results: Sequence[GateResult]
) -> str:
    """The tree that passed, with a message that names its proof. That is known only once it has been gated."""
    message = _message(context, change, proof.after_gates(change.evidence, change.work, results).proof)
    if (parent, message) == (built.parent, built.message):
        return built.commit
    return await context.world.repository.commit(built.tree, parent, message)


def _paths(diff: Diff) -> list[str]:
    return [path for file in diff for path in (file.path, file.old_path) if path]


async def _relocked(context: Context, commit: str, changed: Sequence[str]) -> str | None:
    """The commit's tree with its lock files in line with its manifests, if it changes any."""
    world = context.world
    if not any(map(declares_dependencies, changed)):
        return None
    if not world.workspaces.lock_files(await world.repository.paths(commit), changed):
        return None
    try:
        with Checkout(context, commit) as checkout:
            return await checkout.relocked(changed)
    except SetupFailed as cannot_lock:
        # Some managers need the network to lock. If the files install as they are, they need no change.
        with Checkout(context, commit) as checkout:
            try:
                await checkout.workspace()
            except SetupFailed:
                raise cannot_lock from None
    return None


async def _gates_at(context: Context, commit: str, before: Gates, diff: Diff | None) -> tuple[GateSpec, ...]:
    """A change that brings a project or its first tests brings their gates. None takes a gate away."""
    world, config = context.world, context.world.settings.quality_gates
    is_given = (
        (config.lint, config.lint_command),
        (config.type_check, config.type_check_command),
        (config.tests, config.test_command),
    )
    if not config.enabled or all(switch is False or command for switch, command in is_given):
        return before.specs
    if not await world.repository.resolve(before.commit):
        return before.specs
    if not may_bring_gates(await world.repository.diff(before.commit, commit) if diff is None else diff):
        return before.specs
    with Checkout(context, before.commit) as old, Checkout(context, commit) as new:
        # As if every program were there, which needs no workspace.
        if set(await find_gates(config, new, str)) <= set(await find_gates(config, old, str)):
            return before.specs
        try:
            which = partial(find_program, world, await new.workspace())
        except SetupFailed:
            which = partial(str)  # The gates will meet that too, and say so.
        known = {spec.command for spec in (*before.specs, *await find_gates(config, old, which))}
        brought = [spec for spec in await find_gates(config, new, which) if spec.command not in known]
    specs = list(before.specs)
    for spec in brought:
        is_taken = any(other.name == spec.name for other in specs)
        specs.append(spec.model_copy(update={"name": f"{spec.name}:{len(specs) + 1}"}) if is_taken else spec)
    return tuple(specs)


def find_program(world: World, workspace: str, program: str) -> str | None:
    """As a gate's shell would, at the workspace's root."""
    path = world.workspaces.environment(workspace, world.gate_environment).get("PATH")
    return shutil.which(
        str(world.workspaces.path(workspace) / program) if "/" in program else program, path=path
    )


async def unrecorded_landings(repository: Repository, run: RunState) -> list[ev.Landed]:
    waiting = {task.id for task in run.task_index.having(TaskStatus.DONE)}
    tip = await repository.resolve(f"refs/heads/{run.branch}") if waiting else None
    found = await repository.landings(tip, run.base) if tip and tip != run.base else []
    return [
        ev.Landed(it.task, it.commit) for it in reversed(found) if it.run == run.id and it.task in waiting
    ]


async def dropped_landings(repository: Repository, run: RunState) -> list[ev.Noticed]:
    """What the user removes is not put back, but the run must not seem to have left it there."""
    landed = [task.id for task in run.task_index.having(TaskStatus.CLOSED) if task.ticket and task.commit]
    if not landed:
        return []
    found = await repository.landings(await repository.tip(run.branch), run.base)
    there = {it.task for it in found if it.run == run.id}
    if gone := [name for name in landed if name not in there]:
        message = f"{listed(gone)} landed, but {run.branch} has since been rewritten without that commit."
        return [ev.Noticed(f"{message} Unless you squashed it, running the plan again lands it anew.")]
    return []
