"""Real Podman, and the real Docker client talking to Podman's socket, each with a store of the test's own.

They need `podman`, `runc` and a static `busybox` (Debian: podman runc busybox-static), and root.
"""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from bernstein.sandboxes.containers import PODMAN
from bernstein.testing.sandbox_conformance import Policy, check_backend
from tests.real.lab import TOOLS
from tests.real.scripts import held_to_the_rules, task
from tests.sandboxes import stories

pytestmark = [
    pytest.mark.real("docker"),
    pytest.mark.skipif(
        bool(os.getuid()) or not all(map(shutil.which, ("podman", "runc", "busybox"))),
        reason="it needs root, podman, runc and busybox-static",
    ),
]
IMAGE = "localhost/agents:1"
# The machine's git and Python stand in for an image that has its own.
SYSTEM = [folder for folder in ("/usr", "/lib", "/lib64") if os.path.exists(folder)]


class Engine:
    def __init__(self, folder):
        (folder / "containers.conf").write_text(
            '[containers]\nnetns = "host"\n[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\n'
            f'events_logger = "file"\nlock_type = "file"\ntmp_dir = "{folder}/tmp"\n'
            f'[network]\nnetwork_config_dir = "{folder}/networks"\n'
        )
        (folder / "storage.conf").write_text(
            f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/data"\nrunroot = "{folder}/run"\n'
        )
        self.environment = {
            "CONTAINERS_CONF": f"{folder}/containers.conf",
            "CONTAINERS_STORAGE_CONF": f"{folder}/storage.conf",
            "DOCKER_HOST": f"unix://{folder}/socket",
        }
        self._own = self.environment | {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(folder)}
        root = folder / "image"
        stories.install_agent(root / "bin")
        shutil.copy(shutil.which("busybox"), root / "bin")
        for name in set(subprocess.check_output(["busybox", "--list"], text=True).split()) - {"busybox"}:
            (root / "bin" / name).symlink_to("busybox")
        (root / "tmp").mkdir()
        self.podman(
            "import", "--change=ENV PATH=/usr/bin:/bin", shutil.make_archive(str(root), "tar", root), IMAGE
        )
        self.service = subprocess.Popen(
            ["podman", "system", "service", "--time=0", self.environment["DOCKER_HOST"]], env=self._own
        )
        while not (folder / "socket").exists():
            assert self.service.poll() is None
            time.sleep(0.05)

    def podman(self, *words):
        return subprocess.check_output(["podman", *words], env=self._own, text=True)

    def containers(self):
        return self.podman("ps", "--all", "--quiet").split()


@pytest.fixture(scope="module")
def engine():
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        engine = Engine(Path(folder))
        yield engine
        engine.podman("rm", "--all", "--force", "--time=0")
        engine.service.kill()
        engine.service.wait()


@pytest.fixture
def project(scratch, engine, request):
    # Podman's stand-in for Docker's API cuts a mount's source at a comma.
    stories.move_home(scratch, "my repo é" if "[docker]" in request.node.name else "my repo, é")
    (scratch.here / "bin/claude").unlink()
    scratch.env |= engine.environment | {"PATH": f"{TOOLS}/docker/bin:/usr/bin:/bin:/usr/sbin"}
    yield scratch
    scratch.until(lambda: not engine.containers())


@pytest.fixture(params=["podman", "docker"])
def sandbox(request):
    return {"runtime": request.param, "image": IMAGE, "network_mode": "none"}


def test_the_backend_conforms(engine, monkeypatch):
    for name, value in engine.environment.items():
        monkeypatch.setenv(name, value)
    check_backend(PODMAN, Policy(image=IMAGE, network="none"))
    assert not engine.containers()


def test_an_agent_outlives_its_orchestrator(project, sandbox):
    stories.an_agent_outlives_its_orchestrator(project, sandbox)


def test_no_container_is_left_after_a_crash_and_a_resume(project, sandbox, engine):
    stories.everything_is_killed_and_the_work_survives(project, sandbox, engine.containers)


