"""The title and the body of a pull request."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from bernstein.extras.forges.delivery.finished import FinishedRun
from bernstein.extras.forges.delivery.markup import inert, subject
from bernstein.gates.catalog import PROOF_GATES
from bernstein.journal import layout
from bernstein.runtime.report import TaskReport, how_many_landed, unproven_first
from bernstein.text import counted, duration, money

ROOM = 20_000
"""For one list. Jira takes 32,767 characters in all, and GitHub 65,536."""
Mask = Callable[[str], str]


def title_of(run: FinishedRun, mask: Mask) -> str:
    tasks, may_grow = run.report.tasks, run.report.state == "running"
    return subject(mask(tasks[0].title if len(tasks) == 1 and not may_grow else run.report.name))


def body_of(run: FinishedRun, mask: Mask, opening: str = "") -> str:
    """Text is masked before it is escaped, which would hide a secret from the mask."""
    ordered = unproven_first(run.report.tasks)
    tasks = _within_room(_task_row(task, mask) for task in ordered)
    said = ((task.id, remark) for task in ordered for remark in task.remarks)
    remarks = _within_room(f"- {inert(name, 60)}: {inert(mask(remark), 1000)}" for name, remark in said)
    shortfalls = (inert(mask(goal.shortfall), 2000) for goal in run.report.goals if goal.shortfall)
    parts = [
        opening or inert(mask(run.state.plan.description), 2000),
        outcome_of(run),
        _within_room(f"**But** {it}" for it in shortfalls),
        "### Tasks\n\n| Task | Result | Proof | Agent | Attempts | Cost |\n|---|---|---|---|--:|--:|\n"
        + tasks,
        remarks and f"### To know\n\n{remarks}",
        "### Gates\n\n" + gates_of(run, mask),
        "### Receipt\n\n" + receipt_of(run),
    ]
    return "\n\n".join(filter(None, parts))


def outcome_of(run: FinishedRun) -> str:
    report = run.report
    took = "" if all(it.skipped for it in report.tasks) else f" in {duration(report.seconds)}"
    return f"{how_many_landed(report.tasks)}{took}. Cost: {money(report.cost_usd)}."


def task_list(run: FinishedRun, mask: Mask) -> str:
    def line(task: TaskReport) -> str:
        proof = task.proof_in_words and f" ({task.proof_in_words})"
        return f"- {inert(mask(task.title))}: {_result(task, mask)}{proof}"

    return _within_room(map(line, unproven_first(run.report.tasks)))


def gates_of(run: FinishedRun, mask: Mask, room: int = ROOM) -> str:
    results: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for commit in run.commits:
        for gate, status in run.gates.get(commit, {}).items():
            if gate in PROOF_GATES:
                continue
            results[mask(gate)][status.replace("_", " ")] += 1
    configured = [name for name in results if name in run.report.gates or set(results[name]) != {"passed"}]
    lines = [
        f"- {inert(gate)}: " + ", ".join(f"{it} on {counted(n, 'commit')}" for it, n in results[gate].items())
        for gate in configured
    ]
    if others := [inert(name) for name in results if name not in configured]:
        lines.append(f"- {'Also passed' if lines else 'Passed'}: {', '.join(others)}")
    if results and not run.report.gates:
        lines.append("- No lint, type or test gate ran.")
    return _within_room(lines, room) or "None is on record."


def _task_row(task: TaskReport, mask: Mask) -> str:
    agent = inert("/".join(filter(None, (task.agent, task.model))), 60)
    name = f"{inert(task.id, 60)}: {inert(mask(task.title))}"
    cells = (name, _result(task, mask), task.proof_in_words, agent, str(task.attempts), money(task.cost_usd))
    return f"| {' | '.join(cells)} |"


def _result(task: TaskReport, mask: Mask) -> str:
    if task.status != "closed":
        return f"did not land: {inert(mask(task.reason or task.status))}"
    if task.done_elsewhere:
        return "marked as done elsewhere, and not verified"
    if task.answer is not None:
        return "needed no change"
    if not task.commit:
        return "done earlier"
    return f"landed {'earlier ' if task.skipped else ''}as {task.commit[:10]}"


def receipt_of(run: FinishedRun) -> str:
    report = run.report
    if not run.receipt:
        return f"Run `{report.run_id}` has none yet."
    return (
        f"Run `{report.run_id}` has a signed receipt with the SHA-256 `{run.receipt}`. "
        f"`bernstein verify {report.receipt}` checks it. "
        f"If the run is resumed, this one moves to `{layout.FOLDER}/{layout.earlier_receipt(run.receipt)}`."
    )


def _within_room(lines: Iterable[str], room: int = ROOM) -> str:
    kept, size, left_out = [], 0, 0
    for line in lines:
        size += len(line) + 1
        if size <= room:
            kept.append(line)
        else:
            left_out += 1
    return "\n".join(kept) + (f"\n\nAnd {left_out} more." if left_out else "")
