import io

import pytest
from rich.console import Console

from bernstein.cli.live_view import LiveView, draw
from bernstein.core.statuses import TaskStatus
from bernstein.runtime.report import Report, TaskReport


def task(name, status, **fields):
    usual = {
        "title": "A title",
        "attempts": 1,
        "cost_usd": 0.1,
        "reason": None,
        "role": "qa",
        "agent": "claude",
    }
    return TaskReport.model_construct(id=name, status=status, **usual | fields)


@pytest.mark.parametrize(("width", "height"), [(50, 12), (80, 24), (120, 40)])
def test_the_picture_fits_and_shows_what_is_under_way(width, height):

    tasks = [task(f"old-{number}", TaskStatus.CLOSED) for number in range(100)]
    tasks += [
        task("busy", TaskStatus.IN_PROGRESS, activity="[red]\x1b[2J" + "long " * 99),
        task("next", TaskStatus.DONE),
    ]
    report = Report.model_construct(
        tasks=tasks,
        queue=["next"],
        paused={},
        cost_usd=1.0,
        budget_usd=5.0,
        branch="main",
        agent_limit=2,
        seconds=3.0,
    )
    console = Console(file=io.StringIO(), width=width)

    console.print(draw(report, width, height))

    picture = console.file.getvalue()
    assert len(picture.splitlines()) <= height and "\x1b" not in picture
    assert all(words in picture for words in ("busy", "[red]", "verifying", "100/102 landed"))


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_long_line_hangs_under_its_time_and_colour_can_be_refused(monkeypatch, capsys, no_color):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "40", "NO_COLOR": no_color}.items():
        monkeypatch.setenv(name, value)

    LiveView(error=False).say(["12:00:00 a: FAILED: " + "because " * 8])

    out = capsys.readouterr().out
    assert all(line.startswith(" " * 9) for line in out.splitlines()[1:]) and out.count("because") == 8
    assert ("\x1b[31m" in out) == (not no_color)
