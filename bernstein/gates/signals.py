"""Gates for a task's completion signals: what must be true of its work before it counts."""

import posixpath
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial

from bernstein.config.model import GateSpec, QualityGates
from bernstein.core.paths import matches
from bernstein.core.values import fingerprint
from bernstein.core.verdicts import PROPOSED_SIGNAL, Finding, GateResult, GateStatus
from bernstein.gates.catalog import time_limit
from bernstein.gates.command import failure_summary, timeout_summary
from bernstein.gates.contract import Candidate, GatePlugin, Judges, Tree
from bernstein.gates.files import belongs_to_tests, decode
from bernstein.gates.shell import scripts
from bernstein.gates.suites import is_an_accident, run_all
from bernstein.plan.model import Signal, Task
from bernstein.text import one_line

Offered = Callable[[Signal, GateSpec], GatePlugin | None]
"""An extension's gate for a signal."""


async def _ignored_hint(candidate: Candidate, path: str) -> str:
    """An agent can see a file that never reaches the commit, and would otherwise not learn why."""
    parts = path.split("/")
    for depth in range(min(len(parts), 4)):
        source = "/".join([*parts[:depth], ".gitignore"])
        for line in decode(await candidate.tree.read(source)).splitlines():
            rule = line.strip().rstrip("/")
            pattern = rule if "/" in rule else f"**/{rule}"
            if rule and rule[0] not in "#!" and matches(pattern, "/".join(parts[depth:])):
                return (
                    f"; git may be ignoring it ('{line.strip()}' in {source}), and only committed files count"
                )
    return ""


@dataclass(frozen=True)
class FileSignal:
    spec: GateSpec
    signal: Signal
    judges: Judges = Judges.DIFF

    async def run(self, candidate: Candidate) -> GateResult:
        if problem := await self._problem(candidate):
            return GateResult(self.spec.name, GateStatus.FAILED, problem, problem)
        return GateResult(self.spec.name, GateStatus.PASSED, "holds")

    async def _problem(self, candidate: Candidate) -> str | None:
        path = posixpath.normpath(self.signal.value)
        if path.startswith(("/", "../")):
            return f"{path} is outside the repository; a signal's path starts at the repository's root"
        if self.signal.type == "glob_exists":
            if any(matches(path, tracked) for tracked in await candidate.tree.paths()):
                return None
            return f"nothing matches {path}{await _ignored_hint(candidate, path)}"
        if self.signal.type == "file_contains":
            if (content := await candidate.tree.read(path)) is not None:
                wanted = self.signal.contains or ""
                found = wanted.encode() in content or wanted.encode() in content.replace(b"\r\n", b"\n")
                return None if found else f"{path} does not contain {wanted!r}"
        else:
            paths, folder = await candidate.tree.paths(), f"{path}/"
            if path == "." or path in paths or any(tracked.startswith(folder) for tracked in paths):
                return None
        added = [change.path for change in candidate.diff if change.status in ("added", "renamed")]
        near = "".join(f"; the change adds {other}" for other in get_close_matches(path, added[:200], 1, 0.8))
        return f"{path} does not exist{await _ignored_hint(candidate, path) or near}"


@dataclass(frozen=True)
class CommandSignal:
    """The task may be the very one that writes the command's script or tests, so no failure is excused."""

    spec: GateSpec
    config: QualityGates
    judges: Judges = Judges.CHANGE
    signal: Signal | None = None

    async def run(self, candidate: Candidate) -> GateResult:
        assert self.spec.command
        result = await candidate.tree.shell(self.spec.command, timeout=time_limit(self.spec, self.config))
        if result.exit_code == 0:
            return GateResult(self.spec.name, GateStatus.PASSED, "passed", result.output)
        timed_out = result.exit_code is None
        summary = timeout_summary(self.spec, self.config) if timed_out else failure_summary(result)
        return GateResult(self.spec.name, GateStatus.FAILED, summary, result.output)


def open_to_judgement(gate: GatePlugin, result: GateResult, waived: Collection[str]) -> GateResult:
    """A signal that an agent wrote may be one that nothing could pass, so its failure is a finding."""
    signal: Signal | None = getattr(gate, "signal", None)
    if not (signal and signal.proposed):
        return result
    if result.status is not GateStatus.FAILED:
        return result
    name = fingerprint(signal.asked)[:16]
    if name in waived:
        return replace(result, status=GateStatus.TOLERATED)
    message = (
        f"this signal fails ({result.summary}). An agent wrote it: accept only if the signal itself is wrong"
    )
    finding = Finding(PROPOSED_SIGNAL, result.gate, message, name, needs="judgement")
    return replace(result, findings=(finding,))


