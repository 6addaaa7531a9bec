"""Which plan `run` runs: a file, a goal's, or the backlog."""

import signal
import sys
from dataclasses import dataclass
from functools import partial

import click

from bernstein.api.orchestrator import Options, Orchestrator
from bernstein.cli.common import in_repository
from bernstein.cli.foreground import OutputMode
from bernstein.cli.summary import estimate
from bernstein.cli.text import money, say
from bernstein.errors import InputError
from bernstein.extension import extensions
from bernstein.plan.load import load_plan
from bernstein.plan.model import Plan, Task


@dataclass(frozen=True)
class Choice:
    file: str | None
    goal: str | None
    target: str | None
    fresh: bool
    options: Options
    ask: bool
    may_plan: bool


def choose_plan(choice: Choice, mode: OutputMode) -> Plan | None:
    """None if the user chose to quit."""
    if choice.file and choice.goal is not None:
        raise InputError("Give either a plan or a goal, not both.")
    if choice.file:
        return load_plan(choice.file)
    # Until a run has started, SIGTERM unwinds as Ctrl-C does, which ends the planner.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    plan, is_new = in_repository(partial(_from_goal, choice, mode.json_status))
    if not (is_new and choice.ask and mode.has_terminal and sys.stdin.isatty()):
        return plan
    return _confirm(choice, plan, mode.json_status)


async def _from_goal(choice: Choice, error: bool, orchestrator: Orchestrator) -> tuple[Plan, bool]:
    """The plan, and whether the user has yet to see it run."""
    goal = choice.goal if choice.goal is not None else orchestrator.settings.goal
    if goal is None:
        return Plan(name="The backlog", tasks=()), False
    if saved := orchestrator.saved_plan(goal, fresh=choice.fresh):
        say(f"This goal is already planned in {saved.source}. --fresh plans it anew.", error=error)
        preview = await orchestrator.preview(
            saved, target=choice.target, fresh=choice.fresh, **choice.options
        )
        if preview.resumes or not choice.may_plan:
            return saved, False
        plan = saved
    elif not choice.may_plan:
        say(
            "A dry run does not pay for a plan, so the goal stands as one task. --plan-only makes the plan.",
            error=error,
        )
        return Plan(name="The goal", tasks=(Task(id="goal", title=" ".join(goal.split())),)), False
    else:
        for extension in extensions():
            await extension.before_planning(orchestrator, choice.options, choice.target)
        say("Planning. An agent is reading the repository, and will change nothing.", error=error)
        plan = await orchestrator.plan(goal, target=choice.target, fresh=choice.fresh, **choice.options)
        say(
            f"The plan is in {plan.source}. Planning cost {money(orchestrator.history.planning_cost())}.",
            error=error,
        )
    await _show(choice, plan, error, orchestrator)
    return plan, True


async def _show(choice: Choice, plan: Plan, error: bool, orchestrator: Orchestrator) -> None:
    from bernstein.cli.plan_graph import draw_plan

    preview = await orchestrator.preview(plan, target=choice.target, fresh=choice.fresh, **choice.options)
    say(f"\n{draw_plan(plan, preview.max_agents)}\n{estimate(preview)}\n", error=error)


def _confirm(choice: Choice, plan: Plan, error: bool) -> Plan | None:
    assert plan.source
    source, usable = plan.source, True
    while True:
        answers = ["run", "edit", "quit"] if usable else ["edit", "quit"]
        question = " / ".join(f"[{word[0]}]{word[1:]}" for word in answers)
        try:
            typed = click.prompt(question, default=answers[0], err=error).strip().lower()
        except click.Abort:
            raise KeyboardInterrupt from None
        match next((word for word in answers if word.startswith(typed)), None):
            case "run":
                return plan
            case "quit":
                say(f"Nothing was run. The same command takes up the plan in {source} again.", error=error)
                return None
            case "edit":
                click.edit(filename=source)
                try:
                    plan, usable = load_plan(source), True
                    in_repository(partial(_show, choice, plan, error))
                except InputError as problems:
                    say(str(problems), error=True)
                    usable = False
