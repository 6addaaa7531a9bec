"""A worker's half, with real git, worktrees and processes. Only Temporal is replaced, by a list of letters."""

import asyncio
import contextlib
from pathlib import Path

import anyio
import pytest

from bernstein.cluster.attempt import Attempt
from bernstein.cluster.depot import Depot
from bernstein.cluster.formats import Letter, Order
from bernstein.cluster.link import ClusterError, Unreachable, link_of
from bernstein.cluster.workshop import Workshop
from bernstein.config.cluster import Cluster
from bernstein.errors import InputError
from bernstein.git.command import Git
from bernstein.process.identity import Identity

PLACES = {"work": "/coordinator/work", "signals": "/coordinator/signals"}
REQUEST = {"route": {"cli": "generic"}, "role": "backend", "timeout": 60, "variables": {}, "read_only": False}


class History:
    def __init__(self):
        self.letters = []

    async def send(self, letter):
        self.letters.append(Letter.unpacked(letter.packed()))
        return 1

    async def follow(self):
        read = 0
        while True:
            await self.until(lambda: read < len(self.letters))  # noqa: B023
            yield self.letters[read]
            read += 1

    async def until(self, condition):
        while not condition():
            await anyio.sleep(0.01)

    @property
    def output(self):
        return "".join(letter.stdout + letter.stderr for letter in self.letters)


class Trial:
    def __init__(self, scratch):
        scratch.init()
        scratch.sh("git init -q --bare ../depot.git")
        self.scratch, self.history = scratch, History()
        self.link = link_of(Cluster(address="unused.test:1", git_remote="../depot.git"), scratch.repo, {})
        self.depot = Depot(Git(scratch.repo, scratch.env), self.link, "job")

    def workshop(self, folder="worker"):
        return Workshop.open(self.scratch.here / folder, self.link, self.scratch.env, None)

    async def attempt(self, workshop, order):
        self.history = History()
        commit = await self.depot.wrap(order, await self.depot.tree(), "HEAD")
        await self.depot.send(commit)
        return await Attempt(workshop, self.history, "w1", "job", 1, lambda text: None).run(commit)


def agent(command, **settings):
    settings["generic"] = {"command": command, "pass_env": ["ANTHROPIC_API_KEY"]}
    return Order("agent", settings, "The prompt.", REQUEST, 60, PLACES)


def gate(command, **settings):
    return Order("gate", settings, command, {"stdin": ""}, 60, PLACES)


@pytest.fixture
def trial(scratch):
    return Trial(scratch)


def test_an_agents_work_comes_back_and_a_gate_gets_no_key(trial, scratch):
    scratch.sh("echo earlier >earlier && ln -s /lent node_modules")
    setup = {"worktree_setup": {"setup_command": "touch installed"}}

    async def main():
        async with trial.workshop() as workshop:
            script = 'cat >prompt; rm README.md; ls -A; echo "$PWD $ANTHROPIC_API_KEY"; exit 3'
            result = await trial.attempt(workshop, agent(script, **setup))
            assert trial.history.output.split()[:5] == [
                ".git",
                "bernstein.yaml",
                "earlier",
                "installed",
                "prompt",
            ]
            assert "/coordinator/work " in trial.history.output
            assert "made-up" not in trial.history.output
            await trial.depot.fetch(result.commit)
            assert (result.code, scratch.files(result.commit)) == (3, {"bernstein.yaml", "earlier", "prompt"})

            result = await trial.attempt(workshop, gate('test -z "$ANTHROPIC_API_KEY"'))
            assert (result.code, result.commit) == (0, None)
            result = await trial.attempt(
                workshop, gate("true", worktree_setup={"setup_command": "echo no; false"})
            )
            assert result.code == 126
            assert "On w1: worktree_setup.setup_command exited with 1: no" in trial.history.output
        await trial.depot.clear()

    asyncio.run(main())
    assert not scratch.sh("git ls-remote ../depot.git")


def test_an_attempt_ends_when_asked_and_when_a_later_one_begins(trial):
    async def told(letter):
        await trial.history.until(lambda: trial.history.output)
        await trial.history.send(letter)

    async def main():
        async with trial.workshop() as workshop:
            order = agent("echo half >done; setsid sleep 600 & echo $!; wait")
            result, _ = await asyncio.gather(trial.attempt(workshop, order), told(Letter(1, end=True)))
            await trial.depot.fetch(result.commit)
            assert "done" in trial.scratch.files(result.commit)
            assert Identity.of(int(trial.history.output.split()[0])) is None

            with pytest.raises(ExceptionGroup) as raised:
                await asyncio.gather(trial.attempt(workshop, order), told(Letter(2, "w2")))
            assert raised.group_contains(ClusterError, match="no longer wanted")
            assert Identity.of(int(trial.history.output.split()[0])) is None
            assert not workshop.jobs.names()

    asyncio.run(main())


def test_a_worker_takes_no_folder_that_is_anothers(trial, scratch):
    async def main():
        async with contextlib.AsyncExitStack() as stack:
            await stack.enter_async_context(trial.workshop())
            with pytest.raises(ClusterError, match="Another worker"):
                await stack.enter_async_context(trial.workshop())
            with pytest.raises(InputError, match="a git repository of yours"):
                await stack.enter_async_context(trial.workshop("repo"))
        Path(trial.link.git_remote).rename(scratch.here / "moved")
        with pytest.raises(Unreachable, match=r"cluster\.git_remote"):
            await trial.depot.check()

    asyncio.run(main())
