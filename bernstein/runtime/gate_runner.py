"""A gate runner judges one commit, tells the merge queue, and ends."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

import anyio

from bernstein.config.model import GateSpec
from bernstein.core import proof
from bernstein.core.landing import Change
from bernstein.core.paths import matches_any
from bernstein.core.proof import failure_of
from bernstein.core.speculative_queue import Built
from bernstein.core.values import fingerprint
from bernstein.core.verdicts import Finding, GateResult, GateStatus
from bernstein.errors import DiskFull
from bernstein.gates.catalog import CHECKS, SIGNAL_PROOF, kind_of
from bernstein.gates.contract import GatePlugin, Judges
from bernstein.gates.files import declares_dependencies
from bernstein.runtime import messages as msg
from bernstein.runtime.context import Context
from bernstein.runtime.gate_trials import GateTrial, is_new_project
from bernstein_actors import Actor

MOST_FILES_NAMED = 50


@dataclass(frozen=True)
class GateRequest:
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


async def judge_change(order: GateRequest, context: Context) -> msg.Judgement:
    from bernstein.gates.pipeline import applies  # No agent's start should wait for the gates' modules.

    world, change, diff = context.world, order.change, order.built.diff
    gates, run = _gates_of(order, context), partial(_run, order, context)
    quick = [gate for gate in gates if gate.judges is Judges.DIFF and not change.plain_revert]
    results = [await run(gate) for gate in quick if applies(gate.spec, diff)] + _dispute(change)
    own_fault = failure_of(results) is not None
    if not own_fault:
        since_gated = diff
        if order.baseline not in (None, order.onto):
            since_gated = await world.repository.diff(order.baseline or order.onto, order.built.commit)
        own = [gate for gate in gates if gate.judges is Judges.CHANGE and applies(gate.spec, diff)]
        whole = [gate for gate in gates if gate.judges is Judges.TREE and applies(gate.spec, since_gated)]
        checks = [partial(run, gate) for gate in (*own, *(whole if order.baseline else ()))]
        proofs = [partial(run, gate) for gate in _proof_gates(order, context)]
        if world.settings.merge_queue.window == 1:  # One run at a time may be all that the tests can bear.
            slow = await _in_parallel(checks)
            slow += [] if failure_of(slow) else [await prove() for prove in proofs]
        else:
            slow = await _in_parallel([*checks, *proofs])
        own_fault = failure_of(slow[: len(own)]) is not None
        if failure_of(slow[: len(checks)]):
            slow = slow[: len(checks)]  # What is found of a change that fails its gates means nothing.
        else:
            own_fault = True
        results += slow
    touched = dict.fromkeys(path for file in diff for path in (file.path, file.old_path) if path)
    guarded = world.settings.approvals.landing_paths
    ranked = sorted(
        touched, key=lambda path: (not matches_any(guarded, path), not declares_dependencies(path))
    )
    files = tuple(ranked[:MOST_FILES_NAMED])
    return msg.Judgement(failure_of(results), tuple(results), files, own_fault)


def _gates_of(order: GateRequest, context: Context) -> list[GatePlugin]:
    from bernstein.gates.pipeline import gates_for
    from bernstein.gates.signals import signal_gates

    change, config = order.change, context.world.settings.quality_gates
    if change.unchanged:
        return signal_gates([change.task], config)
    tasks = (change.task, *change.partners)
    return gates_for(order.built.gates, config, tasks, change.waived, message=order.built.message)


async def _run(order: GateRequest, context: Context, gate: GatePlugin) -> GateResult:
    from bernstein.gates.signals import open_to_judgement

    trial, built = GateTrial(context, gate), order.built
    if gate.judges is Judges.TREE:
        baseline = order.baseline if gate.spec in order.known else None
        return await trial.of_change(built.commit, order.onto, built.diff, baseline)
    is_signal = gate.spec.name.startswith("signal:test_passes")
    result = await (trial.unless_passed if is_signal else trial.once)(built.commit, order.onto, built.diff)
    result = open_to_judgement(gate, result, order.change.waived)
    return proof.deferred(result, has_reviewer=order.change.has_reviewer)


def _proof_gates(order: GateRequest, context: Context) -> list[GatePlugin]:
    """They are run once for each piece of work."""
    from bernstein.gates.proof import proof_gates
    from bernstein.gates.signals import SignalProof

    change, specs, config = order.change, order.built.gates, context.world.settings.quality_gates
    if change.is_examined or change.plain_revert or not order.built.diff:
        return []
    commands = [it.value for it in change.task.signals if it.type == "test_passes"]
    is_serial = context.world.settings.merge_queue.window == 1
    own = GateSpec(name=SIGNAL_PROOF, required=False, exclusive=is_serial)
    suites = [it.model_copy(update={"exclusive": True}) for it in specs] if is_serial else specs
    return [
        *([SignalProof(commands, specs, config, own)] if commands else []),
        *proof_gates(suites, config, change.waived),
    ]


def _dispute(change: Change) -> list[GateResult]:
    if not (change.work and change.work.dispute):
        return []
    message = f"its author changed a test that it was given, saying: {change.work.dispute}"
    finding = Finding(
        proof.DISPUTE, "tests", message, fingerprint(change.work.commit)[:16], needs="judgement"
    )
    if finding.fingerprint in change.waived:
        return []
    result = GateResult(proof.DISPUTE, GateStatus.FAILED, message, message, (finding,))
    return [proof.deferred(result, has_reviewer=change.has_reviewer)]


async def judge_tests(order: GateRequest, context: Context) -> tuple[list[GateResult], bool]:
    """For a tester's work: what the built-in checks say of it, and whether it turns the tests red."""
    gates, run = _gates_of(order, context), partial(_run, order, context)
    checks = [await run(it) for it in gates if it.judges is Judges.DIFF and it.spec.name in CHECKS]
    tests = [it for it in gates if kind_of(it.spec) == "tests" and it.spec.required]
    results = [] if failure_of(checks) else await _in_parallel([partial(run, it) for it in tests])
    return checks, any(it.status is GateStatus.FAILED for it in results)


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
