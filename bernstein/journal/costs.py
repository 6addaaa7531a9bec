"""The cost ledger: a line for each paid session in the journal.

It is a view. Whatever a crash or a user has taken from the file is worked out again from the journal.
"""

import contextlib
import hashlib
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cache

import orjson
from pydantic import TypeAdapter, ValidationError

from bernstein.core import events as ev
from bernstein.core.agent_reports import Usage
from bernstein.core.decide import apply
from bernstein.core.state import RunState, State
from bernstein.core.values import Route
from bernstein.journal import codec, entries, layout
from bernstein.journal.chain import whole_lines
from bernstein.journal.checkpoint import Position
from bernstein.journal.disk import Disk, read

FORMAT_VERSION = 1
PLANNER_ROLE = "manager"
RECENT_BYTES = 1 << 20
_OF_INTEREST = (
    rb'run\.started|agent\.ended|plan\.made|trial\.paid|goal\.checked|prompt\.compacted(?!.*"route":null)'
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Charge:
    version: int = FORMAT_VERSION
    seq: int
    """With `at`, it names the journal's record, even across a restart of the chain."""
    at: float
    run: str = ""
    task: str = ""
    session: str
    role: str
    purpose: str
    """`plan`, `work`, `resolve`, `review`, `goal`, `summary`, `evolve`, `eval` or `bench`."""
    attempt: int = 1
    cli: str
    model: str | None = None
    effort: str | None = None
    plan: str | None = None
    """The plan's file, which ties a planner to the run that follows it."""
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None

    @property
    def usage(self) -> Usage:
        cached = self.cache_read_tokens, self.cache_write_tokens
        return Usage(self.input_tokens, self.output_tokens, *cached, self.cost_usd)


def is_paid(event: ev.Event) -> bool:
    return isinstance(event, ev.Planned | ev.AgentEnded | ev.GoalChecked | ev.TrialPaid) or (
        isinstance(event, ev.Compacted) and bool(event.route)
    )


def charge_for(record: ev.Record, run: RunState | None) -> Charge:
    event = record.event
    assert isinstance(event, ev.Planned | ev.AgentEnded | ev.Compacted | ev.GoalChecked | ev.TrialPaid)
    whose: dict[str, object]
    route: Route | None
    if isinstance(event, ev.Planned):
        route, goal = event.route, hashlib.sha256(event.goal.encode(errors="replace")).hexdigest()[:8]
        whose = {"session": f"planner-{goal}", "role": PLANNER_ROLE, "purpose": "plan", "plan": event.path}
        whose["run"] = run.id if run and event.for_live_run else ""
    elif isinstance(event, ev.TrialPaid):
        route, whose = event.route, {"run": event.purpose, "task": event.subject, "session": event.session}
        whose |= {"role": event.role, "purpose": event.purpose}
    elif isinstance(event, ev.GoalChecked):
        assert run
        route, whose = event.route, {"run": run.id, "session": event.check, "plan": run.plan.source}
        whose |= {"role": "reviewer", "purpose": "goal"}
    else:
        assert run
        session = run.sessions[event.session]
        route, role = session.route, session.role(run.tasks[event.task].spec)
        whose = {"run": run.id, "task": event.task, "session": session.id, "role": role}
        whose |= {
            "purpose": session.request.purpose.value,
            "attempt": session.attempt,
            "plan": run.plan.source,
        }
        if isinstance(event, ev.Compacted):
            route = event.route
            whose |= {"session": f"{session.id}.summary", "role": "summarizer", "purpose": "summary"}
    assert route
    agent = {"cli": route.cli, "model": getattr(event, "model", None) or route.model, "effort": route.effort}
    return _reader().validate_python(
        {"seq": record.seq, "at": record.at} | whose | agent | asdict(event.usage)
    )


def charges(disk: Disk) -> list[Charge]:
    """Every charge, oldest first, whether or not the file has it. It writes nothing."""
    written = _written(disk)
    return sorted([*written, *_missing(disk, written)], key=lambda charge: (charge.at, charge.seq))


def complete(disk: Disk, synced: float = math.inf) -> list[Charge]:
    """Adds to the file what its end lacks, and returns at least the latest run's. Only the lock's holder may."""
    written, start = _recent(disk)
    # A power cut could still take a later record, and its session would then be charged twice.
    missing = [charge for charge in _missing(disk, written, start) if charge.seq <= synced]
    append(disk, missing)
    return written + missing


def append(disk: Disk, new: Iterable[Charge]) -> None:
    if lines := b"".join(orjson.dumps(charge) + b"\n" for charge in new):
        if read(disk, layout.COSTS, last=1) not in (b"", b"\n"):
            disk.truncate(layout.COSTS, read(disk, layout.COSTS).rfind(b"\n") + 1)  # Torn by a crash.
        disk.append(layout.COSTS, lines)


@cache
def _reader() -> TypeAdapter[Charge]:
    return TypeAdapter(Charge)


def _recent(disk: Disk) -> tuple[list[Charge], int]:
    """The file's last charges, and where in the journal a run starts among them. History is not read."""
    window = RECENT_BYTES
    while (offset := disk.size(layout.LOG) - window) > 0:
        written = _written(disk, max(0, disk.size(layout.COSTS) - window))
        for start, _, at, _, _ in entries.skim(disk, rb"run\.started", offset) if written else ():
            if written[0].at <= at <= written[-1].at:
                return written, start
        window *= 4
    return _written(disk), 0


def _written(disk: Disk, start: int = 0) -> list[Charge]:
    found = {}
    for line in whole_lines(disk.chunks(layout.COSTS, start)):
        version = re.match(rb'\{"version":(\d+)', line)
        if version and int(version[1]) > FORMAT_VERSION:
            raise codec.NewerFormat(f"cost ledger format {int(version[1])}")
        with contextlib.suppress(ValidationError):
            charge = _reader().validate_json(line)
            found[charge.seq, charge.at] = charge
    return list(found.values())


def _missing(disk: Disk, written: list[Charge], start: int = 0) -> Iterator[Charge]:
    """Finding the gaps only skims the journal. Just the runs that have one are replayed."""
    known = {(charge.seq, charge.at) for charge in written}
    gaps: dict[int, set[int]] = {}
    run_start = start
    for offset, seq, at, kind, line in entries.skim(disk, _OF_INTEREST, start):
        if kind == b"run.started":
            run_start = offset
        elif (seq, at) not in known:
            before_its_run = kind == b"plan.made" and b'"for_live_run":true' not in line
            gaps.setdefault(offset if before_its_run or kind == b"trial.paid" else run_start, set()).add(seq)
    for gap, wanted in gaps.items():
        yield from _replayed(disk, gap, wanted)


def _replayed(disk: Disk, start: int, wanted: set[int]) -> Iterator[Charge]:
    state, last = State(), max(wanted)
    for decision in entries.decisions(disk, None, Position(start)):
        for record in map(entries.Line.record, decision):
            apply(state, record.event, record.at)
            if record.seq in wanted and is_paid(record.event):
                yield charge_for(record, state.run)
        if decision[-1].seq >= last:
            return
