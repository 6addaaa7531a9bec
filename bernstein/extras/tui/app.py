"""The dashboard. It is a process of its own that reads the journal, so nothing it does can hold up a run."""

import asyncio
import contextlib
import time
from typing import ClassVar

from rich.style import Style
from rich.terminal_theme import TerminalTheme
from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.color import Color
from textual.screen import ModalScreen
from textual.widgets import Static

from bernstein.api.orchestrator import Orchestrator
from bernstein.api.types import TO_READ, TaskReport
from bernstein.cli.summary import state_of, urgency
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.tui.drawing import cell, heading, plain
from bernstein.extras.tui.panes import PANES, PaneInput
from bernstein.extras.tui.steering import KeyActions
from bernstein.extras.tui.watching import WatchedRun
from bernstein.extras.tui.widgets import KeyDialog, LinesWidget, TaskTable, TextDialog, keys
from bernstein.text import clean, one_line

REFRESH_SECONDS = 0.4

# Keys, their action, the word in the footer, and the line in the help.
_KEYS = (
    ("a", "steer('answer')", "answer", "Show an approval card, to approve or reject"),
    ("s", "steer('steer')", "steer", "Tell the task's agent something"),
    ("r", "steer('retry')", "retry", "Retry a failed or blocked task"),
    ("f", "steer('follow_up')", "follow", "Ask for one more change to a landed task"),
    ("o", "steer('take_over')", "", "Take the task over in a folder; u submits it; d says done elsewhere"),
    ("u", "steer('submit')", "", ""),
    ("d", "steer('done')", "", ""),
    ("c", "steer('cancel')", "cancel", "Cancel the task"),
    ("n", "steer('new_task')", "new", "Send a task"),
    ("N", "steer('new_goal')", "", "Send a goal, to be planned"),
    ("/", "find", "find", "Show only the tasks whose id, title or state has some words"),
    ("h,left", "turn(-1)", "", "The pane before, and l the next; 0 to 7 choose one"),
    ("l,right", "turn(1)", "", ""),
    ("[", "step(-1)", "", "The run before this one, and ] the one after"),
    ("]", "step(1)", "", ""),
    ("z", "zoom", "", "Give the pane the whole screen"),
    ("t", "next_theme", "", "The next theme"),
    ("?", "help", "help", ""),
    ("q,ctrl+c", "quit", "quit", "Leave. The run goes on"),
)
_MOVING = {
    "j k": "Down and up; ctrl+d and ctrl+u by a page",
    "g G": "The top and the end",
    "tab": "Move in the pane, or in the tasks",
}
_DARK = "#1e1e1e #f2777a #8fce8f #e8c06e #7aa6f0 #d49be0 #66c7d6 #dddddd"
_LIGHT = "#1e1e1e #c0222e #1a7332 #8a5c00 #1f55c4 #8f36a8 #0a6f80 #dddddd"


