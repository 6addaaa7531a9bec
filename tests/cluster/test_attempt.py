"""A worker's half, with real git, worktrees and processes. Only Temporal is replaced, by a list of messages."""

import asyncio
import contextlib
from dataclasses import replace
from pathlib import Path

import anyio
import pytest

from bernstein.errors import InputError
from bernstein.extras.cluster.errors import ClusterError, Unreachable
from bernstein.extras.cluster.git_remote import GitRemote
from bernstein.extras.cluster.messages import ChannelMessage, JobRequest
from bernstein.extras.cluster.settings import Cluster, resolve_settings
from bernstein.extras.cluster.worker import attempt
from bernstein.extras.cluster.worker.attempt import JobAttempt
from bernstein.extras.cluster.worker.folder import WorkerFolder
from bernstein.git.command import Git
from bernstein.process.identity import Identity
from bernstein.process.jobs import JobSpec
from bernstein.runtime.shell import GATE
from bernstein.sandboxes import bridge_config

WORKSPACES = "home/.local/state/bernstein/workspaces"
PLACES = {"work": "/coordinator/work", "signals": "/coordinator/signals"}
REQUEST = {"route": {"cli": "generic"}, "role": "backend", "timeout": 60, "variables": {}, "read_only": False}


class History:
    def __init__(self):
        self.messages = []

    async def send(self, message):
        self.messages.append(ChannelMessage.unpacked(message.packed()))
        return 1

    async def follow(self):
        read = 0
        while True:
            await self.until(lambda: read < len(self.messages))  # noqa: B023
            yield self.messages[read]
            read += 1

    async def until(self, condition):
        while not condition():
            await anyio.sleep(0.01)

    @property
    def output(self):
        return "".join(message.stdout + message.stderr for message in self.messages)


class Trial:
    def __init__(self, scratch):
        scratch.init()
        scratch.sh("git init -q --bare ../depot.git")
        self.scratch, self.history = scratch, History()
        self.cluster = resolve_settings(
            Cluster(address="unused.test:1", git_remote="../depot.git"), scratch.repo, {}
        )
        self.remote = GitRemote(Git(scratch.repo, scratch.env), self.cluster, "job")

    def open_folder(self, folder="worker"):
        return WorkerFolder.open(self.scratch.here / folder, self.cluster, self.scratch.env, None)

    async def attempt(self, folder, request):
        self.history = History()
        commit = await self.remote.wrap(request, await self.remote.tree(), "HEAD")
        await self.remote.send(commit)
        return await JobAttempt(folder, self.history, "w1", "job", 1, lambda text: None).run(commit)


def agent(command, **settings):
    settings["generic"] = {"command": command, "pass_env": ["ANTHROPIC_API_KEY"]}
    return JobRequest("agent", settings, "The prompt.", REQUEST, 60, PLACES)


def gate(command, **settings):
    return JobRequest("gate", settings, command, {"stdin": ""}, 60, PLACES)


@pytest.fixture
def trial(scratch):
    return Trial(scratch)


def test_an_agents_work_comes_back_and_a_gate_gets_no_key(trial, scratch):
    scratch.sh("echo earlier >earlier")
    setup = {"worktree_setup": {"setup_command": "touch installed"}}

    async def main():
        async with trial.open_folder() as folder:
            script = 'cat >prompt; rm README.md; ls -A; echo "$PWD $ANTHROPIC_API_KEY"; exit 3'
            result = await trial.attempt(folder, agent(script, **setup))
            assert trial.history.output.split()[:5] == [
                ".git",
                "bernstein.yaml",
                "earlier",
                "installed",
                "prompt",
            ]
            assert "/coordinator/work " in trial.history.output
            assert "made-up" not in trial.history.output
            await trial.remote.fetch(result.commit)
            assert (result.code, scratch.files(result.commit)) == (3, {"bernstein.yaml", "earlier", "prompt"})

            result = await trial.attempt(folder, gate('test -z "$ANTHROPIC_API_KEY"'))
            assert (result.code, result.commit) == (0, None)
            result = await trial.attempt(
                folder, gate("true", worktree_setup={"setup_command": "echo no; false"})
            )
            assert result.code == 126
            assert "On w1: worktree_setup.setup_command exited with 1: no" in trial.history.output
        await trial.remote.clear()

    asyncio.run(main())
    assert not scratch.sh("git ls-remote ../depot.git")


def test_what_a_gate_did_to_the_commits_files_comes_back(trial, scratch):
    async def main():
        async with trial.open_folder() as folder:
            assert (await trial.attempt(folder, gate("touch report.xml"))).commit is None
            result = await trial.attempt(folder, gate("echo mended >README.md"))
            await trial.remote.fetch(result.commit)
            assert scratch.sh(f"git show {result.commit}:README.md") == "mended"

    asyncio.run(main())


