"""Where agents and gates run."""

from typing import Literal

from pydantic import Field

from bernstein.config.fields import Model

Network = Literal["open", "none", "allowlist"]
NO_SANDBOX = "worktree"


class SandboxSettings(Model):
    backend: str = NO_SANDBOX
    """`worktree`, `bubblewrap`, `docker`, `podman`, `ssh`, a vendor's, or one that a package adds."""
    roles: dict[str, str] = Field(default_factory=dict)
    """The backend for each role that has its own."""
    gates: str | None = None
    """The backend for gates and the set-up command. Unset, they are sandboxed if any agent is."""
    network: Network | None = None
    """Unset, it is `allowlist` if `allow_hosts` or `airgap` is set, and otherwise `open`."""
    gate_network: Network | None = None
    """Unset, it is the same as `network`."""
    allow_hosts: tuple[str, ...] = ()
    """Each is a name, `*.name`, an address or a CIDR range, with or without `:port`."""
    airgap: bool = False
    """Nothing is reached but the local endpoints in `allow_hosts` and `base_url`."""
    read_only: tuple[str, ...] = ()
    """Further paths that agents and gates may read."""
    writable: tuple[str, ...] = ()
    """Further paths that agents and gates may change."""
    image: str | None = None
    """The image of a container or a hosted sandbox."""
    cpu_cores: float | None = Field(default=None, gt=0)
    """A limit for each container."""
    memory_mb: int | None = Field(default=None, ge=6)
    """A limit for each container."""
    disk_mb: int | None = Field(default=None, ge=1)
    """For the container's own layer. Only some storage drivers can limit it."""
    pids_limit: int | None = Field(default=None, ge=8)
    """The most processes in each container."""
    drop_capabilities: tuple[str, ...] = ("ALL",)
    """The Linux capabilities that a container gives up."""
    read_only_rootfs: bool = False
    """Makes a container's own files read-only."""
    options: dict[str, str] = Field(default_factory=dict)
    """For `ssh`, a vendor's backend or one that a package adds. They are recorded with the run."""

    @property
    def in_use(self) -> bool:
        return self.backends() != [NO_SANDBOX]

    @property
    def is_default(self) -> bool:
        return self == SandboxSettings()

    def backends(self) -> list[str]:
        return list(dict.fromkeys([*map(self.for_role, ("", *self.roles)), self.for_gates()]))

    def for_role(self, role: str) -> str:
        return self._at_least(self.roles.get(role, self.backend))

    def for_gates(self) -> str:
        """Gates run what agents wrote, so a sandbox for the agents alone would hold nothing."""
        sandboxed = (name for name in (self.backend, *self.roles.values()) if name != NO_SANDBOX)
        return self._at_least(self.gates or next(sandboxed, NO_SANDBOX))

    def network_for(self, *, gate: bool) -> Network:
        chosen = (self.gate_network if gate else None) or self.network
        if self.airgap and chosen != "none":
            return "allowlist"
        return chosen or ("allowlist" if self.allow_hosts else "open")

    @property
    def limits_the_network(self) -> bool:
        return self.in_use and self.network_for(gate=False) != "open"

    def is_network_open(self, role: str) -> bool:
        return self.for_role(role) == NO_SANDBOX or self.network_for(gate=False) == "open"

    def _at_least(self, backend: str) -> str:
        return "bubblewrap" if self.airgap and backend == NO_SANDBOX else backend
