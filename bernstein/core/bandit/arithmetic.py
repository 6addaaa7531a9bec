"""Functions that give the same bits everywhere.

IEEE 754 fixes the result of + - * / and the square root. `math.exp` and `math.log` vary with the C library,
and `sum` with the Python version, so a journaled choice that used them might not replay.
"""

import hashlib
from collections.abc import Iterable
from math import fsum, sqrt
from operator import mul


def exp(x: float) -> float:
    small = max(-30.0, min(x, 30.0)) / 64
    grown = (2 + small) / (2 - small)
    for _ in range(6):
        grown *= grown
    return grown


def log(x: float) -> float:
    for _ in range(6):
        x = sqrt(x)
    return 128 * (x - 1) / (x + 1)


def dot(first: Iterable[float], second: Iterable[float]) -> float:
    return fsum(map(mul, first, second))


def normal(seed: int, name: str) -> float:
    """A draw that is close to standard normal, and is a function of the seed and the name alone."""
    draws = hashlib.blake2b(f"{seed} {name}".encode(errors="replace"), digest_size=12).digest()
    return (sum(draws) - 12 * 127.5) / 256


def uniform(seed: int) -> float:
    return int.from_bytes(hashlib.blake2b(str(seed).encode(), digest_size=4).digest()) / 2**32