def test_a_guarded_agents_first_request_comes_with_its_paths_and_without_its_key(trial, scratch):
    scratch.script("a", '''echo "$ANTHROPIC_API_KEY" >"$BERNSTEIN_SIGNAL_DIR/ASK-1"''')
    arguments = REQUEST | {"route": {"cli": "claude"}, "variables": {"BERNSTEIN_TASK_ID": "a"}}
    settings = {"permissions": {"mode": "auto"}, "worktree_setup": {"copy_files": ["own.env"]}}

    async def main():
        async with trial.open_folder() as folder:
            (scratch.here / "worker/own.env").touch()
            await trial.attempt(folder, JobRequest("agent", settings, "The prompt.", arguments, 60, PLACES))

    asyncio.run(main())
    first, *later = (message for message in trial.history.messages if message.signals)
    assert "made-up" not in str([first, *later]) and "ASK-1" in first.signals
    assert [first.paths["worktree"]] == list(
        map(str, scratch.here.glob(f"{WORKSPACES}/worker-*/agent-1/worker"))
    )
    assert (first.paths["worker"], first.paths["copied"], first.paths["sandboxed"]) == (
        "w1",
        ["own.env"],
        False,
    )


def test_a_request_does_not_wait_for_the_pause_between_pieces_of_output(trial, scratch, monkeypatch):
    monkeypatch.setattr(attempt, "pause_after", lambda messages: 3600)
    scratch.script(
        "a", 'cd "$BERNSTEIN_SIGNAL_DIR"; echo x >ASK-1; until [ -e REPLY-1 ]; do sleep 0.02; done'
    )
    arguments = REQUEST | {"route": {"cli": "claude"}, "variables": {"BERNSTEIN_TASK_ID": "a"}}

    async def answer():
        await trial.history.until(lambda: any("ASK-1" in it.signals for it in trial.history.messages))
        await trial.history.send(ChannelMessage(1, signals={"REPLY-1": "{}"}))

    async def main():
        async with trial.open_folder() as folder:
            request = JobRequest("agent", {}, "The prompt.", arguments, 60, PLACES)
            result, _ = await asyncio.gather(trial.attempt(folder, request), answer())
            assert result.code == 0

    asyncio.run(main())


def test_a_workers_sandbox_hides_its_tls_key(trial, scratch):
    key = scratch.here / "tls.key"
    key.touch()
    trial.cluster = replace(trial.cluster, tls_key=str(key))

    async def main():
        async with trial.open_folder() as folder:
            sandboxes = folder.context(gate("true", sandbox={"backend": "bubblewrap"})).world.sandboxes
            job = sandboxes.bridged("bubblewrap", "a", JobSpec(["true"], scratch.here, {}, 60), GATE, None)
            return bridge_config.SandboxBridgeConfig.decode(job.files[bridge_config.FILE].encode()).spec

    assert str(key) in asyncio.run(main()).hidden


def test_an_attempt_ends_when_asked_and_when_a_later_one_begins(trial):
    async def told(message):
        await trial.history.until(lambda: trial.history.output)
        await trial.history.send(message)

    async def main():
        async with trial.open_folder() as folder:
            request = agent("echo half >done; setsid sleep 600 & echo $!; wait")
            result, _ = await asyncio.gather(
                trial.attempt(folder, request), told(ChannelMessage(1, end=True))
            )
            await trial.remote.fetch(result.commit)
            assert "done" in trial.scratch.files(result.commit)
            assert Identity.of(int(trial.history.output.split()[0])) is None

            with pytest.raises(ExceptionGroup) as raised:
                await asyncio.gather(trial.attempt(folder, request), told(ChannelMessage(2, "w2")))
            assert raised.group_contains(ClusterError, match="no longer wanted")
            assert Identity.of(int(trial.history.output.split()[0])) is None
            assert not folder.jobs.names()

    asyncio.run(main())


def test_a_worker_takes_no_folder_that_is_anothers(trial, scratch):
    async def main():
        async with contextlib.AsyncExitStack() as stack:
            await stack.enter_async_context(trial.open_folder())
            with pytest.raises(ClusterError, match="Another worker"):
                await stack.enter_async_context(trial.open_folder())
            with pytest.raises(InputError, match="a git repository of yours"):
                await stack.enter_async_context(trial.open_folder("repo"))
        Path(trial.cluster.git_remote).rename(scratch.here / "moved")
        with pytest.raises(Unreachable, match=r"cluster\.git_remote"):
            await trial.remote.check()

    asyncio.run(main())
