"""What an evaluation runs, and how its results are labelled."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import orjson

from bernstein.config.model import Overrides, Settings
from bernstein.config.reader.problems import quote
from bernstein.core.values import Route
from bernstein.errors import InputError
from bernstein.extras.measure.evaluation.results import Agents, Heading, Results, Trial, TrialStarted
from bernstein.extras.measure.evaluation.suites import Case, EvalSuite
from bernstein.redaction import Redactor
from bernstein.runtime.preflight.agents import AvailableAgents
from bernstein.testing import scripted_agent

_NO_MODEL = "This measures the harness, not a model."


@dataclass(frozen=True)
class Experiment:
    """A suite, and the configuration to score on it."""

    suite: EvalSuite
    settings: Settings
    played_by: Results | Literal["configured", "scripted", "reference"] = "configured"
    """A recording to replay; the settings' agents, which may be declared scripts; or the reference changes."""
    repeats: int = 1
    jobs: int = 1
    budget: float | None = None
    """For the whole results file, with the judge. The settings' own budgets are for each trial."""
    judge: Route | None = None

    @property
    def agents(self) -> Agents:
        if isinstance(self.played_by, Results):
            return "replayed"
        command = self.settings.generic.command if self.settings.generic else ""
        ours = self.settings.cli == "generic" and scripted_agent.PROGRAM in command
        return (
            "real"
            if self.played_by == "configured" and not ours and self.settings.model != "scripted"
            else "scripted"
        )

    def recorded(self, case: Case, repeat: int) -> Trial | None:
        return self.played_by.ended.get((case.id, repeat)) if isinstance(self.played_by, Results) else None

    def rounds(self) -> list[list[tuple[Case, int]]]:
        """Each repeat's trials, in the suite's order. A replay has those that were recorded."""
        replays = isinstance(self.played_by, Results)
        return [
            [(case, repeat) for case in self.suite.cases if not replays or self.recorded(case, repeat)]
            for repeat in range(1, self.repeats + 1)
        ]

    def check(self, earlier: Results) -> None:
        """Raises if a case is no longer the one that there are results for."""
        now = {case.id: case.fingerprint for case in self.suite.cases}
        for results in (earlier, *([self.played_by] if isinstance(self.played_by, Results) else [])):
            lines: list[TrialStarted | Trial] = [*results.ended.values(), *results.unfinished.values()]
            for it in lines:
                if now.get(it.case, it.fingerprint) != it.fingerprint:
                    fix = "Give another --output." if results is earlier else "Record it again."
                    raise InputError(f"The case {quote(it.case)} has changed since it was run. {fix}")
        if not any(self.rounds()):
            raise InputError("The recording has none of these cases. Give the suite that it was made from.")
        if self.played_by == "reference" and (
            bare := [it.id for it in self.suite.cases if not it.has_reference]
        ):
            raise InputError(
                f"The case {quote(bare[0])} has no reference. Add one, or choose others with --case."
            )

    def heading(self, redact: Redactor) -> Heading:
        settings = self.settings
        route = Route(cli=settings.cli, model=settings.model)
        name = f"bernstein-{route}".replace("/", "-")
        if isinstance(self.played_by, Results):
            origin = self.played_by.heading
            label = f"REPLAYED from a recording, with no model. It was labelled: {origin.label}"
            name = f"replayed-{origin.model_name}"
        elif self.played_by == "reference":
            label, name = (
                f"SCRIPTED agents, which apply each case's reference. {_NO_MODEL}",
                "scripted-reference",
            )
        elif self.agents == "scripted":
            label, name = f"SCRIPTED agents ({route}). {_NO_MODEL}", f"scripted-{name}"
        elif settings.cli == "generic":
            label = f"Agents: your own command ({route}), which may or may not use a model."
        else:
            label = f"Real agents: {route}."
        plain = settings.recordable().model_dump(mode="json", exclude_defaults=True)
        if settings.mcp_servers:  # Only their names, since their addresses and commands often hold tokens.
            plain["mcp_servers"] = {server: {} for server in settings.mcp_servers}
        return Heading(
            suite=self.suite.name,
            agents=self.agents,
            label=label,
            model_name=name,
            share_lessons=self.suite.share_lessons,
            judge=self.judge,
            settings=orjson.loads(redact(orjson.dumps(plain).decode())),
        )


def with_agents_checked(
    settings: Settings, suite: EvalSuite | None, judge: Route | None, environment: Mapping[str, str]
) -> Settings:
    """With `cli: auto` settled. It raises if the suite's agents or the judge cannot be used, before any is paid."""
    # What an image or a worker has installed is found out as the first trial starts.
    here = set(settings.sandbox.backends()) <= {"worktree", "bubblewrap"} and not settings.cluster.address

    def which(program: str) -> str | None:
        assumed = not here and settings.cli != "auto"
        return program if assumed else shutil.which(program, path=environment.get("PATH"))

    available = AvailableAgents(settings, Overrides(), environment, which)
    if suite:
        available.settle(case.task for case in suite.cases)
    if judge:
        available.check(judge)
    return settings.model_copy(update={"cli": available.settings.cli})
