"""Finding the gates that a change brings with it."""

from dataclasses import dataclass
from functools import partial

from bernstein.config.model import GateSpec
from bernstein.core.verdicts import Diff
from bernstein.environments.contract import SetupFailed
from bernstein.gates.detect import find_gates, may_bring_gates
from bernstein.runtime.context import Context
from bernstein.runtime.workspaces import Checkout, find_program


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
