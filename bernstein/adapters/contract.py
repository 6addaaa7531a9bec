"""What an adapter is. It does no I/O: it builds a command, and turns that command's output into events."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from bernstein.config.model import McpServer
from bernstein.core.agent_reports import AgentErrorKind, Usage
from bernstein.tls import TlsSource


@dataclass(frozen=True)
class Capabilities:
    channel: Literal["json", "text", "acp"] = "text"
    resume: bool = False
    model: bool = True
    effort: bool = False
    mcp: bool = False
    approvals: bool = False
    """Launched as `guarded`, it asks the run before every tool call, and its results say whether they `ran`."""
    steering: bool = False
    """A message put in the signal file COMMAND reaches the running agent, which removes the file."""
    read_only: bool = False
    base_url: bool = False
    agents_md: bool = False
    """It reads the AGENTS.md at the repository's root itself, so the prompt need not carry it."""
    tls: bool = False
    """It uses the launch's `tls` itself, and so needs no relay to an endpoint that asks for a certificate."""


@dataclass(frozen=True)
class Cloud:
    name: str
    variables: tuple[str, ...]
    login: str


@dataclass(frozen=True)
class Account:
    """How the user has set a CLI up."""

    saved_login: bool = False
    """All its processes share one login, and refresh its token."""
    billed_instead: tuple[str, ...] = ()
    """The variables that would take the place of its subscription, if it has one."""
    cloud: Cloud | None = None
    variables: tuple[str, ...] = ()
    """More that it needs, beyond its profile's."""
    model: str | None = None
    """The one that it uses when it is given none."""
    log: str | None = None
    """A glob with {conversation} in it, of a file whose lines its parser wants too."""
    problem: str | None = None
    """Why its login will probably be refused."""


class Home(Protocol):
    """The user's files, for `Profile.account`."""

    @property
    def variables(self) -> Mapping[str, str]: ...

    def path(self, name: str) -> Path: ...

    def real_path(self, path: Path) -> str: ...

    def read(self, path: Path) -> str:
        """Empty if it cannot be read."""

    def in_keychain(self, service: str, account: str | None = None) -> bool:
        """Whether the macOS Keychain has such an item."""


Reported = Literal["nothing", "tokens", "known_cost", "cost"]
"""`known_cost` is dollars for the models in the CLI's own price list, and tokens for others."""


@dataclass(frozen=True)
class Interactive:
    """How a person goes on with one of its conversations in a terminal."""

    arguments: tuple[str, ...]
    """After the program's name, with {conversation} for the id."""
    same_folder: bool = False
    """It finds a conversation only from the folder where that began."""


@dataclass(frozen=True)
class Profile:
    name: str
    binary: str
    """Installed means that this is on PATH."""
    provider: str
    verified: Literal["live", "help", "docs"]
    install: str
    """How to get it, for an error message."""
    capabilities: Capabilities = Capabilities()
    variables: tuple[str, ...] = ()
    """The user's variables that it may see. A name may end in `*`."""
    key_variable: str | None = None
    """The variable that it takes an API key from."""
    login: str = ""
    """How to log in, for an error message."""
    account: Callable[[Home], Account] = lambda home: Account()
    tool_files: tuple[str, ...] = ()
    """Gitignore patterns for what it leaves in a worktree. None of it is committed."""
    tiers: tuple[str, ...] = ()
    """Its usual models, cheapest first."""
    reports: Reported | None = None
    """What it says of its usage by the time that it ends. With None, its first session shows."""
    streams: Reported | None = None
    """What it says of its usage while it works."""
    interactive: Interactive | None = None
    instruction_files: tuple[str, ...] = ()
    """The files of its own that can make it load AGENTS.md, the usual one first."""
    needs: tuple[str, ...] = ()
    """Other programs that it starts, which must be on PATH too."""


@dataclass(frozen=True)
class Launch:
    prompt: str
    worktree: Path
    scratch: Path
    """A private folder outside the worktree, removed with the session. The prompt is there as `prompt`."""
    signal_dir: Path
    environment: Mapping[str, str] = field(default_factory=dict)
    """What the agent will see."""
    model: str | None = None
    effort: str | None = None
    base_url: str | None = None
    read_only: bool = False
    mcp_servers: Mapping[str, McpServer] = field(default_factory=dict)
    conversation: str | None = None
    """The conversation to continue."""
    sandboxed: bool = False
    """It will run in one of our sandboxes, in which a CLI's own often cannot start."""
    guarded: bool = False
    """A permission mode is in force. See `bernstein.adapters.hooks`."""
    budgeted: bool = False
    """A budget is in force, so it must not spend what it would not report."""
    tls: TlsSource | None = None
    """For `base_url`."""


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    prompt_on_stdin: bool = True
    """Otherwise standard input is empty."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Added to the launch's."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Written into the scratch folder first, by relative name."""


@dataclass(frozen=True)
class Began:
    conversation: str | None = None
    model: str | None = None


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class ToolCall:
    name: str
    detail: str
    """The command or path, for a person."""
    signature: str
    """Equal for two calls only if they ask for exactly the same thing."""


@dataclass(frozen=True)
class ToolResult:
    text: str = ""
    ran: bool = field(default=True, compare=False)
    """False if the CLI may have turned the call down without making it."""


@dataclass(frozen=True)
class Compacting:
    pass


@dataclass(frozen=True)
class Used:
    usage: Usage
    """The total so far for this process alone. Each replaces the one before."""


@dataclass(frozen=True)
class Result:
    """The agent says that its turn ended well. Without this, it did not."""

    text: str


@dataclass(frozen=True)
class Trouble:
    """An error that the CLI itself reported, never a guess from what the agent said."""

    kind: AgentErrorKind
    message: str
    reset_at: float | None = None
    """When a limit ends, in seconds since the epoch."""
    retry_after: float | None = None
    fatal: bool = False
    """The CLI would go on retrying in vain, so end it now."""


AgentEvent = Began | Text | ToolCall | ToolResult | Compacting | Used | Result | Trouble


class Parser(Protocol):
    """Reads one process's output. It never raises, whatever the bytes."""

    def stdout(self, line: bytes) -> Iterable[AgentEvent]: ...

    def stderr(self, line: bytes) -> Iterable[AgentEvent]: ...

    def exited(self, code: int | None) -> Iterable[AgentEvent]:
        """The last call. `code` is None if the process was killed."""


class Adapter(Protocol):
    """Third parties register an instance under the entry point group `bernstein.adapters`."""

    @property
    def profile(self) -> Profile: ...

    def command(self, launch: Launch) -> Command: ...

    def parser(self, earlier: Usage) -> Parser:
        """`earlier` is what the conversation had used before, for CLIs that report running totals."""
