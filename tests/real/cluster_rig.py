"""A real Temporal server, a git daemon, and workers that each have their own network and folders.

All of it lies within the network namespace of sealed.sh. A worker's only way out is its own cable.
"""

import base64
import contextlib
import json
import os
import socket
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

TEMPORAL = str(Path(__file__).parents[2] / ".tools/temporal/bin/temporal")
HUB = "10.77.0.1"
ADDRESS, GIT_REMOTE = f"{HUB}:7233", f"git://{HUB}/depot.git"
HEARTBEAT = 8

_WORKER = """
touch "$HOME/apart"; until ip link set eth0 up 2>/dev/null; do sleep 0.02; done
ip link set lo up; ip address add "10.77.$1.2/24" dev eth0; ip route add default via "10.77.$1.1"
mount -t tmpfs none "$2"; mount -t tmpfs none "$3"; shift 3; exec "$@"
"""


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


def is_listening(port):
    with contextlib.suppress(OSError), socket.create_connection((HUB, port), 1):
        return True


class Worker:
    def __init__(self, rig, name, flags, environment):
        scratch, number = rig.scratch, len(rig.workers) + 1
        self.name, self._cable, self.home = name, f"cable{number}", scratch.here / f"home-{name}"
        self.home.mkdir(exist_ok=True)
        (self.home / "apart").unlink(missing_ok=True)
        self._log = self.home / "log"
        own = {"HOME": str(self.home), "WORKER": name, "ANTHROPIC_API_KEY": f"made-up-key-of-{name}"}
        command = [sys.executable, "-P", "-m", "bernstein", "worker", "--name", name]
        command += ["--remote", ADDRESS, "--git-remote", GIT_REMOTE, *flags]
        hidden = [scratch.repo, rig.hub]
        self.process = rig.spawn(
            ["unshare", "--net", "--mount", "sh", "-ec", _WORKER, "sh", str(number), *hidden, *command],
            self._log,
            {**scratch.env, "PATH": f"{scratch.here}/bin:/usr/bin:/bin:/usr/sbin:/sbin"} | own | environment,
        )
        scratch.until((self.home / "apart").exists)
        ip(f"link add {self._cable} type veth peer name eth0 netns {self.process.pid}")
        ip(f"address add 10.77.{number}.1/24 dev {self._cable}")
        self.plug_in()

    @property
    def log(self):
        return self._log.read_text()

    def is_ready(self):
        assert self.process.poll() is None, self.log
        return "is ready" in self.log

    def unplug(self):
        ip(f"link set {self._cable} down")

    def plug_in(self):
        ip(f"link set {self._cable} up")

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.remove_cable()

    def remove_cable(self):
        subprocess.run(["ip", "link", "delete", self._cable], capture_output=True)


class Rig:
    def __init__(self, scratch):
        self.scratch, self.hub, self.workers, self._spawned = scratch, scratch.here / "hub", [], []
        # The coordinator has neither an agent nor a key.
        scratch.env["PATH"] = "/usr/bin:/bin"
        del scratch.env["ANTHROPIC_API_KEY"]
        self.hub.mkdir()
        scratch.sh("git init -q --bare depot.git", cwd=self.hub)
        daemon = f"{scratch.sh('git --exec-path')}/git-daemon"
        flags = ["--export-all", "--enable=receive-pack", "--reuseaddr", f"--listen={HUB}"]
        self.spawn([daemon, f"--base-path={self.hub}", *flags], self.hub / "git.log", scratch.env)
        self.start_server()

    def spawn(self, argv, log, environment):
        with log.open("wb") as out:
            self._spawned.append(
                subprocess.Popen(
                    argv, cwd=log.parent, env=environment, stdout=out, stderr=out, stdin=subprocess.DEVNULL
                )
            )
        return self._spawned[-1]

    def start_server(self):
        argv = [
            TEMPORAL,
            "server",
            "start-dev",
            "--headless",
            "--ip",
            "0.0.0.0",
            "--db-filename",
            "temporal.db",
        ]
        self.server = self.spawn(argv, self.hub / "temporal.log", self.scratch.env)
        self.scratch.until(lambda: is_listening(7233) and is_listening(9418))
        self.scratch.until(lambda: "Server:" in (self.hub / "temporal.log").read_text())

    def kill_server(self):
        self.server.kill()
        self.server.wait()

    def hire(self, *names, flags=(), **environment):
        """By name, once all are ready."""
        hired = {}
        for name in names:
            self.workers.append(hired.setdefault(name, Worker(self, name, flags, environment)))
        self.scratch.until(lambda: all(worker.is_ready() for worker in hired.values()))
        return hired

    def init(self, cluster=None, **settings):
        cluster = {"git_remote": GIT_REMOTE, "heartbeat_s": HEARTBEAT} | (cluster or {})
        self.scratch.init(**{"cluster": cluster, "pass_env": ["WORKER", "HERE"], "max_retries": 0} | settings)

    def temporal(self, *words):
        argv = [TEMPORAL, *words, "--address", ADDRESS, "--output", "json"]
        return json.loads(subprocess.check_output(argv, env=self.scratch.env) or "[]")

    def history(self):
        """All that Temporal keeps, with the payloads unpacked."""
        found = []

        def unpack(fields):
            if isinstance(fields.get("data"), str):
                data = base64.b64decode(fields["data"])
                with contextlib.suppress(zlib.error):
                    data = zlib.decompress(data)
                return data.decode(errors="replace")
            return fields

        for workflow in self.temporal("workflow", "list"):
            shown = self.temporal("workflow", "show", "--workflow-id", workflow["execution"]["workflowId"])
            found.append(json.loads(json.dumps(shown), object_hook=unpack))
        return json.dumps(found)

    def job_refs(self):
        return self.scratch.sh(
            "git -C depot.git for-each-ref 'refs/bernstein/cluster/*/jobs/**'", cwd=self.hub
        )

    def close(self):
        for worker in self.workers:
            sys.stdout.write(f"--- {worker.name}\n{worker.log}")
            worker.remove_cable()
        for process in self._spawned:
            process.kill()
            process.wait()


@contextlib.contextmanager
def rigged(scratch):
    if os.environ.get("SEALED") != "1" or os.geteuid():
        pytest.skip("it makes network namespaces, so it needs tests/real/run.sh, as root")
    ip(f"address replace {HUB}/32 dev lo")
    with contextlib.closing(Rig(scratch)) as rig:
        yield rig
