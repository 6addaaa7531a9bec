"""What goes back to a run's tickets, from whichever command sees the run end."""

from dataclasses import replace

from pydantic import BaseModel, ValidationError

from bernstein.api.orchestrator import Orchestrator
from bernstein.core.tasks import TaskState
from bernstein.errors import BernsteinError
from bernstein.extras.forges.clients.forge import Pull
from bernstein.extras.forges.delivery.comments import CommentThread
from bernstein.extras.forges.delivery.description import gates_of, outcome_of, receipt_of, task_list
from bernstein.extras.forges.delivery.finished import FinishedRun, finished_run
from bernstein.extras.forges.delivery.markup import Marker, digest, inert
from bernstein.extras.forges.delivery.pulls import PullOptions, deliver
from bernstein.extras.forges.delivery.session import ForgeSession, StageResult
from bernstein.extras.forges.delivery.stories import story_alone
from bernstein.extras.forges.publishing import publishing_of
from bernstein.forges.contract import TicketList
from bernstein.journal.disk import read
from bernstein.plan.model import Plan

FORMAT_VERSION = 1
AGAIN = (
    "The work is kept. The same command, or `bernstein resume`, tries again and pays for no finished task."
)


class DueReports(BaseModel):
    """It is stored before the run starts, and removed once all of the run has landed and been reported."""

    version: int = FORMAT_VERSION
    tickets: dict[str, list[str]]
    """By address, the fingerprints of its tasks."""
    comment: bool = True
    base: str | None = None
    labels: tuple[str, ...] = ()

    @staticmethod
    def of(orchestrator: Orchestrator, plan: Plan) -> "DueReports | None":
        if not (data := read(publishing_of(orchestrator).disk, _file(plan))):
            return None
        try:
            if (due := DueReports.model_validate_json(data)).version <= FORMAT_VERSION:
                return due
        except ValidationError:
            pass
        raise BernsteinError(
            f".sdd/{_file(plan)} is damaged, or from a newer Bernstein. Upgrade, or repeat `from-ticket --run`."
        )

    def store(self, orchestrator: Orchestrator, plan: Plan) -> None:
        publishing_of(orchestrator).disk.write(_file(plan), self.model_dump_json().encode())


def _file(plan: Plan) -> str:
    return f"tickets/{digest(' '.join(task.fingerprint for task in plan.tasks))}.json"


async def report_back(session: ForgeSession, plan: Plan, due: DueReports, run_id: str) -> StageResult:
    """The pull request, if one is wanted, and each report. One that fails does not keep back the others."""
    orchestrator, sent, lines, failed = session.orchestrator, StageResult(""), [], False
    run, asked = (
        await finished_run(orchestrator, run_id),
        await finished_run(orchestrator, run_id, exact=True),
    )
    with await publishing_of(orchestrator).lock_forge():
        if session.settings.merge_strategy == "pr" and run.commits:
            wanted = PullOptions(base=due.base, labels=due.labels, opening=f"For {', '.join(due.tickets)}")
            sent = await deliver(session, run, wanted)
        for url, prints in due.tickets.items() if due.comment else ():
            own = run if len(due.tickets) == 1 else _part(asked, prints)
            try:
                lines.append(f"The report is at {await _report(session, url, own, prints, sent.pull)}")
            except Exception as error:  # Another package's tracker may raise anything.
                session.say(f"warning: {url} did not get its report. {session.mask(str(error))}")
                failed = True
    if not failed and asked.report.state == "succeeded":
        publishing_of(orchestrator).disk.remove(_file(plan))
    text = "\n".join(filter(None, [sent.text, *lines, AGAIN if failed else ""]))
    return replace(sent, text=text, exit_code=3 if failed else asked.report.exit_code)


def _part(run: FinishedRun, prints: list[str]) -> FinishedRun:
    def is_own(task: TaskState) -> bool:
        return is_own(run.state.tasks[task.parent]) if task.parent else task.spec.fingerprint in prints

    return story_alone(run, "", list(filter(is_own, run.state.tasks.values())))


async def _report(
    session: ForgeSession, url: str, run: FinishedRun, prints: list[str], pull: Pull | None
) -> str:
    """Gives the comment's address."""
    if isinstance(tracker := await session.tracker(url), TicketList):
        raise BernsteinError("That is the address of a list.")
    conversation = await CommentThread.read(session, tracker)
    shortfalls = [inert(session.mask(it.shortfall), 1000) for it in run.report.goals if it.shortfall]
    closed = [it for it in run.report.tasks if it.status == "closed"]
    done = {run.state.tasks[it.id].spec.fingerprint for it in closed}
    result = {
        "pull": str(pull.number if pull else ""),
        "result": digest(str([sorted(done.intersection(prints)), bool(shortfalls)]))[:12],
    }
    note = conversation.note("report")
    # A later run that found nothing to do for this ticket, or failed at it again, has no news.
    if note and note.marker == note.marker.but(**result) and all(it.skipped for it in closed):
        return note.comment.url
    where = pull.url if pull else f"the local branch {inert(run.branch)}, which is not pushed"
    parts = [outcome_of(run), *(f"But {it}" for it in shortfalls), task_list(run, session.mask)]
    if run.commits:
        parts += [f"Gates:\n{gates_of(run, session.mask, 5000)}", f"The work is in {where}", receipt_of(run)]
    marker = Marker("report", {"run": run.report.run_id, "landed": str(len(run.commits))} | result)
    return (await conversation.put(note, "\n\n".join(parts), marker)).comment.url
