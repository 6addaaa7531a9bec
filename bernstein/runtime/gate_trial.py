"""Runs one gate, each time in a clean checkout of its own, as often as it takes to know what its result means."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace

import anyio

from bernstein.core.verdicts import CHANGED_BY_THE_GATE, Diff, GateResult, GateStatus, against_target
from bernstein.environments.contract import SetupFailed
from bernstein.gates.catalog import HOOKS, kind_of
from bernstein.gates.contract import Candidate, GatePlugin
from bernstein.gates.files import decode
from bernstein.runtime.context import Context
from bernstein.runtime.gate_key import gate_key
from bernstein.runtime.gate_progress import GateProgress
from bernstein.runtime.kept_passes import KeptPasses
from bernstein.runtime.workspaces import Checkout
from bernstein.text import clip, listed
from bernstein.workspaces.pool import Altered

KEPT_OUTPUT = 200_000
KEPT_IN_CACHE = 16_000
RUNS_TO_SEE_A_FLAKE_AGAIN = 4
RUNS_TO_CALL_IT_STEADY = 10
_RERUN = "passed on a rerun after: "
_LOST = "its folder was deleted while it ran"
BAD = (GateStatus.FAILED, GateStatus.COULD_NOT_RUN)


class GateTrial:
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
        if result.summary == _LOST:
            result = await self._run(commit, onto, diff)
        if result.status is GateStatus.PASSED and (silent := await self._ended_early(commit, result)):
            summary = (
                f"{listed(sorted(silent))} exited with 0 but gave no result, unlike on the target. "
                "Look for code that ends the process, such as os._exit(0) or process.exit(0)"
            )
            return replace(result, status=GateStatus.FAILED, summary=summary)
        return result

    async def _ended_early(self, commit: str, passed: GateResult) -> set[str]:
        """It compares with what has landed, since a change ahead in the queue may be the cause."""
        from bernstein.gates.early_exit import among, has_result, without_result
        from bernstein.gates.suites import Suite

        spec, repository = self._gate.spec, self._world.repository
        if not (command := spec.command) or kind_of(spec) not in ("tests", "signal"):
            return set()
        usual = self._cache.without_result.setdefault(command, set())
        if not (names := without_result(command, passed.output) - usual):
            return set()
        tip = await repository.tip(await self._context.read_run(lambda run: run.branch))
        paths = list(filter(Suite(spec, self._config).reaches, await repository.paths(tip)))
        if not (silent := among(paths, names) - usual):
            return set()
        there = passed if commit == tip else await self._run(tip, tip, ())
        silent_there = among(paths, without_result(command, there.output))
        if there.status is GateStatus.PASSED:
            usual |= silent_there
        return silent - silent_there if has_result(there.output) else set()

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
