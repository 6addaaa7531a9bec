"""Bearer tokens. Each that we issue is a file named by its hash, so every process agrees without a lock:
removing the file revokes the token, and only one process can remove it.
"""

import contextlib
import hashlib
import hmac
import os
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import orjson

from bernstein.api.storage import NewerFormat, read, sdd_folder
from bernstein.errors import BernsteinError, InputError

FORMAT_VERSION = 1
VARIABLE = "BERNSTEIN_AUTH_TOKEN"
MASTER_FILE = "runtime/auth.token"
HANDOFF_SECONDS = 300
SESSION_SECONDS = 12 * 3600
_FOLDER = "runtime/tokens"
_ID_LENGTH = 12

Role = Literal["agent", "viewer", "operator", "admin"]


class NoSuchToken(BernsteinError):
    pass


@dataclass(frozen=True)
class Grant:
    """What a token lets its holder do."""

    name: str
    role: Role
    id: str = ""
    """The token's hash. The master token has none."""
    kind: Literal["standing", "lease", "handoff", "session"] = "standing"
    expires_at: float | None = None
    run: str | None = None
    task: str | None = None
    lease: str | None = None
    issuer: str | None = None
    """The token that this one cannot outlive."""
    replaces: str | None = None
    """The session that ends when this handoff is claimed."""

    @property
    def short_id(self) -> str:
        return self.id[:_ID_LENGTH]

    def shown(self) -> dict[str, Any]:
        """What the command and the server say of it."""
        fields = ("name", "role", "kind", "task", "expires_at")
        return {"id": self.short_id, **{name: getattr(self, name) for name in fields}}


MASTER = Grant("admin", "admin")


class Tokens:
    """A repository's tokens, as every process sees them."""

    def __init__(self, root: Path, environment: Mapping[str, str]) -> None:
        self._disk = sdd_folder(root)
        self._given = self._known = environment.get(VARIABLE, "").strip()
        self._swept_at = 0.0

    @property
    def master_source(self) -> str:
        return f"${VARIABLE}" if self._given else f"{self._disk.path.name}/{MASTER_FILE}"

    def master(self) -> str:
        """Made on first use, readable by the user alone."""
        if token := self._master():
            return token
        self._disk.create()
        path, token = self._disk.path / MASTER_FILE, secrets.token_hex(32)
        path.parent.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(token)
        return token

    def check(self, token: str) -> Grant | None:
        digest = _digest(token)
        if (master := self._master()) and hmac.compare_digest(digest, _digest(master)):
            return MASTER
        grant = self._load(digest)
        return grant if grant and grant.kind != "handoff" else None

    def holds(self, grant: Grant) -> bool:
        """Whether a token that passed the check still would."""
        return not grant.id or self._load(grant.id) is not None

    def issue(self, grant: Grant, by: Grant = MASTER, *, ttl: float | None = None) -> tuple[str, Grant]:
        """A standing token outlives its issuer. No other kind does."""
        if time.time() - self._swept_at > 3600:
            with contextlib.suppress(NewerFormat):
                self.all()
        token = f"bst_{secrets.token_urlsafe(32)}"
        if grant.kind != "standing" and by.id:
            grant = replace(grant, issuer=by.issuer if by.kind in ("session", "handoff") else by.id)
        grant = replace(grant, id=_digest(token), expires_at=time.time() + ttl if ttl else grant.expires_at)
        self._disk.create()
        self._disk.write(f"{_FOLDER}/{grant.id}", orjson.dumps({"version": FORMAT_VERSION, **vars(grant)}))
        return token, grant

    def all(self) -> list[Grant]:
        """Those that hold. The files of the rest are removed."""
        self._swept_at = time.time()
        grants = {name: self._load(name) for name in self._disk.names(_FOLDER)}
        for name in [name for name, grant in grants.items() if grant is None]:
            self._remove(name)
        return sorted(filter(None, grants.values()), key=lambda grant: (grant.name, grant.id))

    def revoke(self, name: str) -> Grant:
        """By its id or its name."""
        found = [grant for grant in self.all() if name in (grant.short_id, grant.id, grant.name)]
        if not found:
            raise NoSuchToken(f"There is no token {name[:80]!r}. `bernstein token list` shows them.")
        if len(found) > 1:
            raise InputError(
                f"Several tokens have that name. Give an id: {', '.join(it.short_id for it in found)}."
            )
        self._remove(found[0].id)
        return found[0]

    def emit_handoff(self, name: str, by: Grant = MASTER, ttl: float = HANDOFF_SECONDS) -> tuple[str, Grant]:
        replaces = by.id if by.kind == "session" else None
        return self.issue(Grant(name, "operator", kind="handoff", replaces=replaces), by, ttl=ttl)

    def claim_handoff(self, token: str) -> Grant:
        """It works once, and ends the session that emitted it."""
        grant = self._load(_digest(token))
        if grant is None or grant.kind != "handoff" or not self._remove(grant.id):
            raise NoSuchToken(
                "That handoff has expired or has been used. Make another with `bernstein handoff emit`."
            )
        if grant.replaces:
            self._remove(grant.replaces)
        return grant

    def open_session(self, handoff: Grant) -> tuple[str, Grant]:
        return self.issue(Grant(handoff.name, handoff.role, kind="session"), handoff, ttl=SESSION_SECONDS)

    def _master(self) -> str:
        self._known = self._known or read(self._disk, MASTER_FILE).decode(errors="replace").strip()
        return self._known

    def _load(self, name: str) -> Grant | None:
        try:
            fields = orjson.loads(read(self._disk, f"{_FOLDER}/{name}"))
            if (version := fields.pop("version")) > FORMAT_VERSION:
                raise NewerFormat(f"token format {version}")
            grant = Grant(**fields)
        except (ValueError, TypeError, KeyError, AttributeError):
            return None
        if grant.expires_at is not None and grant.expires_at <= time.time():
            return None
        return grant if not grant.issuer or self._load(grant.issuer) else None

    def _remove(self, name: str) -> bool:
        with contextlib.suppress(FileNotFoundError):
            (self._disk.path / _FOLDER / name).unlink()
            return True
        return False


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