def is_a_gates_command(command: str, gates: Sequence[GateSpec]) -> bool:
    return any(gate.required and (gate.command or "").split() == command.split() for gate in gates)


def quoted(text: str) -> str:
    line = one_line(text)
    return f"`{line[:57]}...`" if len(line) > 60 else f"`{line}`"


async def plainly_holding(task: Task, gates: Sequence[GateSpec], tree: Tree) -> list[str]:
    """In words, the task's signals that hold on a commit, as far as that can be told with no process."""
    found = []
    for signal in task.signals:
        what = quoted(signal.value)
        if signal.type == "test_passes":
            found += [f"{what} is a gate"] if is_a_gates_command(signal.value, gates) else []
        elif not signal.type.startswith(("llm_", "page")):
            result = await FileSignal(GateSpec(name="signal"), signal).run(Candidate(tree, tree, ()))
            if result.status is GateStatus.PASSED:
                found.append(
                    f"{what} contains {quoted(signal.contains)}" if signal.contains else f"{what} exists"
                )
    return found


@dataclass(frozen=True)
class SignalProof:
    """Whether one of the task's commands fails without the change. Its own gate shows that it passes with it."""

    commands: Sequence[str]
    gates: Sequence[GateSpec]
    config: QualityGates
    spec: GateSpec
    judges: Judges = Judges.CHANGE

    async def run(self, candidate: Candidate) -> GateResult:
        best = GateResult(self.spec.name, GateStatus.SKIPPED, "no signal's command fails without the change")
        for command in self.commands:
            best = await self._try(command, candidate) or best
            if best.decisive:
                break
        return best

    async def _try(self, command: str, candidate: Candidate) -> GateResult | None:
        for gate in (it for it in self.gates if it.command == command):
            if (known := await candidate.base.known_result(gate)) and known.status is not GateStatus.FAILED:
                return None
        touched = (path for it in candidate.diff for path in (it.path, it.old_path) if path)
        checks = [path for path in touched if belongs_to_tests(path) or path in scripts(command)]

        async def exit_code(tree: Tree, checks_from: Tree | None = None) -> int | None:
            edits = {path: await checks_from.read(path) for path in checks} if checks_from else None
            result = await tree.shell(command, timeout=self.config.timeout_s, edits=edits)
            return None if result.exit_code and is_an_accident(result.output) else result.exit_code

        runs = [partial(exit_code, candidate.base)]
        if checks:
            runs += [
                partial(exit_code, candidate.base, candidate.tree),
                partial(exit_code, candidate.tree, candidate.base),
            ]
        before, *crossed = await run_all(self.spec, runs)
        with_new_checks, without_new_checks = crossed or (before, 0)
        decisive = without_new_checks == 0
        # An empty test or script would do if the old code fails only for want of it. 126 is one that is not executable.
        if before in (None, 0) or (not decisive and with_new_checks in (None, 0, 126)):
            return None
        summary = f"{quoted(command)} fails without the change" + (
            "" if decisive else ", and runs its author's tests"
        )
        return GateResult(self.spec.name, GateStatus.PASSED, summary, proves="signal", decisive=decisive)


def signal_gates(
    tasks: Sequence[Task], config: QualityGates, offered: Offered | None = None
) -> list[GatePlugin]:
    gates: dict[str, GatePlugin] = {}
    for signal in dict.fromkeys(signal for task in tasks for signal in task.signals):
        if signal.type in ("llm_review", "llm_judge"):
            continue
        name = f"signal:{signal.type}:{' '.join(signal.value.split())[:60]}"
        if name in gates:
            name += f" #{len(gates) + 1}"
        if signal.type == "test_passes":
            gates[name] = CommandSignal(
                GateSpec(name=name, command=signal.value or "false", timeout_s=None), config, signal=signal
            )
        else:
            spec = GateSpec(name=name, timeout_s=None)
            gates[name] = (offered and offered(signal, spec)) or FileSignal(spec, signal)
    return list(gates.values())
