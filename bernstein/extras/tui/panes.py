"""The lower half of the dashboard. Each pane gives its lines, for the chosen task or for the whole run."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from rich.text import Text

from bernstein.api.event_lines import card_facts, expiry
from bernstein.api.storage import transcript
from bernstein.api.types import Card, GateStatus, TaskReport, TaskStatus, unproven_first
from bernstein.cli.summary import NEED_SECTIONS, need_groups, need_line, style_of
from bernstein.extras.measure.bench.sketch import sketch
from bernstein.extras.measure.bench.tracing import timeline_of
from bernstein.extras.tui.drawing import cell, plain
from bernstein.extras.tui.watching import WatchedRun
from bernstein.extras.tui.widgets import keys
from bernstein.gates.catalog import CHECKS
from bernstein.text import counted, duration, one_line

MOST_LINES = 2000
MOST_NEEDS = 200
_BY_HAND = {"o": "take over", "u": "submit", "d": "done"}
_NEED_KEYS = {
    "question": {"s": "answer"},
    "card": {"a": "see the card"},
    "failed": {"2": "gates", "s": "steer", "r": "retry", **_BY_HAND},
    "suspended": {"r": "give it to an agent", **_BY_HAND},
    "resume": {"r": "go on", **_BY_HAND},
}
_READING_KEYS = {"3": "diff", "f": "follow up"}
_ENTRY_STYLES = {"says": "cyan", "tool": "yellow", "result": "green", "error": "red", "output": "dim"}
_GATE_STYLES = {GateStatus.PASSED: "green", GateStatus.FAILED: "bold red", GateStatus.SKIPPED: "dim"}
_MARKS = {
    "#": ("▆", "cyan", "work"),
    "~": ("▄", "magenta", "rework"),
    "r": ("▂", "blue", "review"),
    "=": ("━", "yellow", "gates"),
    "-": ("─", "dim", "set-up"),
    "x": ("✗", "bold red", "failed"),
    "^": ("▲", "green", "landed"),
}


@dataclass(frozen=True)
class PaneInput:
    watch: WatchedRun
    task: TaskReport
    width: int


async def _recap(it: PaneInput) -> list[Text]:
    report, lines = it.watch.report, []
    assert report
    for heading, kinds, colour in NEED_SECTIONS:
        groups = need_groups([need for need in report.needs_you if need.kind in kinds][:MOST_NEEDS])
        lines += [plain(heading, f"bold {colour}")] * bool(groups)
        for needs, actions in groups:
            is_chosen = needs[0].task == it.task.id
            lines += [
                plain(f"{'▶' if is_chosen else ' '} {need_line(need)}", "bold" * is_chosen) for need in needs
            ]
            if needs[0].task is None:
                lines += [plain(one_line(f"{it}").join(("    ", "")), "cyan") for it in actions]
            elif is_chosen:
                lines.append(plain("    ") + keys(_NEED_KEYS.get(needs[0].kind, _READING_KEYS)))
    lines = lines or [plain("Nothing needs you.", "green")]
    landed = [
        task
        for task in unproven_first(report.tasks)
        if task.status is TaskStatus.CLOSED and not (task.skipped or task.done_elsewhere)
    ]
    lines += [plain("Landed", "bold green")] * bool(landed)
    for task in landed[:MOST_NEEDS]:
        what = one_line(f"{task.id}: {task.title}")
        lines.append(
            plain(f"  {(task.commit or '-')[:7]:<9}", "green")
            + plain(f"{what}  ")
            + plain(task.proof_in_words, "dim")
        )
    return lines


async def _log(it: PaneInput) -> list[Text]:
    lines = [plain(one_line(it.task.title), "bold")]
    for session, text in await it.watch.transcripts(it.task.id):
        lines.append(plain(f"── {session}", "dim"))
        for line in text.splitlines():
            if entry := transcript.parsed(line):
                kind = plain(f" {entry.kind:<8} ", _ENTRY_STYLES.get(entry.kind, "blue"))
                lines.append(Text.assemble((entry.clock, "dim"), kind, plain(entry.text)))
            else:
                lines.append(plain(line))
    if len(lines) == 1:
        lines.append(plain("No agent has worked on it in this run.", "dim"))
    return lines[-MOST_LINES:] + ([plain(one_line(it.task.reason), "yellow")] if it.task.reason else [])


async def _gates(it: PaneInput) -> list[Text]:
    past, lines = it.watch.history.tasks.get(it.task.id), []
    results = past.latest_gates() if past else []
    quiet = [gate for gate in results if gate.gate in CHECKS and gate.status is GateStatus.PASSED]
    for gate in sorted((gate for gate in results if gate not in quiet), key=lambda gate: not gate.blocks):
        status = cell(gate.status.replace("_", " "), 14, _GATE_STYLES.get(gate.status, "yellow"))
        notes = [
            duration(gate.seconds),
            "cached" * gate.cached,
            "optional" * (not gate.required),
            gate.summary,
        ]
        said = plain(one_line(" · ".join(filter(None, notes))), "dim")
        lines.append(Text.assemble(status, plain(gate.gate, "bold"), "  ", said))
    running = (
        [gate for gate in it.watch.report.running_gates if gate.task == it.task.id] if it.watch.report else []
    )
    lines[:0] = [cell("running", 14, "bold yellow") + plain(one_line(str(gate))) for gate in running]
    if quiet:
        lines.append(cell("passed", 14, "green") + counted(len(quiet), "built-in check"))
    if printed := await it.watch.gate_log(it.task.id):
        lines += [plain(""), *map(plain, printed.splitlines()[-MOST_LINES:])]
    return lines or [plain("No change of this task has been through the gates yet.", "dim")]


async def _diff(it: PaneInput) -> list[Text]:
    return diff_lines(await it.watch.orchestrator.history.diff(it.task.id, run=it.watch.history.id))


def diff_lines(patch: str) -> list[Text]:
    lines, styles = patch.splitlines(), {"+": "green", "-": "red", "@": "cyan", "d": "bold"}
    more = [plain("Cut here. `bernstein diff` shows it all.", "bold yellow")] * (len(lines) > MOST_LINES)
    return [plain(line, styles.get(line[:1], "")) for line in lines[:MOST_LINES]] + more


def card_lines(card: Card) -> list[Text]:
    rows = card_facts(card) | {"Expires": expiry(card, time.time())}
    facts = [cell(name, 15, "dim") + plain(one_line(text)) for name, text in rows.items()]
    return [*(plain(line, "bold") for line in card.action.splitlines()), *facts]


async def _queue(it: PaneInput) -> list[Text]:
    report = it.watch.report
    assert report
    titles = {task.id: task.title for task in report.tasks}
    gates = ", ".join(f"{name} ({command})" if command else name for name, command in report.gates.items())
    lines = [plain(one_line(f"Onto {report.branch}, through {gates or 'the built-in checks alone'}"), "dim")]
    for place, name in enumerate(report.queue, 1):
        lines.append(plain(f"{place:>7}  ", "bold yellow") + plain(one_line(f"{name}: {titles[name]}")))
    lines += [plain("Nothing waits to land.")] * (not report.queue)
    lines.append(plain("Landed, the newest first", "dim"))
    for task, _, commit in reversed(it.watch.history.landings[-50:]):
        lines.append(plain(f"{commit[:7]}  ", "green") + plain(one_line(f"{task}: {titles[task]}")))
    return lines


async def _timeline(it: PaneInput) -> list[Text]:
    now = time.time() if it.watch.is_live else None
    *lanes, axis = sketch(timeline_of(it.watch.history, now), it.width)
    lines = [
        Text.assemble((lane[:11], "dim"), *(_MARKS.get(mark, (mark, ""))[:2] for mark in lane[11:]))
        if not lane.startswith("...")
        else plain(lane, "dim")
        for lane in lanes
    ]
    key = Text("  ").join(Text.assemble((mark, style), f" {word}") for mark, style, word in _MARKS.values())
    return [key, *lines, plain(axis, "dim")]


async def _actors(it: PaneInput) -> list[Text]:
    found = await it.watch.orchestrator.history.processes() if it.watch.is_live else None
    if not (found and found.tree):
        return [plain("The run is not live, so it has no actors.", "dim")]
    agents, name_width = {agent.id: f"pid {agent.pid}" for agent in found.agents}, min(44, it.width // 2)
    rows = [
        Text.assemble(
            (branch, "dim"),
            cell(node.name, name_width - len(branch)),
            cell(node.state, 11, "green" if node.state == "running" else "yellow"),
            f"{node.depth:>4}",
            (f"{node.restarts:>10}  ", "red" if node.restarts else ""),
            agents.get(node.name, ""),
        )
        for branch, node in found.actors()
    ]
    return [plain(f"{'Actor':<{name_width}}{'State':<11}Mail  Restarts", "dim"), *rows]


async def _events(it: PaneInput) -> list[Text]:
    return [
        plain(line[:8], "dim") + plain(line[8:], style_of(line)) for line in it.watch.events[-MOST_LINES:]
    ]


@dataclass(frozen=True)
class Pane:
    """One tab of the dashboard's lower half."""

    name: str
    lines: Callable[[PaneInput], Awaitable[list[Text]]]
    of_task: bool = False
    follows: bool = False
    """It keeps to its end as lines come."""


PANES = (
    Pane("Recap", _recap),
    Pane("Log", _log, of_task=True, follows=True),
    Pane("Gates", _gates, of_task=True),
    Pane("Diff", _diff, of_task=True),
    Pane("Queue", _queue),
    Pane("Timeline", _timeline),
    Pane("Actors", _actors),
    Pane("Events", _events, follows=True),
)
