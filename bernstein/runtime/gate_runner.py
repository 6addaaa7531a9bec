"""A gate runner judges one commit, tells the merge queue, and ends."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from bernstein.config.model import GateSpec
from bernstein.core import proof
from bernstein.core.landing import PendingChange
from bernstein.core.paths import matches_any
from bernstein.core.proof import failure_of
from bernstein.core.speculative_queue import CandidateCommit
from bernstein.core.values import fingerprint
from bernstein.core.verdicts import Finding, GateResult, GateStatus
from bernstein.errors import DiskFull
from bernstein.gates.catalog import CHECKS, PROOF_GATES, SIGNAL_PROOF, kind_of
from bernstein.gates.contract import GatePlugin, Judges
from bernstein.gates.files import declares_dependencies
from bernstein.plan.model import Signal
from bernstein.runtime.context import Context, GateReport, GatesFinished
from bernstein.runtime.gate_order import run_gates
from bernstein.runtime.gate_trial import GateTrial, is_new_project
from bernstein_actors import Actor

MOST_FILES_NAMED = 50


@dataclass(frozen=True)
class GateRequest:
    change: PendingChange
    built: CandidateCommit
    onto: str
    baseline: str | None
    """The last commit that is gated in full. None, within a batch, leaves out the tree's gates."""
    known: tuple[GateSpec, ...]
    """The baseline's gates. Any other has come with the change, which then has to pass it."""
    earlier: GateReport | None = None
    """If the change has passed on another parent. Its proof is not looked for again."""
    on_suspicion: Callable[[], None] = lambda: None
    """Called when a gate fails for the first time, before it is known what that means."""


class GateRunner(Actor[None]):
    def __init__(self, context: Context, judge: Callable[[Context], Awaitable[GateReport]]) -> None:
        self._context, self._judge = context, judge

    async def on_start(self) -> None:
        self.spawn(self._run)

    async def _run(self) -> None:
        report = await self._judge(self._context)
        if report.failure and self._context.world.disk.is_nearly_full():
            raise DiskFull
        await self._context.merge_queue.tell(GatesFinished(self.ref.name, report))
        self.stop()


async def judge_change(request: GateRequest, context: Context) -> GateReport:
    from bernstein.gates.pipeline import applies  # No agent's start should wait for the gates' modules.

    world, change, diff = context.world, request.change, request.built.diff
    gates, run = _gates_of(request, context), partial(_run, request, context)
    quick = [gate for gate in gates if gate.judges is Judges.DIFF and not change.plain_revert]
    results = [await run(gate) for gate in quick if applies(gate.spec, diff)] + _dispute(change)
    own_fault = failure_of(results) is not None
    if not own_fault:
        since_gated = diff
        if request.baseline not in (None, request.onto):
            since_gated = await world.repository.diff(request.baseline or request.onto, request.built.commit)
        own = [gate for gate in gates if gate.judges is Judges.CHANGE and applies(gate.spec, diff)]
        whole = [gate for gate in gates if gate.judges is Judges.TREE and applies(gate.spec, since_gated)]
        checks = [*own, *(whole if request.baseline else ())]
        slow = await run_gates(context, run, checks, _proof_gates(request, context))
        if failure_of(of_checks := [it for it in slow if it.gate not in PROOF_GATES]):
            own_fault = (
                failure_of([it for it in slow if any(it.gate == gate.spec.name for gate in own)]) is not None
            )
            results += of_checks  # What is found of a change that fails its gates means nothing.
        else:
            own_fault = True
            results += [
                *slow,
                *(it for it in (request.earlier or GateReport()).gates if it.gate in PROOF_GATES),
            ]
    touched = dict.fromkeys(path for file in diff for path in (file.path, file.old_path) if path)
    guarded = world.settings.approvals.landing_paths
    ranked = sorted(
        touched, key=lambda path: (not matches_any(guarded, path), not declares_dependencies(path))
    )
    files = tuple(ranked[:MOST_FILES_NAMED])
    return GateReport(failure_of(results), tuple(results), files, own_fault)


def _gates_of(request: GateRequest, context: Context) -> list[GatePlugin]:
    from bernstein.gates.pipeline import gates_for
    from bernstein.gates.signals import signal_gates

    change, config = request.change, context.world.settings.quality_gates

    def offered(signal: Signal, spec: GateSpec) -> GatePlugin | None:
        world = context.world
        gates = (it.signal_gate(world, context.run, change.task, signal, spec) for it in world.extensions)
        return next(filter(None, gates), None)

    if change.unchanged:
        return signal_gates([change.task], config, offered)
    tasks = (change.task, *change.partners)
    return gates_for(
        request.built.gates, config, tasks, change.waived, message=request.built.message, offered=offered
    )


async def _run(request: GateRequest, context: Context, gate: GatePlugin) -> GateResult:
    from bernstein.gates.signals import open_to_judgement

    trial, built = GateTrial(context, gate, request.change.task.id, request.on_suspicion), request.built
    if gate.judges is Judges.TREE:
        baseline = request.baseline if gate.spec in request.known else None
        return await trial.of_change(built.commit, request.onto, built.diff, baseline)
    is_signal = gate.spec.name.startswith("signal:test_passes")
    result = await (trial.unless_passed if is_signal else trial.once)(built.commit, request.onto, built.diff)
    result = open_to_judgement(gate, result, request.change.waived)
    return proof.deferred(result, has_reviewer=request.change.has_reviewer)


def _proof_gates(request: GateRequest, context: Context) -> list[GatePlugin]:
    """They are run once for each piece of work."""
    from bernstein.gates.proof import proof_gates
    from bernstein.gates.signals import SignalProof

    change, specs, config = request.change, request.built.gates, context.world.settings.quality_gates
    if change.is_examined or request.earlier or change.plain_revert or not request.built.diff:
        return []
    commands = [it.value for it in change.task.signals if it.type == "test_passes"]
    is_serial = context.world.settings.merge_queue.window == 1
    own = GateSpec(name=SIGNAL_PROOF, required=False, exclusive=is_serial)
    suites = [it.model_copy(update={"exclusive": True}) for it in specs] if is_serial else specs
    return [
        *([SignalProof(commands, specs, config, own)] if commands else []),
        *proof_gates(suites, config, change.waived),
    ]


def _dispute(change: PendingChange) -> list[GateResult]:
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


async def judge_tests(request: GateRequest, context: Context) -> tuple[list[GateResult], bool]:
    """For a tester's work: what the built-in checks say of it, and whether it turns the tests red."""
    gates, run = _gates_of(request, context), partial(_run, request, context)
    checks = [await run(it) for it in gates if it.judges is Judges.DIFF and it.spec.name in CHECKS]
    tests = [it for it in gates if kind_of(it.spec) == "tests" and it.spec.required]
    results = [] if failure_of(checks) else await run_gates(context, run, tests)
    return checks, any(it.status is GateStatus.FAILED for it in results)


async def judge_target(commit: str, specs: Sequence[GateSpec], context: Context) -> GateReport:
    """Whether the gates that every change must pass can be passed at all."""
    if await is_new_project(context, commit):
        return GateReport()
    from bernstein.gates.pipeline import gates_for

    gates = gates_for(specs, context.world.settings.quality_gates, ())
    always = [
        it for it in gates if it.judges is Judges.TREE and it.spec.required and it.spec.condition == "always"
    ]
    results = await run_gates(
        context, lambda gate: GateTrial(context, gate).before_any_change(commit), always
    )
    return GateReport(failure_of(results), tuple(results))
