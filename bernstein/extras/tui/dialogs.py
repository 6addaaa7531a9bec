"""The questions that the dashboard asks. Escape dismisses each with None."""

from collections.abc import Mapping

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from bernstein.extras.tui.drawing import plain
from bernstein.extras.tui.widgets import Lines


def keys(meanings: Mapping[str, str]) -> Text:
    return Text("  ").join(Text.assemble((key, "bold yellow"), f" {word}") for key, word in meanings.items())


class _Dialog(ModalScreen[str | None]):
    DEFAULT_CSS = """
    _Dialog { align: center middle; }
    _Dialog > Vertical {
        width: 100%; max-width: 110; height: auto; padding: 0 1; border: round $primary; background: $background;
    }
    _Dialog Lines { background: $background; height: auto; max-height: 72vh; margin-bottom: 1; }
    """

    def key_escape(self, event: events.Key) -> None:
        event.stop()
        self.dismiss(None)


class Choice(_Dialog):
    """Gives the key that was pressed."""

    def __init__(self, lines: list[Text], meanings: Mapping[str, str]) -> None:
        super().__init__()
        self._lines, self._meanings = lines, meanings
        self._is_shown = False
        """A key that was typed ahead answers nothing."""

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Lines()
            yield Static(keys({**self._meanings, "esc": "back"}))

    def on_mount(self) -> None:
        self.query_one(Lines).show(self._lines)
        self.call_after_refresh(setattr, self, "_is_shown", True)

    def on_key(self, event: events.Key) -> None:
        if event.key in self._meanings:
            event.stop()
            if self._is_shown and self.is_current:
                self.dismiss(event.key)


class Question(_Dialog):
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
