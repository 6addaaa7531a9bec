"""`run`, `resume`, `stop`, `undo` and `check`, and the hidden `host`."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack, cast

import anyio
import click

from bernstein.api.client import NoLiveRun
from bernstein.api.orchestrator import Options, Orchestrator
from bernstein.api.progress import AddedTasks
from bernstein.api.types import NO_TASKS_YET, AlreadyRunning, GateResult, GateStatus, Run, RunRequest, command
from bernstein.cli.common import (
    FIRST_REPOSITORY,
    format_option,
    given_flags,
    in_repository,
    is_in_repository,
    json_option,
    pass_orchestrator,
    pass_runs_orchestrator,
    run_flag,
    with_options,
)
from bernstein.cli.foreground import (
    OutputMode,
    RunCommand,
    carry_out,
    command_for,
    follow_run,
    output_options,
)
from bernstein.cli.summary import estimate, headline, show_dry_run
from bernstein.cli.text import money, one_line, say, say_json, warn
from bernstein.config.model import GateSpec
from bernstein.errors import InputError
from bernstein.extension import extensions
from bernstein.plan.load import load_plan
from bernstein.plan.model import Plan, Task
from bernstein.text import listed

_run_options = with_options(
    *(run_flag(name) for name in Options.__annotations__ if name != "deterministic"),
    click.option("--detach", is_flag=True, help="Go on in the background. Watch with `bernstein live`."),
    click.option(
        "--serve", is_flag=True, help="Also serve the API and dashboard, and stay up for more tasks."
    ),
)


@click.command()
@click.argument("plan", required=False, type=click.Path())
@format_option
@click.option("-g", "--goal", metavar="TEXT", help="Have an agent plan this first.")
@_run_options
@click.option("--target", metavar="BRANCH", help="Land here, and not on the branch that is checked out.")
@click.option("--fresh", is_flag=True, help="Redo tasks that have landed, and plan a goal anew.")
@click.option("--join", is_flag=True, help="If a run is live, add this to it and wait for these tasks.")
@run_flag("deterministic")
@click.option("--dry-run", is_flag=True, help="Check everything and show what would run. Start no agent.")
@click.option("--plan-only", is_flag=True, help="Stop once the plan is made and shown.")
@click.option("-y", "--yes", is_flag=True, help="Run a goal's plan without asking.")
@output_options
def run(
    plan: str | None,
    format: str | None,
    goal: str | None,
    target: str | None,
    fresh: bool,
    join: bool,
    dry_run: bool,
    plan_only: bool,
    yes: bool,
    detach: bool,
    serve: bool,
    non_interactive: bool,
    json_status: bool,
    **options: Unpack[Options],
) -> None:
    """Run PLAN, a YAML plan or a task list, and land what passes.

    Without PLAN, it runs --goal, the goal in bernstein.yaml, or the tasks in .sdd/backlog/open/. The same
    command after an interruption resumes the run. Exit codes: 0 every task landed, 1 could not start,
    2 bad input, 3 some tasks did not land, 130 interrupted.
    """
    if format and not plan:
        raise InputError("--format is for a plan's file, so name one.")
    if plan and goal is not None:
        raise InputError("Give either a plan or a goal, not both.")
    mode = OutputMode(non_interactive, json_status)
    planning = _Planning(goal, target, fresh, options, mode, may_plan=not dry_run)
    chosen = load_plan(plan, format=format) if plan else None
    home = "."
    if chosen and chosen.repos and not is_in_repository():
        chosen, home = _from_outside(chosen, leave_link=not (dry_run or plan_only))
    if join:
        if serve or (plan_only and not plan):
            raise InputError(f"--join cannot go with {'--serve' if serve else '--plan-only for a goal'}.")
        joining = partial(_join, planning, chosen, only_check=dry_run or plan_only, wait=not detach)
        if (code := in_repository(joining, home)) is not None:
            sys.exit(code)
    with _offering_to_join(bool(plan or goal) and not serve):
        chosen = chosen or planning.choose(ask=not (yes or plan_only))
    if chosen is None:
        return
    if dry_run or plan_only:
        preview = in_repository(lambda it: it.preview(chosen, target=target, fresh=fresh, **options), home)
        show_dry_run(preview, error=json_status)
        if json_status:
            say_json(preview)
    elif detach:
        if plan and not Path(plan).is_file():
            raise InputError(
                "A detached run reads its plan again, so it cannot come from a pipe. Save it to a file."
            )
        sys.exit(in_repository(partial(_detach, source=chosen.source, json_status=json_status), home))
    else:
        start = partial(
            Orchestrator.start, plan=chosen, target=target, fresh=fresh, stay_open=serve, **options
        )
        with _offering_to_join(bool(plan or goal) and not (serve or chosen.repos)):
            code = in_repository(
                lambda it: carry_out(RunCommand(it, start, mode, options, chosen, target, fresh, serve)), home
            )
        sys.exit(code)


def _from_outside(plan: Plan, *, leave_link: bool) -> tuple[Plan, str]:
    """In a folder that is no repository, the plan's first one that has tasks stands for it."""
    from bernstein.cli.plan import located

    plan, link = located(plan), Path(FIRST_REPOSITORY)
    home = next(it.path for it in plan.repos if any(task.repo == it.name for task in plan.tasks))
    if leave_link:
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(home)
    return plan, home


