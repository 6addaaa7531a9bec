"""A run's side of the cluster: finding out what its workers can do before any money is spent, and sending them jobs."""

import contextlib
import secrets
import sys
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread

from bernstein.config.model import ModelPolicy, Overrides, Settings
from bernstein.errors import InputError
from bernstein.extras.cluster import messages
from bernstein.extras.cluster.errors import ClusterError
from bernstein.extras.cluster.git_remote import GitRemote
from bernstein.extras.cluster.messages import JobRequest, WorkerBridgeConfig, WorkerReport
from bernstein.extras.cluster.settings import GATES, ClusterSettings, need_temporal, resolve_settings
from bernstein.extras.forges.clients.sites import parts_of
from bernstein.git.command import text
from bernstein.git.remote import Remote
from bernstein.git.repository import Repository
from bernstein.process import command
from bernstein.process.jobs import QUEUED, JobOwner, Jobs, JobSpec
from bernstein.runtime.project import Project
from bernstein.sandboxes.checks import SandboxProbe
from bernstein.text import counted

_PROBE = (sys.executable, "-P", "-m", "bernstein.extras.cluster.probe")
_BRIDGE = (sys.executable, "-P", "-m", "bernstein.extras.cluster.bridge")
PROBE_SECONDS = 1000


class ClusterHost:
    def __init__(self, project: Project, settings: Settings) -> None:
        self._project, self._settings, self.address = project, settings, settings.cluster.address

    async def probe(self, overrides: Overrides) -> SandboxProbe:
        return await check_cluster(
            self._settings, self._project.repository, self._project.environment, overrides
        )

    def wrapper(self, jobs: Jobs) -> "Workers":
        return Workers(self._settings, self._project.repository.root, jobs, self._project.environment)


class Workers:
    """It takes the place of the run's sandboxes, which the workers then provide."""

    def __init__(self, settings: Settings, root: Path, jobs: Jobs, environment: Mapping[str, str]) -> None:
        self._settings, self._root = settings, root
        self._jobs, self._environment = jobs, environment

    def applies_to(self, owner: JobOwner) -> bool:
        return True

    def wrap(self, name: str, job: JobSpec, owner: JobOwner) -> JobSpec:
        """The job's own variables stay behind, and so does an agent's command: a worker makes its own."""
        if not (git_dir := job.cwd / ".git").is_dir():
            raise ClusterError(f"{job.cwd} is no longer a workspace.")
        is_agent = owner.kind == "agent"
        request = JobRequest(
            "agent" if is_agent else "gate",
            for_workers(self._settings, owner.request.get("mcp_servers", ())),
            (job.files["prompt"] if is_agent else job.argv[-1]).encode(errors="replace").decode(),
            owner.request if is_agent else {"stdin": job.files.get("stdin", "")},
            job.deadline,
            {"work": str(job.cwd), "signals": str(self._jobs.signal_folder(name))},
        )
        config = WorkerBridgeConfig(
            f"{'agent' if is_agent else 'gate'}-{secrets.token_hex(10)}",
            owner.agent if is_agent else GATES,
            asdict(resolve_settings(self._settings.cluster, self._root, self._environment)),
            str(git_dir),
            asdict(request),
        )
        files = {messages.FILE: config.encode().decode(), QUEUED: ""}
        return replace(job, argv=(*_BRIDGE, "serve"), files=files, release=(*_BRIDGE, "release"), shared=True)


async def check_cluster(
    settings: Settings, repository: Repository, environment: Mapping[str, str], overrides: Overrides
) -> SandboxProbe:
    cluster = resolve_settings(settings.cluster, repository.root, environment)
    head = await repository.resolve("HEAD")
    if settings.sandbox.airgap:
        raise InputError(
            "The airgap profile cannot vouch for other machines. Run without it, or without a cluster."
        )
    if (
        settings.worktree_setup.lfs
        and head
        and b"filter=lfs" in (await repository.read(head, ".gitattributes") or b"")
    ):
        raise InputError(
            "Files in Git LFS do not travel to workers. Set worktree_setup.lfs to false to work on their "
            "pointers, or run without a cluster."
        )
    if settings.permissions.sensitive and settings.worktree_setup.copy_files:
        raise InputError(
            "permissions.sensitive cannot keep the lines of a worker's own files out of prompts, and "
            "worktree_setup.copy_files copies such files. Remove one of them, or run without a cluster."
        )
    if head:
        await _check_nothing_private(settings.forge.remote, cluster, repository, head)
    need_temporal()
    await anyio.to_thread.run_sync(cluster.tls_source.load)
    request = JobRequest("probe", for_workers(settings), arguments={"by_flag": bool(overrides.sandbox)})
    answers = await _ask_workers(request, cluster, repository, head, environment)
    if not answers:
        raise ClusterError(
            f"No worker of the pool `{cluster.pool}` is connected to {cluster.address}. On another machine, run: "
            f"bernstein worker --remote {cluster.address} --pool {cluster.pool} --git-remote URL"
        )
    if unfit := [f"The worker {it.worker} cannot take part. {it.problem}" for it in answers if it.problem]:
        raise ClusterError(
            "\n".join([*unfit, "Mend it or stop it, or it would fail the jobs that it takes."])
        )
    return probe_of(answers, has_policy=settings.model_policy != ModelPolicy())


