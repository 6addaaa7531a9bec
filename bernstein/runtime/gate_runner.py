"""A gate runner judges one commit, tells the merge queue, and ends."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial

import anyio

from bernstein.config.model import GateSpec
from bernstein.core import proof
from bernstein.core.landing import PendingChange
from bernstein.core.paths import matches_any
from bernstein.core.proof import failure_of
from bernstein.core.speculative_queue import CandidateCommit
from bernstein.core.values import fingerprint
from bernstein.core.verdicts import CHANGED_BY_THE_GATE, Diff, Finding, GateResult, GateStatus, against_target
from bernstein.environments.contract import SetupFailed
from bernstein.errors import DiskFull
from bernstein.gates.catalog import CHECKS, HOOKS, PROOF_GATES, SIGNAL_PROOF, kind_of
from bernstein.gates.contract import Candidate, GatePlugin, Judges
from bernstein.gates.detect import find_gates, may_bring_gates
from bernstein.gates.files import declares_dependencies, decode
from bernstein.plan.model import Signal
from bernstein.runtime.context import Context, GateReport, GatesFinished
from bernstein.runtime.gate_key import gate_key
from bernstein.runtime.gate_order import run_gates
from bernstein.runtime.gate_progress import GateProgress
from bernstein.runtime.kept_passes import KeptPasses
from bernstein.runtime.workspaces import Checkout, find_program
from bernstein.text import clip, listed
from bernstein.workspaces.pool import Altered
from bernstein_actors import Actor

MOST_FILES_NAMED = 50
KEPT_OUTPUT = 200_000
KEPT_IN_CACHE = 16_000
RUNS_TO_SEE_A_FLAKE_AGAIN = 4
RUNS_TO_CALL_IT_STEADY = 10
_RERUN = "passed on a rerun after: "
_LOST = "its folder was deleted while it ran"
BAD = (GateStatus.FAILED, GateStatus.COULD_NOT_RUN)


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


class GateTrial:
    """Runs one gate, each time in a clean checkout of its own, as often as it takes to know what its result means."""

    def __init__(
        self,
        context: Context,
        gate: GatePlugin,
        task: str | None = None,
        on_suspicion: Callable[[], None] = lambda: None,
    ) -> None:
        self._on_suspicion = on_suspicion
        self._context, self._world, self._gate, self._task = context, context.world, gate, task
        self._config, self._cache = context.world.settings.quality_gates, context.gate_cache
        self._keys: dict[str, tuple[str, str]] = {}

    async def of_change(self, commit: str, onto: str, diff: Diff, baseline: str | None) -> GateResult:
        """For a gate that judges the tree. `baseline` is the commit without the change, if it has this gate."""
        result = await self._twice(commit, onto, diff, trust_failure=False)
        if not result.required or baseline is None:
            return result
        if result.status is GateStatus.FLAKY and not result.cached:
            result = await self._whose_flake(result, commit, onto, diff, baseline)
        elif result.status in BAD:
            is_new = result.status is GateStatus.FAILED and await is_new_project(self._context, baseline)
            if is_new:
                return result
            without = await self.of_target(baseline, to_blame=True)
            is_stale = await gate_key(self._context, commit, self._gate.spec) != await self._key(commit)
            if is_stale and without.status not in BAD:  # The fault may have been another repository's.
                self._keys.clear()
                return await self.of_change(commit, onto, diff, baseline)
            if self._gate.spec.name in self._cache.flaky and without.status not in BAD:
                for _ in range(RUNS_TO_SEE_A_FLAKE_AGAIN):
                    if (await self.once(commit, onto, diff)).status is GateStatus.PASSED:
                        return await self._remember(commit, _as_flaky(result))
            return await self._explained(
                against_target(result, without, tolerate=self._config.tolerate_existing_failures), baseline
            )
        return await self._remember(commit, result)

    async def of_target(self, commit: str, *, to_blame: bool = False) -> GateResult:
        """No change is blamed on the word of an earlier run, since the machine may be what has changed."""
        result = await self._twice(commit, commit, (), trust_failure=True, recall=not to_blame)
        if result.status is GateStatus.FLAKY:
            self._cache.flaky.add(self._gate.spec.name)
            await self._remember(commit, result)
        return result

    async def before_any_change(self, commit: str) -> GateResult:
        """What a change that left this gate as it is would be told."""
        result = await self.of_target(commit)
        if result.status is GateStatus.FAILED:
            result = against_target(result, result, tolerate=self._config.tolerate_existing_failures)
        return await self._explained(result, commit)

    async def _twice(
        self, commit: str, onto: str, diff: Diff, *, trust_failure: bool, recall: bool = True
    ) -> GateResult:
        key = await self._key(commit)
        async with self._cache.running(key):
            known = self._cache.get(key) if self._config.cache_enabled else None
            if known and (trust_failure or known.status not in BAD) and (recall or not known.cached):
                return replace(known, cached=True, seconds=0)
            kept, spec = KeptPasses.of(self._world), self._gate.spec
            if recall and not known and (known := await kept.get(key, spec, commit)):
                self._cache.put(key, known)
                return known
            result = await self.once(commit, onto, diff)
            kept.put(key, spec, result)
            if result.status is GateStatus.COULD_NOT_RUN:
                # The change is blamed if the gate runs without it, so a passing accident must be ruled out.
                result = await self.once(commit, onto, diff)
            self._cache.history.add(result)
            is_news = result.gate not in (*self._cache.flaky, *self._cache.excused)
            if result.blocks and is_news and not trust_failure:
                self._on_suspicion()
            if (
                result.status is GateStatus.FAILED
                # The target's failures may excuse a change's, so only the whole gate can confirm them.
                and (trust_failure or not await self._same_tests_fail(result, commit, onto, diff))
                and (await self.once(commit, onto, diff)).status is GateStatus.PASSED
            ):
                kept.distrust(spec)
                return _as_flaky(result)  # It is remembered once it is known whose flake it is.
            return await self._remember(commit, result)

    async def _same_tests_fail(self, failed: GateResult, commit: str, onto: str, diff: Diff) -> bool:
        """It runs those alone, which can confirm a failure and never clears one."""
        from bernstein.gates.command import CommandGate
        from bernstein.gates.rerun import command_for_failed
        from bernstein.gates.suites import Suite

        if not failed.failed_tests or not isinstance(gate := self._gate, CommandGate):
            return False
        suite = Suite(gate.spec, self._config)
        package = decode(await self._world.repository.read(commit, f"{suite.folder}/package.json"))
        if not (command := command_for_failed(suite.command, failed.failed_tests, package)):
            return False
        only = replace(gate, spec=gate.spec.model_copy(update={"command": command}))
        again = await GateTrial(self._context, only, self._task).once(commit, onto, diff)
        return again.status is GateStatus.FAILED and {*failed.failed_tests} <= {*(again.failed_tests or ())}

    async def _whose_flake(
        self, result: GateResult, commit: str, onto: str, diff: Diff, baseline: str
    ) -> GateResult:
        """The change is blamed only if the gate fails with it again, and never does without it."""
        name, key = self._gate.spec.name, await self._key(baseline)
        if name in self._cache.flaky or not await self._ever_fails(
            RUNS_TO_SEE_A_FLAKE_AGAIN, commit, onto, diff
        ):
            return result
        async with self._cache.running(key):
            if key not in self._cache.steady and name not in self._cache.flaky:
                if await self._ever_fails(RUNS_TO_CALL_IT_STEADY, baseline, baseline, ()):
                    self._cache.flaky.add(name)
                else:
                    self._cache.steady.add(key)
        if name in self._cache.flaky:
            return result
        summary = (
            f"it fails now and then with this change, and passed {RUNS_TO_CALL_IT_STEADY} times running without "
            f"it: {result.summary.removeprefix(_RERUN)}"
        )
        return replace(result, status=GateStatus.FAILED, summary=summary)

    async def _ever_fails(self, runs: int, commit: str, onto: str, diff: Diff) -> bool:
        for _ in range(runs):
            if (await self.once(commit, onto, diff)).status is GateStatus.FAILED:
                return True
        return False

    async def _explained(self, result: GateResult, target: str) -> GateResult:
        """A target that fails only for want of something that the user has is not red."""
        if result.status is GateStatus.TOLERATED:
            self._cache.excused.add(result.gate)
        if result.status is not GateStatus.ALREADY_RED:
            return result
        if self._gate.spec.optional_if_red:
            self._cache.excused.add(result.gate)
            return replace(result, required=False)
        from bernstein.gates.missing import what_is_missing

        world, repository = self._world, self._world.repository
        withheld = world.environment.keys() - world.gate_environment.keys()
        cause = what_is_missing(
            result.output, withheld, await repository.untracked(), await repository.paths(target)
        )
        return (
            replace(result, status=GateStatus.COULD_NOT_RUN, summary=f"{cause} ({result.summary})")
            if cause
            else result
        )

    async def _key(self, commit: str) -> tuple[str, str]:
        # Once, before any run: a result must not be kept for what has landed in another repository since.
        if commit not in self._keys:
            self._keys[commit] = await gate_key(self._context, commit, self._gate.spec)
        return self._keys[commit]

    async def _remember(self, commit: str, result: GateResult) -> GateResult:
        if result.status is not GateStatus.COULD_NOT_RUN and not result.cached:
            self._cache.put(
                await self._key(commit), replace(result, output=clip(result.output, KEPT_IN_CACHE))
            )
        return result

    async def unless_passed(self, commit: str, onto: str, diff: Diff) -> GateResult:
        """For a command that need not pass twice on one tree, and of which no failure is excused."""
        known = self._cache.get(await self._key(commit)) if self._config.cache_enabled else None
        if known and known.status is GateStatus.PASSED:
            return replace(known, cached=True, seconds=0)
        return await self._remember(commit, await self.once(commit, onto, diff))

    async def once(self, commit: str, onto: str, diff: Diff) -> GateResult:
        result = await self._run(commit, onto, diff)
        return await self._run(commit, onto, diff) if result.summary == _LOST else result

    async def _run(self, commit: str, onto: str, diff: Diff) -> GateResult:
        spec, redact = self._gate.spec, self._world.redact
        async with AsyncExitStack() as stack:
            if spec.exclusive:
                await stack.enter_async_context(self._cache.exclusive)
            staged_on = onto if spec.name == HOOKS else None
            show = stack.enter_context(
                GateProgress(self._world, next(self._context.numbers), spec.name, self._task)
            ).show
            tree = stack.enter_context(Checkout(self._context, commit, staged_on=staged_on, on_output=show))
            base = stack.enter_context(Checkout(self._context, onto, on_output=show))
            began = anyio.current_time()
            try:
                result = await self._gate.run(Candidate(tree, base, diff))
            except SetupFailed as error:
                result = GateResult(spec.name, GateStatus.COULD_NOT_RUN, str(error), error.output)
        if tree.altered:
            result = fail_as_altered(tree.altered, result)
        cores = tree.load.cores_needed(self._world.cores) if tree.load.seconds else None
        if tree.load.seconds and cores is None:
            self._cache.history.note_crowded(spec.name)
        return replace(
            result,
            cores=cores,
            summary=redact(result.summary),
            output=redact(clip(result.output, KEPT_OUTPUT)),
            required=spec.required,
            seconds=round(anyio.current_time() - began, 3),
        )


def _as_flaky(result: GateResult) -> GateResult:
    return replace(result, status=GateStatus.FLAKY, summary=_RERUN + result.summary)


def fail_as_altered(altered: Altered, result: GateResult) -> GateResult:
    """Whatever the gate says, it said it of other files than those that would land."""
    if altered.lost:
        return GateResult(result.gate, GateStatus.COULD_NOT_RUN, _LOST)
    changed = f"it changed {listed(altered.files)}"
    return replace(
        result,
        status=GateStatus.FAILED,
        summary=f"{changed}, so the commit as it is has not passed"
        if result.status is GateStatus.PASSED
        else f"{result.summary}; and {changed}",
        output=f"{result.output}\n{CHANGED_BY_THE_GATE}\n{clip(altered.patch, 6000)}",
        failed_tests=None,
    )


async def is_new_project(context: Context, commit: str) -> bool:
    """With nothing to test yet, the target is not red: the first task has to bring what passes."""
    paths = await context.world.repository.paths(commit)
    return all(path.startswith(".") or path.endswith((".yaml", ".yml")) for path in paths)


@dataclass(frozen=True)
class GatesAt:
    """The gates that hold at a commit."""

    specs: tuple[GateSpec, ...]
    commit: str


def _last_step(spec: GateSpec) -> tuple[str | None, str]:
    return spec.package, (spec.command or "").rpartition("&& ")[2]


async def gates_after(
    context: Context, commit: str, before: GatesAt, diff: Diff | None
) -> tuple[GateSpec, ...]:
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
        # A package that comes to use another needs it built first, and its old command would only fail.
        if spec.package and (same := [it for it in specs if _last_step(it) == _last_step(spec)]):
            specs[specs.index(same[0])] = same[0].model_copy(update={"command": spec.command})
            continue
        is_taken = any(other.name == spec.name for other in specs)
        specs.append(spec.model_copy(update={"name": f"{spec.name}:{len(specs) + 1}"}) if is_taken else spec)
    return tuple(specs)
