"""What `pr`, `from-ticket` and `autofix` share."""

import contextlib
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

import anyio
import click

from bernstein.api.orchestrator import Options, Orchestrator
from bernstein.cli.common import DURATION, MONEY
from bernstein.cli.foreground import OutputMode, RunCommand, Sidecar, follow_run
from bernstein.cli.text import say, say_json_line, warn
from bernstein.core.statuses import TaskStatus
from bernstein.errors import BernsteinError
from bernstein.extras.forges.clients.forge import Pull
from bernstein.extras.forges.delivery.errors import Held, Interrupted, is_transient
from bernstein.extras.forges.delivery.finished import finished_run
from bernstein.extras.forges.delivery.pulls import PullOptions, check_publishable, deliver
from bernstein.extras.forges.delivery.session import ForgeSession, StageResult, open_forge_session
from bernstein.extras.forges.delivery.stories import by_story, deliver_all
from bernstein.extras.forges.delivery.ticket_reports import AGAIN, DueReports, report_back
from bernstein.extras.forges.publishing import publishing_of
from bernstein.runtime.report import Report
from bernstein.runtime.run import Run

if TYPE_CHECKING:
    from bernstein.extension import Proceed

_F = TypeVar("_F", bound=Callable[..., Any])
SHORTEST_INTERVAL = 1
RETRY_SECONDS = 60


def agent_options(command: _F) -> _F:
    for option in (
        click.option("--non-interactive", is_flag=True, help="Print plain lines."),
        click.option("--sandbox", metavar="NAME", help="Where agents and gates run."),
        click.option("--budget", type=MONEY, help="For each run. Start nothing once this much is spent."),
        click.option("--model", metavar="NAME", help="The model for every task."),
        click.option("--cli", metavar="NAME", help="The agent for every task."),
    ):
        command = option(command)
    return command


def pull_options(command: _F) -> _F:
    for option in (
        click.option(
            "--label", "labels", multiple=True, metavar="NAME", help="Add a label. Repeat it for more."
        ),
        click.option("--base", metavar="BRANCH", help="The branch to merge into."),
    ):
        command = option(command)
    return command


interval_option = click.option(
    "--interval", type=DURATION, help="The pause between looks. A minute by default."
)


@contextlib.asynccontextmanager
async def forge_session_for(
    orchestrator: Orchestrator, mode: OutputMode, options: Options
) -> AsyncIterator[ForgeSession]:
    """Its runs are shown as those of `bernstein run` are."""

    async def attend(begin: Callable[[Orchestrator], Awaitable[Run]]) -> Report:
        started: list[Run] = []
        refusals: list[BernsteinError] = []

        async def begin_and_keep(orchestrator: Orchestrator) -> Run | None:
            try:
                started.append(await begin(orchestrator))
            except BernsteinError as error:  # From here it would reach the caller inside an exception group.
                refusals.append(error)
            return started[0] if started else None

        try:
            code = await follow_run(orchestrator, begin_and_keep, mode)
        finally:
            unwind_on_signals()
        if code == Interrupted.exit_code:
            raise Interrupted
        if refusals:
            raise refusals[0]
        return await started[0].wait()

    def tell(text: str) -> None:
        say(text, error=mode.json_status or text.startswith("warning:"))

    unwind_on_signals()
    async with open_forge_session(orchestrator, options, attend=attend, say=tell) as session:
        yield session


