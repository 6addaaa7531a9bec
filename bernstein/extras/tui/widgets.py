"""Lists that draw only the lines in sight, so their cost does not grow with the run."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.geometry import Region, Size
from textual.message import Message
from textual.screen import ModalScreen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Input, Static

from bernstein.api.types import TaskReport
from bernstein.extras.tui.drawing import Columns, plain

_FAR = 10**6
_LONGEST_LINE = 4000


class _List(ScrollView, can_focus=True, inherit_bindings=False):
    DEFAULT_CSS = "_List { overflow-x: hidden; scrollbar-size-vertical: 1; scrollbar-gutter: stable; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "move(1)", show=False),
        Binding("k,up", "move(-1)", show=False),
        Binding("ctrl+d,pagedown", "page(1)", show=False),
        Binding("ctrl+u,pageup", "page(-1)", show=False),
        Binding("g,home", f"move({-_FAR})", show=False),
        Binding("G,end", f"move({_FAR})", show=False),
    ]

    @property
    def room(self) -> int:
        return max(10, self.size.width - 1)

    def action_move(self, lines: int) -> None:
        self.scroll_to(y=self.scroll_y + lines, animate=False, immediate=True)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.size.height - 1))

    def _strip(self, line: Text, style: Style) -> Strip:
        return Strip(line.render(self.app.console)).apply_style(style).crop_extend(0, self.size.width, style)


class LinesWidget(_List):
    """Long lines are folded."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[Text] = []
        self._folded: list[Text] = []
        self._folded_at, self._subject = 0, ""

    def show(self, lines: list[Text], subject: str = "", *, follow: bool = False) -> None:
        """The place is kept for as long as the subject is."""
        is_new, self._subject = subject != self._subject, subject
        if lines == self.lines and self._folded_at == self.room and not is_new:
            return
        to_end = follow and (is_new or self.scroll_y >= self.max_scroll_y)
        self.lines, self._folded_at = lines, self.room
        self._folded = [part for line in lines for part in self._fold(line)]
        self.virtual_size = Size(self.room, len(self._folded))
        if to_end or is_new:
            self.scroll_to(y=_FAR * to_end, animate=False, immediate=True, force=True)
        self.refresh()

    def _fold(self, line: Text) -> Iterable[Text]:
        if line.cell_len <= self.room:
            return [line]
        whole = line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "… [cut]"
        return whole.wrap(self.app.console, self.room)

    def on_resize(self) -> None:
        self.show(self.lines, self._subject)

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        return self._strip(self._folded[index] if index < len(self._folded) else Text(), self.rich_style)


class TaskTable(_List):
    """The cursor stays on the first row until it is moved, and from then on with its task."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"cursor"}
    DEFAULT_CSS = """
    TaskTable > .cursor { background: $foreground 8%; }
    TaskTable:focus > .cursor { background: $primary 30%; }
    """

    class Moved(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[TaskReport] = []
        self.columns = Columns([], 80)
        self._queue: list[str] = []
        self._cursor = 0
        self._pinned: str | None = None

    @property
    def chosen(self) -> TaskReport | None:
        return self.rows[self._cursor] if self.rows else None

    def show(self, rows: list[TaskReport], queue: list[str]) -> None:
        before = self._cursor
        self.rows, self._queue, self.columns = rows, queue, Columns(rows, self.room)
        self._cursor = next((index for index, task in enumerate(rows) if task.id == self._pinned), 0)
        self.virtual_size = Size(self.room, len(rows))
        if self._cursor != before:
            self._reveal()
        self.refresh()

    def action_move(self, lines: int) -> None:
        if self.rows:
            self._cursor = max(0, min(len(self.rows) - 1, self._cursor + lines))
            self._pinned = None if lines == -_FAR else self.rows[self._cursor].id
            self._reveal()
            self.refresh()
            self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        self.action_move(event.y + self.scroll_offset.y - self._cursor)

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        row = self.columns.row(self.rows[index], self._queue) if index < len(self.rows) else Text()
        if self.rows and index == self._cursor:
            cursor = Style(bgcolor=self.get_component_rich_style("cursor").bgcolor, bold=True)
            return self._strip(row, self.rich_style + cursor)
        return self._strip(row, self.rich_style)

    def _reveal(self) -> None:
        self.scroll_to_region(Region(0, self._cursor, 1, 1), animate=False, immediate=True, force=True)


def keys(meanings: Mapping[str, str]) -> Text:
    return Text("  ").join(Text.assemble((key, "bold yellow"), f" {word}") for key, word in meanings.items())


class _Dialog(ModalScreen[str | None]):
    DEFAULT_CSS = """
    _Dialog { align: center middle; }
    _Dialog > Vertical {
        width: 100%; max-width: 110; height: auto; padding: 0 1; border: round $primary; background: $background;
    }
    _Dialog LinesWidget { background: $background; height: auto; max-height: 72vh; margin-bottom: 1; }
    """

    def key_escape(self, event: events.Key) -> None:
        event.stop()
        self.dismiss(None)


class KeyDialog(_Dialog):
    """Gives the key that was pressed."""

    def __init__(self, lines: list[Text], meanings: Mapping[str, str]) -> None:
        super().__init__()
        self._lines, self._meanings = lines, meanings
        self._is_shown = False
        """A key that was typed ahead answers nothing."""

    def compose(self) -> ComposeResult:
        with Vertical():
            yield LinesWidget()
            yield Static(keys({**self._meanings, "esc": "back"}))

    def on_mount(self) -> None:
        self.query_one(LinesWidget).show(self._lines)
        self.call_after_refresh(setattr, self, "_is_shown", True)

    def on_key(self, event: events.Key) -> None:
        if event.key in self._meanings:
            event.stop()
            if self._is_shown and self.is_current:
                self.dismiss(event.key)


class TextDialog(_Dialog):
    """Gives the words that were typed."""

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static(plain(self._question[:400], "bold"))
            yield Input()
            yield Static(keys({"enter": "send", "esc": "back"}))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())
