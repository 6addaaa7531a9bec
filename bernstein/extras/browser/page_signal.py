"""The `page` signal: it opens a page on the candidate's dev server, and for proof on the target's too."""

import contextlib
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import Base64Bytes, TypeAdapter

from bernstein.config.model import GateSpec, Settings
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.errors import BernsteinError
from bernstein.extras.browser import screenshots
from bernstein.extras.browser.in_sandbox import RESULT
from bernstein.extras.browser.launching import browser_command
from bernstein.extras.browser.settings import BrowserSettings
from bernstein.extras.preview.detect import dev_server_in
from bernstein.gates.contract import Candidate, Judges, ShellResult, Tree
from bernstein.plan.model import Signal, Task
from bernstein.runtime.ports import World
from bernstein.text import one_line


@dataclass(frozen=True)
class Seen:
    outcome: Literal["passed", "failed", "no_server", "broken"]
    """`no_server` may be an accident, so it proves nothing. `broken` is the browser's fault."""
    summary: str
    details: str = ""
    server: str = ""
    screenshot: Base64Bytes = b""

    @staticmethod
    def of(ran: ShellResult) -> "Seen":
        if ran.exit_code == 0:
            with contextlib.suppress(ValueError):
                return TypeAdapter(Seen).validate_json(
                    ran.output.rpartition(f"\n{RESULT}")[2].partition("\n")[0]
                )
        last = ran.output.strip().rpartition("\n")[2][:300]
        return Seen(
            "broken", "The browser gave no answer in time." if ran.exit_code is None else last, ran.output
        )

    @property
    def output(self) -> str:
        return f"{self.details}\nThe dev server said:\n{self.server}".strip() if self.server else self.details


def check_command(
    settings: Settings, root: Path, environment: Mapping[str, str], server: Mapping[str, Any], signal: Signal
) -> tuple[str, float]:
    """For a gate's shell, with its time limit."""
    own = settings.section(BrowserSettings)
    check = {
        "script": (files(__package__) / "check_page.js").read_text(),
        "path": "/" + signal.value.removeprefix("/"),
        "selector": signal.selector or None,
        "text": signal.contains,
        "timeout": own.timeout,
        "load_timeout": server["timeout"],
        "ignore_console": own.ignore_console,
    }
    argv = browser_command(
        settings, root, environment, settings.sandbox.for_gates(), {**server, "check": check}
    )
    return shlex.join(argv), 2 * server["timeout"] + own.timeout + 120


@dataclass(frozen=True)
class PageSignal:
    world: World
    run_id: str
    task: Task
    """The one that is landing. The signal may be that of a task which it was in conflict with."""
    signal: Signal
    spec: GateSpec
    judges: Judges = Judges.CHANGE

    async def run(self, candidate: Candidate) -> GateResult:
        name, is_own = self.spec.name, self.signal in self.task.signals
        after = await self._look(candidate.tree)
        before = (
            await self._before(candidate) if after.outcome == "passed" and is_own and candidate.diff else None
        )
        kept = []
        if is_own:
            pictures = {"before": before.screenshot if before else b"", "after": after.screenshot}
            number = self.task.signals.index(self.signal) + 1
            kept = screenshots.keep(self.world.disk, self.run_id, self.task.id, number, pictures)
        if after.outcome != "passed":
            status = GateStatus.COULD_NOT_RUN if after.outcome == "broken" else GateStatus.FAILED
            return GateResult(name, status, one_line(after.summary)[:500], after.output)
        output = f"A reviewer has screenshots of the page to look at: {', '.join(kept)}" if kept else ""
        if not before or before.outcome != "failed":
            return GateResult(name, GateStatus.PASSED, "holds", output)
        summary = f"holds, and without the change {one_line(before.summary)[:300]}"
        return GateResult(name, GateStatus.PASSED, summary, output, proves="signal")

    async def _before(self, candidate: Candidate) -> Seen:
        """Once for each piece of work, though that is gated again after its review."""
        known: dict[object, tuple[int, Seen]] = self.world.cache.setdefault("browser", {})
        key, work = (self.task.id, self.signal), hash(candidate.diff)
        if key not in known or known[key][0] != work:
            known[key] = work, await self._look(candidate.base)
        return known[key][1]

    async def _look(self, tree: Tree) -> Seen:
        world = self.world
        try:
            server = await dev_server_in(tree, world.settings)
        except BernsteinError as error:
            return Seen("no_server", str(error))
        try:
            command, limit = check_command(
                world.settings, world.repository.root, world.environment, server, self.signal
            )
        except BernsteinError as error:
            return Seen("broken", str(error))
        return Seen.of(await tree.shell(command, timeout=limit, edits={}))
