"""The terminal dashboard. `app` and the widgets need the `tui` install extra, and asyncio."""

from bernstein.extension import Command, Extension


class TuiExtension(Extension):
    commands = (
        Command("live", "Look", f"{__name__}.commands", "Watch a run from another terminal."),
        Command("dashboard", "", f"{__name__}.commands", ""),
    )


extension = TuiExtension()
