"""Results summed up, and two sets of them compared."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from bernstein.errors import InputError
from bernstein.extras.measure.evaluation import statistics
from bernstein.extras.measure.evaluation.results import FORMAT_VERSION, Agents, Results, Trial
from bernstein.extras.measure.evaluation.statistics import Interval


@dataclass(frozen=True)
class JudgeSummary:
    """A model's opinion, which never counts toward `solved`."""

    judge: str
    verdicts: dict[str, int]
    disagrees_with_tests: int
    cost_usd: float | None


@dataclass(frozen=True)
class Score:
    """An evaluation's trials, summed up."""

    suite: str
    agents: Agents
    label: str
    cases: int
    trials: int
    landed: int
    solved: int
    ungraded: int
    """They landed, and there was no test command."""
    solved_rate: Interval | None
    first_try: int
    attempts: int
    cost_usd: float | None
    unpriced: int
    seconds: float
    failures: dict[str, int]
    lessons_given: int
    """The trials that had a lesson in a prompt."""
    judged: JudgeSummary | None
    not_as_recorded: list[str]
    version: int = FORMAT_VERSION


def score_of(results: Results, trials: Sequence[Trial] | None = None) -> Score:
    heading, trials = results.heading, results.trials if trials is None else trials
    ungraded = sum(it.solved is None for it in trials)
    shares = [fmean(bool(it.solved) for it in each) for each in by_case(trials).values()]
    return Score(
        suite=heading.suite,
        agents=heading.agents,
        label=heading.label,
        cases=len(shares),
        trials=len(trials),
        landed=sum(it.landed for it in trials),
        solved=sum(bool(it.solved) for it in trials),
        ungraded=ungraded,
        solved_rate=statistics.rate(shares) if shares and not ungraded else None,
        first_try=sum(bool(it.solved) and it.attempts == 1 for it in trials),
        attempts=sum(it.attempts for it in trials),
        cost_usd=_total(it.cost_usd for it in trials),
        unpriced=sum(it.cost_usd is None for it in trials),
        seconds=round(sum(it.seconds for it in trials), 3),
        failures=dict(Counter(str(it.failure) for it in trials if it.failure).most_common()),
        lessons_given=sum(it.lessons_given > 0 for it in trials),
        judged=_judged(str(heading.judge), trials) if heading.judge else None,
        not_as_recorded=list(dict.fromkeys(it.case for it in trials if it.as_recorded is False)),
    )


def by_case(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    found = defaultdict(list)
    for trial in trials:
        found[trial.case].append(trial)
    return found


def _total(costs: Iterable[float | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return round(sum(known), 6) if known else None


def _judged(judge: str, trials: Sequence[Trial]) -> JudgeSummary:
    heard = [(it.opinion, it.solved) for it in trials if it.opinion]
    return JudgeSummary(
        judge,
        dict(Counter(str(opinion.verdict) for opinion, _ in heard).most_common()),
        sum((opinion.verdict, solved) in (("pass", False), ("fail", True)) for opinion, solved in heard),
        _total(opinion.cost_usd for opinion, _ in heard),
    )


@dataclass(frozen=True)
class Comparison:
    """Differences are B less A, for a trial, over the pairs alone."""

    a: Score
    b: Score
    solved: Interval
    p_value: float
    attempts: Interval | None
    cost_usd: Interval | None
    seconds: Interval | None
    won: list[str]
    lost: list[str]
    unpaired: int
    """Trials that one side lacks, or ran on another version of the case."""
    regression: bool
    version: int = FORMAT_VERSION


def compare(a: Results, b: Results, *, tolerance: float = 0, alpha: float | None = None) -> Comparison:
    """A regression is a drop of more than `tolerance`, as a share. With `alpha`, chance must not explain it."""
    if any(it.solved is None for it in (*a.trials, *b.trials)):
        raise InputError(
            "Some of this work was not graded, so it cannot be compared. Run it with a test command."
        )
    pairs: dict[str, list[tuple[Trial, Trial]]] = defaultdict(list)
    for key, one in a.ended.items():
        other = b.ended.get(key)
        if other and other.fingerprint == one.fingerprint:
            pairs[one.case].append((one, other))
    if not pairs:
        raise InputError("These results have no case in common. Run both on the same suite.")
    firsts, seconds = zip(*(pair for each in pairs.values() for pair in each), strict=True)

    def difference(measure: Callable[[Trial], float | None]) -> Interval | None:
        if len(pairs) < 2 or None in map(measure, (*firsts, *seconds)):
            return None
        changes = (((measure(y) or 0) - (measure(x) or 0) for x, y in each) for each in pairs.values())
        return statistics.mean_difference(list(map(fmean, changes)))

    gained = {case: sum(bool(y.solved) - bool(x.solved) for x, y in each) for case, each in pairs.items()}
    solved = statistics.rate_difference([gained[case] / len(each) for case, each in pairs.items()])
    p_value = statistics.sign_flip_test(list(gained.values()))
    # A replay is free and quick, which says nothing in its favour.
    alike = (a.heading.agents == "replayed") == (b.heading.agents == "replayed")
    return Comparison(
        a=score_of(a, firsts),
        b=score_of(b, seconds),
        solved=solved,
        p_value=p_value,
        attempts=difference(lambda it: it.attempts),
        cost_usd=difference(lambda it: it.cost_usd) if alike else None,
        seconds=difference(lambda it: it.seconds) if alike else None,
        won=[case for case, change in gained.items() if change > 0],
        lost=[case for case, change in gained.items() if change < 0],
        unpaired=len(a.ended) + len(b.ended) - 2 * len(firsts),
        regression=solved.value < -tolerance - 1e-9 and (alpha is None or p_value <= alpha),
    )
