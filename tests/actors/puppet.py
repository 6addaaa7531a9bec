"""An actor whose messages say what to do, and a way to run it without a supervisor."""

import inspect
from contextlib import asynccontextmanager

import anyio

from bernstein_actors import Actor, Incarnation


class Puppet(Actor):
    """Calls a callable message with itself, and logs any other."""

    def __init__(self, log):
        self.log = log

    async def receive(self, message):
        if not callable(message):
            self.log.append(message)
        elif inspect.isawaitable(result := message(self)):
            await result


def crash(_=None):
    raise ValueError("boom")


async def hang(_=None):
    await anyio.sleep_forever()


def answer(value):
    return lambda reply: lambda _: reply.resolve(value)


@asynccontextmanager
async def running(ref, factory, shutdown=None):
    async with anyio.create_task_group() as host:
        life = Incarnation(host, ref, factory, shutdown=shutdown)
        try:
            await life.wait_started()
            yield life
        finally:
            life.kill()
