"""The settings of a run. Money is in US dollars and time in seconds."""

from functools import cache
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    ValidationError,
    ValidationInfo,
    create_model,
    model_serializer,
    model_validator,
)
from pydantic.fields import FieldInfo

from bernstein.config.fields import Budget, Duration, Effort, Glob, Keyword, Model, Money, Name, RepoPath, Url
from bernstein.config.permissions import ApprovalSettings, Permissions
from bernstein.config.sandbox import SandboxSettings
from bernstein.errors import InputError
from bernstein.extension import GROUP, installed
from bernstein.plugins import BrokenPlugin

if TYPE_CHECKING:
    from bernstein.extras.audit.settings import AuditSettings
    from bernstein.extras.cluster.settings import Cluster
    from bernstein.extras.endpoints.settings import Endpoint
    from bernstein.extras.forges.settings import ForgeSettings
    from bernstein.extras.knowledge.settings import KnowledgeSettings
    from bernstein.extras.notifications.settings import Hook, Notify, Webhook
    from bernstein.extras.secrets.settings import Secrets

Condition = Literal["always", "any_changed", "python_changed", "tests_changed", "deps_changed"]
MergeStrategy = Literal["direct", "pr"]
_Section = TypeVar("_Section", bound=BaseModel)


class AgentChoice(Model):
    """An agent, as far as the user cares to pin it."""

    cli: Keyword | None = None
    """The agent, as `bernstein agents` names it."""
    model: Name | None = None
    """Its model."""
    effort: Effort | None = None
    """Its reasoning effort."""
    base_url: Url | None = None
    """Another endpoint for the model."""
    api_key_env: Name | None = None
    """The variable that holds the key for that endpoint."""


class RolePolicy(AgentChoice):
    """The agent of one role, and what it is given."""

    pass_env: tuple[Name, ...] = ()
    """Further variables that this role's agents may see."""
    response_style: Literal["terse", "balanced", "verbose"] | None = None
    """How much the agent is asked to say."""
    mcp_servers: tuple[Name, ...] = ()
    """Names from the top-level `mcp_servers`."""


class GenericAgent(Model):
    """Any command as an agent."""

    command: str
    """A shell command. It gets the prompt on standard input and edits its working directory."""
    pass_env: tuple[Name, ...] = ()
    """Further variables that it may see."""


class McpServer(Model):
    command: str | None = None
    """The program that serves over standard input and output."""
    args: tuple[str, ...] = ()
    """Its arguments."""
    url: Name | None = None
    """The server's address, in place of a command."""
    env: dict[str, str] = Field(default_factory=dict)
    """Values may name the user's variables as ${NAME}. Literal values are recorded with the run."""


class GateSpec(Model):
    """One entry of `quality_gates.pipeline`."""

    name: Name
    """What the gate is called in output."""
    command: str | None = None
    """Without one, the name is that of a built-in gate or a plugin."""
    required: bool = True
    """If false, a failure is reported and does not block."""
    condition: Condition = "always"
    """Which changes it runs for."""
    timeout_s: Duration | None = Field(default=None, gt=0)
    """In place of `quality_gates.timeout_s`."""
    exclusive: bool = False
    """Never runs beside another exclusive gate, as when it needs a fixed port."""
    optional_if_red: bool = False
    """While it also fails without the change, a failure is reported and does not block."""
    inputs: tuple[Glob, ...] = ()
    """The only files that its result depends on. A leading `!` leaves files out. Without any, all count."""
    package: RepoPath | None = None
    """The folder of the package that it checks. Without `inputs`, they follow from what that package uses."""


class Waiver(Model):
    """Findings that the user accepts."""

    check: str | None = None
    """The check's name, such as `secrets`."""
    path: RepoPath | None = None
    """Where the finding is."""
    fingerprint: str | None = None
    """That of one finding."""