@contextmanager
def _offering_to_join(could_join: bool) -> Iterator[None]:
    context = click.get_current_context()
    try:
        yield
    except* AlreadyRunning as group:
        (error, *_), plan = group.exceptions, context.params["plan"]
        flags = [*given_flags("join", "non_interactive"), "--join"]
        offer = f" To add this to it: {command('run', *filter(None, [plan]), flags=flags)}"
        raise AlreadyRunning(f"{error}{offer if could_join else ''}") from None


async def _join(
    asked: "_Planning", plan: Plan | None, orchestrator: Orchestrator, *, only_check: bool, wait: bool
) -> int | None:
    """None if no run is live. A goal that has no plan yet is planned by the live run."""
    from bernstein.cli.added import follow_added

    if not orchestrator.is_live:
        return None
    goal = None if plan else asked.goal if asked.goal is not None else orchestrator.settings.goal
    if not plan and goal is None:
        raise InputError("Give a plan or a goal to join with. The live run takes the backlog by itself.")
    plan = plan or orchestrator.saved_plan(goal or "", fresh=asked.fresh)
    if not plan and (asked.options.get("cli") or asked.options.get("model")):
        raise InputError("A goal that joins a run gets that run's agents, so leave out --cli and --model.")
    mode, target, fresh = asked.mode, asked.target, asked.fresh
    try:
        if only_check or not plan:
            stand_in = plan or Plan(name="The goal", tasks=())
            names = await orchestrator.check_join(stand_in, target=target, fresh=fresh, **asked.options)
            if only_check:
                run = orchestrator.history.latest_run().id
                what = f", adding {listed(names, 30) or 'no task'}" if plan else ""
                say(one_line(f"{stand_in.name} would join run {run}{what}."), error=mode.json_status)
                if mode.json_status:
                    say_json({"joins": run, "tasks": names})
                return 0
        if plan:
            warn(plan.warnings)
            added = await orchestrator.join(plan, target=target, fresh=fresh, **asked.options)
        else:
            sent, run = await orchestrator.goals.send(goal or ""), orchestrator.history.latest_run().id
            added = AddedTasks([], run, f"{run}/{sent.id}")
    except NoLiveRun:  # It has ended meanwhile.
        return None
    what = f"with {listed(added.ids)}" if plan else "which plans the goal first"
    say(one_line(f"Joined run {added.run}, {what}."), error=mode.json_status)
    return await follow_added(orchestrator, added, mode, wait=wait)