async def _check_nothing_private(
    forge: str, cluster: ClusterSettings, repository: Repository, head: str
) -> None:
    """Workers get the history through the remote, and others can read the one that the project is shared by."""

    async def place(remote: str) -> object:
        url = await repository.git.output("ls-remote", "--get-url", remote)
        site, path = parts_of(url)
        return (site, path.lower()) if site else (repository.root / url.removeprefix("file://")).resolve()

    if await place(forge) != await place(cluster.git_remote):
        return

    async def no_login() -> None:
        return None

    lacking = await Remote(repository, forge, "", no_login, str).unpublished(head, besides=())
    ours = {it.commit for it in await repository.landings(head, f"{lacking[0]}^")} if lacking else set()
    if private := [it for it in lacking if it not in ours]:
        raise InputError(
            f"cluster.git_remote is your remote {forge}, and it would get {counted(len(private), 'commit')} that "
            f"you have not pushed, such as {private[-1][:8]}. Push them, or give the cluster a repository of its own."
        )


def probe_of(answers: list[WorkerReport], *, has_policy: bool = False) -> SandboxProbe:
    probe = SandboxProbe(only_images=True)
    for answer in answers:
        probe.programs.update(answer.programs)
        probe.agents.update(answer.agents)
        probe.warnings += (f"On the worker {answer.worker}: {it}" for it in answer.warnings)
        for name, value in answer.variables.items():
            if probe.variables.setdefault(name, value) != value:
                if has_policy:
                    raise ClusterError(
                        f"Workers differ in {name}, so model_policy cannot be kept. "
                        "Give them the same value, or put them in different pools."
                    )
                probe.warnings.append(f"Workers differ in {name}. Routing goes by {probe.variables[name]}.")
    return probe


async def _ask_workers(
    request: JobRequest,
    cluster: ClusterSettings,
    repository: Repository,
    head: str | None,
    environment: Mapping[str, str],
) -> list[WorkerReport]:
    """A commit goes the way that a job's will, which also gives every worker the history."""
    job = f"check-{secrets.token_hex(10)}"
    remote = GitRemote(repository.git, cluster, job)
    commit = await remote.wrap(request, await repository.empty_tree(), head)
    await remote.send(commit)
    try:
        if head:
            with contextlib.suppress(ClusterError):  # Another run may be moving it too.
                await remote.keep_base(head)
        config = WorkerBridgeConfig(job, "", asdict(cluster), "", {}).encode()
        done = await command.run(
            [*_PROBE, commit], cwd=repository.root, env=environment, stdin=config, timeout=PROBE_SECONDS
        )
    finally:
        with anyio.move_on_after(10, shield=True), contextlib.suppress(ClusterError):
            await remote.clear()
    if done.code:
        raise ClusterError(text(done.stderr).strip().rpartition("\n")[2])
    return [WorkerReport.decode(line) for line in done.stdout.splitlines()]


def for_workers(settings: Settings, mcp_servers: Collection[str] = ()) -> dict[str, Any]:
    """No more than a worker needs: hooks, notifiers and other tasks' MCP servers may hold tokens."""
    whole = ("endpoints", "generic", "pass_env", "roles", "sandbox", "timeouts", "worktree_setup")
    parts: dict[str, Any] = {"quality_gates": {"timeout_s", "pass_env"}, "mcp_servers": set(mcp_servers)}
    parts |= dict.fromkeys(("browser", "preview"), True) if "browser" in mcp_servers else {}
    sent = settings.model_dump(mode="json", include=dict.fromkeys(whole, True) | parts, exclude_defaults=True)
    # A worker only installs the hook. The rules stay with the coordinator, which judges.
    return sent | ({"permissions": {"mode": mode}} if (mode := settings.permissions.in_force) else {})
