"""Repositories that exist for one measured run."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bernstein.config.model import Settings
from bernstein.git.command import Git

BRANCH = "trial"
_CONFIG = "[user]\nname = Bernstein trial\nemail = trial@bernstein.invalid\n[commit]\ngpgSign = false\n"


@contextmanager
def scratch(prefix: str, within: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=prefix, dir=within, ignore_cleanup_errors=True) as name:
        yield Path(name).resolve()


async def create(git: Git, path: Path, like: str | None) -> None:
    """An empty repository with no remote to push to, which can hold the commit `like`."""
    hashes = [f"--object-format={'sha1' if len(like) == 40 else 'sha256'}"] if like else []
    await git.run("init", "--quiet", "--initial-branch", BRANCH, *hashes, str(path))
    with (path / ".git/config").open("a") as config:
        config.write(_CONFIG)


def quiet(settings: Settings) -> Settings:
    """A trial is no news to anyone, and its number of agents must stay as it was set."""
    plain = {name: getattr(Settings(), name) for name in ("notify", "webhooks", "hooks", "audit")}
    return settings.model_copy(update=plain | {"adaptive_parallelism": False})


def variables(environment: Mapping[str, str] | None) -> dict[str, str]:
    """A trial signs nothing with the user's key."""
    given = os.environ if environment is None else environment
    return {name: value for name, value in given.items() if name != "BERNSTEIN_AUDIT_KEY_PATH"}
