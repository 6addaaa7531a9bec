"""Workers that log their starts ("+a") and stops ("-a"), and shorthand for driving a tree."""

from collections import defaultdict

import anyio

from bernstein_actors import Ref
from bernstein_supervisors import (
    Child,
    DynamicSupervisor,
    StartChild,
    StopChild,
    Supervisor,
    describe,
    supervise,
)
from tests.actors.puppet import Puppet


class Worker(Puppet):
    def __init__(self, cast):
        self.cast, self.log = cast, cast.log

    async def on_start(self):
        await self._act(self.cast.at_start)
        self.log.append(f"+{self.ref.name}")

    async def on_stop(self):
        await self._act(self.cast.at_stop)
        self.log.append(f"-{self.ref.name}")

    async def _act(self, script):
        await anyio.sleep(0)
        if steps := script.get(self.ref.name):
            await self.receive(steps.pop(0))


class Cast:
    def __init__(self):
        self.log = []
        self.refs = {}
        # By name, what successive incarnations do on starting and on stopping.
        self.at_start = defaultdict(list)
        self.at_stop = defaultdict(list)

    def __getitem__(self, name):
        return self.refs.setdefault(name, Ref(name))

    def worker(self, name, restart="permanent", **options):
        return Child(self[name], lambda: Worker(self), restart, **options)

    def workers(self, names):
        return [self.worker(name) for name in names]

    def static(self, name, children, **options):
        return Child(self[name], lambda: Supervisor(children, **{"within": 3600, **options}))

    def tree(self, children, **options):
        return supervise(self.static("root", children, **options))

    def dynamic_tree(self, **options):
        return supervise(Child(self["root"], lambda: DynamicSupervisor(**{"within": 3600, **options})))

    async def after(self, name, message):
        """What is logged as a result of one message."""
        self.log.clear()
        await self[name].tell(message)
        await settle()
        return " ".join(map(str, self.log))

    async def start(self, child, under="root"):
        return await self[under].ask(lambda reply: StartChild(child, reply), timeout=60)

    async def stop(self, name, under="root"):
        return await self[under].ask(lambda reply: StopChild(name, reply), timeout=60)

    def states(self, under="root"):
        return {node.name: node.state for node in describe(self[under]).children}


async def settle():
    await anyio.wait_all_tasks_blocked()


def shut_down(actor):
    actor._incarnation.request_stop()
