"""The settings of a run. Money is in US dollars and time in seconds."""

from typing import Literal

from pydantic import Field

from bernstein.config.audit import Audit
from bernstein.config.choice import AgentChoice as AgentChoice
from bernstein.config.cluster import Cluster as Cluster
from bernstein.config.forge import ForgeSettings, MergeStrategy
from bernstein.config.knowledge import Knowledge
from bernstein.config.permissions import Approvals, Permissions
from bernstein.config.reader.schema import Effort, Model
from bernstein.config.sandbox import Sandbox as Sandbox
from bernstein.config.spending import ModelPolicy as ModelPolicy
from bernstein.config.spending import Price as Price
from bernstein.config.spending import Routing as Routing

Condition = Literal["always", "any_changed", "python_changed", "tests_changed", "deps_changed"]


class RolePolicy(AgentChoice):
    pass_env: tuple[str, ...] = ()
    """Further variables that this role's agents may see."""
    response_style: Literal["terse", "balanced", "verbose"] | None = None
    mcp_servers: tuple[str, ...] = ()


class GenericAgent(Model):
    command: str
    """A shell command. It gets the prompt on standard input and edits its working directory."""
    pass_env: tuple[str, ...] = ()


class McpServer(Model):
    command: str | None = None
    args: tuple[str, ...] = ()
    url: str | None = None
    env: dict[str, str] = Field(default_factory=dict)
    """Values may name the user's variables as ${NAME}. Literal values are recorded with the run."""


class GateSpec(Model):
    name: str
    command: str | None = None
    """Without one, the name is that of a built-in gate or a plugin."""
    required: bool = True
    condition: Condition = "always"
    timeout_s: float | None = Field(default=None, gt=0)
    exclusive: bool = False
    """Never runs beside another exclusive gate, as when it needs a fixed port."""
    optional_if_red: bool = False
    """While it also fails without the change, a failure is reported and does not block."""


class Waiver(Model):
    """Findings that the user accepts."""

    check: str | None = None
    path: str | None = None
    fingerprint: str | None = None


class QualityGates(Model):
    """A switch left unset is detected from the repository."""

    enabled: bool = True
    lint: bool | None = None
    lint_command: str | None = None
    type_check: bool | None = None
    type_check_command: str | None = None
    tests: bool | None = None
    test_command: str | None = None
    build: bool | None = None
    build_command: str | None = None
    security_scan: bool | None = None
    security_scan_command: str | None = None
    dep_audit: bool | None = None
    dep_audit_command: str | None = None
    coverage_delta: bool | None = None
    coverage_delta_command: str | None = None
    mutation_testing: bool | None = None
    mutation_testing_command: str | None = None
    hooks: bool = True
    """The repository's pre-commit and commit-msg hooks must accept each change."""
    pass_env: tuple[str, ...] = ()
    """Secret variables that gates and set-up may see, and agents may not."""
    may_change: tuple[str, ...] = ()
    """Tracked files that a gate may rewrite and still pass."""
    max_coverage_drop: float = Field(default=0.1, ge=0, le=100)
    """In percentage points."""
    min_mutation_score: float = Field(default=0.5, ge=0, le=1)
    """The share of the built-in mutator's mutants that the tests must catch."""
    max_mutants: int = Field(default=20, ge=1)
    pipeline: tuple[GateSpec, ...] = ()
    timeout_s: float = Field(default=1800, gt=0)
    cache_enabled: bool = True
    tolerate_existing_failures: bool = False
    """Where the target is already red, only tests that newly fail block a change."""
    pii_scan: bool = True
    pii_scan_paths: tuple[str, ...] = ()
    pii_ignore_paths: tuple[str, ...] = ()
    max_file_mb: float = Field(default=5, gt=0)
    protected_paths: tuple[str, ...] = ()
    allow: tuple[Waiver, ...] = ()


class Review(Model):
    mode: Literal["auto", "always", "off"] | None = None
    """`auto` reviews every change that the task's own command does not prove. It is the default, and `always` is
    once `reviewers` are named. `off` reviews only the tasks whose own signals ask for it."""
    reviewers: tuple[AgentChoice, ...] = Field(default=(), max_length=2)
    """Each must pass every change. A second one must be from another provider."""
    signals_only: bool = False
    """Review only the tasks that have an `llm_review` or `llm_judge` signal."""

    @property
    def in_force(self) -> Literal["auto", "always", "off"]:
        if self.signals_only and self.mode != "always":
            return "off"
        return self.mode or ("always" if self.reviewers else "auto")


class MergeQueue(Model):
    window: int | None = Field(default=None, ge=1, le=64)
    """Candidates gated at once. Unset, it adapts to cores and failures."""
    batch: int = Field(default=1, ge=1, le=64)
    """Above 1, that many changes are gated as one, and the commits between them are not gated."""
    deterministic: bool = False
    """Land in plan order, whatever the finishing order."""


class WorktreeSetup(Model):
    install: bool = True
    """Give each workspace its own packages, as its manifests and lock files declare them."""
    copy_files: tuple[str, ...] = ()
    symlink_dirs: tuple[str, ...] = ()
    keep_dirs: tuple[str, ...] = ()
    """Ignored folders that survive between uses of a worktree, beside the usual dependency folders."""
    setup_command: str | None = None
    submodules: bool = True
    lfs: bool = True


