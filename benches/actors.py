"""Message rates of a supervised actor on asyncio and trio, beside pykka's in the same run."""

import statistics
import time
from collections.abc import Callable, Iterator

import anyio
import pykka

from benches.rig import Figure
from bernstein_actors import Actor, Ref, Reply
from bernstein_supervisors import Child, Supervisor, supervise

TELLS = 100_000
ASKS = 10_000
ROUNDS = 5

Rates = tuple[float, float]


class Counter(Actor[Reply[int] | None]):
    count = 0

    async def receive(self, message: Reply[int] | None) -> None:
        if message is None:
            self.count += 1
        else:
            message.resolve(self.count)


class PykkaCounter(pykka.ThreadingActor):
    count = 0

    def on_receive(self, message: str | None) -> int:
        if message is None:
            self.count += 1
        return self.count


async def supervised_rates() -> Rates:
    ref: Ref[Reply[int] | None] = Ref("counter")
    async with supervise(Child(Ref("root"), lambda: Supervisor([Child(ref, Counter)]))):
        began = time.perf_counter()
        for _ in range(TELLS):
            await ref.tell(None)
        assert await ref.ask(lambda reply: reply, timeout=60) == TELLS
        told = time.perf_counter()
        for _ in range(ASKS):
            await ref.ask(lambda reply: reply, timeout=60)
        return TELLS / (told - began), ASKS / (time.perf_counter() - told)


def pykka_rates() -> Rates:
    ref = PykkaCounter.start()
    try:
        began = time.perf_counter()
        for _ in range(TELLS):
            ref.tell(None)
        assert ref.ask("count", timeout=60) == TELLS
        told = time.perf_counter()
        for _ in range(ASKS):
            ref.ask("count", timeout=60)
        return TELLS / (told - began), ASKS / (time.perf_counter() - told)
    finally:
        ref.stop()


def actors(quick: bool) -> Iterator[Figure]:
    contenders: dict[str, Callable[[], Rates]] = {
        "asyncio": lambda: anyio.run(supervised_rates, backend="asyncio"),
        "trio": lambda: anyio.run(supervised_rates, backend="trio"),
        "pykka": pykka_rates,
    }
    # Taking turns spreads any drift in the machine's load over all three.
    rounds = [
        {name: measure() for name, measure in contenders.items()} for _ in range(1 if quick else ROUNDS)
    ]
    for column, verb in enumerate(("tell", "ask")):
        rate = {name: statistics.median(rates[name][column] for rates in rounds) for name in contenders}
        yield Figure(
            f"Supervised actor, {verb}s a second",
            f"asyncio {rate['asyncio']:,.0f}; trio {rate['trio']:,.0f}",
            "pykka's rate",
            min(rate["asyncio"], rate["trio"]) >= rate["pykka"],
            f"pykka {rate['pykka']:,.0f}",
        )
