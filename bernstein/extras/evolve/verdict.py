"""Whether a draft gains more than chance explains."""

from collections import defaultdict
from collections.abc import Callable
from statistics import fmean

from bernstein.extras.measure.evaluation.results import Results, Trial
from bernstein.extras.measure.evaluation.scores import compare
from bernstein.extras.measure.evaluation.statistics import sign_flip_test
from bernstein.text import counted, duration, money

FALSE_GAINS = 0.05
"""The chance that any draft of a repository is ever kept by luck."""
LEAST_SAVING = 0.1
# Each with the difference below which a case is a tie.
_COSTS: dict[str, tuple[Callable[[Trial], float], float]] = {
    "attempts": (lambda it: it.attempts, 0),
    "money": (lambda it: it.cost_usd or 0, 0),
    "time": (lambda it: it.seconds, 5),
}


def level(draft: int) -> float:
    """What the p of a repository's nth draft must not exceed. Over all drafts and measures, they add up to 5%."""
    return FALSE_GAINS / (draft * (draft + 1)) / (len(_COSTS) + 1)


def fewest_cases(draft: int) -> int:
    """With fewer, not even a gain on every case would reach the level."""
    return next(count for count in range(1, 100) if 0.5**count <= level(draft))


def judge(present: Results, draft: Results, number: int) -> tuple[bool, str]:
    """With the figures, in words."""
    compared = compare(present, draft)
    a, b = compared.a, compared.b
    figures = (
        f"On {counted(a.cases, 'case')} of {a.suite}, solved went from {a.solved} to {b.solved}, attempts from "
        f"{a.attempts} to {b.attempts}, money from {money(a.cost_usd)} to {money(b.cost_usd)}, and time from "
        f"{duration(a.seconds)} to {duration(b.seconds)}."
    )
    if compared.regression:
        return False, f"It solves fewer cases. {figures}"
    savings = {name: _savings(present, draft, *how) for name, how in _COSTS.items()}
    chances = {"cases solved": compared.p_value / 2 if b.solved > a.solved else 1}
    chances |= {name: _chance(signs) for name, signs in savings.items()}
    best, needed = min(chances, key=chances.__getitem__), level(number)
    test = f"p = {chances[best]:.2g}, and draft {number} needs at most {needed:.2g}"
    if chances[best] > needed:
        return False, f"It shows no gain beyond noise ({test}). {figures}"
    worse = [name for name, signs in savings.items() if _chance([-it for it in signs]) <= FALSE_GAINS]
    if worse and chances["cases solved"] > needed:
        return False, f"It saves {best}, but takes more {worse[0]}. {figures}"
    return True, f"It gains in {best} ({test}). {figures}"


def _savings(present: Results, draft: Results, cost: Callable[[Trial], float], least: float) -> list[int]:
    """1, 0 or -1 for each case. Only trials that both solved count, since giving up is cheap."""
    pairs = defaultdict(list)
    for key, one in present.ended.items():
        if one.solved and (other := draft.ended[key]).solved:
            pairs[one.case].append((cost(one), cost(other)))
    means = [tuple(map(fmean, zip(*each, strict=True))) for each in pairs.values()]
    return [(a > b) - (a < b) for a, b in means if abs(a - b) > max(LEAST_SAVING * max(a, b), least)]


def _chance(signs: list[int]) -> float:
    """One-sided."""
    return sign_flip_test(signs) / 2 if sum(signs) > 0 else 1
