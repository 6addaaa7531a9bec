"""What the record says is wasted. No model is asked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bernstein.api.history import History
from bernstein.api.ledger import breakdown
from bernstein.core.state import RunState, SessionState
from bernstein.core.statuses import TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.extras.knowledge.api import Knowledge
from bernstein.extras.measure.bench.advice import advice_for
from bernstein.extras.measure.bench.figures import figures_of
from bernstein.extras.measure.bench.tracing import timeline_of
from bernstein.plan.model import UNTRUSTED
from bernstein.text import clip, counted, money, one_line

FEWEST_TASKS = 5
MOST_RUNS = 20
_MOST_OF_A_KIND = 3


@dataclass(frozen=True)
class Findings:
    tasks: int
    """Those that an agent worked on until they landed or failed."""
    first_try: int
    lines: list[str]


async def findings_in(history: History, knowledge: Knowledge, after: str | None) -> Findings:
    """Of the latest runs since the run `after`. Nothing that a stranger could have written is quoted."""
    names = [it.id for it in await history.runs()]
    names = names[: names.index(after) if after in names else None][:MOST_RUNS]
    runs = [await history.run_state(name) for name in names]
    tasks = [(run, task) for run in runs for task in run.tasks.values() if _was_worked_on(task)]
    easy = {(run.id, it.id) for run, it in tasks if it.status is TaskStatus.CLOSED and it.attempts == 1}
    if len(tasks) < FEWEST_TASKS:
        return Findings(len(tasks), len(easy), [])
    lines = list(_retries(tasks))
    letters = [it for it in history.dead_letters() if it.run in names and it.attempts]
    for letter in [it for it in letters if it.prior_work.trust not in UNTRUSTED][-_MOST_OF_A_KIND:]:
        tries = counted(letter.attempts, "attempt")
        lines.append(f"attempts: {letter.spec.id} never landed, after {tries}: {_quoted(letter.reason)}")
    lessons = [it for it in knowledge.lessons() if it.confirmations and it.trust not in UNTRUSTED]
    for lesson in lessons[:_MOST_OF_A_KIND] if lines else ():
        lines.append(
            f"a lesson that {counted(lesson.confirmations, 'task')} confirmed: {_quoted(lesson.text)}"
        )
    charges = [it for it in await history.charges() if it.run in names]
    on_easy = [it for it in charges if (it.run, it.task) in easy and it.purpose == "work"]
    whole = sum(it.cost_usd or 0 for it in charges)
    for model in breakdown(on_easy, "model")[:1]:
        if model.sessions >= FEWEST_TASKS and (model.cost_usd or 0) > whole / 2:
            lines.append(
                f"money: {money(model.cost_usd)} of {money(whole)} went to {model.name} for tasks that "
                "landed at the first attempt. A cheaper model or less effort may do."
            )
    for run in [it for it in runs if any(map(_was_worked_on, it.tasks.values()))][:_MOST_OF_A_KIND]:
        timeline = timeline_of(await history.of(run.id))
        lines += [f"time: in run {run.id}, {it}" for it in advice_for(timeline, figures_of(timeline))[:1]]
    return Findings(len(tasks), len(easy), lines)


def _was_worked_on(task: TaskState) -> bool:
    return task.attempts > 0 and task.status in (TaskStatus.CLOSED, TaskStatus.FAILED)


def _retries(tasks: Sequence[tuple[RunState, TaskState]]) -> Iterator[str]:
    """By role and cause, the most frequent first."""
    sessions: dict[tuple[str, str], list[SessionState]] = defaultdict(list)
    examples = {}
    for run, task in tasks:
        for session in map(run.sessions.__getitem__, task.sessions):
            if (failure := session.request.failure) and session.request.route is None:
                key = task.spec.role, f"{failure.kind} ({failure.gate})" if failure.gate else failure.kind
                sessions[key].append(session)
                if task.trust not in UNTRUSTED:
                    examples[key] = f" For example: {_quoted(failure.message)}"
    for key, found in sorted(sessions.items(), key=lambda it: -len(it[1]))[:_MOST_OF_A_KIND]:
        if len(found) > 1:
            cost = sum(it.usage.cost_usd or 0 for it in found)
            paid = f", for {money(cost)}" if cost else ""
            yield f"attempts: {key[0]} agents tried again {len(found)} times after {key[1]}{paid}.{examples.get(key, '')}"


def _quoted(text: str | None) -> str:
    return one_line(clip(text or "", 300))
