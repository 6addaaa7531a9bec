"""Message rates of a supervised actor on asyncio and trio, beside pykka's in the same run.

Run with `python -m benches.actors`, after `pip install pykka`.
"""

import statistics
import time
from collections.abc import Callable

import anyio
import pykka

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


def main() -> None:
    contenders: dict[str, Callable[[], Rates]] = {
        "supervised, asyncio": lambda: anyio.run(supervised_rates, backend="asyncio"),
        "supervised, trio": lambda: anyio.run(supervised_rates, backend="trio"),
        "pykka, threads": pykka_rates,
    }
    # Taking turns spreads any drift in the machine's load over all three.
    rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(ROUNDS)]
    print(f"{f'per second, median of {ROUNDS}':<26}{'tell':>12}{'ask':>12}")
    for name in contenders:
        tell, ask = (statistics.median(rates[name][column] for rates in rounds) for column in (0, 1))
        print(f"{name:<26}{tell:>12,.0f}{ask:>12,.0f}")


if __name__ == "__main__":
    main()
