"""Running the trials of an experiment that its results file does not hold yet."""

from collections.abc import Mapping
from typing import Protocol

import anyio

from bernstein.errors import BernsteinError
from bernstein.extras.measure.evaluation.cases import Case
from bernstein.extras.measure.evaluation.experiments import Experiment
from bernstein.extras.measure.evaluation.results import Results, ResultsFile, Trial
from bernstein.extras.measure.evaluation.trials import Runner, Unscored
from bernstein.testing import throwaway


class Listener(Protocol):
    def scored(self, trial: Trial) -> None: ...
    def unscored(self, case: str, reason: str) -> None: ...
    def warned(self, message: str) -> None: ...


def to_do(experiment: Experiment, results: Results) -> list[list[tuple[Case, int]]]:
    """Chains that may run side by side. Trials that share lessons are one chain for each repeat."""
    rounds = [[it for it in each if (it[0].id, it[1]) not in results.ended] for each in experiment.rounds()]
    chains = rounds if experiment.suite.share_lessons else [[it] for each in rounds for it in each]
    return list(filter(None, chains))


async def evaluate(
    experiment: Experiment,
    results_file: ResultsFile,
    listener: Listener,
    environment: Mapping[str, str] | None = None,
) -> str | None:
    """Returns why it stopped early. Each trial is on disk as it ends, and one that is cancelled can go on later."""
    runner = Runner(experiment, results_file, throwaway.variables(environment), listener.warned)
    chains = iter(to_do(experiment, results_file.results))
    halts: list[str] = []
    errors: list[BernsteinError] = []

    async def work() -> None:
        for case, repeat in (it for chain in chains for it in chain):
            spent = sum(it.spent for it in results_file.results.trials)
            left = round(experiment.budget - spent, 6) if experiment.budget else None
            if left is not None and left <= 0:
                halts.append("the budget is spent")
            if halts or errors:
                return
            try:
                listener.scored(trial := await runner.run(case, repeat, left))
                if experiment.budget and trial.cost_usd is None:
                    halts.append("the agent did not say what it cost, so the budget cannot be counted")
            except Unscored as why:
                listener.unscored(case.id, str(why))
                halts.extend([str(why)] * why.halts)
            except BernsteinError as error:  # The trials beside it are paid for, so they may finish.
                errors.append(error)

    async with anyio.create_task_group() as group:
        for _ in range(experiment.jobs):
            group.start_soon(work)
    if errors:
        raise errors[0]
    return halts[0] if halts else None