@dataclass(frozen=True)
class _Planning:
    """Finds the plan for a `run` that names no file: a goal's, or else the backlog."""

    goal: str | None
    target: str | None
    fresh: bool
    options: Options
    mode: OutputMode
    may_plan: bool

    def choose(self, *, ask: bool) -> Plan | None:
        """None if the user chose to quit."""
        # Until a run has started, SIGTERM unwinds as Ctrl-C does, which ends the planner.
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
        plan, is_new = in_repository(self._from_goal)
        return (
            self._confirm(plan) if is_new and ask and self.mode.has_terminal and sys.stdin.isatty() else plan
        )

    async def _from_goal(self, orchestrator: Orchestrator) -> tuple[Plan, bool]:
        """The plan, and whether the user has yet to see it run."""
        goal = self.goal if self.goal is not None else orchestrator.settings.goal
        if goal is None:
            return Plan(name="The backlog", tasks=()), False
        if plan := orchestrator.saved_plan(goal, fresh=self.fresh):
            self._say(f"This goal is already planned in {plan.source}. --fresh plans it anew.")
            preview = await orchestrator.preview(plan, target=self.target, fresh=self.fresh, **self.options)
            if preview.resumes or not self.may_plan:
                return plan, False
        elif not self.may_plan:
            self._say(
                "A dry run does not pay for a plan, so the goal stands as one task. --plan-only makes the plan."
            )
            return Plan(name="The goal", tasks=(Task(id="goal", title=" ".join(goal.split())),)), False
        else:
            for extension in extensions():
                await extension.before_planning(orchestrator, self.options, self.target)
            self._say("Planning. An agent is reading the repository, and will change nothing.")
            plan = await orchestrator.plan(goal, target=self.target, fresh=self.fresh, **self.options)
            planning = orchestrator.history.state().planning
            cost = planning[-1].usage.cost_usd if planning else None
            self._say(f"The plan is in {plan.source}. Planning cost {money(cost)}.")
        await self._show(plan, orchestrator)
        return plan, True

    async def _show(self, plan: Plan, orchestrator: Orchestrator) -> None:
        from bernstein.cli.plan import draw_plan

        preview = await orchestrator.preview(plan, target=self.target, fresh=self.fresh, **self.options)
        self._say(f"\n{draw_plan(plan, preview.max_agents)}\n{estimate(preview)}\n")

    def _say(self, text: str) -> None:
        say(text, error=self.mode.json_status)

    def _confirm(self, plan: Plan) -> Plan | None:
        assert plan.source
        source, usable = plan.source, True
        while True:
            answers = ["run", "edit", "quit"] if usable else ["edit", "quit"]
            question = " / ".join(f"[{word[0]}]{word[1:]}" for word in answers)
            try:
                typed = click.prompt(question, default=answers[0], err=self.mode.json_status).strip().lower()
            except click.Abort:
                raise KeyboardInterrupt from None
            match next((word for word in answers if word.startswith(typed)), None):
                case "run":
                    return plan
                case "quit":
                    self._say(f"Nothing was run. The same command takes up the plan in {source} again.")
                    return None
                case "edit":
                    click.edit(filename=source)
                    try:
                        plan, usable = load_plan(source), True
                        in_repository(partial(self._show, plan))
                    except InputError as problems:
                        say(str(problems), error=True)
                        usable = False


@click.command()
@_run_options
@output_options
@pass_runs_orchestrator
async def resume(
    orchestrator: Orchestrator,
    detach: bool,
    serve: bool,
    non_interactive: bool,
    json_status: bool,
    **options: Unpack[Options],
) -> int:
    """Take up the latest run: adopt its live agents, and go on with whatever had not landed."""
    if detach:
        return await _detach(orchestrator, None, json_status)
    latest, mode = orchestrator.latest_request(), OutputMode(non_interactive, json_status)
    begin = partial(Orchestrator.resume, stay_open=serve, **options)
    given = {name: value for name, value in options.items() if value is not None}
    flags = cast(Options, latest.overrides.model_dump() | given)
    return await carry_out(
        RunCommand(orchestrator, begin, mode, flags, latest.plan, latest.target, False, serve)
    )


