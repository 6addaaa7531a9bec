"""A gate runner judges one candidate commit, tells the merge queue, and ends."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

import anyio

from bernstein.config.model import GateSpec
from bernstein.core.judging import against_target, clip, failure_of
from bernstein.core.landing import Change
from bernstein.core.paths import matches_any
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.errors import DiskFull
from bernstein.gates.contract import Candidate, GatePlugin, Judges
from bernstein.runtime import messages as msg
from bernstein.runtime.checkouts import Checkout
from bernstein.runtime.context import Context
from bernstein.runtime.workspaces import SetupFailed
from bernstein_actors import Actor, ActorDied

KEPT_OUTPUT = 200_000
KEPT_IN_CACHE = 16_000
MOST_FILES_NAMED = 50
_BAD = (GateStatus.FAILED, GateStatus.COULD_NOT_RUN)


@dataclass(frozen=True)
class Order:
    change: Change
    commit: str
    onto: str
    baseline: str | None
    """The last commit that is gated in full. None, within a batch, leaves out the tree's gates."""
    gates: tuple[GateSpec, ...]


class GateRunner(Actor[None]):
    def __init__(self, context: Context, order: Order) -> None:
        self._context, self._world, self._order = context, context.world, order
        self._config = context.world.settings.quality_gates

    async def on_start(self) -> None:
        self.spawn(self._run)

    async def _run(self) -> None:
        with (
            Checkout(self._context, self._order.commit) as tree,
            Checkout(self._context, self._order.onto) as base,
        ):
            diff = await self._world.repository.diff(self._order.onto, self._order.commit)
            judgement = await self._judge(Candidate(tree, base, diff))
        if judgement.failure and self._world.disk.is_nearly_full():
            raise DiskFull
        await self._context.merge_queue.tell(msg.Judged(self.ref.name, judgement))
        self.stop()

    async def _judge(self, candidate: Candidate) -> msg.Judgement:
        from bernstein.gates.pipeline import applies, gates_for  # No agent's start should wait for these.

        order, change = self._order, self._order.change
        gates = gates_for(order.gates, self._config, (change.task, *change.partners), change.waived)
        quick = [gate for gate in gates if gate.judges is Judges.DIFF and not change.plain_revert]
        results = [await self._once(gate, candidate) for gate in quick if applies(gate.spec, candidate.diff)]
        own_fault = failure_of(results) is not None
        if not own_fault:
            since_gated = candidate.diff
            if order.baseline not in (None, order.onto):
                since_gated = await self._world.repository.diff(order.baseline or order.onto, order.commit)
            own = [
                gate for gate in gates if gate.judges is Judges.CHANGE and applies(gate.spec, candidate.diff)
            ]
            whole = [gate for gate in gates if gate.judges is Judges.TREE and applies(gate.spec, since_gated)]
            slow = await _in_parallel(
                [*own, *(whole if order.baseline else ())], lambda gate: self._slow(gate, candidate)
            )
            own_fault = failure_of(slow[: len(own)]) is not None
            results += slow
        touched = dict.fromkeys(
            path for file in candidate.diff for path in (file.path, file.old_path) if path
        )
        guarded = self._world.settings.approvals.landing_paths
        files = tuple(sorted(touched, key=lambda path: not matches_any(guarded, path))[:MOST_FILES_NAMED])
        return msg.Judgement(failure_of(results), tuple(results), files, own_fault)

    async def _slow(self, gate: GatePlugin, candidate: Candidate) -> GateResult:
        if gate.judges is Judges.CHANGE:
            return await self._once(gate, candidate)
        result = await self._on_tree(gate, self._order.commit, candidate, trust_failure=False)
        baseline = self._order.baseline
        if result.status not in _BAD or not result.required or baseline is None:
            return result
        with Checkout(self._context, baseline) as target:
            if result.status is GateStatus.FAILED and _is_new_project(await target.paths()):
                return result
            without = await self._on_tree(gate, baseline, Candidate(target, target, ()), trust_failure=True)
        return against_target(result, without, tolerate=self._config.tolerate_existing_failures)

    async def _on_tree(
        self, gate: GatePlugin, commit: str, candidate: Candidate, *, trust_failure: bool
    ) -> GateResult:
        cache = self._context.gate_cache
        key = await self._world.repository.tree_of(commit), gate.spec.name
        async with cache.turn(key):
            known = cache.get(key) if self._config.cache_enabled else None
            if known and (trust_failure or known.status not in _BAD):
                return replace(known, cached=True, seconds=0)
            result = await self._once(gate, candidate)
            if result.status is GateStatus.COULD_NOT_RUN:
                # The change is blamed if the gate runs without it, so a passing accident must be ruled out.
                with Checkout(self._context, commit) as clean:
                    result = await self._once(gate, replace(candidate, tree=clean))
            if result.status is GateStatus.FAILED:
                # In a new checkout: a gate that passes only on what it left behind has not passed.
                with Checkout(self._context, commit) as clean:
                    again = await self._once(gate, replace(candidate, tree=clean))
                if again.status is GateStatus.PASSED:
                    result = replace(
                        result, status=GateStatus.FLAKY, summary=f"passed on a rerun after: {result.summary}"
                    )
            if result.status is not GateStatus.COULD_NOT_RUN:
                cache.put(key, replace(result, output=clip(result.output, KEPT_IN_CACHE)))
            return result

    async def _once(self, gate: GatePlugin, candidate: Candidate) -> GateResult:
        spec, redact = gate.spec, self._world.redact
        async with AsyncExitStack() as stack:
            if spec.exclusive:
                await stack.enter_async_context(self._context.gate_cache.exclusive)
            began = anyio.current_time()
            result = await _guarded(gate, candidate, spec.timeout_s or self._config.timeout_s)
        return replace(
            result,
            summary=redact(result.summary),
            output=redact(clip(result.output, KEPT_OUTPUT)),
            required=spec.required,
            seconds=round(anyio.current_time() - began, 3),
        )


async def _guarded(gate: GatePlugin, candidate: Candidate, timeout: float) -> GateResult:
    """Our own gates keep their time and never raise. A plugin that does either has not judged anything."""
    name = gate.spec.name
    try:
        if type(gate).__module__.startswith("bernstein.gates."):
            return await gate.run(candidate)
        try:
            with anyio.fail_after(timeout):
                return await gate.run(candidate)
        except (SetupFailed, DiskFull, ActorDied):
            raise
        except Exception as error:
            return GateResult(name, GateStatus.COULD_NOT_RUN, f"the plugin raised {error!r}")
    except SetupFailed as error:
        return GateResult(name, GateStatus.COULD_NOT_RUN, str(error), error.output)


async def _in_parallel(
    gates: Sequence[GatePlugin], run: Callable[[GatePlugin], Awaitable[GateResult]]
) -> list[GateResult]:
    results: dict[int, GateResult] = {}

    async def one(index: int) -> None:
        results[index] = await run(gates[index])

    async with anyio.create_task_group() as group:
        for index in range(len(gates)):
            group.start_soon(one, index)
    return [results[index] for index in range(len(gates))]


def _is_new_project(paths: Sequence[str]) -> bool:
    """With nothing to test yet, the target is not red: the first task has to bring what passes."""
    return all(path.startswith(".") or path.endswith((".yaml", ".yml")) for path in paths)
