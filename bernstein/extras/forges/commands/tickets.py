"""`from-ticket`."""

import shlex
import sys
from collections.abc import AsyncIterator
from typing import Unpack

import click

from bernstein.api.orchestrator import Options, Orchestrator
from bernstein.cli.common import in_repository, json_option
from bernstein.cli.foreground import OutputMode
from bernstein.cli.text import say
from bernstein.errors import InputError
from bernstein.extras.forges.commands.common import (
    Output,
    agent_options,
    forge_session_for,
    interval_option,
    output,
    pull_options,
    show,
)
from bernstein.extras.forges.delivery import issues, tickets
from bernstein.extras.forges.delivery.pulls import PullOptions
from bernstein.extras.forges.delivery.session import ForgeSession, StageResult
from bernstein.extras.forges.delivery.ticket_lists import combined
from bernstein.plan.model import Plan


@click.command("from-ticket")
@click.argument("url")
@click.option("--dry-run", is_flag=True, help="Print the goal. Start no agent.")
@click.option("--run", "run", is_flag=True, help="Run the plan at once, and report on the ticket.")
@click.option("--no-comment", is_flag=True, help="With --run, post nothing on the ticket.")
@click.option("--merge", type=click.Choice(["direct", "pr"]), help="With --run, `pr` opens a pull request.")
@click.option(
    "--pr", "staged", is_flag=True, help="Do the next stage: post the plan, run it once approved, follow up."
)
@click.option("--watch", is_flag=True, help="With --pr, go on until the pull request is merged or closed.")
@interval_option
@pull_options
@click.option("--fresh", is_flag=True, help="Plan it anew.")
@agent_options
@json_option
def from_ticket(
    url: str,
    dry_run: bool,
    run: bool,
    no_comment: bool,
    staged: bool,
    watch: bool,
    interval: float | None,
    base: str | None,
    labels: tuple[str, ...],
    fresh: bool,
    non_interactive: bool,
    as_json: bool,
    **options: Unpack[Options],
) -> None:
    """Have an agent plan the ticket at URL, or each open ticket of the filter, view or project there.

    It reads GitHub, GitLab, Gitea, Jira, Linear, Asana, ClickUp, Plane and ServiceNow.

    By itself it shows the plan, and posts nothing. With --pr, the plan is posted on the issue and runs once someone
    with write access approves it; a draft is opened, and review comments become follow-up commits.
    """
    if dry_run + run + staged > 1:
        raise InputError("Give only one of --dry-run, --run and --pr.")
    wanted = PullOptions(base=base, labels=labels)

    async def work(orchestrator: Orchestrator) -> int:
        async with forge_session_for(
            orchestrator, OutputMode(non_interactive, advice=not staged), options
        ) as session:
            opens = staged or (run and session.settings.merge_strategy == "pr")
            _check_needs(
                ("--no-comment", no_comment, "--run", run),
                ("--merge", options.get("merge"), "--run", run),
                ("--watch", watch, "--pr", staged),
                ("--interval", interval is not None, "--watch", watch),
                ("--base" if base else "--label", base or labels, "--pr, or --run --merge pr", opens),
            )
            if staged:
                return await _stages(session, out, url, wanted, fresh, watch, interval)
            chosen = await tickets.select(session, url)
            if run:
                outcome = await tickets.run_tickets(
                    session, chosen, wanted, fresh=fresh, comment=not no_comment
                )
                out.outcome(outcome)
                return outcome.exit_code
            plans = {} if dry_run else await tickets.plans_for(session, chosen, fresh=fresh)
            for ticket in chosen.tickets:
                goal, plan = tickets.goal_of(session, ticket), plans.get(ticket)
                if dry_run:
                    say(goal)
                out.data({"goal": goal, "plan": plan and plan.source})
            if plans:
                _show(combined(plans)[0] if chosen.is_list else next(iter(plans.values())), session, url)
            return 0 if dry_run or len(plans) == len(chosen.tickets) else 3

    with output(as_json) as out:
        sys.exit(in_repository(work))


def _check_needs(*rules: tuple[str, object, str, bool]) -> None:
    for flag, is_given, needs, has_it in rules:
        if is_given and not has_it:
            raise InputError(f"{flag} needs {needs}.")


async def _stages(
    session: ForgeSession,
    out: Output,
    url: str,
    wanted: PullOptions,
    fresh: bool,
    watch: bool,
    interval: float | None,
) -> int:
    number = await issues.issue_number(session, url)

    async def look() -> AsyncIterator[StageResult]:
        nonlocal fresh
        outcome, fresh = await issues.advance(session, number, wanted, fresh=fresh), False
        yield outcome

    return await show(look, out, watch=watch, interval=interval)


def _show(plan: Plan, session: ForgeSession, url: str) -> None:
    from bernstein.cli.plan import draw_plan

    say(f"\n{draw_plan(plan, session.settings.max_agents)}\n")
    if commands := tickets.commands_of(plan):
        say("It checks its work with these shell commands, which an agent wrote from the ticket's text:")
        say("".join(f"  {line}\n" for command in commands for line in command.splitlines()))
    say("Next:")
    if plan.source:
        say(f"  bernstein run {shlex.quote(plan.source)}  # once you have read it")
    without = "without those commands, " if commands else ""
    which = "the" if plan.source else "each"
    say(f"  bernstein from-ticket {shlex.quote(url)} --run  # {without}with a report on {which} ticket")
