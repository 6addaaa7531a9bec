"""What sending work to a forge needs of the orchestrator."""

import hashlib
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import cast

from bernstein.api import client
from bernstein.api.orchestrator import Orchestrator
from bernstein.config.model import Settings
from bernstein.core import events as ev
from bernstein.core.values import slug
from bernstein.errors import BernsteinError
from bernstein.git.repository import Repository
from bernstein.journal import layout, lock
from bernstein.journal.disk import Disk
from bernstein.plan.model import Plan
from bernstein.redaction import publishable
from bernstein.runtime.project import Project
from bernstein.runtime.run import record

STORIES, ROUNDS, ISSUES = "story/", "round/", "issue-"
"""Below the branch prefix. The first two are of runs that split or amend another run's work."""


class Busy(BernsteinError):
    """It can be tried again later."""


def own_branch(plan: Plan, settings: Settings, redact: Callable[[str], str], *, fresh: bool = False) -> str:
    """The same tasks get the same branch, so running them again leads to the same pull request."""
    digest = hashlib.sha256(" ".join(task.fingerprint for task in plan.tasks).encode()).hexdigest()
    suffix = secrets.token_hex(3) if fresh or not plan.tasks else digest[:6]
    name = publishable(plan.name, redact).lower()
    words = "".join(it if it.isascii() and it.isalnum() else " " for it in name).split()
    return f"{settings.forge.branch_prefix}{slug('-'.join(words)[:40].strip('-') or 'plan')}-{suffix}"


def publishing_of(orchestrator: Orchestrator) -> "Publishing":
    return cast(Publishing, orchestrator.extension("forges"))


class Publishing:
    def __init__(self, project: Project) -> None:
        self._project = project

    @property
    def repository(self) -> Repository:
        return self._project.repository

    @property
    def disk(self) -> Disk:
        return self._project.disk

    def is_delivery_branch(self, branch: str | None) -> bool:
        """A story's or an issue's, which exists only to be pushed, whatever `merge_strategy` says."""
        prefix = self._project.config().settings.forge.branch_prefix
        return (branch or "").startswith((prefix + STORIES, prefix + ISSUES))

    async def credentials(self) -> Mapping[str, str]:
        """The environment, with the keys in the keychain."""
        await self._project.fetch_stored_keys()
        return self._project.environment

    async def lock_forge(self) -> ExitStack:
        """Looking for a marker and then posting is only safe for one process at a time."""
        self._project.check_is_user()
        self._project.disk.create()
        try:
            return await lock.acquire(self._project.disk.path / layout.FORGE_LOCK)
        except lock.AlreadyRunning:
            raise Busy(
                f"Another command is at work on this repository's forge. Its pid is in .sdd/{layout.FORGE_LOCK}."
            ) from None

    async def record(self, event: ev.Published) -> None:
        if not await client.ask_live(self._project, event):
            async with self._project.journal() as journal:
                await record(journal, event, time.time())
