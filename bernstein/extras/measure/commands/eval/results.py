"""`eval show`, `eval compare` and `eval predictions`."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import click

from bernstein.cli.common import OUTPUT_FILE, json_option
from bernstein.cli.text import columns, counted, duration, money, one_line, say, say_json
from bernstein.errors import InputError
from bernstein.extras.measure.commands.common import INPUT_FILE, finite
from bernstein.extras.measure.evaluation import scores, swebench
from bernstein.extras.measure.evaluation.results import Results, Trial, read_results
from bernstein.extras.measure.evaluation.scores import Comparison, Score
from bernstein.extras.measure.evaluation.statistics import Interval
from bernstein.text import listed

_BULKY = {"patch", "takes", "taught", "output"}


def outcome(trial: Trial) -> str:
    return "solved" if trial.solved else str(trial.failure or "landed, not graded")


def show_score(results: Results, as_json: bool, path: Path) -> None:
    score = scores.score_of(results)
    if as_json:
        trials = [it.model_dump(mode="json", exclude=_BULKY) for it in results.trials]
        say_json(
            asdict(score) | {"file": str(path), "unfinished": len(results.unfinished), "results": trials}
        )
        return
    say(f"\n{one_line(score.suite)}: {counted(score.trials, 'trial')} of {counted(score.cases, 'case')}.")
    say(one_line(score.label))
    if score.trials:
        rows = [_row(name, trials) for name, trials in scores.by_case(results.trials).items()]
        say(
            "\n".join(["", *columns([["CASE", "SOLVED", "ATTEMPTS", "COST", "TIME", "FAILURES"], *rows]), ""])
        )
        say("\n".join(columns(_totals(score, results), indent="")))
    if results.unfinished:
        say(f"\nNot counted: {counted(len(results.unfinished), 'trial')} that began and did not end.")
    say(f"\nThe results and the recording are in {path}.")


def _row(name: str, trials: Sequence[Trial]) -> list[str]:
    graded = [it.solved for it in trials if it.solved is not None]
    costs = [it.cost_usd for it in trials if it.cost_usd is not None]
    return [
        name,
        f"{sum(graded)}/{len(graded)}" if graded else "-",
        str(sum(it.attempts for it in trials)),
        money(sum(costs) if costs else None),
        duration(sum(it.seconds for it in trials)),
        ", ".join(dict.fromkeys(it.failure for it in trials if it.failure)),
    ]


def _totals(score: Score, results: Results) -> list[list[str]]:
    solved = f"{score.solved} of {score.trials}"
    if rate := score.solved_rate:
        solved += f", {rate.value:.0%} (95% interval {rate.low:.0%} to {rate.high:.0%}); {score.first_try} at the first try"
    else:
        solved = f"not known: {score.ungraded} landed with no test command to grade them"
    unpriced = (
        f", not counting {counted(score.unpriced, 'trial')}" if 0 < score.unpriced < score.trials else ""
    )
    rows = [
        ["Solved", solved],
        ["Landed", f"{score.landed} of {score.trials}"],
        ["Cost", money(score.cost_usd) + unpriced],
        ["Time", duration(score.seconds)],
        ["Failures", _tally(score.failures)],
    ]
    if results.heading.share_lessons:
        rows.append(["Lessons", f"in the prompts of {counted(score.lessons_given, 'trial')}"])
    if judged := score.judged:
        against = f"against the tests in {judged.disagrees_with_tests}; cost {money(judged.cost_usd)}"
        rows.append(
            ["Judge", f"{judged.judge}: {_tally(judged.verdicts)}; {against}. Not part of the score."]
        )
    if score.agents == "replayed":
        rows.append(
            [
                "Replay",
                f"NOT as recorded: {listed(score.not_as_recorded, 12)}"
                if score.not_as_recorded
                else "every trial ended as recorded",
            ]
        )
    return rows


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items()) or "none"


@click.command(short_help="Show a score again.")
@click.argument("results", type=INPUT_FILE)
@click.option("--case", metavar="ID", help="Show this case's reasons, output and change.")
@json_option
def show(results: Path, case: str | None, as_json: bool) -> None:
    """Show the score in the file RESULTS, which may still be growing."""
    found = read_results(results)
    if case is None:
        show_score(found, as_json, results)
        return
    if not (trials := [it for it in found.trials if it.case == case]):
        raise InputError(f"{results} has no trial of {case!r}.")
    if as_json:
        say_json({"agents": found.heading.agents, "label": found.heading.label, "results": trials})
        return
    say(one_line(found.heading.label))
    for trial in trials:
        say(f"\nRepeat {trial.repeat}: {outcome(trial)}, after {counted(trial.attempts, 'attempt')}.")
        opinion = f"The judge said {trial.opinion.verdict}: {trial.opinion.reason}" if trial.opinion else ""
        for text in filter(None, (trial.reason, trial.output, opinion, trial.patch)):
            say(f"\n{text.rstrip()}")


@click.command(short_help="Compare two scores, and fail on a regression.")
@click.argument("a", type=INPUT_FILE)
@click.argument("b", type=INPUT_FILE)
@click.option(
    "--tolerance", type=click.FloatRange(0, 100), default=0, metavar="POINTS", callback=finite,
    help="Allow a drop of this many percentage points.",
)  # fmt: skip
@click.option(
    "--alpha", type=click.FloatRange(0, 1, min_open=True), metavar="P", callback=finite,
    help="Fail only on a drop whose p-value is at most this.",
)  # fmt: skip
@json_option
def compare(a: Path, b: Path, tolerance: float, alpha: float | None, as_json: bool) -> None:
    """Pair the results in A and B by case, and say whether B is better or worse.

    Exit codes: 0 no regression, 3 B solves fewer than A.
    """
    found = scores.compare(read_results(a), read_results(b), tolerance=tolerance / 100, alpha=alpha)
    if as_json:
        say_json(found)
    else:
        say(f"A: {a}. {one_line(found.a.label)}\nB: {b}. {one_line(found.b.label)}")
        _show_comparison(found)
    sys.exit(3 if found.regression else 0)


def _show_comparison(found: Comparison) -> None:
    a, b = found.a, found.b

    def change(estimate: Interval | None, form: Callable[[float], str]) -> list[str]:
        return (
            [form(estimate.value), f"{form(estimate.low)} to {form(estimate.high)}"]
            if estimate
            else ["-", "-"]
        )

    def signed(form: Callable[[float], str]) -> Callable[[float], str]:
        return lambda number: ("-" if number < 0 else "+") + form(abs(round(number, 9)))

    def cost(score: Score) -> str:
        return money(None if score.unpriced else (score.cost_usd or 0) / score.trials)

    rows = [
        ["", "A", "B", "B LESS A", "95% INTERVAL"],
        ["Solved", *(f"{it.solved}/{it.trials}" for it in (a, b)), *change(found.solved, "{:+.0%}".format)],
        [
            "Attempts a trial",
            *(f"{it.attempts / it.trials:.2f}" for it in (a, b)),
            *change(found.attempts, "{:+.2f}".format),
        ],
        ["Cost a trial", cost(a), cost(b), *change(found.cost_usd, signed(money))],
        [
            "Time a trial",
            *(duration(it.seconds / it.trials) for it in (a, b)),
            *change(found.seconds, signed(duration)),
        ],
        *(
            [kind, str(a.failures.get(kind, 0)), str(b.failures.get(kind, 0)), "", ""]
            for kind in a.failures | b.failures
        ),
    ]
    say("\n".join(["", *columns(rows), ""]))
    for heading, names in (("B won", found.won), ("B lost", found.lost)):
        if names:
            say(one_line(f"{heading}: {listed(names, 12)}."))
    if found.unpaired:
        say(f"Left out: {counted(found.unpaired, 'trial')} with no twin of the very same case.")
    chance = "unlikely to be chance" if found.p_value <= 0.05 else "which could be chance"
    if found.won or found.lost:
        say(f"Exact test over {counted(a.cases, 'case')}: p = {found.p_value:.3g}, {chance}.")
    say("REGRESSION: B solves fewer." if found.regression else "No regression.")


@click.command(short_help="Write results as SWE-bench predictions.")
@click.argument("results", type=INPUT_FILE)
@click.argument("output", type=OUTPUT_FILE)
@click.option("--repeat", type=click.IntRange(1), default=1, metavar="N", help="Which repeat to write.")
def predictions(results: Path, output: Path, repeat: int) -> None:
    """Write the changes in RESULTS to OUTPUT, a .jsonl or .json file, as SWE-bench predictions."""
    if output.suffix not in (".json", ".jsonl"):
        raise InputError("SWE-bench reads predictions only from a file named .jsonl or .json.")
    found = read_results(results)
    if output.exists() and output.samefile(results):
        raise InputError("That would overwrite the results. Give another name.")
    output.write_bytes(swebench.predictions(found, repeat, as_list=output.suffix == ".json"))
    say(f"{one_line(found.heading.label)}\nWrote {output}, as {one_line(found.heading.model_name)}.")
