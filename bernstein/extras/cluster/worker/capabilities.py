"""What a worker can do, and its answer to the check before a run."""

import contextlib
import os
import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from urllib.parse import urlsplit

from bernstein.adapters.registry import Registry
from bernstein.config.model import GenericAgent, Settings
from bernstein.errors import BernsteinError
from bernstein.extras.cluster.messages import JobRequest, WorkerReport
from bernstein.extras.cluster.worker.folder import WorkerFolder
from bernstein.process.environment import path_for_agents
from bernstein.sandboxes.checks import SandboxProbe, check_sandboxes


def agents_to_offer(
    asked: Sequence[str], environment: Mapping[str, str], *, in_images: bool = False
) -> list[str]:
    """Those that are installed, or only those asked for. An image may hold what this machine lacks."""
    registry, which = _registry(), partial(shutil.which, path=environment.get("PATH", os.defpath))
    for name in asked:
        if not registry.installed(name, which) and not in_images:
            profile = registry.get(name).profile
            raise BernsteinError(
                f"The agent {profile.name} is not installed: `{profile.binary}` is not on PATH. "
                f"Install it ({profile.install})."
            )
    names = asked or [name for name in registry.names() if registry.installed(name, which)]
    return sorted({registry.get(name).profile.name for name in names})


async def report(folder: WorkerFolder, worker: str, agents: list[str], request: JobRequest) -> WorkerReport:
    settings, environment, repository = folder.settings(request), folder.environment, folder.repository
    setup = settings.worktree_setup
    probe = SandboxProbe()
    if not settings.sandbox.is_default:
        probe = await check_sandboxes(
            settings, repository.root, repository.common, environment, **request.arguments
        )
    if not probe.only_images:
        for entry in path_for_agents(repository.root, environment).split(os.pathsep):
            with contextlib.suppress(OSError):
                probe.programs.update(name for name in os.listdir(entry) if name.isprintable())
    for entry in (*setup.copy_files, *setup.symlink_dirs):
        if not (repository.root / entry).exists() and not any(repository.root.glob(entry)):
            probe.warnings.append(f"worktree_setup names {entry}, which is not in {repository.root}.")
    # So that `cli: auto` picks none that the worker has but does not offer.
    registry = _registry()
    offered = {registry.get(name).profile.binary for name in agents}
    withheld = (
        {registry.get(name).profile.binary for name in agents_to_offer((), environment)} - offered - {"sh"}
    )
    return WorkerReport(
        worker, None, agents, sorted(probe.programs - withheld), described(environment), probe.warnings
    )


def described(environment: Mapping[str, str]) -> dict[str, str]:
    """Enough to tell which keys a worker has, and where its agents would send their requests."""
    found = {name: "set" for name, value in environment.items() if value and name.isidentifier()}
    for name in found:
        value = environment[name]
        if name.endswith("_MODEL"):
            found[name] = value
        elif name.endswith(("_BASE_URL", "OLLAMA_HOST")):
            with contextlib.suppress(ValueError):
                found[name] = urlsplit(value if "//" in value else f"//{value}").netloc.rpartition("@")[2]
    return found


def _registry() -> Registry:
    """Each run brings its own command for `generic`."""
    return Registry(Settings(generic=GenericAgent(command="")))