class Dashboard(App[None]):
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    #heading, #columns, #tabs, #keys { text-wrap: nowrap; text-overflow: clip; }
    #heading, #keys, #tabs { background: $panel; }
    #heading, #keys, #tabs, #columns, TaskTable, #pane { padding: 0 0 0 1; }
    #columns { color: $text-muted; text-style: bold; }
    TaskTable { max-height: 38%; background: $background; }
    #pane { height: 1fr; background: $background; }
    #pane:focus { background: $surface; }
    .zoomed TaskTable, .zoomed #columns { display: none; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, action) for key, action, _, _ in _KEYS),
        *(Binding(str(index), f"pane({index})") for index in range(len(PANES))),
        Binding("escape", "show_all"),
    ]

    def __init__(self, watch: WatchedRun, theme: str | None = None) -> None:
        super().__init__()
        if theme and theme not in self.available_themes:
            raise InputError(f"There is no theme {theme!r}. There are: {', '.join(self.available_themes)}.")
        self.ansi_theme_dark, self.ansi_theme_light = _palette(_DARK), _palette(_LIGHT)
        self.theme = theme or self.theme
        self.watched, self.tasks, self.pane = watch, TaskTable(), LinesWidget()
        self.pane.id = "pane"
        self._shown, self._wanted = 1, ""
        self._is_first_draw = True
        self._opening = False
        self._parts = {name: Static(id=name) for name in ("heading", "columns", "tabs", "keys")}
        self._stale, self._pane_stale = asyncio.Event(), asyncio.Event()

    def compose(self) -> ComposeResult:
        parts = self._parts
        yield from (parts["heading"], parts["columns"], self.tasks, parts["tabs"], self.pane, parts["keys"])

    def on_mount(self) -> None:
        self._parts["keys"].update(keys({key.split(",")[0]: word for key, _, word, _ in _KEYS if word}))
        self.run_worker(self._keep_fresh())
        self.run_worker(self._keep_pane_fresh())
        self._stale.set()

    def on_resize(self) -> None:
        self.call_after_refresh(self._stale.set)

    def on_task_table_moved(self) -> None:
        self._pane_stale.set()

    async def _keep_fresh(self) -> None:
        """However large the run, this takes a tenth of a core at most."""
        while True:
            began, asked = time.thread_time(), self._stale.is_set()
            self._stale.clear()
            try:
                if await self.watched.refresh() or asked:
                    self._draw()
            except (BernsteinError, OSError) as error:
                self._parts["heading"].update(plain(one_line(f"error: {error}"), "bold red"))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(
                    self._stale.wait(), max(REFRESH_SECONDS, 10 * (time.thread_time() - began))
                )

    def _draw(self) -> None:
        report, wanted = self.watched.report, self._wanted.lower()
        rows = [
            it
            for it in (report.tasks if report else ())
            if wanted in f"{it.id} {it.title} {state_of(it)[0]}".lower()
        ]
        if report and self._is_first_draw:
            self._is_first_draw = False
            self._shown = 0 if report.needs_you and not self.watched.is_live else self._shown
        needs = reversed(list(enumerate(report.needs_you if report else ())))
        ranks = {it.task: (it.kind in TO_READ, place) for place, it in needs}

        def first_what_needs_me(task: TaskReport) -> tuple[object, ...]:
            to_read, place = ranks.get(task.id, (True, len(report.needs_you) if report else 0))
            return (1, urgency(task), place) if to_read else (0, place)

        self._parts["heading"].update(Text("\n").join(heading(self.watched, self.size.width - 2)))
        self.tasks.styles.height = max(3, len(rows) + 1)
        self.tasks.show(sorted(rows, key=first_what_needs_me), report.queue if report else [])
        self._parts["columns"].update(self.tasks.columns.heading(), layout=False)
        self._pane_stale.set()

    async def _keep_pane_fresh(self) -> None:
        """Apart from the rest, since a pane may wait for git or for the run."""
        drawn, due = "", 0.0
        while await self._pane_stale.wait():
            self._pane_stale.clear()
            began, pane, task = time.monotonic(), PANES[self._shown], self.tasks.chosen
            subject = f"{self.watched.history.id} {pane.name} {task.id if task and pane.of_task else ''}"
            self._draw_tabs(task.id if task and pane.of_task else "")
            if subject == drawn and began < due and self.watched.is_live:
                continue
            try:
                lines = (
                    await pane.lines(PaneInput(self.watched, task, self.pane.room))
                    if task and self.watched.report
                    else []
                )
            except (BernsteinError, OSError) as error:
                lines = [plain(one_line(str(error)), "dim")]
            self.pane.show(lines, subject, follow=pane.follows)
            drawn, due = subject, began + min(3, 10 * (time.monotonic() - began))

    def _draw_tabs(self, task: str) -> None:
        tabs, pad = Text(), " " * (self.size.width >= 100)
        for index, pane in enumerate(PANES):
            style = Style(bold=True, reverse=True) if index == self._shown else Style()
            clickable = style + Style.from_meta({"@mouse.down": f"app.pane({index})"})
            tabs.append(f"{pad}{index} {pane.name}{pad}", clickable).append(" " * (not pad))
        note = f"/{self._wanted}" if self._wanted else task
        tabs += cell(note, self.size.width - tabs.cell_len - 2, "bold cyan", right=True)
        self._parts["tabs"].update(tabs, layout=False)

    def action_pane(self, index: int) -> None:
        self._shown = index % len(PANES)
        self._pane_stale.set()

    def action_turn(self, step: int) -> None:
        self.action_pane(self._shown + step)

    async def action_step(self, by: int) -> None:
        if await self.watched.step(by):
            self._stale.set()
        else:
            self.notify("There is no earlier run." if by < 0 else "This is the latest run.", timeout=2)

    def action_zoom(self) -> None:
        self.screen.toggle_class("zoomed")
        (self.pane if self.screen.has_class("zoomed") else self.tasks).focus()

    def action_next_theme(self) -> None:
        names = list(self.available_themes)
        self.theme = names[(names.index(self.theme) + 1) % len(names)]
        self.clear_notifications()
        self.notify(f"--theme {self.theme}", markup=False)

    def action_help(self) -> None:
        meanings = _MOVING | {key.split(",")[0]: text for key, _, _, text in _KEYS if text}
        self.push_screen(
            KeyDialog([cell(key, 5, "bold yellow") + text for key, text in meanings.items()], {})
        )

    def action_find(self) -> None:
        self.push_screen(TextDialog("Show the tasks that have these words:"), self.action_show_all)

    def action_show_all(self, wanted: str | None = None) -> None:
        self._wanted = wanted or ""
        self._stale.set()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Words that are typed just before a dialog is up must not act as keys."""
        return not self._opening

    def action_steer(self, name: str) -> None:
        self._opening = name != "retry"
        self.run_worker(self._steer(name))

    async def _ask(self, dialog: ModalScreen[str | None]) -> str | None:
        answer = self.push_screen(dialog, wait_for_dismiss=True)
        self._opening = False
        return await asyncio.shield(answer)

    async def _steer(self, name: str) -> None:
        try:
            if said := await getattr(KeyActions(self.watched, self._ask, self.tasks.chosen), name)():
                self.notify(clean(said), markup=False, timeout=3)
        except (BernsteinError, OSError) as error:
            self.notify(clean(str(error)), markup=False, severity="error", timeout=10)
        self._opening = False
        self._stale.set()


def _palette(colours: str) -> TerminalTheme:
    """The eight named colours, legible on every dark theme or on every light one."""
    named = [Color.parse(colour).rgb for colour in colours.split()]
    back, front = (named[0], named[7]) if colours == _DARK else (named[7], named[0])
    return TerminalTheme(back, front, named)


async def open_dashboard(
    orchestrator: Orchestrator, *, run: str | None = None, theme: str | None = None
) -> int:
    app = Dashboard(WatchedRun(orchestrator, run), theme)
    await app.run_async()
    return app.return_code or 0