class Timeouts(Model):
    small: float = Field(default=15 * 60, gt=0)
    medium: float = Field(default=30 * 60, gt=0)
    large: float = Field(default=60 * 60, gt=0)
    hardest: float = Field(default=120 * 60, gt=0)
    """For a large task of high or critical complexity."""
    adaptive: bool = True
    """Follow the durations that earlier attempts took."""
    idle: float = Field(default=10 * 60, gt=0)
    """How long an agent may show no output, file activity or heartbeat before it is woken."""
    grace: float = Field(default=30, gt=0)
    """How long an agent has to answer WAKEUP, and then SHUTDOWN."""
    approval: float = Field(default=60 * 60, gt=0)
    """How long a run waits for `approve` or `reject`. The card then stays open, but a tool call is denied."""
    provider: float = Field(default=12 * 3600, gt=0)
    """The longest that a run waits for a provider before it ends, to be resumed."""


class Webhook(Model):
    url: str
    events: tuple[str, ...] = ()
    """Empty means every notification."""


class Notify(Model):
    webhook: str | None = None
    apprise: tuple[str, ...] = ()
    on_complete: bool = True
    on_failure: bool = True


class Hook(Model):
    on: tuple[str, ...]
    """Event names, which may hold `*`."""
    command: str | None = None
    plugin: str | None = None
    """An entry point in the group `bernstein.hooks`."""
    timeout_s: float = Field(default=30, gt=0)


class Settings(Model):
    goal: str | None = None
    cli: str = "auto"
    model: str | None = None
    effort: Effort | None = None
    roles: dict[str, RolePolicy] = Field(default_factory=dict)
    fallback: tuple[AgentChoice, ...] = ()
    """Where work goes while its own provider is paused."""
    planner: AgentChoice = Field(default_factory=AgentChoice)
    max_goal_checks: int = Field(default=3, ge=0, le=10)
    """How often a goal is checked as a whole. Each check but the last may add tasks. 0 turns it off."""
    generic: GenericAgent | None = None
    routing: Routing = Field(default_factory=Routing)
    prices: dict[str, Price] = Field(default_factory=dict)
    """By model, in place of the bundled prices."""
    model_policy: ModelPolicy = Field(default_factory=ModelPolicy)
    mcp_servers: dict[str, McpServer] = Field(default_factory=dict)
    pass_env: tuple[str, ...] = ()
    """Further variables that every agent may see."""
    team: tuple[str, ...] = ()
    """The roles that the planner may use. Empty means any."""
    constraints: tuple[str, ...] = ()
    context_files: tuple[str, ...] = ()
    max_agents: int = Field(default=5, ge=1, le=1000)
    max_retries: int = Field(default=3, ge=0, le=100)
    """Attempts after the first."""
    max_repeats: int = Field(default=12, ge=0)
    """An agent that repeats the same action this often in a row is stopped. 0 turns the check off."""
    max_stray_files: int = Field(default=20, ge=0)
    """An agent that keeps changing more files than this outside its task's `files` is stopped. 0 is off."""
    max_subtask_depth: int = Field(default=2, ge=0, le=5)
    tasks_per_agent: int = Field(default=1, ge=1, le=3)
    """A task may go on in the conversation of a dependency with the same role, up to this many in a row."""
    budget: float | None = Field(default=None, ge=0)
    """Once a run has spent this, it starts nothing more."""
    hard_budget: float | None = Field(default=None, ge=0)
    """Once a run has spent this, its agents are stopped too."""
    task_budget: float | None = Field(default=None, ge=0)
    daily_budget: float | None = Field(default=None, ge=0)
    """For all of a day's runs in this repository."""
    agent_budget: float | None = Field(default=None, ge=0)
    """An agent that spends this in one session is stopped."""
    max_tokens_per_agent: int = Field(default=10_000_000, ge=0)
    """An agent that uses this many in one session, not counting cache reads, is stopped. 0 is off."""
    adaptive_parallelism: bool = True
    timeouts: Timeouts = Field(default_factory=Timeouts)
    quality_gates: QualityGates = Field(default_factory=QualityGates)
    review: Review = Field(default_factory=Review)
    tests_first: bool = False
    """A tester writes each task's tests from its text alone, and its author cannot alter them."""
    merge_queue: MergeQueue = Field(default_factory=MergeQueue)
    merge_strategy: MergeStrategy = "direct"
    """With `pr`, a run lands on a branch of its own, and `bernstein run` then opens a pull request."""
    pr_labels: tuple[str, ...] = ()
    forge: ForgeSettings = Field(default_factory=ForgeSettings)
    worktree_setup: WorktreeSetup = Field(default_factory=WorktreeSetup)
    sandbox: Sandbox = Field(default_factory=Sandbox)
    cluster: Cluster = Field(default_factory=Cluster)
    knowledge: Knowledge = Field(default_factory=Knowledge)
    permissions: Permissions = Field(default_factory=Permissions)
    approvals: Approvals = Field(default_factory=Approvals)
    audit: Audit = Field(default_factory=Audit)
    notify: Notify = Field(default_factory=Notify)
    webhooks: tuple[Webhook, ...] = ()
    hooks: tuple[Hook, ...] = ()


class Overrides(Model):
    """What the caller asks for on top of the files: the flags of `bernstein run`."""

    cli: str | None = None
    model: str | None = None
    max_agents: int | None = Field(default=None, ge=1, le=1000)
    budget: float | None = Field(default=None, ge=0)
    hard_budget: float | None = Field(default=None, ge=0)
    routing: Literal["auto", "bandit", "static", "shadow", "off"] | None = None
    sandbox: str | None = None
    remote: str | None = None
    profile: Literal["airgap"] | None = None
    allow_network: tuple[str, ...] | None = None
    deterministic: bool | None = None
    merge: MergeStrategy | None = None
