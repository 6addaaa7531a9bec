"""`pr` and `autofix`."""

import sys
from functools import partial
from typing import Unpack

import click

from bernstein.api.orchestrator import Options, Orchestrator
from bernstein.cli.common import in_repository, json_option, runs_repository
from bernstein.cli.foreground import OutputMode
from bernstein.cli.text import say, say_json, warn
from bernstein.errors import InputError
from bernstein.extras.forges.commands.common import (
    agent_options,
    described,
    forge_session_for,
    interval_option,
    output,
    pull_options,
    show,
)
from bernstein.extras.forges.commands.repositories import (
    deliver_linked,
    opened,
    repositories_of,
    sessions_for,
    with_commits,
)
from bernstein.extras.forges.delivery.description import body_of, title_of
from bernstein.extras.forges.delivery.finished import FinishedRun, finished_run
from bernstein.extras.forges.delivery.pulls import PullOptions
from bernstein.extras.forges.delivery.session import StageResult
from bernstein.extras.forges.delivery.stories import by_story, deliver_all, story_alone
from bernstein.extras.forges.publishing import publishing_of
from bernstein.redaction import Redactor
from bernstein.runtime.report import Report


@click.command()
@click.argument("run", required=False)
@click.option("--title", metavar="TEXT", help="In place of the plan's name.")
@pull_options
@click.option("--branch", metavar="NAME", help="The branch to push to.")
@click.option("--draft/--no-draft", default=None, help="Open it as a draft.")
@click.option("--per", type=click.Choice(["run", "story"]), help="One pull request, or one for each story.")
@click.option(
    "--rebase", is_flag=True, help="Gate the run's commits again on the remote's base, without your own."
)
@click.option("--dry-run", is_flag=True, help="Print the title and body. It needs no forge and no token.")
@json_option
def pr(
    run: str | None,
    title: str | None,
    base: str | None,
    labels: tuple[str, ...],
    branch: str | None,
    draft: bool | None,
    per: str | None,
    rebase: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Push the work of RUN, by default the latest, and open a pull request for it.

    Running it again updates that pull request. It never force-pushes, merges, or publishes commits that you have
    not pushed. If some tasks did not land, the pull request is a draft. A run of several repositories gets one in
    each, with links to the others.
    """

    wanted, mode = PullOptions(base, branch, title, draft, labels, rebase=rebase), OutputMode(advice=False)

    def split(orchestrator: Orchestrator, finished: FinishedRun) -> list[FinishedRun]:
        stories = by_story(finished.state) if (per or orchestrator.settings.forge.per) == "story" else {}
        if per == "story" and not stories:
            raise InputError(
                "No task of this run has a story. Leave out --per, or give the plan's steps `story`."
            )
        if stories and (title or branch):
            raise InputError("Each story has its own title and branch. Leave out --title and --branch.")
        return [story_alone(finished, *story) for story in stories.items()] or [finished]

    async def in_one(orchestrator: Orchestrator, finished: FinishedRun) -> list[StageResult]:
        parts = split(orchestrator, finished)
        if dry_run:
            _print(parts, title, Redactor(orchestrator.environment), as_json)
            return []
        with output(as_json):
            async with forge_session_for(orchestrator, mode, {}) as session:
                with await publishing_of(orchestrator).lock_forge():
                    return await deliver_all(session, finished, wanted, per)

    async def in_several(home: Orchestrator, report: Report) -> list[StageResult]:
        async with opened(home, with_commits(report)) as each:
            parts = [
                part for it in each.values() for part in split(it, await finished_run(it, report.run_id))
            ]
            if dry_run:
                _print(parts, title, Redactor(home.environment), as_json)
                return []
            with output(as_json):
                async with sessions_for(each, mode, {}) as sessions:
                    return await deliver_linked(sessions, report, wanted, per)

    async def work(orchestrator: Orchestrator) -> int:
        several = repositories_of(orchestrator)
        if (report := await several.report(run)) is None:
            finished = await finished_run(orchestrator, run)
            report = await several.report(finished.report.run_id)
        outcomes = await (in_several(orchestrator, report) if report else in_one(orchestrator, finished))
        if outcomes:
            say("\n".join(outcome.text for outcome in outcomes), error=as_json)
        if as_json and outcomes:
            say_json([described(outcome.pull) for outcome in outcomes if outcome.pull])
        return max((outcome.exit_code for outcome in outcomes), default=0)

    sys.exit(in_repository(work, runs_repository()))


def _print(runs: list[FinishedRun], title: str | None, mask: Redactor, as_json: bool) -> None:
    texts = [{"title": title or title_of(run, mask), "body": body_of(run, mask)} for run in runs]
    for text, run in zip(texts, runs, strict=True):
        if repo := next((it.repo for it in run.state.plan.tasks), None):
            text["repo"] = repo
    if as_json:
        say_json(texts)
    else:
        shown = (
            (f"[{it['repo']}] " if "repo" in it else "") + f"{it['title']}\n\n{it['body']}" for it in texts
        )
        say("\n\n---\n\n".join(shown))
    if not any(run.commits for run in runs):
        warn(["Nothing has landed, so no pull request would be opened."])


@click.command()
@click.argument("numbers", nargs=-1, type=click.IntRange(1), metavar="[NUMBER]...")
@click.option("--once", is_flag=True, help="Look once, and exit.")
@interval_option
@click.option("--reviews", is_flag=True, help="Also turn new review comments into a follow-up commit.")
@agent_options
@json_option
def autofix(
    numbers: tuple[int, ...],
    once: bool,
    interval: float | None,
    reviews: bool,
    non_interactive: bool,
    as_json: bool,
    **options: Unpack[Options],
) -> None:
    """Watch the pull requests that Bernstein opened, or those named, and mend red CI.

    An agent gets the failing jobs' logs, and its fix is pushed if it passes the gates. forge.max_fixes caps the
    attempts on each pull request. With --once, exit code 3 means that one stays red.
    """
    from bernstein.extras.forges.delivery.autofix import check_pulls

    if once and interval is not None:
        raise InputError("--interval has no use with --once. Leave one out.")

    async def work(orchestrator: Orchestrator) -> int:
        async with forge_session_for(
            orchestrator, OutputMode(non_interactive, advice=False), options
        ) as session:
            await session.check_login()
            look = partial(check_pulls, session, numbers, reviews=reviews)
            return await show(look, out, watch=not once, interval=interval)

    with output(as_json) as out:
        sys.exit(in_repository(work))