def test_a_hard_stop_lets_the_agent_tidy_up(project, sandbox):
    stories.a_hard_stop_reaches_the_agent(project, sandbox)


def test_a_held_call_waits_through_a_crash(project, sandbox):
    stories.a_held_call_waits_through_a_crash(project, sandbox | {"read_only": SYSTEM})


def test_permissions_are_refused_for_an_image_without_python(project, sandbox):
    stories.set_up(project, sandbox, {"a": "touch a"}, permissions="auto")
    assert f"needs `python3` in the {sandbox['runtime']} sandbox" in project.run(expect=2).err
    assert not project.records("agent.started")


def test_only_the_worktree_and_the_agents_state_are_within_reach(project, monkeypatch):
    sandbox = {"backend": "podman", "image": IMAGE, "read_only": SYSTEM}
    stories.only_the_worktree_is_within_reach(project, sandbox, monkeypatch)


def test_the_network_is_open_shut_or_listed(project):
    stories.only_listed_hosts_are_reached(project, {"backend": "podman", "image": IMAGE, "read_only": SYSTEM})


def test_limits_hold(project, sandbox):
    script = """
        cd /sys/fs/cgroup; limits=$(cat memory.max memory/memory.limit_in_bytes pids.max pids/pids.max \
          cpu.max cpu/cpu.cfs_quota_us 2>/dev/null); cd - >/dev/null
        { echo $limits; grep CapEff /proc/self/status; touch /bin/new || echo read-only; } >limits.txt 2>/dev/null
    """
    limits = {"memory_mb": 64, "pids_limit": 77, "cpu_cores": 0.5, "read_only_rootfs": True}
    stories.set_up(project, sandbox | limits, {"a": script})

    project.run()

    words = project.sh("cat limits.txt").split()
    assert words[:3] == [str(64 << 20), "77", "50000"] and words[-2:] == ["0" * 16, "read-only"]


@pytest.mark.parametrize(
    ("change", "code", "complaint"),
    [
        ({"image": "localhost/absent:1"}, 1, "localhost/absent:1"),
        ({"image": None}, 1, "needs `sandbox.image`"),
        ({"network_mode": "allowlist", "allow_hosts": ["127.0.0.1:9999"]}, 1, "needs `python3` in the image"),
        ({}, 1, "`pytest`, which was not found"),
    ],
)
def test_what_cannot_work_is_refused_before_any_agent_starts(project, change, code, complaint):
    sandbox = {"backend": "podman", "image": IMAGE, "network_mode": "none"} | change
    stories.set_up(project, sandbox, {"a": "touch a"}, "pytest")
    assert complaint in project.run(expect=code).err
    assert not project.records("agent.started")


@pytest.mark.real("claude")
def test_a_real_agent_reaches_only_its_model(lab, engine):
    lab.environment |= engine.environment
    lab.environment["PATH"] += ":/usr/sbin"
    tools = [str(TOOLS / name) for name in ("claude", "node")]
    step, files = task(lab, "claude", "a")
    sandbox = {"backend": "podman", "image": IMAGE, "network": "allowlist", "read_only": SYSTEM + tools}
    lab.environment["SHELL"] = "/usr/bin/bash"

    status = lab.run(step, sandbox=sandbox)

    assert status["state"] == "succeeded" and status["cost_usd"] > 0, status
    assert lab.landed() == files and not engine.containers()


@pytest.mark.real("claude")
def test_a_real_agent_is_held_to_the_rules(lab, engine, sandbox):
    lab.environment |= engine.environment | {"SHELL": "/usr/bin/bash"}
    lab.environment["PATH"] += ":/usr/sbin"
    tools = [str(TOOLS / name) for name in ("claude", "node")]
    held_to_the_rules(
        lab, "claude", sandbox=sandbox | {"network_mode": "allowlist", "read_only": SYSTEM + tools}
    )
    assert not engine.containers()