async def _detach(orchestrator: Orchestrator, source: str | None, json_status: bool) -> int:
    """Run this command again in the background, and return once it is known to have started."""
    name, flags = click.get_current_context().command.name, given_flags("detach", "goal", "json_status")
    arguments = [name or "", "--non-interactive", *flags, *(["--", source] if source else [])]
    child, log = orchestrator.background.launch(arguments, Path.cwd())
    try:
        while child.poll() is None and not _has_begun(log):
            await anyio.sleep(0.02)
    except BaseException:
        child.terminate()
        raise
    if child.poll() in (1, 2):
        say(log.read_text(errors="replace").rstrip(), error=True)
        return child.returncode
    report = await orchestrator.status()
    warn(report.warnings)
    say(
        f"Run {report.run_id} goes on in the background (pid {child.pid}), and writes to {log}.",
        error=json_status,
    )
    say("Watch it with `bernstein live`, or end it with `bernstein stop`.", error=json_status)
    if json_status:
        say_json(report)
    return 0


def _has_begun(log: Path) -> bool:
    """Only a run's event lines begin with the time."""
    return any(line[:2].isdigit() and line[2:3] == b":" for line in log.read_bytes().splitlines())


@click.command(hidden=True)
@click.option("--again", is_flag=True, help="Resume the latest run, however it ended.")
@click.option("--like", metavar="RUN", help="Take this run's flags.")
@click.option("--target", metavar="BRANCH", help="Land here.")
@pass_orchestrator
async def host(orchestrator: Orchestrator, again: bool, like: str | None, target: str | None) -> int:
    """Run the work that another process is about to send, and end when it is done."""
    background, mode = orchestrator.background, OutputMode(non_interactive=True)
    request = await background.request_for(again=again, like=like, target=target)
    return await carry_out(command_for(orchestrator, request, lambda _: background.host(request), mode))


@click.command()
@click.option("--hard", "--force", is_flag=True, help="End the agents now. Their work is kept.")
@json_option
@pass_runs_orchestrator
async def stop(orchestrator: Orchestrator, hard: bool, as_json: bool) -> None:
    """Let the agents at work finish and land, start no more, and end the run. It can be resumed."""
    if not hard and sys.stderr.isatty():
        say("Waiting for the agents at work. `bernstein stop --hard` ends them now.", error=True)
    if await orchestrator.stop(hard=hard):
        report = await orchestrator.status()
        onward = " Go on with `bernstein resume`." if report.state == "stopped" else ""
        say(headline(report) + onward, error=as_json)
    else:
        say("No run is live.", error=as_json)
    if as_json:
        say_json(await orchestrator.status())


@click.command()
@click.argument("task", required=False)
@click.option("--story", metavar="NAME", help="Revert every task of this story, newest first.")
@output_options
@pass_orchestrator
async def undo(
    orchestrator: Orchestrator, task: str | None, story: str | None, non_interactive: bool, json_status: bool
) -> int:
    """Revert TASK. The revert lands like any change: only if the gates pass."""

    async def begin(_: Orchestrator) -> Run | None:
        if (run := await orchestrator.undo(task, story=story)) is None:
            say(
                "The revert is in the live run's merge queue. `bernstein status` shows it.", error=json_status
            )
        return run

    mode = OutputMode(non_interactive, json_status)
    if orchestrator.is_live:
        return await follow_run(orchestrator, begin, mode)
    latest = orchestrator.history.latest_run()
    request = RunRequest(NO_TASKS_YET, latest.overrides, latest.target)
    return await carry_out(replace(command_for(orchestrator, request, begin, mode), is_revert=True))


@click.command()
def check() -> None:
    """Run the gates on the files that are here, committed or not. Exit 3 if one fails.

    In your checkout they run on a copy, with its own packages, and change nothing of yours. In an agent's
    workspace they run in place, with its task's own commands.
    """
    from bernstein.api.check import check as run_gates

    results = anyio.run(run_gates, Path.cwd(), dict(os.environ), _show_gate)
    if not results:
        say("There is no gate to run. Set quality_gates.test_command in bernstein.yaml.")
    sys.exit(3 if any(result.blocks for result in results) else 0)


def _show_gate(spec: GateSpec, result: GateResult, log: Path | None) -> None:
    passed = result.status in (GateStatus.PASSED, GateStatus.SKIPPED)
    status = result.status.replace("_", " ") + ("" if passed or spec.required else " (optional)")
    say(one_line(f"{spec.name} {status}: {spec.command}"), colour="green" if passed else "red")
    if not passed:
        say(result.output.strip() or result.summary)
        say(f"All of its output is in {log}\n" if log else "")