class QualityGates(Model):
    """A switch left unset is detected from the repository."""

    enabled: bool = True
    """If false, only the built-in checks run."""
    lint: bool | None = None
    """Turns the lint gate on or off. Unset, it is detected."""
    lint_command: str | None = None
    """The command for the lint gate, which also turns it on."""
    type_check: bool | None = None
    """Turns the type-checking gate on or off. Unset, it is detected."""
    type_check_command: str | None = None
    """The command for the type-checking gate, which also turns it on."""
    tests: bool | None = None
    """Turns the test gate on or off. Unset, it is detected."""
    test_command: str | None = None
    """The command for the test gate, which also turns it on."""
    build: bool | None = None
    """Turns the build gate on or off. Unset, it is off."""
    build_command: str | None = None
    """The command for the build gate, which also turns it on."""
    security_scan: bool | None = None
    """Turns the security scan on or off. Unset, it is off."""
    security_scan_command: str | None = None
    """The command for the security scan, which also turns it on."""
    dep_audit: bool | None = None
    """Turns the audit of dependencies on or off. Unset, it is off."""
    dep_audit_command: str | None = None
    """The command for the audit of dependencies, which also turns it on."""
    coverage_delta: bool | None = None
    """Turns the coverage gate on or off. Unset, it is off."""
    coverage_delta_command: str | None = None
    """The command for the coverage gate, which also turns it on."""
    mutation_testing: bool | None = None
    """Turns mutation testing on or off. Unset, it is off."""
    mutation_testing_command: str | None = None
    """The command for mutation testing, which also turns it on."""
    hooks: bool = True
    """The repository's pre-commit and commit-msg hooks must accept each change."""
    pass_env: tuple[Name, ...] = ()
    """Secret variables that gates and set-up may see, and agents may not."""
    may_change: tuple[str, ...] = ()
    """Tracked files that a gate may rewrite and still pass."""
    max_coverage_drop: float = Field(default=0.1, ge=0, le=100)
    """In percentage points."""
    min_mutation_score: float = Field(default=0.5, ge=0, le=1)
    """The share of the built-in mutator's mutants that the tests must catch."""
    max_mutants: int = Field(default=20, ge=1)
    """The most bugs that the built-in mutator plants in one change."""
    pipeline: tuple[GateSpec, ...] = ()
    """Gates of your own, and adjustments to the built-in ones."""
    timeout_s: Duration = Field(default=1800, gt=0)
    """The time limit for each gate."""
    cache_enabled: bool = True
    """A gate that has passed on the same inputs is not run again."""
    tolerate_existing_failures: bool = False
    """Where the target is already red, only tests that newly fail block a change."""
    pii_scan: bool = True
    """Look for personal data, such as card numbers, in each change."""
    pii_scan_paths: tuple[RepoPath, ...] = ()
    """Look for it only here."""
    pii_ignore_paths: tuple[RepoPath, ...] = ()
    """Do not look for it here."""
    max_file_mb: float = Field(default=5, gt=0)
    """A change may not add a larger file."""
    protected_paths: tuple[RepoPath, ...] = ()
    """Only you can accept a change to these."""
    allow: tuple[Waiver, ...] = ()
    """Findings that are accepted beforehand."""


class Review(Model):
    """Which changes a second agent reads before they land, and who that is."""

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


class MergeQueueSettings(Model):
    window: int | None = Field(default=None, ge=1, le=64)
    """Candidates gated at once. Unset, it adapts to cores and failures."""
    batch: int = Field(default=1, ge=1, le=64)
    """Above 1, that many changes are gated as one, and the commits between them are not gated."""
    deterministic: bool = False
    """Land in plan order, whatever the finishing order."""


class WorktreeSetup(Model):
    install: bool = True
    """Give each workspace its own packages, as its manifests and lock files declare them."""
    copy_files: tuple[RepoPath, ...] = ()
    """Untracked files of your checkout that each workspace gets a copy of."""
    symlink_dirs: tuple[RepoPath, ...] = ()
    """Folders of your checkout that each workspace gets a link to."""
    keep_dirs: tuple[RepoPath, ...] = ()
    """Ignored folders that survive between uses of a worktree, beside the usual dependency folders."""
    setup_command: str | None = None
    """A shell command that prepares a workspace, in place of the package manager."""
    submodules: bool = True
    """Check submodules out."""
    lfs: bool = True
    """Check Git LFS files out."""
    sparse: bool | None = None
    """In a sparse, partial clone: `false` downloads and gates every file, and `true` gates only your part."""


