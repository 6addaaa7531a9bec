from bernstein.cli.summary import MOST_ROWS, show_summary
from bernstein.runtime.report import Report, TaskReport


def task(name, status, **fields):
    known = {"attempts": 1, "commit": "c" * 40, "cost_usd": 0, "reason": None, "role": "backend"}
    return TaskReport(id=name, title=f"Do {name}", status=status, **known | fields)


def test_a_long_summary_leads_with_the_news_and_gives_the_runs_reason_once(capsys):
    cut_short = {"reason": "the run ended first: it was killed"}
    tasks = [
        *(task(f"old{n}", "closed", skipped=True) for n in range(MOST_ROWS)),
        *(task(f"later{n}", "open", **cut_short) for n in range(MOST_ROWS)),
        task("new", "closed"),
        task("busy", "in_progress", **cut_short),
        task("broken", "failed", reason="tests failed"),
    ]
    run = {"run_id": "r", "state": "stopped", "reason": "it was killed", "branch": "main", "seconds": 1}

    show_summary(Report.model_construct(**run, tasks=tasks, cost_usd=0, paused={}, warnings=[], next=[]))

    out = capsys.readouterr().out
    rows = [line.split()[0] for line in out.splitlines() if line.startswith("  ")]
    assert rows[0] == "new" and rows[MOST_ROWS + 1 :][:3] == ["broken", "busy", "later0"]
    assert out.count("it was killed") == 1 and "tests failed" in out
