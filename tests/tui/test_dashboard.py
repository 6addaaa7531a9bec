"""The dashboard at 80x24, by its keys, against real runs."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from textual.events import Key

from bernstein import Orchestrator
from bernstein.errors import InputError
from bernstein.extras.tui.app import Dashboard
from bernstein.extras.tui.drawing import sparkline
from bernstein.extras.tui.watching import WatchedRun
from bernstein.plan.model import Plan, Task

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


class User:
    def __init__(self, pilot):
        self.app, self.press = pilot.app, pilot.press

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def sees(self, *words):
        for _ in range(600):
            if all(map(self.screen.__contains__, words)):
                return
            await asyncio.sleep(0.1)
        raise AssertionError(f"{words} never came:\n{self.screen}")

    async def answers(self, key, question, text):
        await self.press(key)
        await self.sees(question)
        self.app.focused.value = text
        await self.press("enter")


@asynccontextmanager
async def watching(scratch, run=None):
    """With an orchestrator of its own, as in another process."""
    async with (
        Orchestrator(scratch.repo, environment=scratch.env) as orchestrator,
        Dashboard(WatchedRun(orchestrator, run)).run_test(size=(80, 24), notifications=True) as pilot,
    ):
        yield User(pilot)


async def test_a_task_is_sent_steered_retried_approved_and_lands(scratch):
    scratch.init(
        gate="! grep -qs grey wall || { echo 'wrong colour'; exit 1; }",
        max_retries=0,
        approvals={"landings": True},
    )
    words = r"say '[@click=app.quit]hi[/] [/b] \u001b[2Jthere'"
    scratch.script("paint", f"{words}; wait_for go; grep -o teal $PROMPT >wall || echo grey >wall")
    scratch.script("dawdle", "sleep 100")

    async with watching(scratch) as user, Orchestrator(scratch.repo, environment=scratch.env) as host:
        await user.sees("No run yet")
        await host.open()
        await user.answers("n", "What should be done", "Paint")
        await user.sees("working", "says     [@click=app.quit]hi[/] [/b] there")
        await user.press("6")
        await user.sees("├─ coordinator")
        scratch.go()
        await user.press("2")
        await user.sees("paint  failed", "\n wrong colour")

        await user.answers("s", "Tell the agent of paint", "Make it teal")
        await user.sees("Told.")
        await user.press("r")
        await user.sees("Press a to answer 1 card")
        await user.press("a")
        await user.sees("Blast radius", "+teal", "y approve")
        assert not scratch.landed()
        await user.press("y", "4")
        await user.sees("1/1 landed", "$0.02", "paint: Paint")
        assert scratch.landed() == ["paint"]
        await user.press("l")
        await user.sees("agent 1", "▲")

        await user.answers("n", "What should be done", "Dawdle")
        await user.sees("dawdle  working")
        await user.press("c")
        await user.sees("Cancel dawdle")
        await user.press("y")
        await user.sees("dawdle  cancelled")


async def test_a_thousand_tasks_and_an_earlier_run(scratch):
    scratch.init(cli="outside")
    tasks = [Task(id=f"t{n}", title=f"[b]Number {n}", depends_on=("t500",) * (n != 500)) for n in range(1000)]
    async with Orchestrator(scratch.repo, environment=scratch.env) as host:
        earlier = await (await host.start(Plan(name="[/]Many", tasks=tuple(tasks)))).wait()
        await (await host.start(Plan(name="Few", tasks=(tasks[500],)))).wait()
        with pytest.raises(InputError, match=r"There are: .*nord"):
            Dashboard(WatchedRun(host), "mauve")

    async with watching(scratch, earlier.run_id) as user:
        await user.sees("[/]Many", "0/1000 landed", "t500  ready")
        assert user.app.tasks.chosen.id == "t500"
        await user.press("G", "k")
        await user.sees("t999", "\n [b]Number 998")
        await user.answers("/", "Show the tasks", "number 12")
        await user.sees("t120", "/number 12")
        assert len(user.app.tasks.rows) == 11
        await user.press("escape", "g", "c")
        await user.sees("t500 has since been in")
        await user.press("]")
        await user.sees("Few", "0/1 landed")
        theme = user.app.theme
        await user.press("t", "?")
        await user.sees("The run goes on")
        assert user.app.theme != theme


async def test_the_morning_after_by_keys(scratch):
    scratch.init(gate="! grep -qs bad code", max_retries=0)
    scratch.task("good", "touch good; finish 'Caveat: not on Windows.'")
    scratch.task("stuck", "echo bad > code")
    scratch.task("dropped", "exit 1")
    scratch.script("good-follow-up", "touch more")
    scratch.run(expect=3)

    async with watching(scratch) as user:
        await user.sees("Needs you", "▶ stuck failed", "o take over", "good has a caveat: not on Windows.")
        await user.press("o")
        await user.sees("Take over stuck")
        await user.press("y")
        await user.sees("The work of stuck is in")
        await user.press("escape")
        folder = await user.app.watched.orchestrator.takeover.folder("stuck")
        (folder / "code").write_text("good\n")
        await user.sees("▶ dropped failed")
        await user.press("d")
        await user.sees("Was dropped done elsewhere")
        await user.press("y")
        await user.sees("▶ stuck is on hold")
        await user.press("u")
        await user.sees("Submit stuck?")
        await user.press("y")
        await user.sees("succeeded", "▶ stuck is unproven", "f follow up")
        await user.press("j")
        await user.answers("f", "Follow up good", "Try Windows")
        await user.sees("succeeded", "1/1 landed", "good-follow-up")
        await user.press("[")
        await user.sees("(earlier)", "good has a caveat")
    assert scratch.landed() == ["good", "stuck", "good-follow-up"]


def test_the_sparkline_shows_when_money_went():
    assert sparkline([(100, 1), (101, 1), (105, 1), (110, 0.01)], 100, 10, 5) == "█▁▅▁▂"
    assert sparkline([], 0, 0, 3) == "▁▁▁"


async def test_a_key_that_is_repeated_or_typed_ahead_approves_no_other_card(scratch):
    scratch.init(approvals={"landings": True})
    for name in "abc":
        scratch.task(name, f"touch {name}")
    scratch.start()

    async with watching(scratch) as user:
        await user.sees("Press a to answer 3 cards")
        await user.press("a")
        await user.sees("y approve")
        for key in "yyyay":
            user.app.post_message(Key(key, key))
        await user.sees("Approved.")
        await user.press("escape")
        await user.sees("1/3 landed", "Press a to answer 2 cards")
        assert len(scratch.records("approval.answered")) == 1
