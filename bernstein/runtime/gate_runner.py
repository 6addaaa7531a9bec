"""A gate runner judges one commit, tells the merge queue, and ends."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

import anyio

from bernstein.config.model import GateSpec
from bernstein.core.judging import failure_of
from bernstein.core.landing import Change
from bernstein.core.paths import matches_any
from bernstein.core.train import Built
from bernstein.core.verdicts import GateResult
from bernstein.errors import DiskFull
from bernstein.gates.contract import GatePlugin, Judges
from bernstein.gates.files import declares_dependencies
from bernstein.runtime import messages as msg
from bernstein.runtime.context import Context
from bernstein.runtime.gate_trials import GateTrial, is_new_project
from bernstein_actors import Actor

MOST_FILES_NAMED = 50


@dataclass(frozen=True)
class Order:
    change: Change
    built: Built
    onto: str
    baseline: str | None
    """The last commit that is gated in full. None, within a batch, leaves out the tree's gates."""
    known: tuple[GateSpec, ...]
    """The baseline's gates. Any other has come with the change, which then has to pass it."""


class GateRunner(Actor[None]):
    def __init__(self, context: Context, judge: Callable[[Context], Awaitable[msg.Judgement]]) -> None:
        self._context, self._judge = context, judge

    async def on_start(self) -> None:
        self.spawn(self._run)

    async def _run(self) -> None:
        judgement = await self._judge(self._context)
        if judgement.failure and self._context.world.disk.is_nearly_full():
            raise DiskFull
        await self._context.merge_queue.tell(msg.Judged(self.ref.name, judgement))
        self.stop()


async def judge_change(order: Order, context: Context) -> msg.Judgement:
    from bernstein.gates.pipeline import applies, gates_for  # No agent's start should wait for these.

    world, change, built = context.world, order.change, order.built
    tasks, diff = (change.task, *change.partners), built.diff
    gates = gates_for(built.gates, world.settings.quality_gates, tasks, change.waived, message=built.message)

    def run(gate: GatePlugin) -> Awaitable[GateResult]:
        trial = GateTrial(context, gate)
        if gate.judges is not Judges.TREE:
            return trial.once(built.commit, order.onto, diff)
        return trial.of_change(
            built.commit, order.onto, diff, order.baseline if gate.spec in order.known else None
        )

    quick = [gate for gate in gates if gate.judges is Judges.DIFF and not change.plain_revert]
    results = [await run(gate) for gate in quick if applies(gate.spec, diff)]
    own_fault = failure_of(results) is not None
    if not own_fault:
        since_gated = diff
        if order.baseline not in (None, order.onto):
            since_gated = await world.repository.diff(order.baseline or order.onto, built.commit)
        own = [gate for gate in gates if gate.judges is Judges.CHANGE and applies(gate.spec, diff)]
        whole = [gate for gate in gates if gate.judges is Judges.TREE and applies(gate.spec, since_gated)]
        slow = await _in_parallel([partial(run, gate) for gate in (*own, *(whole if order.baseline else ()))])
        own_fault = failure_of(slow[: len(own)]) is not None
        results += slow
    touched = dict.fromkeys(path for file in diff for path in (file.path, file.old_path) if path)
    guarded = world.settings.approvals.landing_paths
    ranked = sorted(
        touched, key=lambda path: (not matches_any(guarded, path), not declares_dependencies(path))
    )
    files = tuple(ranked[:MOST_FILES_NAMED])
    return msg.Judgement(failure_of(results), tuple(results), files, own_fault)


async def judge_target(commit: str, specs: Sequence[GateSpec], context: Context) -> msg.Judgement:
    """Whether the gates that every change must pass can be passed at all."""
    if await is_new_project(context, commit):
        return msg.Judgement()
    from bernstein.gates.pipeline import gates_for

    gates = gates_for(specs, context.world.settings.quality_gates, ())
    always = [
        it for it in gates if it.judges is Judges.TREE and it.spec.required and it.spec.condition == "always"
    ]
    results = await _in_parallel(
        [partial(GateTrial(context, gate).before_any_change, commit) for gate in always]
    )
    return msg.Judgement(failure_of(results), tuple(results))


async def _in_parallel(runs: Sequence[Callable[[], Awaitable[GateResult]]]) -> list[GateResult]:
    results: dict[int, GateResult] = {}

    async def one(index: int) -> None:
        results[index] = await runs[index]()

    async with anyio.create_task_group() as group:
        for index in range(len(runs)):
            group.start_soon(one, index)
    return [results[index] for index in range(len(runs))]
