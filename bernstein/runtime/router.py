"""The router settles which agent a session runs, and when it may start."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import anyio

from bernstein.config.model import GateSpec
from bernstein.core.events import Routed, SessionOpened, SignalsTried
from bernstein.core.plan_ahead import unlanded_base
from bernstein.core.routing import choose, commands_of, is_named_at_start
from bernstein.environments.contract import SetupFailed
from bernstein.runtime.context import ChooseRoute, Context
from bernstein.runtime.workspaces import Checkout, with_unlanded
from bernstein_actors import Actor

# Agents that share a login all refresh its token as they start, and each refresh voids the others'.
STAGGER_SECONDS = 1.0
TRIAL_SECONDS = 10
"""For all of a task's commands together. Its first agent waits that long at most."""
_Result = Literal["fails", "passes", "unknown"]


@dataclass
class _Due:
    routed: Routed


class Router(Actor[ChooseRoute | _Due]):
    def __init__(self, context: Context) -> None:
        self._context = context
        self._next_start: dict[str, float] = {}
        self._trials = SignalTrials(context)

    async def receive(self, message: ChooseRoute | _Due) -> None:
        if isinstance(message, _Due):
            await self._context.report(message.routed)
        elif message.try_signals:
            self.spawn(self._try_signals_first, message.opened)
        elif len(message.opened.options) == 1:
            opened = message.opened
            await self._in_turn(Routed(opened.task, opened.session, opened.options[0]))
        else:
            self.spawn(self._choose, message.opened)

    async def _try_signals_first(self, opened: SessionOpened) -> None:
        await self._context.submit(await self._trials.of_task(opened.task))
        await self._choose(opened)

    async def _choose(self, opened: SessionOpened) -> None:
        world = self._context.world
        seed = world.settings.routing.seed
        drawn = (
            int(world.random() * 2**32) if seed is None else zlib.crc32(f"{seed} {opened.session}".encode())
        )
        await self._in_turn(await self._context.read_state(partial(choose, name=opened.session, seed=drawn)))

    async def _in_turn(self, routed: Routed) -> None:
        world, route = self._context.world, routed.route
        if world.credentials.shares_a_login(world.adapter(route.cli).profile, route):
            start = max(world.now(), self._next_start.get(route.provider, 0))
            self._next_start[route.provider] = start + STAGGER_SECONDS
            self.send_after(max(0, start - world.now()), _Due(routed))
        else:
            await self._context.report(routed)


class SignalTrials:
    """Tries a task's signals on the target before it gets an agent. One that holds there can prove nothing."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._locks: dict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._latest: dict[str, tuple[str, _Result]] = {}
        """By command, with the commit that it ran on."""

    async def of_task(self, name: str) -> SignalsTried:
        # A run without signals never loads these.
        from bernstein.gates.signals import is_a_gates_command, plainly_holding, quoted

        context, redact = self._context, self._context.world.redact
        task, is_named, gates, branch = await context.read_run(
            lambda run: (run.tasks[name].spec, is_named_at_start(run.tasks[name]), run.gates, run.branch)
        )
        ahead = await context.read_run(lambda run: list(unlanded_base(run, run.tasks[name]).values()))
        tip = await context.world.repository.resolve(f"refs/heads/{branch}")
        if (commit := tip and await with_unlanded(context, tip, ahead)) is None:  # Its session will say why.
            return SignalsTried(name, "")
        commands = [it for it in commands_of(task) if not is_a_gates_command(it, gates)]
        results = await self._run_all(commands, commit)
        holding = [quoted(redact(it)) for it in results if results[it] == "passes"]
        if not is_named:
            holding += map(redact, await plainly_holding(task, gates, Checkout(context, commit)))
        failing = tuple(redact(it) for it in results if results[it] == "fails")
        return SignalsTried(name, commit, failing, tuple(holding))

    async def _run_all(self, commands: Sequence[str], commit: str) -> dict[str, _Result]:
        results: dict[str, _Result] = {}
        left: float = TRIAL_SECONDS
        for command in commands:
            async with self._locks[command]:
                at, result = self._latest.get(command, ("", "fails"))
                # Only a failure buys anything, so no other answer is worth waiting for twice.
                if result == "fails" and at != commit:
                    result, seconds = await self._run(command, commit, left)
                    if result != "unknown" or left == TRIAL_SECONDS:
                        self._latest[command] = commit, result
                    left -= seconds
            results[command] = result
            if left <= 0:
                break
        return results

    async def _run(self, command: str, commit: str, limit: float) -> tuple[_Result, float]:
        """The limit leaves out installing the commit's packages, which the agent would wait for as well."""
        from bernstein.gates.command import found_no_tests, why_it_could_not_run
        from bernstein.gates.shell import needs_missing_tests

        with Checkout(self._context, commit) as tree:
            try:
                await tree.workspace()
            except SetupFailed:
                return "unknown", limit
            began = anyio.current_time()
            ran = await tree.shell(command, timeout=limit)
        if ran.exit_code is None:
            return "unknown", limit
        seconds = anyio.current_time() - began
        if ran.exit_code == 0:
            return "passes", seconds
        # A script or a test that is not there yet would be the author's to write.
        cannot_run = (
            why_it_could_not_run(GateSpec(name="signal", command=command), ran)
            or found_no_tests(command, ran)
            or needs_missing_tests(command, await tree.paths())
        )
        return "unknown" if cannot_run else "fails", seconds