class Timeouts(Model):
    small: Duration = Field(default=15 * 60, gt=0)
    """For one attempt at a task whose `scope` is small."""
    medium: Duration = Field(default=30 * 60, gt=0)
    """For one attempt at a medium task."""
    large: Duration = Field(default=60 * 60, gt=0)
    """For one attempt at a large task."""
    hardest: Duration = Field(default=120 * 60, gt=0)
    """For a large task of high or critical complexity."""
    adaptive: bool = True
    """Follow the durations that earlier attempts took."""
    idle: Duration = Field(default=10 * 60, gt=0)
    """How long an agent may show no output, file activity or heartbeat before it is woken."""
    grace: Duration = Field(default=30, gt=0)
    """How long an agent has to answer WAKEUP, and then SHUTDOWN."""
    approval: Duration = Field(default=60 * 60, gt=0)
    """How long a run waits for `approve` or `reject`. The card then stays open, but a tool call is denied."""
    provider: Duration = Field(default=12 * 3600, gt=0)
    """The longest that a run waits for a provider before it ends, to be resumed."""


class Routing(Model):
    """How a task's model is chosen."""

    mode: Literal["auto", "bandit", "static", "shadow", "off"] = "auto"
    """`auto` risks a weak model only where a check could prove its work, and `bandit` under any gate. `shadow` runs
    the static choice and records the bandit's. `off` leaves each agent its own default."""
    candidates: tuple[AgentChoice, ...] = Field(default=(), max_length=32)
    """Weakest first. Unset, they are the agent's usual models."""
    seed: int | None = None
    """The same seed and history give the same choices."""

    @property
    def follows_proof(self) -> bool:
        """Listing candidates allows every one of them, as `bandit` does."""
        return self.mode == "auto" and not self.candidates


class ModelPolicy(Model):
    """Which providers and models may be used."""

    allowed_providers: tuple[Keyword, ...] | None = None
    """The only providers, agents or endpoint hosts that may serve a request."""
    denied_providers: tuple[Keyword, ...] = ()
    """Providers, agents, hosts or makers of models that may not."""
    prefer: Keyword | None = None
    """The provider or agent that `cli: auto` takes, if it is installed and allowed."""
    local_only: bool = False
    """Only models served from this machine or its private network."""
    required_region: str | None = None
    """Only what `regions` places here may be used."""
    regions: dict[str, str] = Field(default_factory=dict)
    """Where each agent, provider or endpoint host keeps data. One that is not listed is in no region."""
    allow_cross_region_fallback: bool = False
    """A `fallback` may be in another region."""
    max_input_usd: Money | None = Field(default=None, ge=0)
    """The dearest that a million input tokens may be. A model with no known price is refused."""
    max_output_usd: Money | None = Field(default=None, ge=0)
    """The dearest that a million output tokens may be."""

    @property
    def has_ceiling(self) -> bool:
        return self.max_input_usd is not None or self.max_output_usd is not None


class Price(Model):
    """Dollars for a million tokens."""

    input: float = Field(ge=0)
    """For tokens that are sent."""
    output: float = Field(ge=0)
    """For tokens that the model writes."""
    cache_read: float | None = Field(default=None, ge=0)
    """For tokens read from the cache. Unset, they cost `input`."""
    cache_write: float | None = Field(default=None, ge=0)
    """For tokens written to the cache. Unset, they cost `input`."""


