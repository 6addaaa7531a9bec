"""A coding task with hidden tests, and a suite of them."""

from dataclasses import dataclass

from pydantic import Field

from bernstein.config.fields import Duration, Keyword, Model, RepoPath
from bernstein.config.model import Settings, WorktreeSetup
from bernstein.config.permissions import Approvals
from bernstein.core.values import fingerprint
from bernstein.plan.model import Complexity, Plan, Scope, Signal, Task, Trust

_COMMAND_GATES = ("lint", "type_check", "tests", "build", "security_scan", "dep_audit", "coverage_delta")


class CaseDefaults(Model):
    """What a suite may say once for all of its cases."""

    role: Keyword = "backend"
    scope: Scope = "small"
    complexity: Complexity = "medium"
    trust: Trust = "operator"
    repository: str | None = None
    commit: str | None = None
    start: dict[str, str] = Field(default_factory=dict)
    """Files by path, written over the repository's."""
    gate: str | None = None
    """The check that agents see, in place of the configuration's commands."""
    hidden: dict[str, str] = Field(default_factory=dict)
    test_command: str | None = None
    """Runs the hidden tests. Without one, a case is not graded."""
    expect: str | None = None
    """What its output must hold, so that work which exits early does not pass."""
    timeout_s: Duration = Field(default=300, gt=0, le=86400)


class Case(CaseDefaults):
    id: str
    title: str
    description: str = ""
    files: tuple[RepoPath, ...] = ()
    signals: tuple[Signal, ...] = ()
    hidden_patch: str = ""
    reference: dict[str, str] = Field(default_factory=dict)
    reference_patch: str = ""

    @property
    def fingerprint(self) -> str:
        """Results are paired only if they are for the very same task and tests."""
        apart = {"repository", "reference", "reference_patch"}
        return fingerprint([self.model_dump(mode="json", exclude=apart, exclude_defaults=True)])[:16]

    @property
    def has_reference(self) -> bool:
        return bool(self.reference or self.reference_patch)

    @property
    def task(self) -> Task:
        return Task(**{name: getattr(self, name) for name in Task.model_fields if name in Case.model_fields})

    @property
    def plan(self) -> Plan:
        return Plan(name=self.title, tasks=(self.task,))

    def adapt(self, settings: Settings) -> Settings:
        """Commands and files that were chosen for the user's own project mean nothing in another."""
        # Nobody is there to answer, so nothing waits for leave to land, and any other question expires.
        timeouts = settings.timeouts.model_copy(update={"approval": 0.001})
        settings = settings.model_copy(update={"approvals": Approvals(), "timeouts": timeouts})
        if self.gate:
            off = dict.fromkeys(_COMMAND_GATES, False) | {f"{it}_command": None for it in _COMMAND_GATES}
            del off["tests_command"]
            own = {"tests": True, "test_command": self.gate, "pipeline": ()}
            own |= {"mutation_testing_command": None}
            gates = settings.quality_gates.model_copy(update=off | own)
            settings = settings.model_copy(update={"quality_gates": gates})
        if not self.repository:
            settings = settings.model_copy(update={"worktree_setup": WorktreeSetup(), "context_files": ()})
        return settings


@dataclass(frozen=True)
class Suite:
    name: str
    cases: tuple[Case, ...]
    share_lessons: bool = False
    """Each case starts with the lessons that those before it taught."""
    warnings: tuple[str, ...] = ()
