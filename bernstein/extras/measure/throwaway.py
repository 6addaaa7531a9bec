"""Repositories that exist for one measured run."""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from bernstein.api.orchestrator import Orchestrator
from bernstein.config.model import Settings, WorktreeSetup
from bernstein.git.command import Git
from bernstein.workspaces.local_files import LocalFiles

BRANCH = "trial"
_CONFIG = "[user]\nname = Bernstein trial\nemail = trial@bernstein.invalid\n[commit]\ngpgSign = false\n"


@contextmanager
def scratch(prefix: str, within: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=prefix, dir=within, ignore_cleanup_errors=True) as name:
        yield Path(name).resolve()


class ThrowawayRepository:
    """It has no remote to push to. The repository that it starts from is only ever read."""

    def __init__(self, path: Path, environment: Mapping[str, str]) -> None:
        self.path, self.git, self._environment = path, Git(path, environment), environment

    async def create(self, like: str | None) -> None:
        """Empty, and able to hold the commit `like`."""
        self.path.mkdir()
        hashes = [f"--object-format={'sha1' if len(like) == 40 else 'sha256'}"] if like else []
        await self.git.run("init", "--quiet", "--initial-branch", BRANCH, *hashes, str(self.path))
        with (self.path / ".git/config").open("a") as config:
            config.write(_CONFIG)

    def share_objects(self, bare: Path) -> None:
        (self.path / ".git/objects/info/alternates").write_bytes(bytes(bare / "objects") + b"\n")
        if (bare / "shallow").exists():
            shutil.copy(bare / "shallow", self.path / ".git")

    async def check_out(self, commit: str) -> None:
        await self.git.run("checkout", "--quiet", "-B", BRANCH, commit, env={"GIT_LFS_SKIP_SMUDGE": "1"})

    def copy_files(self, source: Path | None, setup: WorktreeSetup) -> None:
        """The untracked files that `worktree_setup` names."""
        if source and setup.copy_files:
            LocalFiles(source, WorktreeSetup(copy_files=setup.copy_files)).provide(self.path)

    @asynccontextmanager
    async def orchestrator(self, settings: Settings) -> AsyncIterator[Orchestrator]:
        async with Orchestrator(self.path, settings=settings, environment=self._environment) as orchestrator:
            yield orchestrator
            await orchestrator.cleanup()  # Its workspaces are elsewhere.


def quiet(settings: Settings) -> Settings:
    """A trial is no news to anyone, and its number of agents must stay as it was set."""
    plain = {name: getattr(Settings(), name) for name in ("notify", "webhooks", "hooks", "audit")}
    return settings.model_copy(update=plain | {"adaptive_parallelism": False})


def with_plugins_of(root: Path, settings: Settings) -> Settings:
    """By their whole paths, since trials run in other repositories."""
    folders = tuple(str(root / os.path.expanduser(it)) for it in settings.agent_plugins)
    return settings.model_copy(update={"agent_plugins": folders}) if folders else settings


def variables(environment: Mapping[str, str] | None) -> dict[str, str]:
    """A trial signs nothing with the user's key."""
    given = os.environ if environment is None else environment
    return {name: value for name, value in given.items() if name != "BERNSTEIN_AUDIT_KEY_PATH"}
