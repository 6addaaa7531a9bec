"""Pull requests for a run of several repositories: one in each, and each with links to the others."""

import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from bernstein.api.orchestrator import Options, Orchestrator
from bernstein.cli.foreground import OutputMode, RunCommand
from bernstein.cli.text import say
from bernstein.errors import BernsteinError
from bernstein.extras.forges.commands.common import forge_session_for
from bernstein.extras.forges.delivery.finished import finished_run
from bernstein.extras.forges.delivery.links import link_pulls
from bernstein.extras.forges.delivery.pulls import PullOptions, check_publishable
from bernstein.extras.forges.delivery.session import ForgeSession, StageResult
from bernstein.extras.forges.delivery.stories import deliver_all
from bernstein.extras.forges.publishing import publishing_of
from bernstein.extras.repos.run import named
from bernstein.plan.model import Plan
from bernstein.runtime.report import Report

if TYPE_CHECKING:
    from bernstein.extension import Proceed
    from bernstein.extras.repos.parts import Member
    from bernstein.extras.repos.runs import Repositories


def repositories_of(orchestrator: Orchestrator) -> "Repositories":
    return cast("Repositories", orchestrator.extension("repos"))


@contextlib.asynccontextmanager
async def opened(home: Orchestrator, roots: Mapping[str, Path]) -> AsyncIterator[dict[str, Orchestrator]]:
    async with contextlib.AsyncExitStack() as stack:
        yield {
            name: await stack.enter_async_context(Orchestrator(root, environment=home.environment))
            for name, root in roots.items()
        }


def with_commits(report: Report) -> dict[str, Path]:
    names = {task.repo for task in report.tasks if task.commit}
    return {it.name: Path(it.path) for it in report.repos if it.name in names}


@contextlib.asynccontextmanager
async def sessions_for(
    orchestrators: Mapping[str, Orchestrator], mode: OutputMode, options: Options
) -> AsyncIterator[dict[str, ForgeSession]]:
    async with contextlib.AsyncExitStack() as stack:
        yield {
            name: await stack.enter_async_context(forge_session_for(it, mode, options))
            for name, it in orchestrators.items()
        }


async def deliver_linked(
    sessions: Mapping[str, ForgeSession], report: Report, wanted: PullOptions, per: str | None = None
) -> list[StageResult]:
    """Nothing is pushed until every forge has accepted its token."""
    if report.state == "running":
        raise BernsteinError("The run is still live. Wait for its end, or use `bernstein stop`.")
    if not sessions:
        raise BernsteinError(f"Run {report.run_id} landed nothing. `bernstein status` says why.")
    # With every task landed, one repository may still fail its gates beside the others.
    has_other_cause = report.state != "succeeded" and not (report.reason or "").endswith("did not land")
    if has_other_cause or any(task.status != "closed" for task in report.tasks):
        wanted = replace(wanted, is_partial=True)
    outcomes: dict[str, list[StageResult]] = {}
    with contextlib.ExitStack() as locks:
        for name, session in sessions.items():
            with named(name):
                locks.enter_context(await publishing_of(session.orchestrator).lock_forge())
                await session.check_login()
        for name, session in sessions.items():
            try:
                run = await finished_run(session.orchestrator, report.run_id)
                outcomes[name] = await deliver_all(session, run, wanted, per)
            except BernsteinError as error:  # The others are still opened, and linked.
                if error.exit_code == 130:
                    raise
                outcomes[name] = [StageResult(f"error: {error}", error.exit_code)]
        await link_pulls(
            [(name, sessions[name], it.pull) for name, its in outcomes.items() for it in its if it.pull]
        )
    return [replace(it, text=f"{name}: {it.text}") for name, its in outcomes.items() for it in its]


async def run_and_publish_linked(
    command: RunCommand, proceed: "Proceed", parts: Sequence[tuple["Member", Plan]]
) -> int:
    """`parts` are those whose settings, or the flag, ask for a pull request."""
    home, mode = command.orchestrator, command.mode
    async with (
        opened(home, {member.name: member.root for member, _ in parts}) as each,
        sessions_for(each, mode, command.options) as sessions,
    ):
        for member, plan in parts:
            with named(member.name):
                target = command.target or member.target
                await check_publishable(sessions[member.name], plan, target, fresh=command.fresh)
        if (code := await proceed(command)) not in (0, 3):
            return code
        report = await home.status()
        landed = {name: it for name, it in sessions.items() if name in with_commits(report)}
        try:
            outcomes = await deliver_linked(landed, report, PullOptions()) if landed else []
        except BernsteinError as error:
            outcomes = [StageResult(f"error: {error}", error.exit_code)]
    for outcome in outcomes:
        say(outcome.text, error=mode.json_status)
    if failed := max((it.exit_code for it in outcomes), default=0):
        say("The work is kept. `bernstein pr` tries again.", error=True)
    return 130 if failed == 130 else 3 if failed else code
