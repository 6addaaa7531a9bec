"""Which of a commit's gates run when, and which gates a change touches."""

from collections.abc import Awaitable, Callable, Sequence

import anyio

from bernstein.config.model import GateSpec
from bernstein.core.landing import PendingChange
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.gates.contract import GatePlugin
from bernstein.git.command import GitError
from bernstein.runtime.context import Context
from bernstein.runtime.gate_key import gate_key

SPARE_CORES = 0.5
"""A gate that needs only a little more than is free is not made to wait."""


async def run_gates(
    context: Context,
    run: Callable[[GatePlugin], Awaitable[GateResult]],
    checks: Sequence[GatePlugin],
    proofs: Sequence[GatePlugin] = (),
) -> list[GateResult]:
    """The results in the order given, without those that the failure of a check made needless.

    The checks that are quickest to find a failure go first, and as many run at once as the cores allow.
    """
    history, cores = context.gate_cache.history, context.world.cores
    gates = [*checks, *proofs]
    needs = [min(history.cores(it.spec.name) or 0, cores) for it in checks]
    needs += [max(needs, default=0)] * len(proofs)  # They run the same tests.
    order = sorted(range(len(checks)), key=lambda it: history.seconds_to_find_a_failure(checks[it].spec.name))
    one_at_a_time = context.world.settings.merge_queue.window == 1  # That may be all that the tests can bear.
    results: dict[int, GateResult] = {}
    running: set[int] = set()
    ended = anyio.Event()

    async def one(index: int) -> None:
        result = results[index] = await run(gates[index])
        running.remove(index)
        ended.set()
        if index < len(checks) and result.required and result.status is GateStatus.FAILED:
            group.cancel_scope.cancel()

    def must_wait(index: int) -> bool:
        is_full = needs[index] + sum(needs[it] for it in running) > cores + SPARE_CORES
        return bool(running) and (is_full or (one_at_a_time and index >= len(checks)))

    async with anyio.create_task_group() as group:
        for index in (*order, *range(len(checks), len(gates))):
            while must_wait(index):
                ended = anyio.Event()
                await ended.wait()
            if index >= len(checks) and any(it.blocks for at, it in results.items() if at < len(checks)):
                break
            running.add(index)
            group.start_soon(one, index)
    return [results[index] for index in sorted(results)]


async def gates_touched(
    context: Context, change: PendingChange, specs: Sequence[GateSpec]
) -> frozenset[str] | None:
    """Of the gates that have inputs, those whose inputs it changes. None where that is no reason to gate it apart."""
    settings, repository, work = context.world.settings, context.world.repository, change.work
    is_free = not settings.merge_queue.deterministic and settings.merge_queue.batch == 1
    if not (work and len(specs) > 1 and is_free and settings.quality_gates.cache_enabled):
        return None
    if not (await repository.resolve(work.commit) and await repository.resolve(work.base)):
        return None
    try:
        tree = await repository.tree_of(work.commit)
        files = {it: (await gate_key(context, work.commit, it))[0] for it in specs}
        narrow = [it for it in specs if files[it] != tree]
        touched = [it for it in narrow if files[it] != (await gate_key(context, work.base, it))[0]]
    except GitError:  # Building it will find out what is wrong.
        return None
    # A gate that reads every file runs a second time, when the change joins the line.
    seconds = context.gate_cache.history.seconds
    again = [seconds(it.name) for it in specs if it not in narrow]
    if len(narrow) < 2 or (again and sum(again) >= max(seconds(it.name) for it in narrow)):
        return None
    return frozenset(it.name for it in touched)