def unwind_on_signals() -> None:
    """Outside a run, SIGTERM unwinds as Ctrl-C does, which ends a planner."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # As in a script's background job.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    else:
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))


@contextlib.contextmanager
def output(as_json: bool) -> Iterator["Output"]:
    """Runs are shown as they go, which must not mix with the JSON."""
    for_script = sys.stdout if as_json else None
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        yield Output(for_script)


@dataclass(frozen=True)
class Output:
    for_script: TextIO | None

    def data(self, value: object) -> None:
        if self.for_script:
            with contextlib.redirect_stdout(self.for_script):
                say_json_line(value)

    def outcome(self, outcome: StageResult) -> None:
        say(outcome.text)
        pull = outcome.pull and described(outcome.pull)
        self.data({"text": outcome.text, "exit_code": outcome.exit_code, "pull": pull})


def described(pull: Pull) -> dict[str, object]:
    return {name: getattr(pull, name) for name in ("number", "url", "state", "head", "base")}


async def show(
    look: Callable[[], AsyncIterator[StageResult]], out: Output, *, watch: bool, interval: float | None
) -> int:
    """Print each outcome, and give the exit code. A watch prints only news, and outlasts trouble that may pass."""
    seen: set[str] = set()
    while True:
        code, now, is_over = 0, set[str](), not watch
        try:
            async for outcome in look():
                if outcome.text and outcome.text not in seen:
                    out.outcome(outcome)
                code, now, is_over = (
                    max(code, outcome.exit_code),
                    now | {outcome.text},
                    is_over or outcome.is_last,
                )
        except BernsteinError as error:
            if not (watch and (is_transient(error) or isinstance(error, Held))):
                raise
            warn({str(error)} - seen)
            now |= seen | {str(error)}
        if is_over:
            return code
        seen = now
        await anyio.sleep(max(SHORTEST_INTERVAL, 60 if interval is None else interval))


async def check_before_planning(orchestrator: Orchestrator, options: Options, target: str | None) -> None:
    """A plan whose work could not be published is not worth paying for."""
    async with open_forge_session(orchestrator, options) as session:
        await check_publishable(session, None, target)


async def run_and_report(command: RunCommand, proceed: "Proceed", due: DueReports) -> int:
    """A run that `from-ticket` began. It goes on even while its tracker is down."""
    orchestrator, mode = command.orchestrator, command.mode
    async with forge_session_for(orchestrator, mode, command.options) as session:
        if session.settings.merge_strategy == "pr":
            await check_publishable(session, command.plan, command.target, fresh=command.fresh)
        if (code := await proceed(command)) not in (0, 3):
            return code
        try:
            outcome = await report_back(
                session, command.plan, due, (await orchestrator.history.report()).run_id
            )
        except BernsteinError as error:
            say(f"error: {error}\n{AGAIN}", error=True)
            return 3
    if outcome.text:
        say(outcome.text, error=mode.json_status)
    return outcome.exit_code


async def run_and_publish(command: RunCommand, proceed: "Proceed") -> int:
    orchestrator, mode = command.orchestrator, command.mode
    async with forge_session_for(orchestrator, mode, command.options) as session:
        if not command.is_revert:
            await check_publishable(session, command.plan, command.target, fresh=command.fresh)
        if command.serve:
            command = replace(command, sidecar=partial(_publishing_beside, session, command.sidecar))
        code = await proceed(command)
        if code not in (0, 3):
            return code
        latest, publishing = orchestrator.history.latest_run(), publishing_of(orchestrator)
        amends = not command.plan.tasks and publishing.is_delivery_branch(latest.target)
        run = await finished_run(orchestrator, latest.id if amends else None)
        if not (run.commits and (amends or session.settings.merge_strategy == "pr")):
            return code
        try:
            with output(mode.json_status), await publishing.lock_forge():  # Each story has a run.
                outcomes = await deliver_all(session, run, PullOptions(), "run" if amends else None)
        except BernsteinError as error:
            again = f"bernstein pr {latest.id} --per run" if amends else "bernstein pr"
            say(f"error: {error}\nThe work is on {run.branch}. `{again}` tries again.", error=True)
            return error.exit_code if error.exit_code == 130 else 3
    for outcome in outcomes:
        say(outcome.text, error=mode.json_status)
    return max(code, *(outcome.exit_code for outcome in outcomes))


@contextlib.asynccontextmanager
async def _publishing_beside(
    session: ForgeSession, server: Sidecar, orchestrator: Orchestrator
) -> AsyncIterator[None]:
    async with server(orchestrator), anyio.create_task_group() as group:
        group.start_soon(_publish_when_idle, session)
        yield
        group.cancel_scope.cancel()


async def _publish_when_idle(session: ForgeSession) -> None:
    """A server's run does not end with its work. Stories wait for that end, since each needs a run of its own."""
    orchestrator, sent = session.orchestrator, 0
    async for _ in orchestrator.history.changes(tick=RETRY_SECONDS):
        run = orchestrator.history.latest_run()
        if run.stopping or run.live or run.goal_check or run.task_index.having(TaskStatus.DONE):
            continue
        landed = sum(task.commit is not None for task in run.tasks.values())
        if landed == sent or (session.settings.forge.per == "story" and by_story(run)):
            continue
        try:
            with await publishing_of(orchestrator).lock_forge():
                finished = await finished_run(orchestrator, run.id)
                session.say((await deliver(session, finished, PullOptions())).text)
            sent = landed
        except Exception as error:  # The server matters more than its pull request.
            session.say(f"warning: The work on {run.branch} is not published, and is tried again. {error}")
            await anyio.sleep(RETRY_SECONDS)
