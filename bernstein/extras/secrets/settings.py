"""The `secrets` section."""

from fnmatch import fnmatchcase

from pydantic import Field

from bernstein.config.fields import Keyword, Model, Name, Url
from bernstein.config.tls import TlsSettings


class VaultSettings(TlsSettings):
    address: Url | None = None
    """Vault's address."""
    namespace: Name | None = None
    """The Vault namespace."""


class Grant(Model):
    """Where one secret comes from, and who gets it."""

    variables: dict[str, Name]
    """Each of the agent's variables, with the field of the secret that it holds."""
    unmasked: tuple[Name, ...] = ()
    """Those that are no secret, such as a host's name."""
    tasks: tuple[Name, ...] = ()
    """Ids, or patterns for them."""
    roles: tuple[Keyword, ...] = ()
    """The roles whose agents get it."""
    untrusted: bool = False
    """An agent gets it even if its prompt holds third-party or public text."""
    vault_path: Name | None = None
    """The path that is read from Vault."""
    vault_policies: tuple[Name, ...] = ()
    """Those of the session's own token, which is the secret unless there is a path."""
    command: str | None = None
    """A command that gives the secret, in place of Vault."""
    revoke_command: str | None = None
    """A command that revokes it once the agent has ended."""

    @property
    def is_from_vault(self) -> bool:
        return bool(self.vault_path or self.vault_policies)


class Secrets(Model):
    vault: VaultSettings = Field(default_factory=VaultSettings)
    grants: dict[str, Grant] = Field(default_factory=dict)

    def granted(self, task: str, role: str) -> dict[str, Grant]:
        return {
            name: grant
            for name, grant in self.grants.items()
            if role in grant.roles or any(task == it or fnmatchcase(task, it) for it in grant.tasks)
        }
