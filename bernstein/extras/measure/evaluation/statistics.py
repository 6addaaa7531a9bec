"""Intervals at 95%, and an exact test. The unit is the case: repeats of one case are not independent."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, pstdev

_Z = NormalDist().inv_cdf(0.975)
RESAMPLES = 2000


@dataclass(frozen=True)
class Interval:
    """An estimate, with its 95% interval."""

    value: float
    low: float
    high: float


def rate(shares: Sequence[float]) -> Interval:
    """Wilson's interval, from each case's share of solved trials. With repeats it errs on the wide side."""
    count, mean = len(shares), fmean(shares)
    middle = (mean + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    margin = _Z * math.sqrt(mean * (1 - mean) / count + _Z**2 / (4 * count**2)) / (1 + _Z**2 / count)
    return Interval(mean, max(min(middle - margin, mean), 0), min(max(middle + margin, mean), 1))


def rate_difference(changes: Sequence[float]) -> Interval:
    """Bonett and Price's interval: one won and one lost case are added, so that agreement is not certainty."""
    padded = [*changes, 1, -1]
    middle, margin, mean = fmean(padded), _Z * pstdev(padded) / math.sqrt(len(padded)), fmean(changes)
    return Interval(mean, max(min(middle - margin, mean), -1), min(max(middle + margin, mean), 1))


def mean_difference(changes: Sequence[float]) -> Interval:
    """A percentile bootstrap, seeded so that the same results give the same interval."""
    draw = random.Random(0)
    means = sorted(fmean(draw.choices(changes, k=len(changes))) for _ in range(RESAMPLES))
    return Interval(fmean(changes), means[RESAMPLES // 40], means[-1 - RESAMPLES // 40])


def sign_flip_test(changes: Sequence[int]) -> float:
    """The two-sided chance of so large a total, if each case could as well have gone the other way.

    With one trial for each case, this is McNemar's exact test.
    """
    chances = {0: 1.0}
    for size, count in Counter(abs(it) for it in changes if it).items():
        flips = {size * (2 * up - count): math.comb(count, up) / 2**count for up in range(count + 1)}
        combined: dict[int, float] = {}
        for total, chance in chances.items():
            for step, weight in flips.items():
                combined[total + step] = combined.get(total + step, 0) + chance * weight
        chances = combined
    seen = abs(sum(changes))
    return min(math.fsum(chance for total, chance in chances.items() if abs(total) >= seen), 1.0)
