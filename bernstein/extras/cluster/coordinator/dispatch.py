"""Turning a job into one whose command is a bridge to a worker. All else about jobs stays the same."""

import secrets
import sys
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from bernstein.config.model import Settings
from bernstein.extras.cluster import messages
from bernstein.extras.cluster.errors import ClusterError
from bernstein.extras.cluster.messages import BridgeConfig, JobRequest
from bernstein.extras.cluster.settings import GATES, resolve_settings
from bernstein.process.jobs import QUEUED, JobOwner, Jobs, JobSpec

_BRIDGE = (sys.executable, "-P", "-m", "bernstein.extras.cluster.coordinator.bridge")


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
        config = BridgeConfig(
            f"{'agent' if is_agent else 'gate'}-{secrets.token_hex(10)}",
            owner.agent if is_agent else GATES,
            asdict(resolve_settings(self._settings.cluster, self._root, self._environment)),
            str(git_dir),
            asdict(request),
        )
        return replace(
            job,
            argv=(*_BRIDGE, "run"),
            cwd=self._jobs.folder(name),
            environment=self._environment,
            deadline=job.deadline + messages.LONGEST_QUEUE,
            files={messages.FILE: config.encode().decode(), QUEUED: ""},
            stdin=None,
            release=(*_BRIDGE, "release"),
        )


def for_workers(settings: Settings, mcp_servers: Collection[str] = ()) -> dict[str, Any]:
    """No more than a worker needs: hooks, notifiers and other tasks' MCP servers may hold tokens."""
    whole = ("generic", "pass_env", "roles", "sandbox", "timeouts", "worktree_setup")
    parts: dict[str, Any] = {"quality_gates": {"timeout_s", "pass_env"}, "mcp_servers": set(mcp_servers)}
    sent = settings.model_dump(mode="json", include=dict.fromkeys(whole, True) | parts, exclude_defaults=True)
    # A worker only installs the hook. The rules stay with the coordinator, which judges.
    return sent | ({"permissions": {"mode": mode}} if (mode := settings.permissions.in_force) else {})
