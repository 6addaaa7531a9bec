"""What has been spent in a repository, and on what."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import fsum

from bernstein.adapters.registry import Registry
from bernstein.config.model import Settings
from bernstein.core.routing import same_model
from bernstein.errors import BernsteinError, InputError
from bernstein.journal import costs
from bernstein.journal.costs import Charge as Charge
from bernstein.runtime.prices import price, rates
from bernstein.runtime.project import Project


def day_of(charge: Charge) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(charge.at))


GROUPINGS: dict[str, Callable[[Charge], str]] = {
    "run": lambda charge: charge.run or "(no run)",
    "task": lambda charge: charge.task or ("(goal checks)" if charge.purpose == "goal" else "(planning)"),
    "role": lambda charge: charge.role,
    "model": lambda charge: f"{charge.cli}/{charge.model}" if charge.model else charge.cli,
    "day": day_of,
}


@dataclass(frozen=True)
class Total:
    """The sum of some charges."""

    name: str
    sessions: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost_usd: float | None
    """Of the sessions that have a price. None if there are sessions and none has."""
    unpriced: int
    """Sessions whose cost is unknown."""


@dataclass(frozen=True)
class Saving:
    """A guess at what the same tasks would have cost on the strongest model, had it solved each at once."""

    against: tuple[str, ...]
    tasks: int
    tasks_left_out: int
    """Those with no price or no token counts to compare."""
    spent_usd: float
    baseline_usd: float
    saved_usd: float
    estimate: bool = True


def total(charges: Sequence[Charge], name: str = "total") -> Total:
    known = [charge.cost_usd for charge in charges if charge.cost_usd is not None]
    return Total(
        name,
        len(charges),
        sum(charge.input_tokens for charge in charges),
        sum(charge.output_tokens for charge in charges),
        sum(charge.cache_read_tokens for charge in charges),
        sum(charge.cache_write_tokens for charge in charges),
        round(fsum(known), 9) if known or not charges else None,
        len(charges) - len(known),
    )


def breakdown(charges: Iterable[Charge], by: str) -> list[Total]:
    """Runs and days oldest first, and the rest dearest first."""
    groups = defaultdict(list)
    for charge in charges:
        groups[GROUPINGS[by](charge)].append(charge)
    totals = [total(group, name) for name, group in groups.items()]
    return totals if by in ("run", "day") else sorted(totals, key=lambda it: -(it.cost_usd or 0))


class Ledger:
    def __init__(self, project: Project) -> None:
        self._project = project

    def charges(self, *, run: str | None = None, since: float = 0) -> list[Charge]:
        """Oldest first. `run` is an id, the start of one, or `latest`."""
        found = _with_planners_in_their_runs(costs.charges(self._project.disk))
        wanted = self._run_named(run, found) if run else None
        return [it for it in found if it.at >= since and wanted in (None, it.run)]

    def saving(self, charges: Iterable[Charge], against: str | None = None) -> Saving | None:
        """None if no task can be compared. `against` replaces each agent's strongest model."""
        settings = self._settings()
        if against and rates(against, settings.prices, time.time()) is None:
            raise InputError(f"No price is known for {against!r}. Add one under `prices` in bernstein.yaml.")
        tasks = defaultdict(list)
        for charge in charges:
            if charge.purpose == "work":
                tasks[charge.run, charge.task].append(charge)
        clis = {sessions[-1].cli for sessions in tasks.values()}
        strongest = {cli: against or _strongest(settings, cli) for cli in clis}
        models, spent, baseline = set(), [], []
        for sessions in tasks.values():
            model, paid = strongest[sessions[-1].cli], total(sessions)
            if model and not paid.unpriced and (other := _cost_on(model, sessions, settings)) is not None:
                models.add(model)
                spent.append(paid.cost_usd or 0)
                baseline.append(other)
        if not spent:
            return None
        sums = (round(it, 9) for it in (fsum(spent), fsum(baseline), fsum(baseline) - fsum(spent)))
        return Saving(tuple(sorted(models)), len(spent), len(tasks) - len(spent), *sums)  # type: ignore[arg-type]

    def _settings(self) -> Settings:
        try:
            return self._project.config().settings
        except InputError:  # A mistake in today's settings should not hide yesterday's bill.
            run = self._project.state().run
            return run.settings if run else Settings()

    def _run_named(self, name: str, charges: Sequence[Charge]) -> str:
        if name == "latest":
            return self._project.latest_run().id
        latest = self._project.state().run
        runs = {charge.run for charge in charges} | ({latest.id} if latest else set())
        matches = [name] if name in runs else [run for run in runs if name in run]
        if len(matches) != 1:
            trouble = "More than one run fits" if matches else "The ledger has no run"
            raise InputError(f"{trouble} {name!r}. `bernstein cost --by run` lists them.")
        return matches[0]


def _with_planners_in_their_runs(charges: list[Charge]) -> list[Charge]:
    """A planner is paid before its run has an id."""
    waiting: list[int] = []
    runs = set()
    for index, charge in enumerate(charges):
        if not charge.run:
            waiting = [it for it in waiting if charges[it].session == charge.session] + [index]
        elif charge.run not in runs:
            runs.add(charge.run)
            if waiting and (plan := charges[waiting[-1]].plan) and (charge.plan or "").endswith(plan):
                while waiting:
                    planner = waiting.pop()
                    charges[planner] = replace(charges[planner], run=charge.run)
    return charges


def _strongest(settings: Settings, cli: str) -> str | None:
    if settings.routing.candidates:
        return settings.routing.candidates[-1].model
    try:
        return next(reversed(Registry(settings).get(cli).profile.tiers), None)
    except BernsteinError:  # The agent has since been removed.
        return None


def _cost_on(model: str, sessions: Sequence[Charge], settings: Settings) -> float | None:
    """What that model did on the task stands. Of the others' attempts, it is charged for the last alone."""
    parts = []
    for charge in sessions:
        if same_model(model, charge.model):
            parts.append(charge.cost_usd)
        elif charge.attempt == sessions[-1].attempt and (charge.cost_usd or charge.usage.tokens):
            parts.append(price(model, charge.usage, settings.prices, charge.at))
    return None if None in parts else fsum(filter(None, parts))
