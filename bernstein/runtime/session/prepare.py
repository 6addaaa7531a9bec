"""Making ready what a task's turn needs, and starting its agent."""

import hashlib
import sys
from dataclasses import astuple, replace
from functools import cache
from pathlib import Path

from bernstein.config.model import GateSpec
from bernstein.core.values import Conversation, PromptInput, Purpose
from bernstein.gates.catalog import CHECK_VARIABLE, can_be_checked, time_limit
from bernstein.git.repository import MergeResult
from bernstein.journal import codec, layout
from bernstein.journal.disk import read
from bernstein.plan.model import UNTRUSTED
from bernstein.runtime.candidates import combine
from bernstein.runtime.context import Context
from bernstein.runtime.messages import Packages
from bernstein.runtime.ports import Job, World
from bernstein.runtime.prompts.review import for_review
from bernstein.runtime.prompts.sections import join
from bernstein.runtime.prompts.work import for_work
from bernstein.runtime.session.brief import Brief
from bernstein.runtime.session.carrying import carry
from bernstein.runtime.session.launch import launch
from bernstein.runtime.session.recall import Recalled, recall
from bernstein.runtime.session.screening import screen_at
from bernstein.runtime.session.tests_first import written_paths
from bernstein.runtime.workspaces import acquire

LONGEST_VARIABLE = 100_000
"""Linux starts no process with one over 128 KiB."""


class WorkLost(Exception):
    """Git no longer has the work that the session was to go on from."""


def conversation_for(world: World, brief: Brief) -> Conversation | None:
    conversation = brief.session.turn.conversation
    can_resume = world.adapter(brief.route.cli).profile.capabilities.resume
    return (
        conversation
        if conversation and can_resume and conversation.provider == brief.route.provider
        else None
    )


async def start_agent(context: Context, brief: Brief) -> Job:
    world, session, turn = context.world, brief.session, brief.session.turn
    repository = world.repository
    reviewing = turn.purpose is Purpose.REVIEW
    earlier: MergeResult | None = None
    recalled: Recalled | None = None
    if reviewing:
        base, prompt = await _review(world, brief)
    else:
        base = await repository.tip(brief.branch)
        if turn.work and not await repository.is_whole(turn.work):
            raise WorkLost
        tests = brief.tests if brief.tests and await repository.is_whole(brief.tests) else None
        if begun := turn.work or tests:
            earlier = await combine(world, base, begun)
            earlier = replace(earlier, conflicts=tuple(dict.fromkeys((*earlier.conflicts, *begun.conflicts))))
        screen = await screen_at(world, base)
        conflicts, notes = (earlier.conflicts, screen.text(earlier.notes)) if earlier else ((), "")
        brief = screen.brief(brief)
        recalled, carried = (
            await recall(world, context.lessons, brief, base, screen),
            await carry(context, brief, base),
        )
        given = await written_paths(repository, tests) if tests else []
        prompt = join(*for_work(brief, world, recalled, carried, conflicts, notes, given))

    conversation = conversation_for(world, brief)
    tree = earlier.tree if earlier else None
    # Nothing is installed from files that hold conflict markers.
    packages: Packages = "commit" if earlier and earlier.conflicts else "tree"
    prefer = conversation.worktree if conversation else None
    worktree = await acquire(context, session.id, "agent", base, tree, prefer, packages=packages)
    stored = world.redact(prompt).encode(errors="replace")
    world.disk.write(layout.prompt(brief.run, session.id), stored)
    policy = world.settings.roles.get(brief.role)
    return launch(
        world,
        session.id,
        route=brief.route,
        role=brief.role,
        worktree=worktree,
        prompt=prompt + "\n",
        timeout=session.timeout,
        variables={
            "BERNSTEIN_RUN_ID": brief.run,
            "BERNSTEIN_TASK_ID": brief.task.id,
            "BERNSTEIN_ATTEMPT": str(session.attempt),
            "BERNSTEIN_COMMAND": our_command(),
            CHECK_VARIABLE: _gates_to_check(world, brief),
        },
        note={
            "base": base,
            "tree": tree,
            "conflicts": earlier.conflicts if earlier else (),
            "prompt": hashlib.sha256(stored).hexdigest(),
            "inputs": [astuple(it) for it in _inputs(brief, recalled)],
            "earned": await _has_earned_more(context, brief),
        },
        read_only=reviewing,
        task_role=brief.task.role,
        conversation=conversation.id if conversation else None,
        mcp_servers=(*(() if reviewing else brief.task.mcp_servers), *(policy.mcp_servers if policy else ())),
    )


async def _review(world: World, brief: Brief) -> tuple[str, str]:
    """The commit that a reviewer is shown, and its prompt."""
    repository, work = world.repository, brief.session.turn.work
    if work and not work.unchanged and not await repository.is_whole(work):
        raise WorkLost
    commit = work.commit if work and not work.unchanged else await repository.tip(brief.branch)
    ranges = [(parent, it) for it in brief.parts if (parent := await repository.resolve(f"{it}^"))]
    ranges += [(work.base, work.commit)] if work else []
    diff = "".join([await repository.patch(*it) for it in ranges])
    tests = brief.tests if work and work.dispute else None
    disputed = await repository.patch(tests.base, tests.commit) if tests else ""
    log = read(world.disk, layout.gate_log(brief.run, brief.task.id, brief.ticket)).decode(errors="replace")
    screen = await screen_at(world, commit)
    return commit, for_review(brief, world, screen.patch(diff), screen.text(log), screen.patch(disputed))


def _gates_to_check(world: World, brief: Brief) -> str:
    commands = [it.value for it in brief.task.signals if it.type == "test_passes"]
    gates = [*filter(can_be_checked, brief.gates), *(GateSpec(name="signal", command=it) for it in commands)]
    limited = [
        it.model_copy(update={"timeout_s": time_limit(it, world.settings.quality_gates)}) for it in gates
    ]
    text = codec.dumps(limited).decode()
    return (
        text
        if len(text) < LONGEST_VARIABLE
        else codec.dumps(limited[: len(limited) - len(commands)]).decode()
    )


async def _has_earned_more(context: Context, brief: Brief) -> bool:
    """A role's record says nothing of what a stranger's text could make it do."""
    earned = context.world.settings.permissions.earned
    if not earned.allow or brief.trust in UNTRUSTED:
        return False
    return await context.read_state(lambda state: state.streaks.get(brief.role, 0)) >= earned.after


def _inputs(brief: Brief, recalled: Recalled | None) -> list[PromptInput]:
    return [
        PromptInput("task", brief.task.id, brief.task.trust),
        *(PromptInput("dependency", it.spec.id, it.trust) for it in (*brief.dependencies, *brief.partners)),
        *([PromptInput("note", "from the user", "operator")] if brief.notes else []),
        *(recalled.inputs() if recalled else ()),
    ]


@cache
def our_command() -> str:
    """Agents get the user's PATH, which need not have us on it."""
    beside = Path(sys.executable).with_name("bernstein")
    return str(beside) if beside.exists() else "bernstein"
