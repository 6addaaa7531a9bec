"""Turns stages of steps into a flat list of tasks: gives out ids and resolves dependencies."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

from bernstein.config.reader.problems import Problems, quote
from bernstein.config.reader.suggest import Suggester
from bernstein.plan import graph
from bernstein.plan.ids import normal_name
from bernstein.plan.model import HERE, Task
from bernstein.plan.steps import Reference, Stage, Step, build_task, name_steps

MAX_TASKS = 50_000


def link(stages: Sequence[Stage], problems: Problems, here: str = HERE) -> tuple[Task, ...]:
    """`here` is the repository of a step that names none."""
    steps = [step for stage in stages for step in stage.steps]
    if len(steps) > MAX_TASKS:
        cause = f"The plan has {len(steps):,} steps, and the limit is {MAX_TASKS:,}."
        raise problems.fatal(None, cause, "Split it.")
    name_steps(steps)
    linker = _Linker(stages, problems)
    needs = linker.dependencies()
    linker.add_repositories(needs, here)
    for cycle in graph.cycles(needs):
        problems.error(linker.steps[cycle[0]].line, *graph.describe_cycle(cycle))
    tasks = [build_task(step, problems) for step in steps]
    problems.raise_errors()
    # Validation would give each task its own copy of a stage's shared tuple.
    return tuple(
        task.model_copy(update={"depends_on": needs[task.id]}) if needs[task.id] else task for task in tasks
    )


class _Linker:
    def __init__(self, stages: Sequence[Stage], problems: Problems) -> None:
        self._problems = problems
        self._all_stages = stages
        self._stages: dict[str, Stage] = {}
        self.steps: dict[str, Step] = {}
        self._outcome: dict[str, tuple[str, ...]] = {}
        """The tasks that must land for each stage to be over."""
        self._edges = 0
        for stage in stages:
            if stage.name and (first := self._stages.setdefault(stage.name, stage)) is not stage:
                cause = f"The stage {quote(stage.name)} is already on line {first.line}."
                problems.error(stage.line, cause, "Rename one.")
            for step in stage.steps:
                if (earlier := self.steps.setdefault(step.fields["id"], step)) is not step:
                    cause = f"The id {quote(step.fields['id'])} is already used on line {earlier.line}."
                    problems.error(step.line, cause, "Give each step its own `id`.")
        for name, cause in graph.differing_in_case(self.steps):
            problems.error(self.steps[name].line, cause, "Rename one.")
        self._suggester = Suggester([*self.steps, *self._stages], "Add it, or remove the dependency.")

    def dependencies(self) -> dict[str, tuple[str, ...]]:
        looped = self._settle_stages()
        needs: dict[str, tuple[str, ...]] = {}
        for stage in self._all_stages:
            shared = self._resolve(stage.name, stage.needs, stages_first=True)
            if stage.name in looped:
                shared = ()  # Reported once for the stages, not again for their steps.
            combined: dict[tuple[tuple[str, ...], int], tuple[str, ...]] = {((), id(())): shared}
            for step in stage.steps:
                name = step.fields["id"]
                key = tuple(written for written, _ in step.needs), id(step.after)
                if key not in combined:
                    own = self._resolve(name, [*step.needs, *step.after], stages_first=False)
                    combined[key] = tuple(dict.fromkeys(shared + own)) if shared else own
                needs.setdefault(name, combined[key])
                self._count(len(combined[key]), step.line)
        return needs

    def add_repositories(self, needs: dict[str, tuple[str, ...]], here: str) -> None:
        """`depends_on_repo` stands for all that repository's steps, unless the step waits for some of them."""
        waiters = {name: it for name, it in self.steps.items() if "depends_on_repo" in it.fields}
        repos = {name: it.fields.get("repo", here) for name, it in self.steps.items()} if waiters else {}
        for name, step in waiters.items():
            repo = step.fields["depends_on_repo"]
            if repo != repos[name] and all(repos[it] != repo for it in needs[name]):
                needs[name] += tuple(it for it in repos if repos[it] == repo)
                self._count(len(needs[name]), step.line)

    def _settle_stages(self) -> set[str]:
        """Works out what each stage stands for, and returns the stages that are in cycles."""
        needs = {
            name: tuple(part for written, _ in stage.needs for part in self._split(written))
            for name, stage in self._stages.items()
        }
        cycles = graph.cycles(needs)
        for cycle in cycles:
            self._problems.error(self._stages[cycle[0]].line, *graph.describe_cycle(cycle))
        for name, stage in self._stages.items():
            self._outcome[name] = tuple(dict.fromkeys(step.fields["id"] for step in stage.steps))
        for name in graph.ordered(needs):
            if not (stage := self._stages[name]).steps:
                # An empty stage still orders what comes before and after it.
                self._outcome[name] = self._resolve(name, stage.needs, stages_first=True)
                self._count(len(self._outcome[name]), stage.line)
        return set(chain.from_iterable(cycles))

    def _count(self, edges: int, line: int) -> None:
        self._edges += edges
        if self._edges > graph.MAX_EDGES:
            raise self._problems.fatal(line, *graph.TOO_MANY_EDGES)

    def _resolve(self, waiter: str, needs: Sequence[Reference], *, stages_first: bool) -> tuple[str, ...]:
        found: dict[str, tuple[str, ...]] = {}
        for written, line in needs:
            for name in self._split(written):
                if name in self._stages and (stages_first or name not in self.steps):
                    found[name] = self._outcome[name]
                elif name in self.steps:
                    found[name] = (name,)
                elif len(titled := self._by_title.get(name, ())) == 1:
                    found[name] = tuple(titled)
                elif titled:
                    cause = f"{len(titled)} steps have the title {quote(name)}."
                    self._problems.error(
                        line, cause, "Give the one that is meant an `id`, and depend on that."
                    )
                else:
                    self._problems.error(
                        line, graph.describe_unknown(waiter, name), self._suggester.fix(name)
                    )
        if len(found) == 1:
            return found.popitem()[1]
        return tuple(dict.fromkeys(chain.from_iterable(found.values())))

    def _split(self, name: str) -> list[str]:
        """`a, b` is two names, unless something is called just that."""
        if "," not in name or name in self.steps or name in self._stages or name in self._by_title:
            return [name]
        return [part.strip() for part in name.split(",") if part.strip()]

    @cached_property
    def _by_title(self) -> dict[str, list[str]]:
        titled: dict[str, list[str]] = {}
        for name, step in self.steps.items():
            titled.setdefault(normal_name(step.fields["title"]), []).append(name)
        return titled
