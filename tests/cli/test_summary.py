from bernstein.cli.summary import MOST_ROWS, show_summary
from bernstein.cli.text import columns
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
    assert rows[0] == "new" and rows[1:4] == ["broken", "busy", "later0"]
    assert "1 of 33 tasks landed on main (30 more were done already)" in out
    assert out.index("Done already:") < out.index("old0")
    assert out.count("it was killed") == 1 and "tests failed" in out


def test_a_long_id_does_not_push_its_row_out_of_line():
    text = "\n".join(columns([["x" * 50, "failed", "why"], ["a", "open", "title"]]))
    assert text.splitlines() == ["  " + "x" * 50, "     failed  why", "  a  open    title"]