class Settings(Model):
    """The kernel's settings are its fields. Each extension's sections are further attributes."""

    model_config = ConfigDict(extra="allow")

    goal: str | None = None
    """What `bernstein run` plans when it is given no plan."""
    cli: Keyword = "auto"
    """The agent. `auto` takes the first that is installed."""
    model: Name | None = None
    """The agent's model. The router never overrules one that you name."""
    effort: Effort | None = None
    """The model's reasoning effort."""
    roles: dict[str, RolePolicy] = Field(default_factory=dict)
    """The agent for each role."""
    fallback: tuple[AgentChoice, ...] = ()
    """Where work goes while its own provider is paused."""
    planner: AgentChoice = Field(default_factory=AgentChoice)
    """The agent that turns a goal into a plan."""
    max_goal_checks: int = Field(default=3, ge=0, le=10)
    """How often a goal is checked as a whole. Each check but the last may add tasks. 0 turns it off."""
    generic: GenericAgent | None = None
    routing: Routing = Field(default_factory=Routing)
    prices: dict[str, Price] = Field(default_factory=dict)
    """By model, in place of the bundled prices."""
    model_policy: ModelPolicy = Field(default_factory=ModelPolicy)
    mcp_servers: dict[str, McpServer] = Field(default_factory=dict)
    """MCP servers that roles and steps may name."""
    pass_env: tuple[Name, ...] = ()
    """Further variables that every agent may see."""
    team: tuple[Keyword, ...] = ()
    """The roles that the planner may use. Empty means any."""
    constraints: tuple[str, ...] = ()
    """Sentences added to every prompt."""
    context_files: tuple[RepoPath, ...] = ()
    """Files added to every prompt."""
    max_agents: int = Field(default=5, ge=1, le=1000)
    """The most agents at once."""
    max_retries: int = Field(default=3, ge=0, le=100)
    """Attempts after the first."""
    max_repeats: int = Field(default=12, ge=0)
    """An agent that repeats the same action this often in a row is stopped. 0 turns the check off."""
    max_stray_files: int = Field(default=20, ge=0)
    """An agent that keeps changing more files than this outside its task's `files` is stopped. 0 is off."""
    max_subtask_depth: int = Field(default=2, ge=0, le=5)
    """How many levels deep agents may split a task."""
    tasks_per_agent: int = Field(default=1, ge=1, le=3)
    """A task may go on in the conversation of a dependency with the same role, up to this many in a row."""
    budget: Budget | None = Field(default=None, ge=0)
    """Once a run has spent this, it starts nothing more."""
    hard_budget: Budget | None = Field(default=None, ge=0)
    """Once a run has spent this, its agents are stopped too."""
    task_budget: Budget | None = Field(default=None, ge=0)
    """A task that has spent this is blocked."""
    daily_budget: Budget | None = Field(default=None, ge=0)
    """For all of a day's runs in this repository."""
    agent_budget: Budget | None = Field(default=None, ge=0)
    """An agent that spends this in one session is stopped."""
    max_tokens_per_agent: int = Field(default=10_000_000, ge=0)
    """An agent that uses this many in one session, not counting cache reads, is stopped. 0 is off."""
    adaptive_parallelism: bool = True
    """Run fewer agents while the machine is loaded or agents fail."""
    timeouts: Timeouts = Field(default_factory=Timeouts)
    quality_gates: QualityGates = Field(default_factory=QualityGates)
    review: Review = Field(default_factory=Review)
    tests_first: bool = False
    """A tester writes each task's tests from its text alone, and its author cannot alter them."""
    plan_ahead: bool | Literal["auto"] = "auto"
    """A task may start on its dependencies' work while that is gated and reviewed."""
    merge_queue: MergeQueueSettings = Field(default_factory=MergeQueueSettings)
    worktree_setup: WorktreeSetup = Field(default_factory=WorktreeSetup)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    permissions: Permissions = Field(default_factory=Permissions)
    approvals: ApprovalSettings = Field(default_factory=ApprovalSettings)

    if TYPE_CHECKING:  # The built-in extensions' sections, for type checkers alone.
        agent_plugins: tuple[str, ...] = ()
        audit: AuditSettings = Field(default=...)
        cluster: Cluster = Field(default=...)
        endpoints: tuple[Endpoint, ...] = ()
        secrets: Secrets = Field(default=...)
        forge: ForgeSettings = Field(default=...)
        merge_strategy: MergeStrategy = "direct"
        pr_labels: tuple[str, ...] = ()
        knowledge: KnowledgeSettings = Field(default=...)
        notify: Notify = Field(default=...)
        webhooks: tuple[Webhook, ...] = ()
        hooks: tuple[Hook, ...] = ()

    def section(self, model: type[_Section]) -> _Section:
        """An extension's section. Raises InputError if it has required keys and was left out."""
        for key, value in (self.model_extra or {}).items():
            if type(value) is model:
                return value
            if _sections().model_fields[key].annotation == model | None:
                raise InputError(f"The settings have no `{key}` section. Add it to bernstein.yaml.")
        raise LookupError(f"No installed extension has {model.__name__} among its settings.")

    def waiting_allowance(self) -> float:
        """How long one agent may wait for answers in all."""
        return 10 * self.timeouts.approval if self.permissions.in_force else 0

    def agent_deadline(self, timeout: float) -> float:
        """For its job. That only matters when no orchestrator is there to end the agent."""
        return timeout + self.timeouts.grace + 60 + self.waiting_allowance()

    def protecting(self, paths: list[str]) -> Self:
        """With more paths that only the user can change."""
        both = {"protected_paths": (*self.quality_gates.protected_paths, *paths)}
        return self.model_copy(update={"quality_gates": self.quality_gates.model_copy(update=both)})

    def recordable(self) -> Self:
        """Without what was set in the sections that may hold secrets."""
        fields = top_level_fields()
        blank = {key: fields[key].get_default(call_default_factory=True) for key in private_keys()}
        return self.model_copy(update=blank)

    @model_validator(mode="after")
    def _validate_sections(self, info: ValidationInfo) -> Self:
        given = self.model_extra or {}
        if info.context is not None and "plan_ahead" not in self.model_fields_set:
            # A run that was recorded without it has to replay as it ran.
            object.__setattr__(self, "plan_ahead", False)
        try:
            sections = _sections().model_validate(given, by_name=True)
        except ValidationError as error:
            if info.context is None:
                raise
            # Only the journal's reader gives a context. An extension may have changed or gone since.
            stale = {problem["loc"][0] for problem in error.errors()}
            sections = _sections().model_validate(
                {key: given[key] for key in given.keys() - stale}, by_name=True
            )
        object.__setattr__(self, "__pydantic_extra__", dict(sections))
        return self

    @model_serializer(mode="wrap")
    def _dump(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        """Pydantic knows the defaults only of fields."""
        dumped = dump(self)
        for key, field in _sections().model_fields.items():
            is_default = getattr(self, key) == field.default
            if (info.exclude_defaults and is_default) or (
                info.exclude_unset and key not in self.model_fields_set
            ):
                dumped.pop(key, None)
        return dumped


class Recorded:
    """In `Annotated`, it lets a section that is no model be written to the journal."""

    recorded = True


def top_level_fields() -> dict[str, FieldInfo]:
    """Every key of bernstein.yaml: the kernel's, and then the extensions'."""
    return Settings.model_fields | _sections().model_fields


def private_keys() -> list[str]:
    """The top-level keys that may hold secrets in a form that no pattern knows."""

    def is_recorded(field: FieldInfo) -> bool:
        marked = (field.annotation, *get_args(field.annotation), *field.metadata)
        return any(getattr(it, "recorded", None) is True for it in marked)

    return ["mcp_servers", *(key for key, it in _sections().model_fields.items() if not is_recorded(it))]


@cache
def _sections() -> type[Model]:
    """A model with a field for each section that an extension adds."""
    fields: dict[str, Any] = {}
    for name, extension in installed().extensions.items():
        try:
            own = {key: _with_default(kind) for key, kind in extension.settings().items()}
            for key in own:
                if key in fields or key in Settings.model_fields or hasattr(Settings, key):
                    raise ValueError(f"the settings already have {key!r}")
                if not (key.isidentifier() and key.islower()):
                    raise ValueError(f"the key {key!r} must be in snake case")
            fields |= own
        except Exception as error:  # Another package's code can raise anything.
            installed().broken.append(BrokenPlugin(GROUP, name, error))
    return create_model("Settings", __base__=Model, **fields)


def _with_default(kind: Any) -> object:
    field = FieldInfo.from_annotation(kind)
    if not (field.is_required() and field.annotation):
        return kind
    try:
        return kind, field.annotation()
    except ValidationError:
        return kind | None, None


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
